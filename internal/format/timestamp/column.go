package timestamp

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ladle/ladle/internal/format/table"
)

// The second word of a parsed time is 0 for a whole number. Otherwise it holds billionths, one of two flags and, for a
// date whose day and month may be swapped, the signed days from its day-first reading to its month-first one. The
// first word of a date is Unix seconds.
const (
	billionthsMask = 1<<30 - 1
	fractionFlag   = 1 << 30
	dateFlag       = 1 << 31
	swapShift      = 32
)

// The day numbers that spreadsheets give to the years 1970 to 2049.
const serialFrom, serialTo = 25569, 54789

// Column parses the times of one column as they stream by, and gathers what is needed to convert them. The zero
// value is ready for use.
type Column struct {
	Order Order
	// Micros makes the converter give microseconds, which hold dates such as 9999-12-31. The clock must have a unit.
	Micros bool
	// Place names a position that was given with a time, as in "edges.csv:7". If it is nil, errors name no place.
	Place func(at int64) string

	typed bool // the times are seeds, not a file's
	marks table.Marks

	// Of numbers:
	lowest, highest extreme
	fraction, small example

	// Of dates:
	date, subsecond, shortYear example
	dayFirst, monthFirst       example // has that reading only
	ambiguous                  example // has two readings
	dotted                     example // has two readings, of which custom prefers day first
	dashed                     example // such as 24-01-31, which may as well start with its year
}

// example is the first time of some kind in a column. Its text is empty if there was none.
type example struct {
	text string
	at   int64
}

func (e example) seen() bool { return e.text != "" }

func (e *example) keep(text []byte, at int64) {
	if !e.seen() {
		*e = example{string(text), at}
	}
}

// extreme is the lowest or highest number of a column.
type extreme struct {
	number
	at   int64
	seen bool
}

// Parse reads the time at a position, such as a line. The word rest is 0 exactly when the time is the integer whole.
// An error names the text but not its place.
func (c *Column) Parse(text []byte, at int64) (whole, rest int64, err error) {
	text = bytes.TrimSpace(text)
	if d, ok := table.ParseDecimal(text); ok {
		return c.parseNumber(d, text, at)
	}
	if whole, rest, err = c.parseDate(text, at); err != nil {
		return 0, 0, table.RefuseValue("time", text, err)
	}
	return whole, rest, nil
}

func (c *Column) parseNumber(d table.Decimal, text []byte, at int64) (whole, rest int64, err error) {
	if isRounded(d, text) {
		return 0, 0, fmt.Errorf("the time %s may have lost digits to rounding, as in a spreadsheet; write it with all its digits", table.Quote(text))
	}
	n, isWhole, ok := evaluate(d)
	if !ok {
		return 0, 0, fmt.Errorf("the time %s does not fit in 64 bits", table.Quote(text))
	}
	c.marks.Add(d, text, at)
	c.addNumber(n, at)
	if isWhole {
		return n.whole, 0, nil
	}
	c.fraction.keep(text, at)
	return n.whole, fractionFlag | n.billionths, nil
}

// AddInts records integers at consecutive positions. Their second words are 0.
func (c *Column) AddInts(values []int64, at int64) {
	for i, v := range values {
		c.addNumber(number{whole: v}, at+int64(i))
	}
}

func (c *Column) addNumber(n number, at int64) {
	if !c.lowest.seen || n.less(c.lowest.number) {
		c.lowest = extreme{n, at, true}
	}
	if !c.highest.seen || c.highest.less(n) {
		c.highest = extreme{n, at, true}
	}
	if !c.small.seen() && n.whole < unixFrom && (number{whole: -unixFrom}).less(n) {
		c.small = example{n.String(), at}
	}
}

// AddTime is Parse for an instant that needs no parsing.
func (c *Column) AddTime(t time.Time, at int64) (whole, rest int64, err error) {
	n := number{t.Unix(), int64(t.Nanosecond())}
	spell := func() string { return t.UTC().Format(time.RFC3339Nano) }
	if !c.Micros && !n.fits(billion) {
		return 0, 0, fmt.Errorf("the time %q %w", spell(), ErrRange)
	}
	if !c.date.seen() {
		c.date = example{spell(), at}
	}
	if n.billionths != 0 && !c.subsecond.seen() {
		c.subsecond = example{spell(), at}
	}
	return n.whole, dateFlag | n.billionths, nil
}

func (c *Column) parseDate(text []byte, at int64) (whole, rest int64, err error) {
	d, err := scanDate(text)
	if err != nil {
		return 0, 0, err
	}
	d.anyYear = c.Micros
	whole, err = d.unix(d.month, d.day)
	swapped := whole
	if d.swappable && d.month != d.day {
		var swappedErr error
		switch swapped, swappedErr = d.unix(d.day, d.month); {
		case errors.Is(err, ErrRange) || errors.Is(swappedErr, ErrRange):
			err = ErrRange
		case err != nil && swappedErr != nil:
		case err != nil:
			whole, err = swapped, nil
			c.monthFirst.keep(text, at)
		case swappedErr != nil:
			swapped = whole
			c.dayFirst.keep(text, at)
		case d.mark == '.':
			c.dotted.keep(text, at)
		default:
			c.ambiguous.keep(text, at)
		}
	}
	if err != nil {
		return 0, 0, err
	}
	c.date.keep(text, at)
	if d.nanos != 0 {
		c.subsecond.keep(text, at)
	}
	if d.shortYear {
		c.shortYear.keep(text, at)
		if d.swappable && d.mark == '-' {
			c.dashed.keep(text, at)
		}
	}
	return whole, (swapped-whole)/secondsPerDay<<swapShift | dateFlag | int64(d.nanos), nil
}

// Shown returns the order of day and month that was given or that the dates show, or else "".
func (c *Column) Shown() Order {
	switch {
	case c.Order != "":
		return c.Order
	case c.monthFirst.seen():
		return MonthFirst
	case c.dayFirst.seen():
		return DayFirst
	}
	return ""
}

// Notes says what was assumed about the times so far.
func (c *Column) Notes() []string {
	var notes []string
	if c.shortYear.seen() {
		notes = append(notes, fmt.Sprintf("took the last number of dates such as %s for a two-digit year, from 1969 to 2068", table.Quote(c.shortYear.text)))
	}
	if c.lowest.seen && !c.date.seen() && c.lowest.whole >= serialFrom && c.highest.whole < serialTo {
		notes = append(notes, fmt.Sprintf("took times such as %s as numbers; if they are a spreadsheet's day numbers, save them as dates", c.lowest.number))
	}
	if note := c.marks.Note(); note != "" {
		notes = append(notes, note)
	}
	return notes
}

// IsDate reports whether a text has the form of a date, though perhaps of a day that does not exist.
func IsDate(text string) bool {
	_, err := scanDate([]byte(text))
	return !errors.Is(err, errNoTime)
}

// HasZone reports whether a text is a date that names its time zone.
func HasZone(text string) bool {
	d, err := scanDate([]byte(text))
	return err == nil && d.zoned
}

// IsOneDate reports whether a text with commas is a single date, as "June 1, 2004" is, rather than a list of times.
func IsOneDate(text string) bool {
	first, _, _ := strings.Cut(text, ",")
	_, err := scanDate([]byte(text))
	return err == nil || IsDate(text) && !IsDate(first)
}

package timestamp

import (
	"cmp"
	"fmt"

	"github.com/ladle/ladle/internal/format/table"
)

// Choose returns the unit for a graph's first times: Date if any is a date, else Seconds if any is not a whole number,
// else Plain. It skips nil columns.
func Choose(columns ...*Column) Unit {
	unit := Plain
	for _, c := range columns {
		switch {
		case c == nil:
		case c.date.seen():
			return Date
		case c.fraction.seen():
			unit = Seconds
		}
	}
	return unit
}

// Converter checks that every time of the column has one meaning on the clock, and returns the function that gives it.
// A Plain clock refuses fractions, and takes dates, as whole Unix seconds, only if all its times look like those. A
// Date clock refuses a bare number below 1e8 in size, such as 2024 or 20240131. Fractions are rounded down to a
// nanosecond.
func (c *Column) Converter(clock Clock) (func(whole, rest int64) int64, error) {
	if err := cmp.Or(clock.check(), c.Order.Check()); err != nil {
		return nil, err
	}
	if at, err := c.marks.Check(); err != nil {
		return nil, c.errorAt(at, "the time %w", err)
	}
	order, err := c.settleOrder()
	if err != nil {
		return nil, err
	}
	if err := c.checkAgainst(clock); err != nil {
		return nil, err
	}
	numberScale, dateScale := clock.Unit.scale(), int64(billion)
	if clock.Unit == Plain {
		dateScale = 1
	}
	var swap int64
	if order == MonthFirst {
		swap = secondsPerDay
	}
	if c.Micros {
		return func(whole, rest int64) int64 {
			if rest&dateFlag == 0 {
				return ToMicros(number{whole, rest & billionthsMask}.times(numberScale))
			}
			return (whole+rest>>swapShift*swap)*1e6 + rest&billionthsMask/1000
		}, nil
	}
	return func(whole, rest int64) int64 {
		switch {
		case rest == 0:
			return whole * numberScale
		case rest&dateFlag == 0:
			return number{whole, rest & billionthsMask}.times(numberScale)
		default:
			return (whole+rest>>swapShift*swap)*dateScale + rest&billionthsMask
		}
	}, nil
}

// ToMicros rounds nanoseconds down to microseconds.
func ToMicros(nanos int64) int64 { return nanos/1000 + nanos%1000>>63 }

// settleOrder decides whether a date such as 01/02/2024 has its day or its month first. The user's order counts, or
// else any date of the column that allows only one. A date with dots has its day first. One such as 24-01-31 could have
// its year first, so it needs the user's order.
func (c *Column) settleOrder() (Order, error) {
	const flag = "‹date_order=dmy› or ‹date_order=mdy›"
	dayFirst := cmp.Or(c.dayFirst, c.dotted)
	switch {
	case c.Order == DayFirst && c.monthFirst.seen():
		return "", c.refuse(c.monthFirst, "has its month first, but you passed ‹date_order=dmy›")
	case c.Order == MonthFirst && c.dayFirst.seen():
		return "", c.refuse(c.dayFirst, "has its day first, but you passed ‹date_order=mdy›")
	case c.Order != "":
		return c.Order, nil
	case c.dashed.seen():
		return "", c.errorAt(c.dashed.at, "ambiguous date %s: its year may be first or last; write four digits or, if it is last, pass %s",
			table.Quote(c.dashed.text), flag)
	case dayFirst.seen() && c.monthFirst.seen():
		other := table.Quote(dayFirst.text)
		advice := "correct one of them, since no ‹date_order› fits both"
		if c.Place != nil {
			other += " at " + c.Place(dayFirst.at)
		}
		if !c.dayFirst.seen() {
			advice = "pass ‹date_order=mdy› if the month is first in both"
		}
		return "", c.refuse(c.monthFirst, fmt.Sprintf("has its month first, but %s has its day first; %s", other, advice))
	case c.monthFirst.seen():
		return MonthFirst, nil
	case c.ambiguous.seen() && !c.dayFirst.seen():
		return "", c.errorAt(c.ambiguous.at, "ambiguous date %s: either the day or the month may be first; pass %s", table.Quote(c.ambiguous.text), flag)
	}
	return DayFirst, nil
}

// plainAdvice ends a message about a spelling that a Plain clock cannot take.
const plainAdvice = "import the graph with ‹time_unit=s› (or ms, us, ns) to say what they count"

func (c *Column) checkAgainst(clock Clock) error {
	switch plain := clock.Unit == Plain; {
	case plain && c.fraction.seen():
		return c.refuse(c.fraction, "is not a whole number, and the graph's times are plain integers; "+plainAdvice)
	case plain && c.date.seen() && !clock.likeUnix():
		return c.refuse(c.date, "is a date, and "+clock.unlikeUnix()+"; "+plainAdvice)
	case plain && c.subsecond.seen():
		return c.refuse(c.subsecond, "has a fraction of a second, and the graph's times are plain integers; "+plainAdvice)
	case clock.Unit == Date && c.small.seen():
		return c.refuse(c.small, "is ambiguous among dates, where a bare number counts Unix seconds; "+
			"write a date such as 2024-01-31, or import with ‹time_unit=s›")
	}
	for _, e := range []extreme{c.lowest, c.highest} {
		if !e.fits(clock.Unit.scale()) {
			unit := clock.Unit
			if unit == Date {
				unit = Seconds
			}
			advice := "‹time_unit› says what the numbers count"
			if c.typed {
				advice = "write a date such as 2024-01-31T10:30:00Z"
			}
			return c.refuse(example{e.String(), e.at}, fmt.Sprintf("in the unit %s %v; %s", unit, ErrRange, advice))
		}
	}
	return nil
}

func (c *Column) refuse(e example, fault string) error {
	return c.errorAt(e.at, "the time %s %s", table.Quote(e.text), fault)
}

func (c *Column) errorAt(at int64, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if c.Place == nil {
		return err
	}
	return fmt.Errorf("%s: %w", c.Place(at), err)
}

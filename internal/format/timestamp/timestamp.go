// Package timestamp turns the spellings of time, which are integers, fractions and dates, into int64 values and back.
//
// What a spelling means can depend on the last row of its column: 01/02/2024 needs a day above 12 somewhere, and 36
// is a count of seconds only if some other time has a fraction. So a [Column] parses each time into two words, which
// the caller keeps, and gives a function that converts them once it has seen them all.
package timestamp

import (
	"bytes"
	"fmt"
	"strconv"
	"time"
)

// Unit is what a graph's int64 times mean. With Plain they are the user's integers as they are. With every other
// unit they are nanoseconds since 1970 UTC, and the unit says what a bare number in text means.
type Unit string

// The units. Under Date a bare number counts seconds.
const (
	Plain   Unit = ""
	Date    Unit = "date"
	Seconds Unit = "s"
	Millis  Unit = "ms"
	Micros  Unit = "us"
	Nanos   Unit = "ns"
)

const billion = 1_000_000_000

// Valid reports whether u is one of the units above.
func (u Unit) Valid() bool { return u.scale() != 0 }

// scale returns what the bare number 1 is stored as, or 0 for an unknown unit.
func (u Unit) scale() int64 {
	switch u {
	case Date, Seconds:
		return billion
	case Millis:
		return 1e6
	case Micros:
		return 1e3
	case Plain, Nanos:
		return 1
	}
	return 0
}

// Clock is a graph's unit and the range of its stored times. First is above Last if it has none yet.
type Clock struct {
	Unit        Unit
	First, Last int64
}

// Numbers in this range, the years 1973 to 2286, pass for Unix seconds.
const unixFrom, unixBelow = 1e8, 1e10

// likeUnix reports whether the integers of a Plain clock can be taken for Unix seconds.
func (c Clock) likeUnix() bool { return unixFrom <= c.First && c.First <= c.Last && c.Last < unixBelow }

func (c Clock) check() error {
	if !c.Unit.Valid() {
		return fmt.Errorf("unknown time unit %q; ‹time_unit› takes s, ms, us or ns", c.Unit)
	}
	return nil
}

// Order says which comes first in a date such as 01/02/2024. The zero value leaves it to the column to show.
type Order string

// The orders.
const (
	DayFirst   Order = "dmy"
	MonthFirst Order = "mdy"
)

// Check refuses an unknown order.
func (o Order) Check() error {
	if o != "" && o != DayFirst && o != MonthFirst {
		return fmt.Errorf("unknown date order %q; ‹date_order› takes dmy or mdy", o)
	}
	return nil
}

// ParseAll converts times that were typed together, and so settle each other's day and month order.
func ParseAll(texts []string, order Order, clock Clock) ([]int64, error) {
	c := Column{Order: order, typed: true}
	times, rests := make([]int64, len(texts)), make([]int64, len(texts))
	for i, text := range texts {
		var err error
		if times[i], rests[i], err = c.Parse([]byte(text), int64(i)); err != nil {
			return nil, err
		}
	}
	return c.convertAll(times, rests, clock)
}

// ConvertAll is ParseAll for times that are integers already.
func ConvertAll(numbers []int64, order Order, clock Clock) ([]int64, error) {
	c := Column{Order: order, typed: true}
	c.AddInts(numbers, 0)
	return c.convertAll(numbers, make([]int64, len(numbers)), clock)
}

// convertAll returns the times in the memory of rests.
func (c *Column) convertAll(wholes, rests []int64, clock Clock) ([]int64, error) {
	convert, err := c.Converter(clock)
	if err == nil {
		err = c.checkSeeds(clock)
	}
	if err != nil {
		return nil, err
	}
	for i, whole := range wholes {
		rests[i] = convert(whole, rests[i])
	}
	return rests, nil
}

// Append adds the shortest spelling that parses back to t under the unit. For Date that is ISO 8601: the day alone at
// midnight, and otherwise with the time of day in UTC.
func Append(dst []byte, t int64, unit Unit) []byte {
	scale := uint64(unit.scale())
	switch {
	case unit == Date && t%int64(24*time.Hour) == 0:
		return time.Unix(0, t).UTC().AppendFormat(dst, time.DateOnly)
	case unit == Date:
		return time.Unix(0, t).UTC().AppendFormat(dst, time.RFC3339Nano)
	case scale <= 1:
		return strconv.AppendInt(dst, t, 10)
	}
	size := uint64(t)
	if t < 0 {
		dst, size = append(dst, '-'), -size
	}
	dst = strconv.AppendUint(dst, size/scale, 10)
	if size%scale == 0 {
		return dst
	}
	// Adding the scale pads the fraction with zeros, behind a 1 that makes way for the point.
	point := len(dst)
	dst = strconv.AppendUint(dst, scale+size%scale, 10)
	dst[point] = '.'
	return bytes.TrimRight(dst, "0")
}

package tables

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// settleTimes converts the tables' times to the graph's, and drops the rows that the rules on time say.
func (im *importer) settleTimes() (err error) {
	clock := timestamp.Clock{First: math.MaxInt64, Last: math.MinInt64}
	if im.before != nil {
		clock = clockOf(im.before.graph)
	}
	timed := slices.DeleteFunc(slices.Clone(im.jobs), func(j *job) bool { return j.Time == "" })
	inputs, parsed := make([]timestamp.Input, len(timed)), make([]spooled, len(timed))
	for i, j := range timed {
		column := &timestamp.Column{Order: timestamp.Order(cmp.Or(im.opts.DateOrder, j.DateOrder))}
		inputs[i] = timestamp.Input{Column: column, Name: fmt.Sprintf("table %q", j.Name)}
		if parsed[i], err = j.parseTimes(j.Time, j.time, column); err != nil {
			return err
		}
	}
	if im.unit, err = timestamp.Settle(fmt.Sprintf("graph %q", im.graphName), clock, timestamp.Unit(im.opts.TimeUnit), inputs); err != nil {
		return invalid("%v", err)
	}
	clock.Unit = im.unit
	for i, j := range timed {
		if own := inputs[i].Range(im.unit); own.First <= own.Last {
			clock.First, clock.Last = min(clock.First, own.First), max(clock.Last, own.Last)
		}
		j.DateOrder = string(inputs[i].Shown())
		for _, note := range inputs[i].Notes() {
			j.notef("table %q: %s", j.Name, note)
		}
		if inputs[i].Note != "" {
			j.notef("%s", inputs[i].Note)
		}
	}
	until := []int64{math.MaxInt64}
	if im.opts.Until != "" {
		if until, err = timestamp.ParseAll([]string{im.opts.Until}, timestamp.Order(im.opts.DateOrder), clock); err != nil {
			return invalid("‹until›: %v", err)
		}
	}
	for i, j := range timed {
		if err := j.takeTimes(parsed[i], inputs[i].Convert, until[0]); err != nil {
			return err
		}
	}
	return nil
}

func clockOf(g *graph.Graph) timestamp.Clock {
	c := g.Clock()
	return timestamp.Clock{Unit: timestamp.Unit(c.Unit), First: c.First, Last: c.Last}
}

func (j *job) takeTimes(parsed spooled, convert func(whole, rest int64) int64, until int64) (err error) {
	if j.time, err = j.convertTimes(parsed, convert); err != nil {
		return err
	}
	j.latest = math.MinInt64
	return j.each(j.time, func(c *cells, first int64) error {
		for i := range c.n {
			switch t := c.int(i); {
			case t == nullInt && j.opts.MissingTime == "":
				return j.fault(first+int64(i), "it has no time in the column %q; ‹missing_time=drop› leaves such rows out", j.Time)
			case t == nullInt || t > until:
				j.dropped.add(first + int64(i))
			default:
				j.latest = max(j.latest, t)
			}
		}
		return nil
	})
}

// parseTimes gives each time of a column the two words of package timestamp. Both are nullInt for a null.
func (j *job) parseTimes(name string, raw spooled, column *timestamp.Column) (spooled, error) {
	column.Place = func(row int64) string { return j.place(row) + ", column " + table.Quote(name) }
	return j.derive(raw, cellKind{width: 16}, func(in, out *cells, first int64) (err error) {
		j.im.count("converting", in.n)
		for i := range in.n {
			row := first + int64(i)
			var whole, rest int64
			switch {
			case in.missing(i) || j.dropped.has(row):
				whole, rest = nullInt, nullInt
			case in.form == instants:
				whole, rest, err = column.AddTime(in.time(i), row)
			case in.form == int64s:
				whole = in.int(i)
				column.AddInts([]int64{whole}, row)
			default:
				text, _ := in.text(i, &out.scratch)
				whole, rest, err = column.Parse(text, row)
			}
			if err != nil {
				return invalid("%s: %v", column.Place(row), err)
			}
			out.addInt(whole)
			out.addInt(rest)
		}
		out.n = in.n
		return nil
	})
}

// convertTimes finishes what parseTimes has begun.
func (j *job) convertTimes(parsed spooled, convert func(whole, rest int64) int64) (spooled, error) {
	return j.derive(parsed, cellKind{width: 8}, func(in, out *cells, _ int64) error {
		for i := range in.n {
			if whole, rest := in.int(2*i), in.int(2*i+1); rest == nullInt {
				out.addInt(nullInt)
			} else {
				out.addInt(convert(whole, rest))
			}
		}
		return nil
	})
}

func (j *job) convertTimestamps(c *Column, raw spooled) (spooled, error) {
	column := &timestamp.Column{Micros: true, Order: timestamp.Order(cmp.Or(j.opts.DateOrder, c.DateOrder))}
	parsed, err := j.parseTimes(c.Name, raw, column)
	if err != nil {
		return nil, err
	}
	if column.Shown() == "" { // the table's own times may show what these do not
		column.Order = timestamp.Order(j.DateOrder)
	}
	if j.old == nil {
		c.Unit = j.opts.TimeUnit
	}
	convert, err := column.Converter(timestamp.Clock{Unit: cmp.Or(timestamp.Unit(cmp.Or(j.opts.TimeUnit, c.Unit)), timestamp.Date), Last: -1})
	if err != nil {
		return nil, invalid("%v", err)
	}
	c.DateOrder = string(column.Shown())
	for _, note := range column.Notes() {
		j.notef("table %q, column %s: %s", j.Name, table.Quote(c.Name), note)
	}
	return j.convertTimes(parsed, convert)
}

// timeToMicros makes a feature of the rows' own times.
func (j *job) timeToMicros(in, out *cells, _ int64) error {
	for i := range in.n {
		switch t := in.int(i); {
		case t == nullInt:
			out.addInt(nullInt)
		case j.im.unit == timestamp.Plain: // so they are Unix seconds, if the schema calls them timestamps
			out.addInt(t * 1e6)
		default:
			out.addInt(timestamp.ToMicros(t))
		}
	}
	return nil
}

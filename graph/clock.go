package graph

import (
	"cmp"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/format/timestamp"
)

// A Clock describes the times of a graph.
type Clock struct {
	// Timed says that some node type or relation has times.
	Timed bool
	// Unit is "" if the times are plain integers, kept as they were given. Otherwise they are nanoseconds since
	// 1970 UTC, and Unit is their format in files: "date", or numbers of "s", "ms", "us" or "ns".
	Unit string
	// No time lies outside First to Last. First is the greater if there are none.
	First, Last int64
}

// Clock describes the times of the graph.
func (g *Graph) Clock() Clock { return g.clockWithout(nil) }

func (c Clock) empty() bool { return c.First > c.Last }

// clockWithout is like Clock, but leaves out the edges of one relation and of its reverse.
func (g *Graph) clockWithout(left *relation) Clock {
	c := Clock{Timed: g.timed, Unit: g.specs.TimeUnit, First: math.MaxInt64, Last: math.MinInt64}
	cover := func(all ...*timesSpec) {
		for _, t := range all {
			if t != nil && t.Steps.Len > 0 {
				c.First = min(c.First, t.First)
				c.Last = max(c.Last, t.Last)
			}
		}
	}
	for _, t := range g.nodeTypes {
		for _, part := range t.Parts.Items {
			cover(part.Times)
		}
	}
	for _, r := range g.relations {
		if left != nil && (r == left || r == left.mirror()) {
			continue
		}
		cover(r.Base.Times, r.Base.OwnTimes)
		for _, set := range r.Added.Items {
			cover(set.Times, set.OwnTimes)
		}
	}
	return c
}

func validateUnit(unit string) error {
	if !timestamp.Unit(unit).Valid() {
		return invalid("unknown time unit %.20q; it is s, ms, us, ns or date", unit)
	}
	return nil
}

// prepareTimes decides how the times of some inputs are converted to the graph's. named is the unit that the caller
// gave, if any, and replaced is the relation that the inputs replace, if any. It returns the graph's unit.
func (g *Graph) prepareTimes(named string, collectors []*collector, replaced *relation) (string, error) {
	clock := g.clockWithout(replaced)
	if clock.empty() && clock.Unit != "" && named == "" {
		clock = g.Clock() // the unit stays, and these times show what to expect in it
	}
	var inputs []timestamp.Input
	collectors = slices.DeleteFunc(slices.Clone(collectors), func(c *collector) bool { return c.timeColumn == nil })
	for _, c := range collectors {
		inputs = append(inputs, timestamp.Input{Column: c.timeColumn, Name: cmp.Or(c.timesName, c.name)})
	}
	stored := timestamp.Clock{Unit: timestamp.Unit(clock.Unit), First: clock.First, Last: clock.Last}
	unit, err := timestamp.Settle(g.object, stored, timestamp.Unit(named), inputs)
	if err != nil {
		return "", invalid("%v", err)
	}
	for i, c := range collectors {
		c.convert = inputs[i].Convert
		if inputs[i].Note != "" {
			c.notes = append(c.notes, inputs[i].Note)
		}
	}
	return string(unit), nil
}

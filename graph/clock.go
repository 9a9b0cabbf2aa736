package graph

import (
	"cmp"
	"math"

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
func (g *Graph) prepareTimes(named string, inputs []*collector, replaced *relation) (unit string, err error) {
	clock := g.clockWithout(replaced)
	switch {
	case clock.empty() && clock.Unit != "" && named == "":
		clock = g.Clock() // the unit stays, and these times show what to expect in it
	case clock.empty():
		var timeColumns []*timestamp.Column
		for _, c := range inputs {
			timeColumns = append(timeColumns, c.timeColumn)
		}
		clock.Unit = cmp.Or(named, string(timestamp.Choose(timeColumns...)))
	case clock.Unit == "" && named != "":
		return "", invalid("the times of %s are plain integers, so new ones cannot have the unit %s", g.object, named)
	}
	for _, c := range inputs {
		if c.timeColumn == nil {
			continue
		}
		c.convert, err = c.timeColumn.Converter(timestamp.Clock{Unit: timestamp.Unit(cmp.Or(named, clock.Unit)), First: clock.First, Last: clock.Last})
		if err != nil {
			return "", invalid("%v", err)
		}
	}
	for _, c := range inputs {
		if err := c.checkScale(clock, timestamp.Unit(named), inputs); err != nil {
			return "", err
		}
	}
	return clock.Unit, nil
}

// checkScale compares an input's times with the graph's, or if there are none yet,
// with those of the other inputs.
func (c *collector) checkScale(clock Clock, named timestamp.Unit, inputs []*collector) error {
	if c.timeColumn == nil {
		return nil
	}
	unit := timestamp.Unit(clock.Unit)
	peers := []timestamp.Peer{{Clock: timestamp.Clock{Unit: unit, First: clock.First, Last: clock.Last}, Name: "the graph's times", Stored: true}}
	for _, other := range inputs {
		if clock.empty() && other != c && other.timeColumn != nil {
			peers = append(peers, timestamp.Peer{Clock: other.timeColumn.Range(unit), Name: "the times of " + cmp.Or(other.timesName, other.name)})
		}
	}
	for _, peer := range peers {
		note, err := c.timeColumn.CheckScale(peer, named)
		if err != nil {
			return invalid("%v", err)
		}
		if note != "" {
			c.notes = append(c.notes, note)
			break
		}
	}
	return nil
}

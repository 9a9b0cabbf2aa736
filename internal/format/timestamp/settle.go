package timestamp

import (
	"cmp"
	"fmt"
)

// An Input is a column of times that goes into a graph.
type Input struct {
	*Column
	Name string // for messages

	// Settle sets these. Note is empty unless the times look doubtful.
	Convert func(whole, rest int64) int64
	Note    string
}

// Settle decides how some inputs are converted to the times of a graph, and returns that graph's unit. clock describes
// the times that it has, and named is the unit that the user gave, if any.
func Settle(graph any, clock Clock, named Unit, inputs []Input) (_ Unit, err error) {
	empty, confirmed := clock.First > clock.Last, false
	switch {
	case empty && clock.Unit != Plain && named == Plain:
	case empty:
		var columns []*Column
		for _, in := range inputs {
			columns = append(columns, in.Column)
		}
		clock.Unit = cmp.Or(named, Choose(columns...))
	case clock.Unit == Plain && named != Plain:
		// The unit that plain integers look like converts nothing, and confirms the new ones.
		if like, _, _ := clock.instants(); like != named {
			return "", fmt.Errorf("the times of %s are plain integers, so new ones cannot have the unit %s", graph, named)
		}
		named, confirmed = Plain, true
	}
	for i := range inputs {
		if inputs[i].Convert, err = inputs[i].Converter(Clock{cmp.Or(named, clock.Unit), clock.First, clock.Last}); err != nil {
			return "", err
		}
	}

	// Compare each input with the graph's times or, if there are none yet, with the other inputs.
	for i := range inputs {
		peers := []Peer{{Clock: clock, Name: "the graph's times", Stored: true, Confirmed: confirmed}}
		for k, other := range inputs {
			if empty && k != i {
				peers = append(peers, Peer{Clock: other.Range(clock.Unit), Name: "the times of " + other.Name})
			}
		}
		for k := 0; k < len(peers) && inputs[i].Note == ""; k++ {
			if inputs[i].Note, err = inputs[i].CheckScale(peers[k], named); err != nil {
				return "", err
			}
		}
	}
	return clock.Unit, nil
}

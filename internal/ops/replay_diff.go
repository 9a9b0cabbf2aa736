package ops

import (
	"context"
	"fmt"
	"reflect"

	"github.com/ladle/ladle/replay"
)

// A ReplayDiff counts the items that differ, matched by id.
type ReplayDiff struct {
	Added     int  `json:"added"`
	Removed   int  `json:"removed"`
	Updated   int  `json:"updated"`
	OtherSpec bool `json:"other_settings"`
}

func diffReplays(_ context.Context, before, after *replay.View) (Detail, error) {
	was := before.IDs()
	now := after.IDs()
	old := before.Priorities()
	priorities := after.Priorities()
	d := ReplayDiff{Added: len(now), Removed: len(was), OtherSpec: !reflect.DeepEqual(before.Spec(), after.Spec())}
	for i, k := 0, 0; i < len(was) && k < len(now); {
		switch {
		case was[i] < now[k]:
			i++
		case was[i] > now[k]:
			k++
		default:
			if old[i] != priorities[k] {
				d.Updated++
			}
			d.Added--
			d.Removed--
			i++
			k++
		}
	}
	if d == (ReplayDiff{}) {
		return nil, nil
	}
	return d, nil
}

// Summary implements Detail.
func (d ReplayDiff) Summary() string {
	summary := fmt.Sprintf("rows +%d -%d, %d with another priority", d.Added, d.Removed, d.Updated)
	if d.OtherSpec {
		summary += "; other settings"
	}
	return summary
}

// Lines implements Detail.
func (ReplayDiff) Lines() []string { return nil }

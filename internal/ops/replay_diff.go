package ops

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/tensor"
)

// A ReplayDiff counts the items that differ, matched by id.
type ReplayDiff struct {
	Added     int  `json:"added"`
	Removed   int  `json:"removed"`
	Updated   int  `json:"updated"`
	Changed   int  `json:"changed"` // rollouts with other values
	OtherSpec bool `json:"other_settings"`
}

func diffReplays(ctx context.Context, before, after *replay.View) (Detail, error) {
	was := before.IDs()
	now := after.IDs()
	old := before.Priorities()
	priorities := after.Priorities()
	d := ReplayDiff{Added: len(now), Removed: len(was), OtherSpec: !reflect.DeepEqual(before.Spec(), after.Spec())}
	var common []int64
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
			common = append(common, was[i])
			d.Added--
			d.Removed--
			i++
			k++
		}
	}
	if spec := after.Spec(); !d.OtherSpec && (spec.Rollouts != nil || slices.ContainsFunc(spec.Fields, replay.Field.IsRagged)) {
		var err error
		if d.Changed, err = countChanged(ctx, before, after, common); err != nil {
			return nil, err
		}
	}
	if d == (ReplayDiff{}) {
		return nil, nil
	}
	return d, nil
}

// countChanged counts the rollouts, among those that have some ids, whose values differ.
func countChanged(ctx context.Context, before, after *replay.View, ids []int64) (changed int, err error) {
	var a, b replay.Batch
	for id := range slices.Chunk(ids, 1) {
		one := replay.GetOptions{IDs: id}
		if err := cmp.Or(before.Get(&a, one), after.Get(&b, one), ctx.Err()); err != nil {
			return 0, err
		}
		sameData := func(x, y tensor.Array) bool { return bytes.Equal(x.Data, y.Data) }
		if !maps.EqualFunc(a.Fields, b.Fields, sameData) || !maps.EqualFunc(a.Filled, b.Filled, slices.Equal) {
			changed++
		}
	}
	return changed, nil
}

// Summary implements Detail.
func (d ReplayDiff) Summary() string {
	summary := fmt.Sprintf("rows +%d -%d, %d with another priority", d.Added, d.Removed, d.Updated)
	if d.Changed > 0 {
		summary += fmt.Sprintf(", %d with other values", d.Changed)
	}
	if d.OtherSpec {
		summary += "; other settings"
	}
	return summary
}

// Lines implements Detail.
func (ReplayDiff) Lines() []string { return nil }

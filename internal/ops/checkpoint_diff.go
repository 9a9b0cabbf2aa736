package ops

import (
	"context"
	"fmt"
	"strings"
	"unicode"

	"github.com/ladle/ladle/store"
)

// A CheckpointDiff is the diff of a checkpoint's dict, with the saved values that differ.
type CheckpointDiff struct {
	DictDiff
	// Values has the first few of each part, and MoreValues counts the rest.
	Values     []ValueChange `json:"values"`
	MoreValues int           `json:"more_values"`

	counts map[string]int // by sign
}

// A ValueChange has a saved value in words. Before or After is empty where there is none. The two are equal if the
// words leave out what has changed, as they do for a generator's state.
type ValueChange struct {
	Path   string `json:"path"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// diffCheckpoints decodes the diff of two dicts, which may be nil. It returns that diff unless both are checkpoints.
func diffCheckpoints(ctx context.Context, from, to *store.Snapshot, name string, plain Detail) (Detail, error) {
	var sides [2][]savedValue
	for i, snap := range [...]*store.Snapshot{from, to} {
		d, err := openCheckpoint(snap, name)
		if d == nil {
			return plain, err
		}
		if sides[i], err = savedValues(ctx, snap, name, d); err != nil {
			return nil, err
		}
	}
	d := &CheckpointDiff{Values: []ValueChange{}, counts: map[string]int{}}
	d.Added, d.Removed, d.Changed = []string{}, []string{}, []string{}
	if keys, ok := plain.(*DictDiff); ok {
		d.DictDiff = *keys
		d.lines = nil
	}
	d.compare(sides[0], sides[1])
	if plain == nil && len(d.Values) == 0 {
		return nil, nil
	}
	return d, nil
}

func (d *CheckpointDiff) compare(before, after []savedValue) {
	shown := map[string]int{} // by part
	add := func(sign string, v savedValue, was, now string) {
		d.counts[sign]++
		shown[v.part]++
		if shown[v.part] > shownKeys {
			d.MoreValues++
			return
		}
		change := ValueChange{Path: v.path, Before: Abridged([]byte(was)), After: Abridged([]byte(now))}
		words := change.Before + change.After
		if change.Before == change.After {
			words = fmt.Sprintf("changed (%s)", change.After)
		} else if sign == "~" {
			words = change.Before + " -> " + change.After
		}
		d.Values = append(d.Values, change)
		d.lines = append(d.lines, fmt.Sprintf("%s %s: %s", sign, v.path, words))
	}
	old := map[string]savedValue{}
	for _, v := range before {
		old[v.path] = v
	}
	var changed, added []savedValue
	for _, v := range after {
		if was, had := old[v.path]; !had {
			added = append(added, v)
		} else if was.exact != v.exact {
			changed = append(changed, v)
		}
	}
	for _, v := range variedFirst(changed) {
		add("~", v, old[v.path].text, v.text)
	}
	for _, v := range variedFirst(added) {
		add("+", v, "", v.text)
	}
	for _, v := range after {
		delete(old, v.path)
	}
	for _, v := range before {
		if _, isGone := old[v.path]; isGone {
			add("-", v, v.text, "")
		}
	}
	if d.MoreValues > 0 {
		d.lines = append(d.lines, fmt.Sprintf("... and %d more", d.MoreValues))
	}
}

// variedFirst moves to the end each value whose path differs from an earlier one only in its numbers. Otherwise the
// step that an optimizer has for every parameter would crowd out its learning rate.
func variedFirst(values []savedValue) []savedValue {
	var first, rest []savedValue
	seen := map[string]bool{}
	for _, v := range values {
		pattern := strings.Join(strings.FieldsFunc(v.path, unicode.IsDigit), "")
		if seen[pattern] {
			rest = append(rest, v)
		} else {
			first = append(first, v)
		}
		seen[pattern] = true
	}
	return append(first, rest...)
}

// Summary implements Detail.
func (d *CheckpointDiff) Summary() string {
	return fmt.Sprintf("values +%d -%d ~%d", d.counts["+"], d.counts["-"], d.counts["~"])
}

package ops

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/ladle/ladle/mutlog"
)

// A DictDiff lists the keys that differ.
type DictDiff struct {
	Added     []string `json:"added"`
	Removed   []string `json:"removed"`
	Changed   []string `json:"changed"`
	Reordered bool     `json:"reordered"`

	lines []string
}

// shownKeys is how many keys of each sort a diff shows with their values.
const shownKeys = 20

func diffDicts(ctx context.Context, before, after *mutlog.Dict) (Detail, error) {
	diff, err := before.Diff(ctx, after)
	if err != nil || len(diff.Added)+len(diff.Removed)+len(diff.Changed) == 0 && !diff.Reordered {
		return nil, err
	}
	d := &DictDiff{Added: orEmpty(diff.Added), Removed: orEmpty(diff.Removed), Changed: orEmpty(diff.Changed), Reordered: diff.Reordered}
	for _, sort := range [...]struct {
		sign  string
		keys  []string
		sides []*mutlog.Dict
	}{{"+", d.Added, []*mutlog.Dict{after}}, {"-", d.Removed, []*mutlog.Dict{before}}, {"~", d.Changed, []*mutlog.Dict{before, after}}} {
		for _, key := range sort.keys[:min(len(sort.keys), shownKeys)] {
			var values []string
			for _, side := range sort.sides {
				value, err := asJSON(side.Get(key))
				if err != nil {
					return nil, err
				}
				values = append(values, Abridged(value))
			}
			d.lines = append(d.lines, fmt.Sprintf("%s %s: %s", sort.sign, strconv.Quote(key), strings.Join(values, " -> ")))
		}
		if more := len(sort.keys) - shownKeys; more > 0 {
			d.lines = append(d.lines, fmt.Sprintf("%s ... and %d more", sort.sign, more))
		}
	}
	return d, nil
}

// Summary implements Detail.
func (d *DictDiff) Summary() string {
	summary := fmt.Sprintf("keys +%d -%d ~%d", len(d.Added), len(d.Removed), len(d.Changed))
	if d.Reordered {
		summary += ", in another order"
	}
	return summary
}

// Lines implements Detail.
func (d *DictDiff) Lines() []string { return d.lines }

// A ListDiff says that, from Index on, some items were replaced by others.
type ListDiff struct {
	Index int `json:"index"`
	Counts
}

func diffLists(ctx context.Context, before, after *mutlog.List) (Detail, error) {
	diff, err := before.Diff(ctx, after)
	if err != nil || diff.Added+diff.Removed == 0 {
		return nil, err
	}
	return &ListDiff{diff.Index, Counts{int64(diff.Added), int64(diff.Removed)}}, nil
}

// Summary implements Detail.
func (d *ListDiff) Summary() string { return fmt.Sprintf("items %v at index %d", d.Counts, d.Index) }

// Lines implements Detail.
func (d *ListDiff) Lines() []string { return nil }

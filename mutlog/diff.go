package mutlog

import (
	"bytes"
	"context"
)

// A DictDiff says how one dict's content differs from another's.
type DictDiff struct {
	// Added is in the later dict's order, and the other two in the earlier's.
	Added, Removed, Changed []string
	// Reordered says that the keys which both have come in another order.
	Reordered bool
}

// Diff compares the dict with a later one, reading both whole. Values are equal if
// their types and bits are.
func (d *Dict) Diff(ctx context.Context, later *Dict) (DictDiff, error) {
	var diff DictDiff
	a, err := d.j.read()
	if err != nil {
		return diff, err
	}
	b, err := later.j.read()
	if err != nil {
		return diff, err
	}
	err = b.each(ctx, func(e entry) error {
		old, _, err := a.get(string(e.key), false)
		if old == nil {
			diff.Added = append(diff.Added, string(e.key))
		}
		return err
	})
	if err != nil {
		return DictDiff{}, err
	}
	var last uint64
	err = a.each(ctx, func(e entry) error {
		value, rank, err := b.get(string(e.key), true)
		if value == nil {
			diff.Removed = append(diff.Removed, string(e.key))
			return err
		}
		diff.Reordered = diff.Reordered || rank < last
		last = rank
		if !bytes.Equal(value, e.value) {
			diff.Changed = append(diff.Changed, string(e.key))
		}
		return err
	})
	if err != nil {
		return DictDiff{}, err
	}
	return diff, nil
}

// A ListDiff says how one list's content differs from another's: from Index on,
// Removed items have given way to Added ones. The items around those are equal.
type ListDiff struct{ Index, Removed, Added int }

// Diff is Dict.Diff for lists.
func (l *List) Diff(ctx context.Context, later *List) (ListDiff, error) {
	a, err := l.j.read()
	if err != nil {
		return ListDiff{}, err
	}
	b, err := later.j.read()
	if err != nil {
		return ListDiff{}, err
	}
	same := func(i, j int) bool {
		var x, y []byte
		if x, err = a.get(i); err == nil {
			y, err = b.get(j)
		}
		if err == nil && i%1024 == 0 {
			err = ctx.Err()
		}
		return err == nil && bytes.Equal(x, y)
	}
	d := ListDiff{Removed: a.len(), Added: b.len()}
	for min(d.Removed, d.Added) > 0 && same(d.Index, d.Index) {
		d = ListDiff{d.Index + 1, d.Removed - 1, d.Added - 1}
	}
	for err == nil && min(d.Removed, d.Added) > 0 && same(d.Index+d.Removed-1, d.Index+d.Added-1) {
		d.Removed, d.Added = d.Removed-1, d.Added-1
	}
	if err != nil {
		return ListDiff{}, err
	}
	return d, nil
}

package store

import (
	"context"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// A Difference is a name whose object differs between two versions. Before or
// After is empty where there is no object.
type Difference struct {
	Name          string
	Before, After Kind
	// Replaced says that the name has an object in both versions, but not the same one.
	Replaced bool
}

// Diff lists, by name, the objects that were written between the snapshot and another of the same file. It reads no
// object.
//
// An object that a rollback has brought back to the same state is left out. One that was written again with equal
// content is listed, and so is one that has expired.
func (s *Snapshot) Diff(ctx context.Context, to *Snapshot) ([]Difference, error) {
	if to.db != s.db {
		return nil, errs.New(ErrInvalid, "the two snapshots do not come from one opening of %s", s.db.path)
	}
	if !to.gate.enter() { // otherwise gc could discard its version during the diff
		return nil, ErrClosed
	}
	defer to.gate.leave()
	names := map[string]bool{}
	for _, snap := range [...]*Snapshot{s, to} {
		list, err := snap.List(ctx)
		if err != nil {
			return nil, err
		}
		for _, info := range list {
			names[info.Name] = true
		}
	}
	var all []Difference
	for _, name := range slices.Sorted(maps.Keys(names)) {
		err := s.view("", func(tx *bolt.Tx) error {
			before, err := lookup(tx, name, s.version)
			if err != nil {
				return err
			}
			after, err := lookup(tx, name, to.version)
			if err != nil {
				return err
			}
			same, err := sameContent(tx, before, after)
			if err != nil {
				return err
			}
			if !same {
				replaced := before.present() && after.present() && before.Object != after.Object
				all = append(all, Difference{Name: name, Before: before.Kind, After: after.Kind, Replaced: replaced})
			}
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return all, nil
}

// sameContent reports whether two catalog rows lead to the same state of the same object.
func sameContent(tx *bolt.Tx, a, b catalogRow) (bool, error) {
	if a.Expired || b.Expired {
		return false, nil
	}
	if a.Object != b.Object || a.Seq == b.Seq {
		return a.Object == b.Object, nil
	}
	gaps, err := gapsOf(tx, a.Object)
	if err != nil {
		return false, err
	}
	// Follow restore records back, to where the content was made.
	for _, seq := range [...]*uint64{&a.Seq, &b.Seq} {
		for *seq > 0 && !gaps.has(*seq) {
			run, err := findRun(tx, a.Object, *seq)
			if err != nil {
				return false, err
			}
			if len(run.records) > 0 {
				break
			}
			*seq = run.parent
		}
	}
	return a.Seq == b.Seq, nil
}

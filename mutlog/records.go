package mutlog

import (
	"bytes"
	"context"
	"errors"
	"iter"

	"github.com/ladle/ladle/store"
)

// An Op is the type of a record. Its first letter stands for it in a summary.
type Op string

// The types of record.
const (
	New      Op = "New" // a dict gained a key
	Set      Op = "Set"
	Del      Op = "Del"
	Insert   Op = "Insert"
	Permute  Op = "Permute"
	Rollback Op = "Rollback"
)

// A Record is one change of a dict or a list.
type Record struct {
	// Revision is the one that the record made.
	Revision int64
	// Version is that of its commit, or 0 while its transaction is open.
	Version store.Version
	Op      Op
	Key     string // in a dict
	Index   int    // in a list, from its start
	// Value is the new one, if HasValue is set.
	Value    any
	HasValue bool
	Order    []int // of a Permute
	Target   int64 // the revision that a Rollback brought back
}

// A recordDecoder fills in a Record from its mutation, and reports whether the caller wants it. A run is a series
// of records with no rollback or gap between them. before returns the state that the run started from, and newRun
// is set for its first record.
type recordDecoder[S state] func(r *Record, m mutation, before func() (S, error), newRun bool) (wanted bool, err error)

// records yields every rollback, and the other records that the decoder wants, from a revision on.
func (j *journal[S]) records(ctx context.Context, from int64, newDecoder func() recordDecoder[S]) iter.Seq2[Record, error] {
	return sequence(func(emit func(Record) error) error {
		o, err := j.current()
		if err != nil {
			return err
		}
		decodeRecord := newDecoder()
		run := journal[S]{name: j.name, kind: j.kind, decode: j.decode}
		next := uint64(0)
		var start uint64
		before := func() (S, error) {
			if run.object != nil {
				return run.state, nil
			}
			old, err := o.At(start)
			if err == nil {
				err = run.load(old)
			}
			return run.state, err
		}
		for stored, err := range o.Records(ctx, uint64(max(from, 0))) {
			if err != nil {
				return err
			}
			r := Record{Revision: int64(stored.Seq), Version: stored.Version}
			wanted := true
			if stored.Restore {
				r.Op, r.Target = Rollback, int64(stored.Parent)
			} else {
				newRun := stored.Seq != next
				next = stored.Seq + 1
				if newRun {
					run.object, start = nil, stored.Parent
				}
				var m mutation
				if m, err = decodeMutation(stored.Data); err == nil {
					wanted, err = decodeRecord(&r, m, before, newRun)
				}
				if r.HasValue = m.value != nil; err == nil && wanted && r.HasValue {
					r.Value, err = decodeValue(m.value)
				}
			}
			if err == nil && wanted {
				err = emit(r)
			}
			if err != nil {
				return damaged(o, "a record", err)
			}
		}
		return nil
	})
}

// dictRecordDecoder makes decoders for the records of the keys that wanted accepts.
func dictRecordDecoder(wanted func(key string) bool) func() recordDecoder[*dictState] {
	return func() recordDecoder[*dictState] {
		var has map[string]bool
		return func(r *Record, m mutation, before func() (*dictState, error), newRun bool) (bool, error) {
			if newRun {
				has = map[string]bool{}
			}
			if m.code != codePut && m.code != codeRemove {
				return false, errMalformed
			}
			if !wanted(m.key) {
				return false, nil
			}
			had, known := has[m.key]
			if !known {
				s, err := before()
				if err != nil {
					return false, err
				}
				value, _, err := s.get(m.key, false)
				had = value != nil
				if err != nil {
					return false, err
				}
			}
			r.Key, has[m.key] = m.key, m.code == codePut
			switch {
			case m.code == codeRemove:
				r.Op = Del
			case had:
				r.Op = Set
			default:
				r.Op = New
			}
			return true, nil
		}
	}
}

func listRecordDecoder() recordDecoder[*listState] {
	var grown int // since the run started
	return func(r *Record, m mutation, before func() (*listState, error), newRun bool) (bool, error) {
		if newRun {
			grown = 0
		}
		r.Index, r.Order = m.index, m.order
		switch m.code {
		case codeSet:
			r.Op = Set
		case codePermute:
			r.Op = Permute
		case codeDelete:
			r.Op, grown = Del, grown-1
		case codeInsert:
			r.Op, grown = Insert, grown+1
		case codeAppend:
			s, err := before()
			if err != nil {
				return false, err
			}
			r.Op = Insert
			r.Index = s.len() + grown
			grown++
		default:
			return false, errMalformed
		}
		return true, nil
	}
}

// Records yields the records from a revision on, oldest first. It includes those that a rollback has undone, and
// leaves out any that gc has discarded.
func (d *Dict) Records(ctx context.Context, from int64) iter.Seq2[Record, error] {
	return d.j.records(ctx, from, dictRecordDecoder(func(string) bool { return true }))
}

// Records is Dict.Records for a list.
func (l *List) Records(ctx context.Context, from int64) iter.Seq2[Record, error] {
	return l.j.records(ctx, from, listRecordDecoder)
}

// Summary has a letter for each record, as in "NSDR".
func (d *Dict) Summary(ctx context.Context) (string, error) { return summarize(d.Records(ctx, 0)) }

// Summary has a letter for each record, as in "SIDP".
func (l *List) Summary(ctx context.Context) (string, error) { return summarize(l.Records(ctx, 0)) }

func summarize(records iter.Seq2[Record, error]) (string, error) {
	var letters []byte
	for r, err := range records {
		if err != nil {
			return "", err
		}
		letters = append(letters, r.Op[0])
	}
	return string(letters), nil
}

// History yields the records of one key, and each rollback that changed it. A rollback's record has the value that
// the key got, if any. A rollback from a revision that gc has discarded counts as a change. History reads every
// record.
func (d *Dict) History(ctx context.Context, key string) iter.Seq2[Record, error] {
	return d.HistoryFrom(ctx, key, 0)
}

// HistoryFrom is History from a revision on. It reads no earlier record.
func (d *Dict) HistoryFrom(ctx context.Context, key string, from int64) iter.Seq2[Record, error] {
	return sequence(func(emit func(Record) error) error {
		for r, err := range d.j.records(ctx, from, dictRecordDecoder(func(other string) bool { return other == key })) {
			changed := true
			if err == nil && r.Op == Rollback {
				changed, err = d.describeRollback(&r, key)
			}
			if err == nil && changed {
				err = emit(r)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *Dict) describeRollback(r *Record, key string) (changed bool, err error) {
	valueAt := func(revision int64) (*Dict, []byte, error) {
		old, err := d.Reproduce(revision)
		if err != nil {
			return nil, nil, err
		}
		value, err := old.raw(key)
		return old, value, err
	}
	restored, after, err := valueAt(r.Revision)
	if err != nil {
		return false, err
	}
	_, before, err := valueAt(r.Revision - 1)
	if err != nil && !errors.Is(err, store.ErrDiscarded) {
		return false, err
	}
	changed = err != nil || !bytes.Equal(before, after)
	r.Key = key
	r.HasValue = after != nil
	err = nil
	if r.HasValue {
		r.Value, err = restored.j.value(after)
	}
	return changed, err
}

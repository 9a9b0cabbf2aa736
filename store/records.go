package store

import (
	"context"
	"iter"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// At opens the object as it was at an earlier sequence number. One that gc has
// discarded is ErrDiscarded.
func (o *Object) At(seq uint64) (*Object, error) {
	if seq > o.seq {
		return nil, errs.New(ErrNotFound, "%s in %s has no revision %d; the newest is %d", o.where, o.snap.db.path, seq, o.seq)
	}
	return o.history.open(o.snap, o.where, seq)
}

func (db *DB) errDiscardedSeq(where string, seq uint64, gap span) error {
	if gap.lo == 0 {
		return errs.New(ErrDiscarded, "revision %d of %s in %s was discarded; the nearest kept is revision %d", seq, where, db.path, gap.hi+1)
	}
	return errs.New(ErrDiscarded, "revision %d of %s in %s was discarded; the nearest kept are revisions %d and %d", seq, where, db.path, gap.lo-1, gap.hi+1)
}

// A history is an object's log: the records in the file up to the sequence number stored, and then the steps of a
// transaction.
type history struct {
	object, stored uint64
	created        *Entry // the manifest of an object that is not in the file yet
	fold           *Entry // the object at stored, if the transaction folded it there
	steps          []step
	lastFold       *Entry                 // the last step's fold, copied so that a later Tx.Fold cannot change it
	unsaved        map[uint64]*chunkValue // the transaction's chunks that are not in the file
}

// A step is a record, or a restore, that is not committed yet.
type step struct {
	record  Entry
	restore bool
	parent  uint64
	fold    *Entry // the object after it, if it was folded there
}

func (h history) last() uint64 { return h.stored + uint64(len(h.steps)) }

// foldAt returns the transaction's manifest after one of its steps, or nil.
func (h history) foldAt(seq uint64) *Entry {
	if seq == h.last() {
		return h.lastFold
	}
	return h.steps[seq-h.stored-1].fold
}

func (h history) open(s *Snapshot, where string, seq uint64) (*Object, error) {
	o := &Object{snap: s, where: where, seq: seq, history: h}
	var newer []Entry // newest first
	for seq > h.stored && h.foldAt(seq) == nil {
		if step := &h.steps[seq-h.stored-1]; step.restore {
			seq = step.parent
		} else {
			newer, seq = append(newer, step.record), seq-1
		}
	}
	switch {
	case seq > h.stored:
		o.content.manifest = *h.foldAt(seq)
	case seq == h.stored && h.fold != nil:
		o.content.manifest = *h.fold
	case h.created != nil:
		o.content.manifest = *h.created
	default:
		var err error
		if o.content, err = s.load(where, h.object, seq); err != nil {
			return nil, err
		}
	}
	o.content.log = slices.Grow(o.content.log, len(newer))
	for i := range newer {
		o.content.log = append(o.content.log, newer[len(newer)-1-i])
	}
	return o, nil
}

// A Record is one item of an object's log.
type Record struct {
	Seq uint64
	// Version is that of its commit, or 0 while its transaction is open.
	Version Version
	// Data is that of the entry, and must not be changed.
	Data []byte
	// Restore says that the record has no data, and makes the object as it was at
	// the sequence number Parent. Any other record follows Parent.
	Restore bool
	Parent  uint64
}

// Records yields the object's log, from a sequence number up to the object's own. It includes the records that
// rollbacks have undone, and skips those whose starting point gc has discarded.
func (o *Object) Records(ctx context.Context, from uint64) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		h, next := o.history, max(from, 1)
		for last := min(o.seq, h.stored); next <= last; {
			var some []Record
			err := o.snap.view(o.where, func(tx *bolt.Tx) (err error) {
				if some, next, err = readRecords(tx, h.object, next, last); err != nil {
					return err
				}
				return ctx.Err()
			})
			if err != nil {
				yield(Record{}, err)
				return
			}
			for _, r := range some {
				if !yield(r, nil) {
					return
				}
			}
		}
		for seq := max(from, h.stored+1); seq <= o.seq; seq++ {
			step := &h.steps[seq-h.stored-1]
			r := Record{Seq: seq, Data: step.record.Data, Restore: step.restore, Parent: seq - 1}
			if step.restore {
				r.Parent = step.parent
			}
			if !yield(r, nil) {
				return
			}
		}
	}
}

// readRecords reads about 64 KiB of the records from seq to last, and returns the sequence number to continue from.
func readRecords(tx *bolt.Tx, object, seq, last uint64) (some []Record, next uint64, err error) {
	gaps, err := gapsOf(tx, object)
	for size := 0; err == nil && seq <= last && size < 64<<10; {
		if gap, ok := gaps.from(seq); ok && gap.lo <= seq {
			seq = min(gap.hi, last) + 1
			continue
		}
		var run logRun
		if run, err = findRun(tx, object, seq); err != nil {
			break
		}
		for ; seq <= min(run.last, last); seq++ {
			r := Record{Seq: seq, Version: run.version, Restore: true, Parent: run.parent}
			if len(run.records) > 0 {
				r.Data = run.records[seq-run.first].Data
				r.Restore = false
				r.Parent = seq - 1
			}
			size += len(r.Data) + entryOverhead
			if !gaps.has(seq) && (r.Restore || !gaps.has(seq-1)) {
				some = append(some, r)
			}
		}
	}
	return some, seq, err
}

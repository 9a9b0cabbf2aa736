package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// ErrIDTaken is an append of a record whose id the dataset has. It is a store.ErrInvalid too.
var ErrIDTaken = invalid("the id is taken")

// Update puts each record in the place of the document that has its id, at the cost of those documents. A record that
// has that document's text keeps its words and tokens, unless it brings others. It is otherwise like an Import that
// appends.
func Update(ctx context.Context, tx *store.Tx, name string, records iter.Seq2[Record, error], opts Options) (Counts, error) {
	old, err := Open(tx, name)
	if err != nil {
		return Counts{}, err
	}
	j, err := continueJob(tx, old, opts)
	if err != nil {
		return Counts{}, err
	}
	j.replaces = true
	return j.store(ctx, tx, name, func(yield func(Record, error) bool) {
		var number int64
		for r, err := range records {
			number++
			if err == nil {
				r.Line = cmp.Or(r.Line, number)
				err = j.complete(&r)
			}
			if !errors.Is(err, ErrRejected) && !yield(r, err) {
				return
			}
		}
	})
}

// complete parses a record of an update, and gives it what it keeps of the document that it replaces.
func (j *job) complete(r *Record) error {
	if r.Raw != nil && j.opts.Parse != nil {
		err := j.room.with(rawGrowth, len(r.Raw), func() error { return j.opts.Parse(r) })
		if errors.Is(err, ErrRejected) {
			return err
		} else if err != nil {
			return &BadRecord{r.Source, r.Line, err}
		}
	}
	r.Raw = nil
	if r.ID == "" {
		return &BadRecord{r.Source, r.Line, errors.New("it has no id, so it replaces no document")}
	}
	i, err := j.old.Find(r.ID)
	if err != nil {
		return fmt.Errorf("%s: %w", place(r.Source, r.Line), err)
	}
	was, err := j.old.Record(i)
	if err == nil && was.Text == r.Text {
		if r.Words == nil {
			r.Words = was.Words
		}
		if r.Tokens == nil {
			r.Tokens = was.Tokens
		}
	}
	return err
}

// Delete removes the documents that have some ids, and returns how many that is. If the dataset lacks one of them,
// that is store.ErrNotFound, and none is removed. The labels stay.
func Delete(ctx context.Context, tx *store.Tx, name string, ids []string) (int64, error) {
	old, err := Open(tx, name)
	if err != nil {
		return 0, err
	}
	j := &job{settings: old.Settings(), header: old.header, old: old}
	if err := j.prepare(); err != nil {
		return 0, err
	}
	w, err := newWriter(ctx, tx, j)
	if err != nil {
		return 0, err
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		i, err := old.Find(id)
		if err == nil {
			err = cmp.Or(w.retire(i, nothing), ctx.Err())
		}
		if err != nil {
			return 0, err
		}
	}
	return w.retired.Documents, errs.ForGo(w.finish(name))
}

// HasRetired reports whether the dataset still has the bytes of a document that was deleted or replaced.
func (d *Dataset) HasRetired() bool { return d.entries(editList) > 0 }

// Purge writes a dataset's documents again without the bytes of those that were deleted or replaced, which it otherwise
// keeps until they are many. It changes no result, and writes nothing if there are none.
func Purge(ctx context.Context, tx *store.Tx, name string) error {
	d, err := Open(tx, name)
	if err != nil || !d.HasRetired() {
		return err
	}
	return rewriteAll(ctx, tx, name)
}

// Rewindow stores the documents of a dataset under a name, with their ids and spans. The tokenizer, the labels and the
// settings are the dataset's, unless the options have others. To replace the dataset itself, set Overwrite.
// Format 1 did not store a record's words, so they are taken to be the old tokenizer's wherever the two agree.
func Rewindow(ctx context.Context, tx *store.Tx, name string, from *Dataset, opts Options) (_ Counts, err error) {
	if opts.Append {
		return Counts{}, invalid("a dataset cannot be windowed again onto the end of another")
	}
	if _, err := openTarget(tx, name, opts); err != nil {
		return Counts{}, err
	}
	if opts.Tokenizer == nil {
		if opts.Tokenizer, err = from.Tokenizer(); err != nil {
			return Counts{}, err
		}
	}
	opts.Unit, opts.LineEnds = CodePoints, ExactLineEnds
	j, err := startJob(ctx, tx, name, from, opts)
	if err != nil {
		return Counts{}, err
	}
	j.keptNextID = from.header.NextID
	return j.store(ctx, tx, name, func(yield func(Record, error) bool) {
		for i := range from.counts.Documents {
			if !yield(from.Record(i)) {
				return
			}
		}
	})
}

package text

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"sync"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text/tokenizer"
)

// Options are the settings of Import.
type Options struct {
	Settings
	// Tokenizer may be nil for an append, or if the records have their tokens.
	Tokenizer *tokenizer.Tokenizer
	// Unit is that of the records' offsets.
	Unit Unit
	// LineEnds says how the offsets of spans count a line end.
	LineEnds LineEnds
	// Append adds to the dataset if it exists, and refuses an id that it has. Overwrite replaces any object of that
	// name.
	Append, Overwrite bool
	// Explicit has the settings that count as given even if they are zero.
	Explicit Setting
	// LabelsFrom names a dataset whose labels to take, with BILOU, FirstPiece, Ignore and MaskIgnored.
	LabelsFrom string
	// OpenLabels makes Labels only the start of the map, to which new classes are added.
	OpenLabels bool
	// Suggest, unless nil, is called before the first record if no dataset is overwritten or appended to. It may return nil.
	Suggest func() *Suggestion

	// Parse, unless nil, fills in each record that has Raw. It runs on many goroutines at once.
	Parse func(*Record) error
	// Skip, unless nil, hears of each bad record, in order, and the import goes on without it.
	Skip func(*BadRecord)
	// Workers is zero for one on each core. It changes no window.
	Workers int
}

// Import stores records, in bounded memory, and counts what became of them. An error among the
// records that is a *BadRecord counts as a bad one. After an error the transaction is as it was.
// A record whose text is blank is counted and left out, whatever spans it has.
//
// Memory follows the largest records, not their number, except that an append takes about 40 bytes for
// each id. A record that does not fit in memory fails the import, even with Options.Skip.
func Import(ctx context.Context, tx *store.Tx, name string, records iter.Seq2[Record, error], opts Options) (Counts, error) {
	old, err := openTarget(tx, name, opts)
	if err != nil {
		return Counts{}, err
	}
	var j *job
	if opts.Append && old != nil {
		j, err = continueJob(tx, old, opts)
	} else {
		j, err = startJob(ctx, tx, name, old, opts)
	}
	if err != nil {
		return Counts{}, err
	}
	return j.store(ctx, tx, name, records)
}

// openTarget returns the dataset that an import is to append to or to overwrite, or nil if there is none.
func openTarget(tx *store.Tx, name string, opts Options) (*Dataset, error) {
	switch kind, err := tx.Kind(name); {
	case err != nil:
		return nil, err
	case opts.Append && opts.Overwrite:
		return nil, invalid("an import cannot both append and overwrite")
	case kind == "" || kind != Kind && opts.Overwrite:
		return nil, nil
	case !opts.Append && !opts.Overwrite:
		return nil, errs.New(store.ErrExists, "%s already has an object named %q", tx.Path(), name)
	}
	old, err := Open(tx, name)
	if opts.Overwrite && errors.Is(err, store.ErrDamaged) { // overwriting is how it is mended
		return nil, nil
	}
	return old, err
}

// store runs the job on some records.
func (j *job) store(ctx context.Context, tx *store.Tx, name string, records iter.Seq2[Record, error]) (Counts, error) {
	w, err := newWriter(ctx, tx, j)
	if err == nil {
		err = j.run(ctx, records, w)
	}
	if err == nil {
		err = j.checkTagForms()
	}
	if err == nil {
		err = w.finish(name)
	}
	if err != nil {
		return Counts{}, errs.ForGo(err)
	}
	return w.counts, nil
}

const (
	batchBytes    = 256 << 10
	maxQueueBytes = 32 << 20
)

// A batch is some records on their way through a worker.
type batch struct {
	records []Record
	faults  map[int]*BadRecord // of those that came as errors
	raw     []byte
	bytes   int
	out     output
	panic   any
	done    chan struct{}
}

func (b *batch) add(r Record) {
	if start := len(b.raw); r.Raw != nil {
		b.raw = append(b.raw, r.Raw...)
		r.Raw = b.raw[start:len(b.raw):len(b.raw)]
	}
	b.records, b.bytes = append(b.records, r), b.bytes+256+len(r.Raw)+len(r.Text)+16*(len(r.Words)+len(r.Tokens)+len(r.Spans))
}

// reuse empties a batch.
func (b *batch) reuse() *batch {
	clear(b.records)
	o := &b.out
	return &batch{
		records: b.records[:0], raw: b.raw[:0], faults: map[int]*BadRecord{}, done: make(chan struct{}),
		out: output{
			documents: o.documents[:0], windows: o.windows[:0], documentEnds: o.documentEnds[:0], windowEnds: o.windowEnds[:0],
			origins: o.origins[:0],
			counts:  Counts{Classes: map[string]int64{}},
		},
	}
}

func (w *worker) serve(b *batch) {
	defer close(b.done)
	defer func() { b.panic = recover() }()
	for i := range b.records {
		r, bad := &b.records[i], b.faults[i]
		if bad == nil {
			if err := w.process(r, &b.out); err != nil {
				bad = &BadRecord{r.Source, r.Line, err}
			}
		}
		if bad != nil {
			b.out.bad = append(b.out.bad, bad)
			if w.opts.Skip == nil {
				return
			}
		}
	}
}

// run reads and writes on the caller's goroutine, in order, while workers do the rest.
func (j *job) run(ctx context.Context, records iter.Seq2[Record, error], w *writer) error {
	workers := min(cmp.Or(j.opts.Workers, runtime.GOMAXPROCS(0)), 256)
	work := make(chan *batch, 2*workers)
	var running sync.WaitGroup
	defer running.Wait()
	defer close(work)
	for range workers {
		one := &worker{job: j}
		if j.tokenizer != nil {
			one.before, one.after = j.tokenizer.Template()
		}
		running.Go(func() {
			for b := range work {
				one.serve(b)
			}
		})
	}
	var queue []*batch
	next, queued, number := new(batch).reuse(), 0, int64(0)
	// send passes on the next batch, and writes those that are more than so many behind it.
	send := func(keep int) error {
		work <- next
		queue, queued, next = append(queue, next), queued+next.bytes, new(batch)
		for len(queue) > keep || queued > maxQueueBytes {
			next, queue, queued = queue[0], queue[1:], queued-queue[0].bytes
			if err := cmp.Or(j.collect(next, w), ctx.Err()); err != nil {
				return err
			}
		}
		next = next.reuse()
		return nil
	}
	for r, err := range records {
		number++
		if r.Line == 0 {
			r.Line = number
		}
		if bad, ok := errors.AsType[*BadRecord](err); ok {
			next.faults[len(next.records)] = bad
		} else if err != nil {
			return cmp.Or(send(0), err) // an earlier record may be bad
		}
		if next.raw, err = memory.Grow(next.raw, len(r.Raw)); err != nil {
			return cmp.Or(send(0), fmt.Errorf("%s: %w", place(r.Source, r.Line), err))
		}
		next.add(r)
		if next.bytes >= batchBytes {
			if err := send(cap(work) - 1); err != nil {
				return err
			}
		}
	}
	return send(0)
}

func (j *job) collect(b *batch, w *writer) error {
	if <-b.done; b.panic != nil {
		panic(b.panic) // on the caller's goroutine, where it can be recovered
	}
	for _, bad := range b.out.bad {
		if errors.Is(bad, memory.ErrShort) { // which must not decide what a dataset holds
			return fmt.Errorf("%s: %w", place(bad.Source, bad.Line), bad.Err)
		}
		if j.opts.Skip == nil {
			return bad
		}
		j.opts.Skip(bad)
		b.out.counts.Bad++
	}
	return w.add(&b.out)
}

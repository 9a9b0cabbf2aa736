// Package loader turns one version of any data into shuffled, sharded and
// prefetched batches.
//
// Batch i of epoch e depends only on the data, the [Options] and those two
// numbers: not on the number of workers, nor on which batches were made before.
// A run therefore resumes from a [State] alone. The order of an epoch is
// computed, not stored, so a loader's memory does not grow with the data.
package loader

import (
	"context"
	"iter"
	"runtime"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// A Source describes the data: Len items at one version, and a function that makes a batch from some of them.
type Source[T any] struct {
	Version store.Version
	Len     int64
	// Load fills out, which may hold an earlier batch, from the given items,
	// which it must not keep. Any randomness must come from seed. It is called
	// from several goroutines at once.
	Load func(ctx context.Context, items []int64, seed uint64, out *T) error
}

// Options are the settings of a Loader.
type Options struct {
	// BatchSize is the number of items in a batch. Zero means one.
	BatchSize int
	// Shuffle gives each epoch an order of its own.
	Shuffle bool
	// DropLast leaves out the items that do not fill a batch on every rank.
	DropLast bool
	Seed     uint64
	// Rank and Ranks take one of several shards, for training in several
	// processes. The shards of an epoch have no item in common and the same
	// number of batches. Together they have every item, except that with batches
	// of one the last Len % Ranks are left out. Zero Ranks means one.
	Rank, Ranks int
	// Strata, if above one, shuffles each item only among those whose numbers leave
	// the same remainder when divided by it. Where it equals Ranks, a rank always gets
	// the same items, so the shards are disjoint even if the ranks' seeds differ.
	Strata int
	// Workers is how many batches are made at once. Zero means one for each
	// core. It changes no batch.
	Workers int
}

// Limits.
const (
	maxBatchSize = 1 << 28
	maxRanks     = 1 << 20
	maxWorkers   = 1024
)

// A State is a loader's position. It counts the batches handed out, not those
// prefetched.
type State struct {
	Version store.Version
	Epoch   int64
	Batch   int64 // the next one

	// The rest is zero between epochs, and the same on every rank.

	// Done counts the epoch's items that all the ranks together have been given.
	Done int64
	// Skipped is what Done was when the epoch was last resumed on another number of
	// ranks. Batch counts from there.
	Skipped int64
	Ranks   int
	// Order identifies the options that decide which items each step has.
	Order uint64
}

// A Loader makes batches of type T. Only Len and Load are safe for concurrent
// use.
type Loader[T any] struct {
	source  Source[T]
	plan    plan // of a whole epoch
	workers int
	state   State
	slots   []*slot[T]
}

// New returns a loader at the start of epoch 0.
func New[T any](source Source[T], opts Options) (*Loader[T], error) {
	if opts.BatchSize == 0 {
		opts.BatchSize = 1
	}
	if opts.Ranks == 0 {
		opts.Ranks = 1
	}
	if opts.Workers == 0 {
		opts.Workers = min(runtime.GOMAXPROCS(0), maxWorkers)
	}
	switch {
	case source.Load == nil || source.Len < 0:
		return nil, invalid("the source needs a Load function and a length that is not negative")
	case opts.BatchSize < 0 || opts.BatchSize > maxBatchSize:
		return nil, invalid("the batch size is %d; it must be from 1 to %d", opts.BatchSize, maxBatchSize)
	case opts.Ranks < 0 || opts.Ranks > maxRanks:
		return nil, invalid("the number of ranks is %d; it must be from 1 to %d", opts.Ranks, maxRanks)
	case opts.Rank < 0 || opts.Rank >= opts.Ranks:
		return nil, invalid("the rank is %d; it must be from 0 to %d", opts.Rank, opts.Ranks-1)
	case opts.Strata < 0 || opts.Strata > maxRanks:
		return nil, invalid("the number of strata is %d; it must be from 0 to %d", opts.Strata, maxRanks)
	case opts.Workers < 0 || opts.Workers > maxWorkers:
		return nil, invalid("the number of workers is %d; it must be from 1 to %d", opts.Workers, maxWorkers)
	case source.Len > 0 && source.Len < int64(opts.Ranks):
		return nil, invalid("%d items cannot be shared among %d ranks", source.Len, opts.Ranks)
	}
	return &Loader[T]{
		source: source, plan: newPlan(source.Len, 0, opts), workers: opts.Workers,
		state: State{Version: source.Version},
	}, nil
}

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

// Len is the number of batches in an epoch, on every rank.
func (l *Loader[T]) Len() int64 { return l.plan.batches }

// State is the position after the batch last handed out. After an epoch's last
// batch it is the start of the next epoch.
func (l *Loader[T]) State() State { return l.state }

// Resume moves to a position. The loader must be over the same version, and have the
// options that the state was taken with, but for its rank and the number of ranks.
//
// On another number of ranks, the items that are left of the epoch are shared among them,
// and none is lost or repeated. If those are too few to give each rank one in every
// batch, some batches are empty.
func (l *Loader[T]) Resume(s State) error {
	switch {
	case s.Version != l.source.Version:
		return invalid("the state belongs to version %d, but the loader reads version %d: open that version to resume", s.Version, l.source.Version)
	case s.Order != 0 && s.Order != l.plan.fingerprint():
		return invalid("the state is from the middle of an epoch with other items, or another batch size, seed or kind of order")
	case s.Skipped < 0 || s.Done < s.Skipped || s.Done > l.source.Len:
		return invalid("the state has had %d items, and skipped %d, of an epoch of %d", s.Done, s.Skipped, l.source.Len)
	case s.Ranks != 0 && s.Ranks != l.plan.Ranks:
		s.Batch = 0
		s.Skipped = s.Done
		s.Ranks = l.plan.Ranks
	}
	if s.Epoch < 0 || s.Batch != 0 {
		p := l.planFrom(s.Skipped)
		if err := p.check(s.Epoch, s.Batch); err != nil {
			return err
		}
	}
	l.state = s
	return nil
}

// Left is the number of batches from the loader's position to the end of its epoch.
func (l *Loader[T]) Left() int64 { return l.planFrom(l.state.Skipped).batches - l.state.Batch }

func (l *Loader[T]) planFrom(skipped int64) plan {
	return newPlan(l.source.Len, skipped, l.plan.Options)
}

// advance moves past a batch of the current epoch.
func (l *Loader[T]) advance(p *plan, epoch, batch int64) {
	l.state = State{Version: l.source.Version, Epoch: epoch + 1}
	if batch+1 < p.batches {
		l.state = State{
			Version: l.source.Version, Epoch: epoch, Batch: batch + 1,
			Done: p.done(batch + 1), Skipped: p.skipped, Ranks: p.Ranks, Order: p.fingerprint(),
		}
	}
}

// Load makes any one batch, without moving the loader.
func (l *Loader[T]) Load(ctx context.Context, epoch, batch int64, out *T) error {
	if err := l.plan.check(epoch, batch); err != nil {
		return err
	}
	items, seed := l.plan.batch(nil, epoch, batch)
	return l.source.Load(ctx, items, seed, out)
}

// A Step describes one batch of a loader, for a caller that makes the batches itself.
type Step struct {
	Items []int64
	Seed  uint64 // of its draws
	// Done is what State.Done will be after this batch.
	Done int64
}

// Steps describes up to n batches from the loader's position on, within its epoch. It does not move.
func (l *Loader[T]) Steps(n int64) iter.Seq[Step] {
	p, s := l.planFrom(l.state.Skipped), l.state
	return func(yield func(Step) bool) {
		for batch := s.Batch; batch < p.batches && batch-s.Batch < n; batch++ {
			items, seed := p.batch(nil, s.Epoch, batch)
			if !yield(Step{Items: items, Seed: seed, Done: p.done(batch + 1)}) {
				return
			}
		}
	}
}

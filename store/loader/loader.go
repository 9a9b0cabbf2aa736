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
	"runtime"

	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/store"
)

// A Source is Len items at one version, and the way to make a batch of some.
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
}

// A Loader makes batches of type T. Only Len and Load are safe for concurrent
// use.
type Loader[T any] struct {
	source  Source[T]
	plan    plan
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
	case opts.Workers < 0 || opts.Workers > maxWorkers:
		return nil, invalid("the number of workers is %d; it must be from 1 to %d", opts.Workers, maxWorkers)
	case source.Len > 0 && source.Len < int64(opts.Ranks):
		return nil, invalid("%d items cannot be shared among %d ranks", source.Len, opts.Ranks)
	}
	return &Loader[T]{
		source: source, plan: newPlan(source.Len, opts), workers: opts.Workers,
		state: State{Version: source.Version},
	}, nil
}

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

// Len is the number of batches in an epoch, on every rank.
func (l *Loader[T]) Len() int64 { return l.plan.batches }

// State is the position after the batch last handed out. After an epoch's last
// batch it is the start of the next epoch.
func (l *Loader[T]) State() State { return l.state }

// Resume moves to a position. The loader must have the options that the state
// was taken with, and be over the same version.
func (l *Loader[T]) Resume(s State) error {
	if s.Version != l.source.Version {
		return invalid("the state belongs to version %d, but the loader reads version %d: open that version to resume", s.Version, l.source.Version)
	}
	if s.Epoch < 0 || s.Batch != 0 {
		if err := l.check(s.Epoch, s.Batch); err != nil {
			return err
		}
	}
	l.state = s
	return nil
}

func (l *Loader[T]) check(epoch, batch int64) error {
	if epoch < 0 || batch < 0 || batch >= l.Len() {
		return invalid("there is no batch %d of epoch %d; an epoch has %d", batch, epoch, l.Len())
	}
	return nil
}

// Load makes any one batch, without moving the loader.
func (l *Loader[T]) Load(ctx context.Context, epoch, batch int64, out *T) error {
	if err := l.check(epoch, batch); err != nil {
		return err
	}
	items, seed := l.plan.batch(nil, epoch, batch)
	return l.source.Load(ctx, items, seed, out)
}

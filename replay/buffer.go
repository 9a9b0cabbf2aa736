package replay

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/ladle/ladle/internal/engine/retrykey"
	"github.com/ladle/ladle/store"
)

// CreateOptions are the settings of Create and Copy.
type CreateOptions struct {
	// Overwrite replaces any object of that name. The ids go on from those that the name has had.
	Overwrite bool
}

// Create stores an empty buffer. It can be opened once the transaction has committed.
func Create(tx *store.Tx, name string, spec Spec, opts CreateOptions) error {
	l, err := newLayout(spec)
	if err != nil {
		return err
	}
	manifest, err := (&entry{record: record{Spec: newState(l).storedSpec()}}).encode()
	if err != nil {
		return err
	}
	return create(tx, name, manifest, opts)
}

func create(tx *store.Tx, name string, manifest store.Entry, opts CreateOptions) error {
	if opts.Overwrite {
		if err := tx.Remove(name); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return tx.Create(name, Kind, manifest)
}

// Options are the settings of Open. With the zero value each write is durable on return.
type Options struct {
	// Buffered makes writes return at once. They are durable at Flush or Close, at the file's next
	// snapshot, transaction, tag, rollback or closing, or else once a flush that starts within
	// FlushInterval has ended. A crash loses only the newest of them.
	Buffered bool
	// FlushInterval is 250 ms if it is zero.
	FlushInterval time.Duration
}

// A Buffer writes to, and draws from, the newest state of the buffer that has some name. It follows
// rollbacks and replacements. It is safe for concurrent use, and all that are open on one name see
// each other's writes at once.
type Buffer struct {
	live     *live
	interval time.Duration // zero unless it is buffered
	// live.mu guards these.
	closed bool
	losses int // of those that live counts, how many it has been told of
}

// Open opens a buffer of a file that is open for writing.
func Open(db *store.DB, name string, opts Options) (*Buffer, error) {
	if opts.FlushInterval < 0 || opts.FlushInterval > 0 && !opts.Buffered {
		return nil, invalid("a flush interval must be above zero, and is for buffered writes")
	}
	resident, err := db.Reside(name, Kind, func(home *store.Residence) store.Resident { return newLive(home, name) })
	if err != nil {
		return nil, err
	}
	l, ok := resident.(*live)
	if !ok {
		return nil, invalid("replay %q is held by another package", name)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, err := l.load(); err != nil {
		return nil, err
	}
	b := &Buffer{live: l, losses: l.losses}
	l.handles++
	if opts.Buffered {
		b.interval = cmp.Or(opts.FlushInterval, 250*time.Millisecond)
	}
	return b, nil
}

// state needs mu. After writes were lost, a buffered handle fails until it is flushed.
func (b *Buffer) state() (*state, error) {
	switch l := b.live; {
	case b.closed:
		return nil, store.ErrClosed
	case b.interval > 0 && (b.losses != l.losses || l.untold.Load()):
		return nil, l.loss
	}
	return b.live.load()
}

// with runs fn on the state, alone.
func (b *Buffer) with(fn func(*state) error) error {
	b.live.mu.Lock()
	defer b.live.mu.Unlock()
	s, err := b.state()
	if err != nil {
		return err
	}
	return s.explain(fn(s))
}

// Spec returns what the buffer was created with.
func (b *Buffer) Spec() (spec Spec, err error) {
	err = b.with(func(s *state) error {
		spec = s.clone()
		return nil
	})
	return spec, err
}

// Len is the number of rows.
func (b *Buffer) Len() (n int64, err error) {
	err = b.with(func(s *state) error {
		n = s.len()
		return nil
	})
	return n, err
}

// Added describes an add. Its rows have the ids from First up to First+Count, which the buffer's
// name has never had before.
type Added struct {
	First, Count int64
	// Version is 0 if the rows are not yet durable.
	Version store.Version
}

// Add appends rows, all or none, and drops the oldest beyond the capacity. ctx can end only the
// wait for SamplesPerInsert, so the result is never in doubt.
func (b *Buffer) Add(ctx context.Context, rows Rows) (Added, error) {
	return b.AddKeyed(ctx, rows, store.RetryKey{})
}

// AddKeyed is Add under a retry key.
func (b *Buffer) AddKeyed(ctx context.Context, rows Rows, key store.RetryKey) (Added, error) {
	return b.AddAgain(ctx, rows, key, nil)
}

// AddAgain is AddKeyed for an add that was lost, or with a nil resend for a new one. Updates that name
// the rows' former ids reach them. It does not wait for SamplesPerInsert, nor count towards it.
func (b *Buffer) AddAgain(ctx context.Context, rows Rows, key store.RetryKey, resend *Resend) (Added, error) {
	added, wait, err := b.add(ctx, rows, key, resend)
	if wait != nil {
		added.Version, err = b.await(wait)
	}
	if err != nil {
		return Added{}, err
	}
	return added, nil
}

func (b *Buffer) add(ctx context.Context, rows Rows, key store.RetryKey, resend *Resend) (added Added, wait *flush, err error) {
	var former []int64
	if resend != nil {
		former = resend.FormerIDs
	}
	l := b.live
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		s, err := b.state()
		if err == nil {
			err = l.checkResent(key.Name)
		}
		if err != nil {
			return added, nil, err
		}
		in := sized(s.scratch.columns, len(s.fields))
		s.scratch.columns = in
		if added.Count, err = s.arrange(in, rows); err != nil || added.Count == 0 {
			added.Version = b.durableVersion()
			return added, nil, s.explain(err)
		}
		if resend == nil && !l.limiter.mayAdd(s) {
			if err := l.limiter.wait(ctx, &l.mu); err != nil {
				return added, nil, err
			}
			continue
		}
		if err := s.checkAdd(added.Count); err != nil {
			return added, nil, s.explain(err)
		}
		if added.First, err = l.retakeIDs(context.WithoutCancel(ctx), s, former, added.Count); err != nil {
			return added, nil, err
		}
		s.add(in, added.Count, rows.Priorities, added.First, s.cutBefore(rows.NewEpisodes))
		clear(in)
		if resend == nil {
			l.limiter.added(s, added.Count)
		} else {
			l.resent.added(s, former, added)
			l.limiter.wake()
		}
		wait = b.changed(s)
		l.remember(key, wait == nil, added.First, added.Count)
		return added, wait, nil
	}
}

// changed returns the flush that a write must wait for, or nil. It needs mu.
func (b *Buffer) changed(s *state) *flush {
	switch unsaved := s.unsavedBytes(); {
	case b.interval == 0 || unsaved >= 4*flushBytes:
		return b.live.changed(0)
	case unsaved >= flushBytes:
		b.live.changed(time.Nanosecond)
	default:
		b.live.changed(b.interval)
	}
	return nil
}

func (b *Buffer) await(f *flush) (store.Version, error) {
	err := b.live.await(context.Background(), f)
	return f.version, err
}

// durableVersion needs mu.
func (b *Buffer) durableVersion() store.Version {
	if b.live.pending.Load() != nil {
		return 0
	}
	return b.live.home.Head()
}

// Updated describes an update.
type Updated struct {
	// Skipped counts the ids of items that are gone.
	Applied, Skipped int
	// Version is 0 if the priorities are not yet durable.
	Version store.Version
}

// Update sets the priorities of the items that are still there. Of an id given twice the last counts.
func (b *Buffer) Update(_ context.Context, ids []int64, priorities []float64) (Updated, error) {
	return b.UpdateKeyed(ids, priorities, store.RetryKey{})
}

// UpdateKeyed is Update under a retry key.
func (b *Buffer) UpdateKeyed(ids []int64, priorities []float64, key store.RetryKey) (u Updated, err error) {
	var wait *flush
	err = b.with(func(s *state) error {
		if err := cmp.Or(b.live.checkResent(key.Name), s.checkUpdate(ids, priorities)); err != nil {
			return err
		}
		if u.Applied = b.live.resent.update(s, ids, priorities); u.Applied > 0 {
			wait = b.changed(s)
			b.live.remember(key, wait == nil)
			b.live.limiter.wake()
		}
		u.Skipped = len(ids) - u.Applied
		u.Version = b.durableVersion()
		return nil
	})
	if wait != nil {
		u.Version, err = b.await(wait)
	}
	if err != nil {
		return Updated{}, err
	}
	return u, nil
}

// Sample draws a batch into out, whose memory it reuses.
func (b *Buffer) Sample(ctx context.Context, out *Batch, opts SampleOptions) error {
	l := b.live
	l.mu.Lock()
	defer l.mu.Unlock()
	for starved := 0; ; {
		s, err := b.state()
		if err != nil {
			return err
		}
		c, err := s.checkOptions(opts)
		if err != nil {
			return s.explain(err)
		}
		x, err := s.ready(c)
		switch {
		case err == nil && l.limiter.mayDraw(s):
			if err := s.sample(out, x, opts); err != nil {
				return s.explain(err)
			}
			out.Version = b.durableVersion()
			l.limiter.drawn(s, opts.BatchSize)
			return nil
		case err == nil:
			starved = 0
		case !opts.Wait && s.SamplesPerInsert == 0, !errors.Is(err, ErrNotReady):
			return s.explain(err)
		case starved == 0:
			starved = 1
			l.limiter.wake() // the adds may now go on
		}
		l.limiter.starved += starved
		err = l.limiter.wait(ctx, &l.mu)
		l.limiter.starved -= starved
		if err != nil {
			return err
		}
	}
}

// Stats describes the buffer, with the top items of highest priority.
func (b *Buffer) Stats(top int) (stats Stats, err error) {
	err = b.with(func(s *state) (err error) {
		stats, err = s.stats(top)
		stats.Version = b.durableVersion()
		return err
	})
	return stats, err
}

// Flush makes every write so far durable, and returns a version that has them. If buffered writes
// have been lost it says so, once. Until then a buffered handle's other calls fail, and so do the
// file's tags, transactions and closing.
func (b *Buffer) Flush(ctx context.Context) (store.Version, error) {
	return b.FlushKeyed(ctx, store.RetryKey{})
}

// FlushKeyed is Flush under a retry key. It also fails if an earlier write of that key's client is lost.
func (b *Buffer) FlushKeyed(ctx context.Context, key store.RetryKey) (version store.Version, err error) {
	l := b.live
	if err = l.Flush(ctx); ctx.Err() != nil && err != nil {
		return 0, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err = cmp.Or(b.takeLoss(), err, l.checkResent(key.Name)); err == nil {
		_, err = b.state()
	}
	if err != nil {
		return 0, err
	}
	return l.home.Head(), nil
}

// CheckWriter returns ErrLost if buffered writes with the retry keys PREFIX/N are lost, and have not been sent again.
func (b *Buffer) CheckWriter(prefix string) error {
	l := b.live
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lostKeys[retrykey.Slot(prefix+"/1")] != "" {
		return l.loss
	}
	return nil
}

// takeLoss needs mu.
func (b *Buffer) takeLoss() (err error) {
	if l := b.live; !b.closed && (l.untold.Swap(false) || b.interval > 0 && b.losses != l.losses) {
		b.losses, err = l.losses, l.loss
	}
	return err
}

// Close flushes, and ends the calls that wait. The last on a name frees its memory. Closing twice
// does nothing.
func (b *Buffer) Close() error {
	l := b.live
	l.turn <- struct{}{}
	err := l.hold()
	err = cmp.Or(b.takeLoss(), err)
	if !b.closed {
		b.closed, l.handles = true, l.handles-1
	}
	l.Resume(l.handles == 0)
	return err
}

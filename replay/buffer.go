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
	l, err := newLayout(spec, true)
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

// A Buffer writes to, and draws from, the newest state of the buffer that has some name. It follows rollbacks and
// replacements. It is safe for concurrent use, and all the Buffers that are open on one name see each other's
// writes at once.
type Buffer struct {
	shared   *sharedBuffer
	interval time.Duration // zero unless it is buffered
	// shared.mu guards these.
	closed bool
	losses int // how many of shared.losses this handle has reported
}

// Open opens a buffer of a file that is open for writing.
func Open(db *store.DB, name string, opts Options) (*Buffer, error) {
	if opts.FlushInterval < 0 || opts.FlushInterval > 0 && !opts.Buffered {
		return nil, invalid("a flush interval must be above zero, and is for buffered writes")
	}
	resident, err := db.OpenResident(name, Kind, func(handle *store.ResidentHandle) store.Resident { return newSharedBuffer(handle, name) })
	if err != nil {
		return nil, err
	}
	sb, ok := resident.(*sharedBuffer)
	if !ok {
		return nil, invalid("replay %q is held by another package", name)
	}
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if _, err := sb.load(); err != nil {
		return nil, err
	}
	b := &Buffer{shared: sb, losses: sb.losses}
	sb.handles++
	if opts.Buffered {
		b.interval = cmp.Or(opts.FlushInterval, 250*time.Millisecond)
	}
	return b, nil
}

// state returns the shared state. After writes were lost, a buffered handle gets an error until it is flushed. The
// caller holds mu.
func (b *Buffer) state() (*state, error) {
	switch sb := b.shared; {
	case b.closed:
		return nil, store.ErrClosed
	case b.interval > 0 && (b.losses != sb.losses || sb.lossUnreported.Load()):
		return nil, sb.lossErr
	}
	return b.shared.load()
}

// withState runs fn on the state, with mu held.
func (b *Buffer) withState(fn func(*state) error) error {
	b.shared.mu.Lock()
	defer b.shared.mu.Unlock()
	s, err := b.state()
	if err != nil {
		return err
	}
	return s.explain(fn(s))
}

// Spec returns what the buffer was created with.
func (b *Buffer) Spec() (spec Spec, err error) {
	err = b.withState(func(s *state) error {
		spec = s.clone()
		return nil
	})
	return spec, err
}

// Len is the number of rows.
func (b *Buffer) Len() (n int64, err error) {
	err = b.withState(func(s *state) error {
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

// Add appends rows, all or none, and drops the oldest rows beyond the capacity. ctx can cancel only the wait for
// SamplesPerInsert, so the caller always learns whether the rows were added.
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
	b.shared.handle.Pace(ctx, rows.bytes)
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
	sb := b.shared
	sb.mu.Lock()
	defer sb.mu.Unlock()
	for {
		s, err := b.state()
		if err == nil {
			err = sb.checkResent(key.Name)
		}
		if err != nil {
			return added, nil, err
		}
		in := sized(s.scratch.columns, len(s.fields))
		s.scratch.columns = in
		if added.Count, err = s.arrange(in, rows, false); err != nil || added.Count == 0 {
			added.Version = b.durableVersion()
			return added, nil, s.explain(err)
		}
		if resend == nil && !sb.limiter.mayAdd(s) {
			if err := sb.limiter.wait(ctx, &sb.mu); err != nil {
				return added, nil, err
			}
			continue
		}
		rows.Consecutive = rows.Consecutive || resend != nil
		if err := cmp.Or(s.checkOneStream(in, added.Count, rows), s.checkAdd(added.Count)); err != nil {
			return added, nil, s.explain(err)
		}
		if len(former) == 0 && !sb.hasIDs(added.Count) {
			if err := sb.reserveIDs(context.WithoutCancel(ctx), added.Count); err != nil {
				return added, nil, err
			}
			continue
		}
		if added.First, err = sb.retakeIDs(context.WithoutCancel(ctx), s, former, added.Count); err != nil {
			return added, nil, err
		}
		s.addEnds = rows.Ends
		s.add(in, added.Count, rows.Priorities, added.First, s.cutBefore(rows.NewEpisodes))
		s.addEnds = nil
		s.noteAdd(added.Count, rows)
		clear(in)
		if resend == nil {
			sb.limiter.added(s, added.Count)
		} else {
			sb.resent.added(s, former, added)
			sb.limiter.wake()
		}
		wait = b.scheduleFlush(s)
		sb.addReceipt(key, wait == nil, added.First, added.Count)
		return added, wait, nil
	}
}

// scheduleFlush schedules a flush for a write that was just made. It returns that flush if the write must wait for
// it, or else nil. The caller holds mu.
func (b *Buffer) scheduleFlush(s *state) *flush {
	switch unsaved := s.unsavedBytes(); {
	case b.interval == 0 || unsaved >= 4*flushBytes:
		return b.shared.scheduleFlush(0)
	case unsaved >= flushBytes:
		b.shared.scheduleFlush(time.Nanosecond)
	default:
		b.shared.scheduleFlush(b.interval)
	}
	return nil
}

func (b *Buffer) await(f *flush) (store.Version, error) {
	err := b.shared.await(context.Background(), f)
	return f.version, err
}

// durableVersion returns a version that has the current state, or 0 if some writes are unflushed. The caller holds
// mu.
func (b *Buffer) durableVersion() store.Version {
	if b.shared.pending.Load() != nil {
		return 0
	}
	return b.shared.handle.Head()
}

// Stats describes the buffer, with the top items of highest priority.
func (b *Buffer) Stats(top int) (stats Stats, err error) {
	err = b.withState(func(s *state) (err error) {
		stats, err = s.stats(top)
		stats.Version = b.durableVersion()
		return err
	})
	return stats, err
}

// Flush makes every write so far durable, and returns a version that has them.
//
// If buffered writes have been lost, Flush reports that once. Until it has, a buffered handle's other calls fail,
// and so do the file's tags, transactions and closing.
func (b *Buffer) Flush(ctx context.Context) (store.Version, error) {
	return b.FlushKeyed(ctx, store.RetryKey{})
}

// FlushKeyed is Flush under a retry key. It also fails if an earlier write of that key's client is lost.
func (b *Buffer) FlushKeyed(ctx context.Context, key store.RetryKey) (version store.Version, err error) {
	sb := b.shared
	if err = sb.Flush(ctx); ctx.Err() != nil && err != nil {
		return 0, err
	}
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if err = cmp.Or(b.takeLoss(), err, sb.checkResent(key.Name)); err == nil {
		_, err = b.state()
	}
	if err != nil {
		return 0, err
	}
	return sb.handle.Head(), nil
}

// CheckWriter returns ErrLost if buffered writes with the retry keys PREFIX/N are lost, and have not been sent again.
func (b *Buffer) CheckWriter(prefix string) error {
	sb := b.shared
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if sb.lostKeys[retrykey.Slot(prefix+"/1")] != "" {
		return sb.lossErr
	}
	return nil
}

// takeLoss returns a loss that this handle must report, and marks it as reported. The caller holds mu.
func (b *Buffer) takeLoss() (err error) {
	if sb := b.shared; !b.closed && (sb.lossUnreported.Swap(false) || b.interval > 0 && b.losses != sb.losses) {
		b.losses, err = sb.losses, sb.lossErr
	}
	return err
}

// Close flushes, and ends the handle's calls that are waiting. Closing the last handle on a name frees the buffer's
// memory. Closing twice does nothing.
func (b *Buffer) Close() error {
	sb := b.shared
	sb.flushLock <- struct{}{}
	err := sb.lockAndFlush()
	err = cmp.Or(b.takeLoss(), err)
	if !b.closed {
		b.closed, sb.handles = true, sb.handles-1
	}
	sb.Resume(sb.handles == 0)
	return err
}

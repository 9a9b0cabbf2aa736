package replay

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/retrykey"
	"github.com/ladle/ladle/store"
)

// How a write reaches the file.
//
// All the handles on one name share a sharedBuffer, which keeps the newest state in memory.
//
//  1. A write changes that state under mu, and joins the next flush.
//  2. A durable write then waits for the flush. A buffered write returns at once, and sets a timer for it.
//  3. The first waiter to get flushLock runs the flush. It takes a draft of the changes (save.go) and commits it,
//     with mu released so that other calls go on.
//  4. If the commit fails, the state is dropped and later loaded again from the file. The writes of that flush, and
//     any made since, are lost, and the handles report that.
//
// The store also flushes and suspends a sharedBuffer, through the interface store.Resident.

const (
	// flushBytes is the size of unflushed rows at which a flush starts. At four times that, a buffered write waits for
	// it.
	flushBytes = 4 << 20
	// leastHistoryBytes is the least space that old versions may take. Otherwise they get a third of the rows'
	// size.
	leastHistoryBytes = 128 << 10
	maxReservedIDs    = 1 << 24
)

// A sharedBuffer is the newest state of the buffer that has some name. All the handles on that name share it.
type sharedBuffer struct {
	handle *store.ResidentHandle
	name   string

	flushLock      chan struct{}         // held by whoever is flushing; taken before mu
	pending        atomic.Pointer[flush] // the newest flush that has writes, until it has ended
	lossUnreported atomic.Bool           // no Flush or Close has reported the last loss
	// flushLock guards these. written counts the bytes written since old versions last expired, and expireAt is the
	// count at which they next do.
	written, expireAt int64
	valueBytes        int64 // what the queue of values held at the last write

	mu      sync.Mutex // guards the rest
	state   *state     // nil until it is needed
	next    *flush     // the flush that the next write joins; nil if no write is unflushed
	handles int
	losses  int   // how many times buffered writes were lost
	lossErr error // the cause of the last loss
	// lostKeys has, by its slot, the first numbered retry key of each client whose buffered writes were lost.
	lostKeys map[string]string
	resent   resentRows

	nextID, endID, idsTaken int64
	reserving               chan struct{} // closed when the reservation under way has ended; nil if there is none
	limiter                 limiter
}

// A flush makes some writes durable together.
type flush struct {
	receipts []receipt
	counts   bool // it has a counted draw
	timer    *time.Timer
	interval time.Duration // the delay that the timer was set to
	due      time.Time
	done     chan struct{} // closed once the next two are set
	version  store.Version
	err      error
}

type receipt struct {
	store.Receipt
	buffered bool // its caller was answered before the flush
}

// ErrLost marks an error that reports the loss of buffered writes.
var ErrLost = errors.New("buffered writes were lost")

func newSharedBuffer(handle *store.ResidentHandle, name string) *sharedBuffer {
	return &sharedBuffer{handle: handle, name: name, flushLock: make(chan struct{}, 1), lostKeys: map[string]string{}}
}

// load returns the state, and reads it from the file if necessary. The caller holds mu.
func (sb *sharedBuffer) load() (s *state, err error) {
	if sb.state == nil {
		o, err := sb.handle.Load()
		if err != nil {
			return nil, err
		}
		if sb.state, err = load(o); err != nil {
			return nil, err
		}
		// Ids must rise. If the buffer was replaced by a copy with higher ids, drop the rest of the reserved block.
		if s := sb.state; len(s.ids) > 0 && s.idOf(s.rows.count-1) >= sb.nextID {
			sb.nextID = sb.endID
		}
	}
	return sb.state, nil
}

// takeIDs returns the first of n new ids. It reserves them from the store in growing blocks. The first block is as
// large as the first add, so a command that adds once wastes none. The caller holds mu.
func (sb *sharedBuffer) takeIDs(ctx context.Context, n int64) (first int64, err error) {
	if !sb.hasIDs(n) {
		size := sb.blockSize(n)
		if first, err = sb.handle.Reserve(ctx, size); err != nil {
			return 0, err
		}
		sb.addIDs(first, size)
	}
	sb.nextID, sb.idsTaken = sb.nextID+n, sb.idsTaken+n
	return sb.nextID - n, nil
}

func (sb *sharedBuffer) hasIDs(n int64) bool { return n <= sb.endID-sb.nextID }

func (sb *sharedBuffer) blockSize(n int64) int64 { return max(n, min(sb.idsTaken, maxReservedIDs)) }

func (sb *sharedBuffer) addIDs(first, size int64) {
	if first != sb.endID {
		sb.nextID = first
	}
	sb.endID = first + size
}

// reserveIDs reserves a block for an add of n rows, or waits for another caller's. That takes a commit, so it releases
// mu meanwhile, and draws go on. The caller holds mu, and must then start its add again.
func (sb *sharedBuffer) reserveIDs(ctx context.Context, n int64) error {
	if other := sb.reserving; other != nil {
		sb.mu.Unlock()
		defer sb.mu.Lock()
		<-other
		return nil
	}
	s, size := sb.state, sb.blockSize(n)
	sb.reserving = make(chan struct{})
	sb.mu.Unlock()
	first, err := sb.handle.Reserve(ctx, size)
	sb.mu.Lock()
	close(sb.reserving)
	sb.reserving = nil
	// Ids must rise, so the block is useless if a later one was taken meanwhile, or the buffer may have been replaced.
	if err == nil && first >= sb.endID && sb.state == s {
		sb.addIDs(first, size)
	}
	return err
}

// scheduleFlush returns the flush that a write joins. Unless interval is zero, it makes that flush start within the
// interval. The caller holds mu.
func (sb *sharedBuffer) scheduleFlush(interval time.Duration) *flush {
	if sb.next == nil {
		sb.next = &flush{done: make(chan struct{})}
		sb.pending.Store(sb.next)
	}
	f := sb.next
	if interval > 0 && (f.timer == nil || interval < f.interval) {
		if f.timer != nil {
			f.timer.Stop()
			interval = min(interval, time.Until(f.due))
		}
		f.interval, f.due = interval, time.Now().Add(interval)
		f.timer = time.AfterFunc(interval, func() { _ = sb.await(context.Background(), f) }) // the handles report a failure
	}
	return f
}

// addReceipt makes the next flush store a retry key, unless the key is zero. The caller holds mu.
func (sb *sharedBuffer) addReceipt(key store.RetryKey, buffered bool, numbers ...int64) {
	if key.Name != "" {
		sb.next.receipts = append(sb.next.receipts, receipt{key.Receipt(numbers...), buffered})
	}
}

// noteLost records the first lost retry key of each client in a flush that has failed. The caller holds mu.
func (sb *sharedBuffer) noteLost(f *flush) {
	for _, r := range f.receipts {
		if slot := retrykey.Slot(r.Key); r.buffered && retrykey.IsNumbered(r.Key) && sb.lostKeys[slot] == "" {
			sb.lostKeys[slot] = r.Key
		}
	}
}

// checkResent refuses a call whose retry key comes after a lost one, until the lost write is sent again. Otherwise
// the later key would supersede the lost one, as if that had been made. The caller holds mu.
func (sb *sharedBuffer) checkResent(key string) error {
	if len(sb.lostKeys) == 0 {
		return nil
	}
	slot := retrykey.Slot(key)
	first := sb.lostKeys[slot]
	if first != "" && retrykey.CheckOrder(first, key) != nil {
		return fmt.Errorf("%w; send them again from the retry key %q on, or go on with another prefix", sb.lossErr, first)
	}
	if first == key {
		delete(sb.lostKeys, slot)
	}
	return nil
}

// await returns once a flush has ended. It runs the flush itself if no other goroutine does.
func (sb *sharedBuffer) await(ctx context.Context, f *flush) error {
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	case sb.flushLock <- struct{}{}:
	}
	defer func() { <-sb.flushLock }()
	select {
	case <-f.done:
	default:
		sb.mu.Lock()
		sb.flush(func(write func()) {
			sb.mu.Unlock()
			defer sb.mu.Lock()
			write()
		})
		s := sb.state
		sb.mu.Unlock()
		sb.expire(s)
	}
	return f.err
}

// flush commits the unflushed writes. The commit happens inside run, which may release mu around it. The caller
// holds flushLock and mu.
//
// After a failure those writes are lost, with any made since, and the state reverts to that in the file.
func (sb *sharedBuffer) flush(run func(write func())) {
	s := sb.state
	if !sb.next.counts { // the version that gives such a draw again must not expire at once
		s.sweep(true)
	}
	f, d := sb.next, s.takeDraft()
	sb.next = nil
	if f.timer != nil {
		f.timer.Stop()
	}
	run(func() {
		ctx := context.Background()
		f.version, f.err = sb.handle.Update(ctx, func(tx *store.Tx) error {
			stored := map[string]bool{}
			for _, r := range slices.Backward(f.receipts) { // a client's last receipt replaces its others
				if slot := retrykey.Slot(r.Key); !stored[slot] {
					stored[slot] = tx.Remember(r.Receipt) == nil // an invalid key must not fail the writes
				}
			}
			return d.write(ctx, tx, sb.name)
		})
	})
	if f.err == nil {
		d.useChunks()
		s.releaseStaged()
		sb.wrote(d)
	} else {
		later := sb.next
		sb.state, sb.next = nil, nil
		if f.timer != nil || later != nil && later.timer != nil {
			sb.losses++
			sb.lossErr = errs.New(ErrLost, "buffered writes to replay %q were lost: %w", sb.name, f.err)
			sb.lossUnreported.Store(true)
		}
		sb.noteLost(f)
		if later != nil {
			sb.noteLost(later)
			later.err = f.err
			sb.endFlush(later)
		}
	}
	sb.endFlush(f)
}

// wrote counts a draft that has been written. The caller holds flushLock.
func (sb *sharedBuffer) wrote(d *draft) {
	sb.written += d.written
	sb.valueBytes = d.record.Values - d.record.FirstValue
}

func (sb *sharedBuffer) endFlush(f *flush) {
	sb.pending.CompareAndSwap(f, nil)
	close(f.done)
}

// expire drops old versions if enough has been written. If that fails the writes still stand, and a later flush
// tries again. The caller holds flushLock. It need not hold mu, since nothing that it reads of s changes.
func (sb *sharedBuffer) expire(s *state) {
	if s == nil || sb.written <= sb.expireAt {
		return
	}
	budget := max((s.Capacity*s.rows.size+sb.valueBytes)/3, leastHistoryBytes)
	if read, _ := sb.handle.Expire(context.Background(), budget); read >= 0 {
		sb.written = 0
		sb.expireAt = max(min(budget/2, 2048*recordCost), read/2)
	}
}

// Flush implements store.Resident.
func (sb *sharedBuffer) Flush(ctx context.Context) error {
	var err error
	if f := sb.pending.Load(); f != nil {
		err = sb.await(ctx, f)
	}
	if sb.lossUnreported.Load() {
		sb.mu.Lock()
		defer sb.mu.Unlock()
		return sb.lossErr
	}
	return err
}

// Suspend implements store.Resident. It returns with flushLock and mu held, unless it fails.
func (sb *sharedBuffer) Suspend(ctx context.Context) error {
	select {
	case sb.flushLock <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := sb.lockAndFlush()
	if err != nil {
		sb.Resume(true)
	}
	return err
}

// lockAndFlush takes mu, flushes, and returns with mu still held. The caller holds flushLock.
func (sb *sharedBuffer) lockAndFlush() error {
	sb.mu.Lock()
	f := sb.next
	if f == nil {
		return nil
	}
	sb.flush(func(write func()) { write() })
	sb.expire(sb.state)
	return f.err
}

// Remap implements store.Resident.
func (sb *sharedBuffer) Remap() {
	sb.mu.Lock()
	defer sb.mu.Unlock()
	if s := sb.state; s != nil {
		for _, c := range s.queues() {
			c.unmap()
		}
	}
}

// Resume implements store.Resident. It releases mu and flushLock.
func (sb *sharedBuffer) Resume(stale bool) {
	if stale { // with no state nothing expires here, so a rollback can still be undone
		sb.state = nil
	}
	s := sb.state
	sb.limiter.wake()
	sb.mu.Unlock()
	sb.expire(s)
	<-sb.flushLock
}

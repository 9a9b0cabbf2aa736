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

const (
	// With this many bytes of rows unflushed a flush starts, and with four times that a writer waits.
	flushBytes = 4 << 20
	// Old versions may take a third of the rows' size, and at least this.
	leastHistoryBytes = 128 << 10
	maxReservedIDs    = 1 << 24
)

// A live is the newest state of the buffer that has some name, which all its handles share. Every
// write goes to memory, and a durable one then waits for a flush.
type live struct {
	home *store.Residence
	name string

	turn    chan struct{}         // held by whoever is flushing; taken before mu
	pending atomic.Pointer[flush] // the newest that has writes, until it has ended
	untold  atomic.Bool           // no Flush or Close has reported the last loss
	// The turn guards these: what has been written since old versions were expired, and when they next are.
	written, expireAt int64

	mu      sync.Mutex // guards the rest
	state   *state     // nil until it is needed
	next    *flush     // which the next write joins; nil if none is unflushed
	handles int
	losses  int   // how many times buffered writes were lost
	loss    error // why they last were
	// lostKeys has, by its slot, the first numbered retry key of each client whose buffered writes were lost.
	lostKeys map[string]string
	resent   resentRows

	nextID, endID, idsTaken int64
	limiter                 limiter
}

// A flush makes some writes durable together.
type flush struct {
	receipts []receipt
	timer    *time.Timer
	interval time.Duration // that the timer was set to
	due      time.Time
	done     chan struct{} // closed once the next two are set
	version  store.Version
	err      error
}

type receipt struct {
	store.Receipt
	buffered bool // its caller has been answered
}

// ErrLost marks an error that reports the loss of buffered writes.
var ErrLost = errors.New("buffered writes were lost")

func newLive(home *store.Residence, name string) *live {
	return &live{home: home, name: name, turn: make(chan struct{}, 1), lostKeys: map[string]string{}}
}

// load needs mu.
func (l *live) load() (s *state, err error) {
	if l.state == nil {
		o, err := l.home.Load()
		if err != nil {
			return nil, err
		}
		if l.state, err = load(o); err != nil {
			return nil, err
		}
		// A copy has ids from beyond the block that is in hand, and ids must rise.
		if s := l.state; s.len() > 0 && s.idOf(s.rows.count-1) >= l.nextID {
			l.nextID = l.endID
		}
	}
	return l.state, nil
}

// takeIDs needs mu. The first block is as large as the first add, so a command wastes none.
func (l *live) takeIDs(ctx context.Context, n int64) (first int64, err error) {
	if lack := n - (l.endID - l.nextID); lack > 0 {
		size := max(n, min(l.idsTaken, maxReservedIDs))
		if first, err = l.home.Reserve(ctx, size); err != nil {
			return 0, err
		}
		if first != l.endID {
			l.nextID = first
		}
		l.endID = first + size
	}
	l.nextID, l.idsTaken = l.nextID+n, l.idsTaken+n
	return l.nextID - n, nil
}

// changed returns the flush that a write has joined, and has that start within an interval unless
// it is zero. It needs mu.
func (l *live) changed(interval time.Duration) *flush {
	if l.next == nil {
		l.next = &flush{done: make(chan struct{})}
		l.pending.Store(l.next)
	}
	f := l.next
	if interval > 0 && (f.timer == nil || interval < f.interval) {
		if f.timer != nil {
			f.timer.Stop()
			interval = min(interval, time.Until(f.due))
		}
		f.interval, f.due = interval, time.Now().Add(interval)
		f.timer = time.AfterFunc(interval, func() { _ = l.await(context.Background(), f) }) // its handles learn of a failure
	}
	return f
}

// remember has the next flush store a retry key, unless that is zero. It needs mu.
func (l *live) remember(key store.RetryKey, buffered bool, numbers ...int64) {
	if key.Name != "" {
		l.next.receipts = append(l.next.receipts, receipt{key.Receipt(numbers...), buffered})
	}
}

// noteLost takes a flush that has failed. It needs mu.
func (l *live) noteLost(f *flush) {
	for _, r := range f.receipts {
		if slot := retrykey.Slot(r.Key); r.buffered && retrykey.IsNumbered(r.Key) && l.lostKeys[slot] == "" {
			l.lostKeys[slot] = r.Key
		}
	}
}

// checkResent refuses a call whose retry key comes after one that was lost, until that is sent
// again. Otherwise the later key would supersede it, as if it had been made. It needs mu.
func (l *live) checkResent(key string) error {
	if len(l.lostKeys) == 0 {
		return nil
	}
	slot := retrykey.Slot(key)
	first := l.lostKeys[slot]
	if first != "" && retrykey.CheckOrder(first, key) != nil {
		return fmt.Errorf("%w; send them again from the retry key %q on, or go on with another prefix", l.loss, first)
	}
	if first == key {
		delete(l.lostKeys, slot)
	}
	return nil
}

// await returns when a flush has ended, making it if nobody else does.
func (l *live) await(ctx context.Context, f *flush) error {
	select {
	case <-f.done:
		return f.err
	case <-ctx.Done():
		return ctx.Err()
	case l.turn <- struct{}{}:
	}
	defer func() { <-l.turn }()
	select {
	case <-f.done:
	default:
		l.mu.Lock()
		l.flush(func(write func()) {
			l.mu.Unlock()
			defer l.mu.Lock()
			write()
		})
		s := l.state
		l.mu.Unlock()
		l.expire(s)
	}
	return f.err
}

// flush commits the unflushed writes, within run. It needs the turn and mu. After a failure they are
// lost, with any made since, and the state is as in the file again.
func (l *live) flush(run func(write func())) {
	f, d := l.next, l.state.takeDraft()
	l.next = nil
	if f.timer != nil {
		f.timer.Stop()
	}
	run(func() {
		ctx := context.Background()
		f.version, f.err = l.home.Update(ctx, func(tx *store.Tx) error {
			stored := map[string]bool{}
			for _, r := range slices.Backward(f.receipts) { // of one client's, the last takes the place of the others
				if slot := retrykey.Slot(r.Key); !stored[slot] {
					stored[slot] = tx.Remember(r.Receipt) == nil // a key that is no name is not worth the writes
				}
			}
			return d.write(ctx, tx, l.name)
		})
	})
	if f.err == nil {
		d.useChunks()
		l.written += d.written
	} else {
		later := l.next
		l.state, l.next = nil, nil
		if f.timer != nil || later != nil && later.timer != nil {
			l.losses, l.loss = l.losses+1, errs.New(ErrLost, "buffered writes to replay %q were lost: %w", l.name, f.err)
			l.untold.Store(true)
		}
		l.noteLost(f)
		if later != nil {
			l.noteLost(later)
			later.err = f.err
			l.end(later)
		}
	}
	l.end(f)
}

func (l *live) end(f *flush) {
	l.pending.CompareAndSwap(f, nil)
	close(f.done)
}

// expire drops old versions if enough has been written. It needs the turn, and reads only the
// layout of s. If it fails the writes still stand, and a later flush tries again.
func (l *live) expire(s *state) {
	if s == nil || l.written <= l.expireAt {
		return
	}
	budget := max(s.Capacity*s.rowBytes/3, leastHistoryBytes)
	if read, _ := l.home.Expire(context.Background(), budget); read >= 0 {
		l.written = 0
		l.expireAt = max(min(budget/2, 2048*recordCost), read/2)
	}
}

// Flush is for the store.
func (l *live) Flush(ctx context.Context) error {
	var err error
	if f := l.pending.Load(); f != nil {
		err = l.await(ctx, f)
	}
	if l.untold.Load() {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.loss
	}
	return err
}

// Suspend is for the store.
func (l *live) Suspend(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	err := l.hold()
	if err != nil {
		l.Resume(true)
	}
	return err
}

// hold takes mu, and flushes without letting go of it. It needs the turn.
func (l *live) hold() error {
	l.mu.Lock()
	f := l.next
	if f == nil {
		return nil
	}
	l.flush(func(write func()) { write() })
	l.expire(l.state)
	return f.err
}

// Resume is for the store.
func (l *live) Resume(stale bool) {
	if stale { // nothing expires now, so a rollback can be undone
		l.state = nil
	}
	s := l.state
	l.limiter.wake()
	l.mu.Unlock()
	l.expire(s)
	<-l.turn
}

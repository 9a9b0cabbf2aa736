package server

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/ladle/ladle/internal/engine/retrykey"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

// keptReplies is how many writes' replies are at least remembered. Older ones have only their receipts in the file.
const keptReplies = 1 << 14

// retries has the writes that came with a key, by their slots.
type retries struct {
	mu           sync.Mutex
	newer, older map[string]*attempt
}

// An attempt is the last write of a slot. Only its own call changes it, until done is closed.
type attempt struct {
	key    string
	digest uint64
	done   chan struct{}
	reply  any // nil if it failed
	// follows says that it has taken the place of an earlier key, so the file has no receipt of it.
	follows bool
	// unflushed says that it, or an earlier write of the slot, was buffered and may not be in the file yet.
	unflushed atomic.Bool
	// unknown says that the file has no receipt of it after a flush. It was lost, or changed nothing.
	unknown atomic.Bool
}

func (a *attempt) hasEnded() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// stands reports whether an attempt that has ended was made, as far as is known.
func (a *attempt) stands() bool { return a.reply != nil && !a.unknown.Load() }

// claim returns the attempt that has a key, which is new if it is the caller's to make. It also
// reports whether the older attempts were forgotten to make room.
func (r *retries) claim(key string) (a *attempt, isNew, forgot bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := retrykey.Slot(key)
	last := r.newer[slot]
	if last == nil {
		last = r.older[slot]
	}
	if last != nil && (!last.hasEnded() || last.stands() && (last.key == key || retrykey.CheckOrder(key, last.key) != nil)) {
		return last, false, false
	}
	if forgot = len(r.newer) >= keptReplies; forgot || r.newer == nil {
		running := map[string]*attempt{}
		for slot, old := range r.older {
			if !old.hasEnded() {
				running[slot] = old
			}
		}
		r.newer, r.older = running, r.newer
	}
	a = &attempt{key: key, done: make(chan struct{})}
	if last != nil {
		a.follows = last.stands()
		a.unflushed.Store(last.unflushed.Load())
	}
	r.newer[slot] = a
	return a, true, forgot
}

// flush makes buffered writes durable, as opening a snapshot does. Their buffers report any loss.
func flush(db *store.DB) {
	if snap, err := db.Snapshot(); err == nil {
		snap.Close()
	}
}

// settle finds out whether an attempt that may not have been flushed has reached the file.
func (a *attempt) settle(db *store.DB) {
	if !a.unflushed.Load() {
		return
	}
	flush(db)
	if receipt, _ := db.Receipt(a.key); receipt.Key == "" { // the next attempt meets an error again
		a.unknown.Store(true)
	}
	a.unflushed.Store(false)
}

// once runs a write unless one with its key has been made, and waits for one that is under way.
// What it says has been made, or has been superseded, is durable.
func (r *retries) once(ctx context.Context, c *call, request any) (any, error) {
	db, key := c.s.db, c.RetryKey
	a, isNew, forgot := r.claim(key)
	for ; !isNew; a, isNew, forgot = r.claim(key) {
		select {
		case <-a.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		superseded := retrykey.CheckOrder(key, a.key)
		if a.reply == nil || a.key != key && superseded == nil {
			continue
		}
		a.settle(db)
		switch {
		case !a.stands():
		case superseded != nil:
			return nil, superseded
		default:
			if err := c.checkSame(a.digest); err != nil {
				return nil, err
			}
			return a.reply, nil
		}
	}
	defer close(a.done)

	// The file can answer only for writes that are flushed, so a flush comes before any is forgotten.
	if forgot || !a.follows && a.unflushed.Swap(false) {
		flush(db)
	}
	if !a.follows {
		receipt, err := db.Receipt(key)
		if err == nil && receipt.Key != "" {
			err = c.checkSame(receipt.Digest)
		}
		if err != nil {
			return nil, err
		}
		if receipt.Key != "" {
			a.reply = ops.Repeated(receipt)
			a.digest = receipt.Digest
			return a.reply, nil
		}
	}
	c.Retry = store.RetryKey{Name: key, Digest: c.Digest}
	reply, err := c.attempt(ctx, request)
	if err != nil {
		return nil, err
	}
	if b, ok := request.(interface{ IsBuffered() bool }); ok && b.IsBuffered() {
		a.unflushed.Store(true)
	}
	a.reply, a.digest = reply, c.Digest()
	return reply, nil
}

package server

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/ladle/ladle/internal/engine/retrykey"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

// keptReplies is the least number of replies to writes that are remembered. Older writes have only their receipts
// in the file.
const keptReplies = 1 << 14

// retries remembers the writes that came with a retry key, by the key's slot.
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
	// supersedes says that it follows an earlier key of its slot, so the file cannot have its receipt yet.
	supersedes bool
	// unflushed says that it, or an earlier write of the slot, was buffered and may not be in the file yet.
	unflushed atomic.Bool
	// noReceipt says that the file had no receipt of it after a flush. It was lost, or changed nothing.
	noReceipt atomic.Bool
}

func (a *attempt) hasEnded() bool {
	select {
	case <-a.done:
		return true
	default:
		return false
	}
}

// succeeded reports whether the write of an attempt that has ended was made, as far as is known.
func (a *attempt) succeeded() bool { return a.reply != nil && !a.noReceipt.Load() }

// claim returns the attempt for a key. If isNew is set, the caller must make the write. forgot reports that the
// older attempts were dropped to make room.
func (r *retries) claim(key string) (a *attempt, isNew, forgot bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := retrykey.Slot(key)
	last := r.newer[slot]
	if last == nil {
		last = r.older[slot]
	}
	if last != nil && (!last.hasEnded() || last.succeeded() && (last.key == key || retrykey.CheckOrder(key, last.key) != nil)) {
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
		a.supersedes = last.succeeded()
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

// confirm finds out whether a buffered attempt has reached the file.
func (a *attempt) confirm(db *store.DB) {
	if !a.unflushed.Load() {
		return
	}
	flush(db)
	if receipt, _ := db.Receipt(a.key); receipt.Key == "" { // after an error the next attempt meets it too
		a.noReceipt.Store(true)
	}
	a.unflushed.Store(false)
}

// once runs a write, unless one with the same key has been made. It waits for one that is under way. When it
// reports that a write was made or superseded, that write is durable.
func (r *retries) once(ctx context.Context, c *call, request any) (any, error) {
	db, key := c.s.db, c.RetryKey
	// Wait for any earlier attempt in the key's slot. If that settles this call, answer from it.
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
		a.confirm(db)
		switch {
		case !a.succeeded():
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
	if forgot || !a.supersedes && a.unflushed.Swap(false) {
		flush(db)
	}

	// Look in the file for a receipt that this service no longer remembers.
	if !a.supersedes {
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

	// Make the write.
	c.Retry = store.RetryKey{Name: key, Digest: c.Digest}
	reply, err := c.attempt(ctx, request)
	if err != nil {
		return nil, err
	}
	if b, ok := request.(interface{ IsBuffered() bool }); ok && b.IsBuffered() {
		a.unflushed.Store(true)
	}
	a.reply, a.digest = reply, c.Digest()
	if r, ok := reply.(interface{ ForRetry() any }); ok {
		a.reply = r.ForRetry()
	}
	return reply, nil
}

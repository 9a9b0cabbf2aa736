package server

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/retrykey"
	"github.com/ladle/ladle/store"
)

// keptReplies is how many writes' replies are at least remembered. Older ones have only their receipts in the file.
const keptReplies = 1 << 14

// retries has the writes that came with a key, by their slots.
type retries struct {
	mu           sync.Mutex
	newer, older map[string]*attempt
}

type attempt struct {
	key, route string
	done       chan struct{}
	reply      any         // nil if it failed
	follows    bool        // it has taken the place of an earlier key, so the file has no receipt of it
	lost       atomic.Bool // it was buffered, and its flush failed
}

// claim returns the attempt that has a key, which is new if it is the caller's to make.
func (r *retries) claim(key, route string) (a *attempt, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := retrykey.Slot(key)
	if a = r.newer[slot]; a == nil {
		a = r.older[slot]
	}
	if a != nil {
		select {
		case <-a.done:
			if a.reply != nil && !a.lost.Load() && (a.key == key || retrykey.CheckOrder(key, a.key) != nil) {
				return a, false
			}
		default:
			return a, false
		}
	}
	if r.newer == nil || len(r.newer) >= keptReplies {
		running := map[string]*attempt{}
		for slot, old := range r.older {
			select {
			case <-old.done:
			default:
				running[slot] = old
			}
		}
		r.newer, r.older = running, r.newer
	}
	r.newer[slot] = &attempt{key: key, route: route, done: make(chan struct{}), follows: a != nil && a.reply != nil && !a.lost.Load()}
	return r.newer[slot], true
}

// isDurable flushes buffered writes, as opening a snapshot does, and looks for the receipt of one.
func isDurable(db *store.DB, key string) bool {
	if snap, err := db.Snapshot(); err == nil {
		snap.Close()
	}
	receipt, _ := db.Receipt(key) // the next attempt meets an error again
	return receipt.Key != ""
}

// once runs a write unless one with its key has been made, and waits for one that is under way.
func (r *retries) once(ctx context.Context, db *store.DB, key, route string, buffered bool, write func() (any, error)) (any, error) {
	a, isNew := r.claim(key, route)
	for ; !isNew; a, isNew = r.claim(key, route) {
		select {
		case <-a.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		switch {
		case a.reply == nil:
		case a.key != key:
			if err := retrykey.CheckOrder(key, a.key); err != nil {
				return nil, err
			}
		case a.route != route:
			return nil, invalid("the retry key %q was used for %s", key, a.route)
		case buffered && !isDurable(db, key):
			a.lost.Store(true)
		default:
			return a.reply, nil
		}
	}
	defer close(a.done)
	var receipt store.Receipt
	var reply any
	var err error
	if !a.follows {
		receipt, err = db.Receipt(key)
	}
	if receipt.Key != "" {
		reply = ops.Repeated(receipt)
	} else if err == nil {
		reply, err = write()
	}
	if err != nil {
		return nil, err
	}
	a.reply = reply
	return reply, nil
}

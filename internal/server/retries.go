package server

import (
	"context"
	"sync"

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

type attempt struct {
	key, route string
	done       chan struct{}
	reply      any // nil if it failed
}

// claim returns the attempt that has a key, which is new if it is the caller's to make.
func (r *retries) claim(key, route string) (a *attempt, isNew bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	slot := store.RetrySlot(key)
	if a = r.newer[slot]; a == nil {
		a = r.older[slot]
	}
	if a != nil {
		select {
		case <-a.done:
			if a.key == key && a.reply != nil {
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
	r.newer[slot] = &attempt{key: key, route: route, done: make(chan struct{})}
	return r.newer[slot], true
}

// once runs a write unless one with its key has been made, and waits for one that is under way.
func (r *retries) once(ctx context.Context, db *store.DB, key, route string, write func() (any, error)) (any, error) {
	a, isNew := r.claim(key, route)
	for ; !isNew; a, isNew = r.claim(key, route) {
		select {
		case <-a.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if a.key == key && a.reply != nil && a.route != route {
			return nil, invalid("the retry key %q was used for %s", key, a.route)
		}
		if a.key == key && a.reply != nil {
			return a.reply, nil
		}
	}
	defer close(a.done)
	receipt, err := db.Receipt(key)
	var reply any = ops.Repeated(receipt)
	if err == nil && receipt.Key == "" {
		reply, err = write()
	}
	if err != nil {
		return nil, err
	}
	a.reply = reply
	return reply, nil
}

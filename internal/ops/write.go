package ops

import (
	"context"
	"errors"

	"github.com/ladle/ladle/store"
)

// A Write is what every change of named objects takes.
type Write struct {
	Message string
	// UnchangedSince, unless empty, is a version or tag after which the object must not
	// have changed.
	UnchangedSince string
}

// update commits fn's changes of some objects. In a transaction it only makes them, and returns version 0.
func (w Write) update(ctx context.Context, call *Call, fn func(*store.Tx) error, names ...string) (store.Version, error) {
	guarded := func(tx *store.Tx) error {
		if w.UnchangedSince == "" {
			return fn(tx)
		}
		// The version itself need not be kept.
		since, err := call.DB.Resolve(w.UnchangedSince)
		if errors.Is(err, store.ErrDiscarded) {
			err = nil
		}
		for i := 0; err == nil && i < len(names); i++ {
			err = tx.Expect(names[i], since)
		}
		if err != nil {
			return err
		}
		return fn(tx)
	}
	if t := call.Transaction; t != nil {
		return 0, t.write(guarded)
	}
	return call.DB.Update(ctx, w.Message, func(tx *store.Tx) error {
		tx.SetRetryKey(call.Retry)
		return guarded(tx)
	})
}

// Repeatable reports whether a write that has met a conflict may simply be run again.
func (w Write) Repeatable() bool { return w.UnchangedSince == "" }

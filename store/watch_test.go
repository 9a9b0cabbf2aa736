package store

import (
	"context"
	"runtime"
	"testing"
)

func TestWaitingForAChange(t *testing.T) {
	db := fresh(t, "a", "b")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	first := must(db.WaitForChange(ended, "a", 0))
	wantErr(t, errOf(db.WaitForChange(ended, "a", first)), context.Canceled)
	wantErr(t, errOf(db.WaitForChange(ended, "missing", 0)), context.Canceled)
	wantErr(t, errOf(db.WaitForChange(ended, "", 0)), ErrInvalid)
	same(t, len(db.watches), 0)

	type outcome struct {
		version Version
		err     error
	}
	wait := func() <-chan outcome {
		done, since := make(chan outcome, 1), db.Head()
		go func() {
			version, err := db.WaitForChange(t.Context(), "a", since)
			done <- outcome{version, err}
		}()
		for waiting := false; !waiting; runtime.Gosched() {
			db.mu.Lock()
			waiting = db.watches["a"] != nil
			db.mu.Unlock()
		}
		return done
	}

	// Neither another name nor a removal ends the wait, but the rollback that brings the object back does.
	done := wait()
	before := update(t, db, func(tx *Tx) error { return tx.Remove("b") })
	update(t, db, func(tx *Tx) error { return tx.Remove("a") })
	restored := must(db.Rollback(t.Context(), before, RollbackOptions{}))
	same(t, <-done, outcome{version: restored.Version})

	done = wait()
	ok(t, db.Close())
	wantErr(t, (<-done).err, ErrClosed)
}

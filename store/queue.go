package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/mapped"
)

// Group commit: one goroutine takes every waiting request into one bbolt
// transaction, so that they share its two syncs.
const (
	maxGroupRequests = 4096
	maxGroupBytes    = 16 << 20
)

// A request is one caller's write.
type request struct {
	// plan reads the file and lists its writes. Its error fails this request
	// alone. It may run more than once.
	plan  func(*writer) error
	bytes int // roughly what it writes
	err   error
	done  chan struct{}
}

// write runs plan and returns once its writes are durable. A request that has
// joined the queue is seen through even if ctx ends, so the result is never in
// doubt.
func (db *DB) write(ctx context.Context, bytes int, plan func(*writer) error) error {
	if db.queue == nil {
		return db.errReadOnly()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if !db.gate.enter() {
		return ErrClosed
	}
	defer db.gate.leave()
	r := &request{plan: plan, bytes: bytes, done: make(chan struct{})}
	select {
	case db.queue <- r:
	case <-ctx.Done():
		return ctx.Err()
	}
	<-r.done
	return located(r.err, db.path, "")
}

func (db *DB) startQueue(st state) {
	db.queue = make(chan *request, maxGroupRequests)
	db.drained = make(chan struct{})
	db.state = st
	go db.drainQueue()
}

func (db *DB) drainQueue() {
	defer close(db.drained)
	var group []*request
	for first := range db.queue {
		if len(group) > 1 {
			// The callers just answered are about to write again: let them join.
			runtime.Gosched()
		}
		group = append(group[:0], first)
		for bytes := first.bytes; len(db.queue) > 0 && len(group) < maxGroupRequests && bytes < maxGroupBytes; {
			r := <-db.queue
			group, bytes = append(group, r), bytes+r.bytes
		}
		db.writing.Lock()
		db.serve(group)
		db.writing.Unlock()
		for _, r := range group {
			close(r.done)
		}
		clear(group)
	}
}

// serve sets the error of every request.
func (db *DB) serve(group []*request) {
	err := db.failed
	if err == nil {
		err = mapped.Guard(func() error { return db.commitGroup(group) })
	}
	switch {
	case err == nil:
		return
	case db.failed != nil:
	case !errors.Is(err, bolterrors.ErrMaxSizeReached):
		// After a failed sync the kernel may have dropped the unwritten pages,
		// and a later sync would succeed without them.
		db.failed = fmt.Errorf("cannot write to %s: %w; writes are refused until it is reopened", db.path, located(err, db.path, ""))
		err = db.failed
	case len(group) > 1:
		for i := range group {
			db.serve(group[i : i+1])
		}
		return
	default:
		err = errs.New(ErrInvalid, "%s cannot grow past %d bytes: reopen it with a larger MaxSize, or more address space", db.path, db.bolt.MaxSize)
	}
	for _, r := range group {
		r.err = err
	}
}

// commitGroup writes the requests whose plans succeed in one bbolt transaction.
func (db *DB) commitGroup(group []*request) error {
	tx, err := db.begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // fails only after Commit

	st, dirty := db.state, false
	for _, r := range group {
		w := writer{tx: tx, state: st}
		if r.err = mapped.Guard(func() error { return r.plan(&w) }); r.err != nil {
			continue
		}
		if err := w.apply(); err != nil {
			return err
		}
		st, dirty = w.state, dirty || len(w.steps) > 0
	}
	if !dirty {
		return nil
	}
	st.LastChunk = db.lastChunk.Load()
	if err := tableMeta.put(tx, []byte(keyState), st); err != nil {
		return err
	}
	// bbolt's own step of 16 MiB would be most of a small file.
	db.bolt.AllocSize = int(min(max(tx.Size()/32, 64<<10), 16<<20)) &^ (pageSize - 1)

	db.settled.Lock()
	defer db.settled.Unlock()
	if err := tx.Commit(); err != nil {
		return err
	}
	db.state = st
	db.head.Store(uint64(st.Head))
	return nil
}

// A writer collects one request's writes, so that a plan which fails half way
// leaves nothing behind. A plan therefore does not read its own writes.
type writer struct {
	tx    *bolt.Tx
	state state
	steps []func() error
}

func (w *writer) put(t table, k []byte, row any) {
	w.steps = append(w.steps, func() error {
		if t == tableVersions || t == tableLogs {
			t.in(w.tx).FillPercent = 0.95 // rows arrive in key order
		}
		return t.put(w.tx, k, row)
	})
}

func (w *writer) delete(t table, k []byte) {
	w.steps = append(w.steps, func() error {
		b := t.in(w.tx)
		if t.setsApart() && b.Bucket(k) != nil {
			return b.DeleteBucket(k)
		}
		return b.Delete(k)
	})
}

func (w *writer) apply() error {
	for _, step := range w.steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

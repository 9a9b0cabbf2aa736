package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"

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
	// usesHeads says that plan reads the catalog only through writer.head.
	usesHeads bool
	err       error
	done      chan struct{}
}

// write runs plan and returns once its writes are durable. A request that has
// joined the queue is seen through even if ctx ends, so the result is never in
// doubt.
func (db *DB) write(ctx context.Context, bytes int, plan func(*writer) error) error {
	return db.submit(ctx, &request{plan: plan, bytes: bytes})
}

func (db *DB) submit(ctx context.Context, r *request) error {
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
	defer db.submitted.Add(-1)
	if db.submitted.Add(1) == 1 && !db.crowded.Load() && db.writing.TryLock() {
		// A lone writer serves itself, which saves waking two goroutines.
		defer db.writing.Unlock()
		db.serve([]*request{r})
		return located(r.err, db.path, "")
	}
	r.done = make(chan struct{})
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
		db.writing.Lock()
		group = append(group[:0], first)
		for bytes := first.bytes; len(db.queue) > 0 && len(group) < maxGroupRequests && bytes < maxGroupBytes; {
			r := <-db.queue
			group, bytes = append(group, r), bytes+r.bytes
		}
		db.crowded.Store(len(group) > 1)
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

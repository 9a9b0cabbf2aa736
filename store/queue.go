package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// Group commit: one goroutine takes every waiting request into one bbolt
// transaction, so that they share its two syncs.
const (
	maxGroupRequests = 4096
	maxGroupBytes    = 16 << 20
	joinTime         = 50 * time.Microsecond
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
	if !db.Writable() {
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
		db.serve(&batch{requests: []*request{r}, bytes: r.bytes})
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
	db.writable.Store(true)
}

// A batch is the requests of one group. More join while the first are planned.
type batch struct {
	requests []*request
	bytes    int
	queue    chan *request // nil if no more may join
	expected int           // how many are likely to come
}

// has reports whether there is a request i, taking one from the queue if need be.
func (b *batch) has(i int) bool {
	if i < len(b.requests) || b.queue == nil || i >= maxGroupRequests || b.bytes >= maxGroupBytes {
		return i < len(b.requests)
	}
	// The callers just answered are about to write again: give them a moment.
	for start := time.Now(); len(b.queue) == 0 && i < b.expected && time.Since(start) < joinTime; {
		runtime.Gosched()
	}
	if len(b.queue) == 0 {
		return false
	}
	r := <-b.queue
	b.requests = append(b.requests, r)
	b.bytes += r.bytes
	return true
}

func (db *DB) drainQueue() {
	defer close(db.drained)
	var b batch
	for first := range db.queue {
		db.writing.Lock()
		b = batch{requests: append(b.requests[:0], first), bytes: first.bytes, queue: db.queue, expected: b.expected}
		db.serve(&b)
		b.expected = len(b.requests) + len(db.queue)
		db.crowded.Store(b.expected > 1)
		db.writing.Unlock()
		for _, r := range b.requests {
			close(r.done)
		}
		clear(b.requests)
	}
}

// serve sets the error of every request.
func (db *DB) serve(b *batch) {
	err := db.commitFenced(b)
	if errors.Is(err, bolterrors.ErrMaxSizeReached) && db.growMap() {
		err = db.commitFenced(b)
	}
	switch {
	case err == nil:
		return
	case !errors.Is(err, bolterrors.ErrMaxSizeReached):
	case len(b.requests) > 1:
		for i := range b.requests {
			db.serve(&batch{requests: b.requests[i : i+1]})
		}
		return
	default:
		err = db.errMapFull()
	}
	for _, r := range b.requests {
		r.err = err
	}
}

// commitFenced commits a group, and decides whether its failure ends all writing.
func (db *DB) commitFenced(b *batch) error {
	fence := db.fence.Load()
	fence.claim.Refresh()
	if err := cmp.Or(db.Failure(), fence.checkWrite()); err != nil {
		return err
	}
	metaWrites := fence.metaWrites
	err := mapped.Guard(func() error { return db.commitGroup(b) })
	// The name is checked only now, so that buffered writes still reach a file that was renamed.
	gone := db.Gone()
	if err == nil || errors.Is(err, bolterrors.ErrMaxSizeReached) || fence.broken.Load() != nil {
		return cmp.Or(gone, err)
	}
	if causedBy(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG) && fence.metaWrites == metaWrites {
		// No meta page leads to the pages that failed, and bbolt has taken them back as free.
		return fmt.Errorf("cannot write to %s: %w", db.path, wholefile.Cause(err))
	}
	// After a failed sync the kernel may have dropped the unwritten pages,
	// and a later sync would succeed without them.
	db.failure.Store(new(fmt.Errorf("cannot write to %s: %w; writes are refused until it is reopened", db.path, located(err, db.path, ""))))
	return db.Failure()
}

// causedBy goes by the text, which is all that bbolt keeps of some errors.
func causedBy(err error, causes ...syscall.Errno) bool {
	return err != nil && slices.ContainsFunc(causes, func(errno syscall.Errno) bool {
		return strings.HasSuffix(err.Error(), errno.Error())
	})
}

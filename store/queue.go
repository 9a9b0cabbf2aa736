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

// This file is the queue of the commit pipeline, which commit.go describes. Every write to the file is a request.
// One goroutine takes all the waiting requests into one bbolt transaction, so that they share its two syncs.
const (
	maxGroupRequests = 4096
	maxGroupBytes    = 16 << 20
	joinTime         = 50 * time.Microsecond // how long a batch waits for a request that it expects
)

// A request is one caller's write.
type request struct {
	// plan reads the file and lists its writes. Its error fails this request
	// alone. It may run more than once.
	plan  func(*writer) error
	bytes int // roughly what it writes
	// usesHeads says that plan reads the catalog only through writer.head. Before any other plan, the rows that the
	// group holds in memory are written to their tables.
	usesHeads bool
	err       error
	done      chan struct{}
}

// write runs plan and returns once its writes are durable. A request that has joined the queue runs to its end even
// if ctx is cancelled, so the caller always learns the result.
func (db *DB) write(ctx context.Context, bytes int, plan func(*writer) error) error {
	return db.submit(ctx, &request{plan: plan, bytes: bytes})
}

// submit is write for a request that the caller has made.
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
	if db.submitted.Add(1) == 1 && !db.contended.Load() && db.writing.TryLock() {
		// A lone writer runs its own batch, which saves waking two goroutines.
		defer db.writing.Unlock()
		db.runBatch(&batch{requests: []*request{r}, bytes: r.bytes})
		return asDamage(r.err, db.path, "")
	}

	// Otherwise join the queue, and wait for the batch.
	r.done = make(chan struct{})
	select {
	case db.queue <- r:
	case <-ctx.Done():
		return ctx.Err()
	}
	<-r.done
	return asDamage(r.err, db.path, "")
}

func (db *DB) startQueue(st state) {
	db.queue = make(chan *request, maxGroupRequests)
	db.queueDone = make(chan struct{})
	db.state = st
	go db.drainQueue()
	db.writable.Store(true)
}

// A batch is the requests that share one bbolt transaction. More can join while the first are being planned.
type batch struct {
	requests []*request
	bytes    int
	queue    chan *request // nil if no more may join
	expected int           // how many are likely to come
}

// has reports whether the batch has a request i. It takes one from the queue if the batch has room.
func (b *batch) has(i int) bool {
	if i < len(b.requests) || b.queue == nil || i >= maxGroupRequests || b.bytes >= maxGroupBytes {
		return i < len(b.requests)
	}
	// The callers of the last batch are probably about to write again, so wait a moment for them.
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

// drainQueue runs batches until the queue is closed.
func (db *DB) drainQueue() {
	defer close(db.queueDone)
	var b batch
	for first := range db.queue {
		db.writing.Lock()
		b = batch{requests: append(b.requests[:0], first), bytes: first.bytes, queue: db.queue, expected: b.expected}
		db.runBatch(&b)
		b.expected = len(b.requests) + len(db.queue)
		db.contended.Store(b.expected > 1)
		db.writing.Unlock()
		for _, r := range b.requests {
			close(r.done)
		}
		clear(b.requests)
	}
}

// runBatch commits a batch, and sets the error of each request. The caller holds db.writing.
func (db *DB) runBatch(b *batch) {
	err := db.tryBatch(b)
	if errors.Is(err, bolterrors.ErrMaxSizeReached) && db.growMap() {
		err = db.tryBatch(b)
	}
	if err == nil {
		return
	}
	if errors.Is(err, bolterrors.ErrMaxSizeReached) {
		if len(b.requests) > 1 {
			// Run the requests one by one, so that those which still fit succeed.
			for i := range b.requests {
				db.runBatch(&batch{requests: b.requests[i : i+1]})
			}
			return
		}
		err = db.errMapFull()
	}
	for _, r := range b.requests {
		r.err = err
	}
}

// tryBatch commits a batch once. If that fails, it decides whether the file can take further writes.
func (db *DB) tryBatch(b *batch) error {
	// Check that this process still owns the file.
	fence := db.fence.Load()
	fence.claim.Refresh()
	if err := cmp.Or(db.Failure(), fence.checkWrite()); err != nil {
		return err
	}

	// Commit.
	metaWrites := fence.metaWrites
	err := mapped.Guard(func() error { return db.commitGroup(b) })
	if err != nil {
		db.expiry = nil // it has the changes that were not made
	}
	// Check the path only after the commit, so that buffered writes still reach a file that was renamed.
	gone := db.Gone()
	if err == nil || errors.Is(err, bolterrors.ErrMaxSizeReached) || fence.broken.Load() != nil {
		return cmp.Or(gone, err)
	}

	// A full disk is harmless if no meta page was written. Nothing leads to the pages that failed, and bbolt has
	// taken them back as free.
	if causedBy(err, syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG) && fence.metaWrites == metaWrites {
		return fmt.Errorf("cannot write to %s: %w", db.path, wholefile.Cause(err))
	}

	// Any other failure ends all writing. After a failed sync the kernel may have dropped the unwritten pages, and
	// a later sync would succeed without them.
	db.failure.Store(new(fmt.Errorf("cannot write to %s: %w; writes are refused until it is reopened", db.path, asDamage(err, db.path, ""))))
	return db.Failure()
}

// causedBy reports whether err is one of the causes. It compares text, because bbolt keeps only the text of some
// errors.
func causedBy(err error, causes ...syscall.Errno) bool {
	return err != nil && slices.ContainsFunc(causes, func(errno syscall.Errno) bool {
		return strings.HasSuffix(err.Error(), errno.Error())
	})
}

package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// A Version numbers one commit of a file. Numbers rise and are never reused.
// Version 0 is the empty file.
type Version uint64

// A FileID tells a file from every other, whatever their names. Compaction keeps it, and a
// backup, a fork or a salvage gets its own. A plain copy shares it. A file of format 1
// has the id 0 until its first write.
type FileID uint64

func newFileID() FileID { return FileID(1 + rand.Uint64N(math.MaxInt64)) }

// A DB is an open file. It is safe for concurrent use.
type DB struct {
	path     string
	realPath string // absolute and without links
	tuning   Tuning
	gate     gate
	// unreadable is set if Options.Damaged has opened a file that bbolt cannot read. It is the damage found, and
	// bolt is then nil.
	unreadable error
	image      *image // nil unless the file is one

	// adoptMap replaces these three and mappedChunks, while it holds maintenance, writing, mapping and mu. Holding
	// any one of those locks is enough to read them.
	file    *os.File // bbolt's descriptor, which it closes
	bolt    *bolt.DB
	fence   atomic.Pointer[fence]
	maxSize int64 // the size that was asked for; the map may be smaller

	// head is published only after a commit's last sync; bbolt's own readers
	// see the commit earlier than that.
	head           atomic.Uint64
	kept           atomic.Pointer[keptSet] // changed under mu
	id             atomic.Uint64
	lastChunk      atomic.Uint64
	stagers        atomic.Int64              // how many open transactions have chunks
	tagsConfirmed  atomic.Bool               // confirmTags has passed
	namesConfirmed atomic.Bool               // confirmNames has passed
	replacing      atomic.Bool               // Compact has renamed its new file into place, and has not adopted it yet
	failure        atomic.Pointer[error]     // the error that has ended all writing; set under writing
	journal        atomic.Pointer[journal]   // nil unless a compaction is running; set under writing
	residentList   atomic.Pointer[residents] // changed under mu

	confirmed [len(summedTables)]atomic.Bool // confirmOnce has passed for that table

	shared sharedIndex

	writable  atomic.Bool // set after queue and queueDone
	queue     chan *request
	queueDone chan struct{} // closed when the queue's goroutine has ended
	submitted atomic.Int64  // requests that have no answer yet
	contended atomic.Bool   // the last batch had several requests, or left some in the queue

	// The locks are taken in this order.
	compacting  chan struct{} // held throughout a compaction
	maintenance chan struct{} // see lockMaintenance
	loading     sync.RWMutex  // read-held from reading an object until it is pinned
	writing     sync.Mutex    // held while a batch runs; guards the next five
	state       state
	freelist    freelist
	spare       pageSet      // see spare.go; nil if there are none
	upgraded    bool         // a write has marked the file with Format
	expiry      *expiryIndex // nil until it is needed
	committing  sync.RWMutex // write-held while a bbolt commit is under way
	mapping     sync.RWMutex // read-held by each brief read transaction

	mu           sync.Mutex             // guards the rest
	snapshots    map[*Snapshot]struct{} // the open ones
	mappedChunks map[uint64]*chunkValue // chunks held by pointer, by id
	oldMaps      map[*oldMap]struct{}
	heads        heads
	watches      map[string]*watch // by name
	contents     contentCache
	folding      map[uint64]*Tx // by object, the transaction that ShouldFold has told to fold it
	collector    *collector     // nil unless gc is running
	exported     map[uint64]int // by id, how many exports have pinned a chunk
	unlisted     []Chunk        // the pinned chunks that have been freed, and are staged until their exports end
}

// Path is the name that the file was opened by.
func (db *DB) Path() string { return db.path }

// ID is the file's id.
func (db *DB) ID() FileID { return FileID(db.id.Load()) }

// Writable reports whether the file is open for writing.
func (db *DB) Writable() bool { return db.writable.Load() }

// Failure is the error after which the file refuses writes, or nil.
func (db *DB) Failure() error {
	if err := db.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// Head is the newest version. Unlike Resolve, it does not flush buffered writes.
func (db *DB) Head() Version { return Version(db.head.Load()) }

// Flush makes every buffered write durable, or reports that some were lost.
func (db *DB) Flush(ctx context.Context) error { return db.residents().flush(ctx) }

// Close flushes buffered writes, waits for the reads and commits under way, and releases the file. Snapshots and
// transactions that are still open return ErrClosed from then on. Closing twice does nothing.
func (db *DB) Close() (err error) {
	// Flush the residents, and hold them off until the file is closed.
	err = db.residents().flush(context.Background())
	for _, r := range db.residents() {
		if lost := r.resident.Suspend(context.Background()); lost != nil {
			err = errors.Join(err, lost)
		} else {
			defer r.resident.Resume(true)
		}
	}

	// Wait for the calls under way, and refuse new ones.
	if !db.gate.shut() {
		return nil
	}
	db.wakeWatches(func(string) bool { return true })
	if db.unreadable != nil {
		return db.file.Close()
	}

	// Stop the queue, and make both meta pages lead to the last commit.
	if db.queue != nil {
		close(db.queue)
		<-db.queueDone
		db.recommitState()
	}

	// Unmap the file, and release it.
	db.mu.Lock()
	oldMaps := slices.Collect(maps.Keys(db.oldMaps))
	db.mu.Unlock()
	for _, old := range oldMaps {
		old.close()
	}
	fence := db.fence.Load()
	fence.claim.Release()
	return errors.Join(err, fence.close(), closeBolt(db.bolt))
}

func (db *DB) errReadOnly() error { return errs.New(ErrReadOnly, "%s is open read-only", db.path) }

// guard runs fn, which may read the map, and keeps the file open meanwhile.
func (db *DB) guard(where string, fn func() error) error {
	if !db.gate.enter() {
		return ErrClosed
	}
	defer db.gate.leave()
	err := asDamage(mapped.Guard(fn), db.path, where)
	if fence := db.fence.Load(); fence != nil {
		return cmp.Or(fence.checkRead(), err)
	}
	return err
}

// view runs fn in a bbolt read transaction. fn must be brief: bbolt reuses no
// page while one is open, so the file grows with every commit.
func (db *DB) view(fn func(*bolt.Tx) error) error { return db.viewOf("", fn) }

// viewOf is like view. An error for damage names where as its location.
func (db *DB) viewOf(where string, fn func(*bolt.Tx) error) error {
	return db.guard(where, func() error { return db.read(fn) })
}

// read is like view, for a caller that is already inside guard.
func (db *DB) read(fn func(*bolt.Tx) error) error {
	db.mapping.RLock()
	defer db.mapping.RUnlock()
	tx, err := db.begin(false)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // a read transaction has nothing to lose
	return fn(tx)
}

// viewDurable is like view, but never sees a commit whose last sync is still to come. It is for rows that have no
// version, and so cannot be filtered by the head.
func (db *DB) viewDurable(fn func(*bolt.Tx) error) error {
	db.committing.RLock()
	defer db.committing.RUnlock()
	return db.view(fn)
}

// rowsPerView is how many rows a long scan reads in one bbolt transaction.
const rowsPerView = 512

// scan visits the keys of t that start with prefix, in order, in a series of
// brief read transactions. Each resumes just after the last key visited, so that
// a row which a commit has put there meanwhile is not skipped.
func (db *DB) scan(ctx context.Context, t table, prefix []byte, fn func(tx *bolt.Tx, k, v []byte) error) error {
	return db.scanWhile(ctx, t, prefix, func(k []byte) bool { return bytes.HasPrefix(k, prefix) }, fn)
}

// scanUntil is scan for the keys below end.
func (db *DB) scanUntil(ctx context.Context, t table, end []byte, fn func(tx *bolt.Tx, k, v []byte) error) error {
	return db.scanWhile(ctx, t, nil, func(k []byte) bool { return bytes.Compare(k, end) < 0 }, fn)
}

func (db *DB) scanWhile(ctx context.Context, t table, first []byte, wanted func(k []byte) bool, fn func(tx *bolt.Tx, k, v []byte) error) error {
	for next, more := first, true; more; {
		if err := ctx.Err(); err != nil {
			return err
		}
		more = false
		err := db.view(func(tx *bolt.Tx) error {
			c, err := t.rowsFrom(tx, next)
			if err != nil {
				return err
			}
			k, v := c.next()
			for n := 1; k != nil && wanted(k); n++ {
				if err := fn(tx, k, v); err != nil {
					return err
				}
				if n == rowsPerView {
					if len(k) > boltMaxKeyBytes || bytes.Compare(k, next) <= 0 {
						return inconsistent("%s: keys are out of order near %.48x", t, k)
					}
					next, more = append(bytes.Clone(k), 0), true
					break
				}
				k, v = c.next()
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ladle/ladle/internal/base/wholefile"
)

// Compaction.
//
// It runs beside readers and writers, and only its last step stops the writers:
//
//  1. Finish any gc that was interrupted. The file then has no garbage, so the copy will have the same rows.
//  2. Start a journal, in which commits note the rows and chunks that they write or delete (journal.go).
//  3. Copy the file as it is then (copy.go). The maintenance lock is held only while the rows are copied.
//  4. Catch up in rounds. Each gives the copy the present value of all that the journal has noted since the last.
//     Writers who outrun the copy are slowed, so the rounds shrink.
//  5. Once little is left, stop the writers, run a last round, and rename the copy over the file.
//
// Until the rename every commit goes to the old file alone, and by then the copy durably has them all. So a crash
// may leave either file under the name.

// A CompactReport gives the file's size in bytes just before and after DB.Compact replaced it.
type CompactReport struct{ Before, After int64 }

// Compact rewrites the file without its free pages, and puts the new file in place atomically. It discards no
// version, needs room for the new file beside the old, and fails on damage.
//
// Reads and commits go on meanwhile, and snapshots and transactions stay valid. Commits are slowed if they write
// more than half as fast as it copies, and stop for a moment at the end. The old file's space is freed when the
// snapshots and transactions that are open then have ended.
func (db *DB) Compact(ctx context.Context) (CompactReport, error) {
	if !db.Writable() {
		return CompactReport{}, db.errReadOnly()
	}
	done, err := lock(ctx, db.compacting)
	if err != nil {
		return CompactReport{}, err
	}
	defer done()
	_ = db.Flush(ctx) // the residents report a failure to their own callers
	report, err := db.compact(ctx)
	db.releaseResidentMaps(true) // outside the gate, since Close waits for that with the residents suspended
	if causedBy(err, syscall.ENOMEM) || errors.Is(err, bolterrors.ErrMaxSizeReached) {
		err = fmt.Errorf("cannot compact %s: the address space has no room for the new file beside the old; raise 'ulimit -v'", db.path)
	}
	return report, err
}

// A compaction is one run of Compact.
type compaction struct {
	*copier
	temp      string
	next      *DB    // the copy, once it has been opened
	copiedAt  uint64 // the bbolt transaction of the old file that the first copy was made from
	installed bool   // next has replaced the file
}

func (db *DB) compact(ctx context.Context) (CompactReport, error) {
	if !db.gate.enter() {
		return CompactReport{}, ErrClosed
	}
	defer db.gate.leave()

	// A snapshot of the empty file keeps no data, but keeps the map if a commit outgrows it.
	mapHolder, err := db.SnapshotAt(0)
	if err != nil {
		return CompactReport{}, err
	}
	defer mapHolder.Close()
	defer db.setJournal(nil)

	c := new(compaction)
	if err := c.copyFile(ctx, db); err != nil {
		return CompactReport{}, err
	}
	defer os.Remove(c.temp)
	if err := c.openCopy(); err != nil {
		return CompactReport{}, err
	}
	defer func() {
		if !c.installed {
			c.rollback()
			_ = c.next.Close() // it is about to be removed
		}
	}()
	for {
		if err := c.catchUp(); err != nil {
			return CompactReport{}, err
		}
		if report, err := c.tryToFinish(); err != nil || c.installed {
			return report, err
		}
	}
}

// setJournal starts or ends a journal, between two commits.
func (db *DB) setJournal(j *journal) {
	db.writing.Lock()
	defer db.writing.Unlock()
	if old := db.journal.Swap(j); old != nil {
		old.setPacing(false)
	}
}

// copyFile runs steps 1 to 3.
func (c *compaction) copyFile(ctx context.Context, db *DB) error {
	done, err := db.lockMaintenance(ctx)
	if err != nil {
		return err
	}
	defer done()
	if err := cmp.Or(db.Failure(), db.finishGC(ctx)); err != nil {
		return err
	}
	j := newJournal()
	db.setJournal(j)
	if c.copier, err = db.newCopier(ctx, j); err != nil {
		return err
	}
	c.copiedAt = c.state.Txid
	unlock := func() error {
		done()
		return nil
	}
	c.temp, _, err = c.writeBeside(db.realPath, c.catalog, c.versions, c.entries, unlock, c.copyChunks, c.finish)
	return err
}

// finishGC frees what an interrupted gc has left. The caller holds the maintenance lock.
func (db *DB) finishGC(ctx context.Context) error {
	db.writing.Lock()
	interrupted := db.state.Sweeping
	db.writing.Unlock()
	if !interrupted {
		return nil
	}
	_, err := db.collect(ctx, 0, false)
	return err
}

// openCopy locks, claims and maps the copy, which takes too long to do while the writers are stopped.
func (c *compaction) openCopy() (err error) {
	db := c.db
	db.mu.Lock()
	maxSize := db.maxSize
	db.mu.Unlock()
	if owner, ok := db.fence.Load().info.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(c.temp, int(owner.Uid), int(owner.Gid)) // only a privileged process can change the owner
	}
	if c.next, _, err = lockAndAttach(c.ctx, c.temp, maxSize); err != nil {
		return asDamage(err, c.temp, "")
	}
	c.next.fence.Load().path = db.path
	c.to, c.file = c.next.bolt, c.next.file
	if c.batch, err = c.to.Begin(true); err != nil {
		return errors.Join(err, c.next.Close())
	}
	return nil
}

// catchUp runs rounds until little is left.
func (c *compaction) catchUp() error {
	for {
		b := c.journal.take()
		if b.isEmpty() {
			return nil
		}
		err := c.copyBacklog(b)
		if err == nil {
			err = c.commit()
		}
		if err != nil {
			return c.explain(err, c.db.realPath)
		}
		if c.journal.endRound(b) {
			return nil
		}
	}
}

// copyBacklog adds to the batch the present state of some rows and chunks. Commits may change them again meanwhile,
// so the copy is consistent only after a round that no commit overlaps.
func (c *compaction) copyBacklog(b *backlog) error {
	for _, id := range slices.Sorted(maps.Keys(b.chunks)) {
		chunk := b.chunks[id]
		var err error
		switch copied, deleted := chunk.stored(c.batch) != nil, c.journal.hasDeleted(chunk); {
		case copied && deleted:
			err = chunk.delete(c.batch)
		case !copied && !deleted:
			err = c.copyChunk(chunk)
		}
		if err != nil {
			return err
		}
	}
	for some := range slices.Chunk(slices.SortedFunc(maps.Keys(b.rows), compareRowKeys), rowsPerView) {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		err := c.db.view(func(tx *bolt.Tx) error {
			for _, row := range some {
				if err := c.copyRow(tx, row.table, []byte(row.k)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// copyRow gives the copy the row that tx has at k, or none.
func (c *compaction) copyRow(tx *bolt.Tx, t table, k []byte) error {
	found, v, err := t.seek(tx, k)
	if err != nil {
		return err
	}
	if err := t.delete(c.batch, k); err != nil || !bytes.Equal(found, k) {
		return err
	}
	if _, err := t.verify(k, v); err != nil {
		return err
	}
	return c.putEncoded(t, k, v)
}

// tryToFinish runs step 5, unless too much has been written by the time that the writers have stopped.
func (c *compaction) tryToFinish() (CompactReport, error) {
	db := c.db

	// The lock may be held by a long job, during which there is no reason to slow the writers.
	c.journal.setPacing(false)
	done, err := db.lockMaintenance(c.ctx)
	if err != nil {
		return CompactReport{}, err
	}
	defer done()
	c.journal.setPacing(true)
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := db.Failure(); err != nil || !c.journal.isSmall() {
		return CompactReport{}, err
	}
	if err := c.lastRound(); err != nil {
		return CompactReport{}, c.explain(err, db.realPath)
	}
	return c.install()
}

// lastRound makes the copy durably equal to the file. The caller holds db.writing.
func (c *compaction) lastRound() error {
	if c.db.state.Txid != c.copiedAt {
		c.ctx = context.WithoutCancel(c.ctx)
		if err := c.copyBacklog(c.journal.take()); err != nil {
			return err
		}
		c.state = c.db.state
		if err := c.commitState(); err != nil {
			return err
		}
	}
	c.rollback()
	return nil
}

// install renames the copy over the file, and switches the DB to it. The caller holds the maintenance lock and
// db.writing.
func (c *compaction) install() (CompactReport, error) {
	db := c.db
	before, err := db.file.Stat()
	if err != nil {
		return CompactReport{}, err
	}
	after, err := c.file.Stat()
	if err != nil {
		return CompactReport{}, err
	}
	if err := db.Gone(); err != nil {
		return CompactReport{}, fmt.Errorf("cannot compact: %w", err)
	}
	db.replacing.Store(true)
	defer db.replacing.Store(false)
	if err := os.Rename(c.temp, db.realPath); err != nil {
		return CompactReport{}, fmt.Errorf("cannot replace %s: %w", db.path, wholefile.Cause(err))
	}
	c.installed = true
	if x := db.expiry; x != nil && x.bolt == db.bolt {
		x.bolt = c.to // the rows are the same, and commits would wait while the index is built again
	}
	oldFile := db.file
	old := db.adoptMap(c.next)
	db.state = c.state
	db.id.Store(uint64(c.state.ID))
	if err := wholefile.SyncDir(db.realPath); err != nil {
		// A power cut could bring back the old file, and lose what went to the new.
		db.failure.Store(new(fmt.Errorf("cannot write to %s: %w; writes are refused until it is reopened", db.path, err)))
		return CompactReport{}, db.Failure()
	}
	old.deleted = oldFile
	return CompactReport{Before: before.Size(), After: after.Size()}, nil
}

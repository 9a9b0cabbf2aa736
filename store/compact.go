package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/wholefile"
)

// A CompactReport gives the file's size in bytes before and after DB.Compact.
type CompactReport struct{ Before, After int64 }

// Compact rewrites the file without its free pages, and puts the new file in place atomically. It discards no
// version, needs room for the new file beside the old, and fails on damage.
//
// Commits and open replay buffers wait for it. Other reads go on, and snapshots and transactions stay valid. The
// old file's space is freed when they have ended.
func (db *DB) Compact(ctx context.Context) (report CompactReport, err error) {
	if !db.Writable() {
		return CompactReport{}, db.errReadOnly()
	}
	done, err := db.lockMaintenance(ctx)
	if err != nil {
		return CompactReport{}, err
	}
	defer done()
	err = db.whileSuspended(ctx, func(*ResidentHandle) bool { return true }, func(confirm func() error) error {
		report, err = db.compact(ctx, confirm)
		return err
	})
	return report, err
}

func (db *DB) compact(ctx context.Context, confirm func() error) (CompactReport, error) {
	if !db.gate.enter() {
		return CompactReport{}, ErrClosed
	}
	defer db.gate.leave()
	db.writing.Lock()
	defer db.writing.Unlock()
	if err := cmp.Or(db.Failure(), confirm()); err != nil {
		return CompactReport{}, err
	}
	c, err := db.newCopier(ctx)
	if err == nil {
		c.staged, err = db.stagedChunks(ctx)
	}
	if err != nil {
		return CompactReport{}, err
	}
	c.id = db.ID()
	temp, result, err := c.writeBeside(db.realPath, c.steps()...)
	if causedBy(err, syscall.ENOMEM) {
		return CompactReport{}, fmt.Errorf("cannot compact %s: the address space has no room for the new file beside the old; raise 'ulimit -v'", db.path)
	}
	if err != nil {
		return CompactReport{}, err
	}
	defer os.Remove(temp)
	before, err := db.replaceWith(ctx, temp)
	if err != nil {
		return CompactReport{}, err
	}
	return CompactReport{Before: before, After: result.Bytes}, nil
}

// replaceWith locks the file at temp, renames it over db's file, and switches db to it. It returns the old file's
// size.
func (db *DB) replaceWith(ctx context.Context, temp string) (int64, error) {
	old, err := db.file.Stat()
	if err != nil {
		return 0, err
	}
	if owner, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(temp, int(owner.Uid), int(owner.Gid)) // only a privileged process can change the owner
	}
	next, st, err := lockAndAttach(ctx, temp, db.maxSize)
	if err != nil {
		return 0, asDamage(err, temp, "")
	}
	if err := db.Gone(); err != nil {
		return 0, errors.Join(fmt.Errorf("cannot compact: %w", err), next.Close())
	}
	next.fence.Load().path = db.path
	db.replacing.Store(true)
	defer db.replacing.Store(false)
	if err := os.Rename(temp, db.realPath); err != nil {
		return 0, errors.Join(fmt.Errorf("cannot replace %s: %w", db.path, wholefile.Cause(err)), next.Close())
	}
	db.adoptMap(next, false)
	db.state = st
	db.id.Store(uint64(st.ID))
	if err := wholefile.SyncDir(db.realPath); err != nil {
		// A power cut could bring back the old file, and lose what went to the new.
		db.failure.Store(new(fmt.Errorf("cannot write to %s: %w; writes are refused until it is reopened", db.path, err)))
		return 0, db.Failure()
	}
	return old.Size(), nil
}

// An oldMap is a map that another has replaced. The snapshots that were open then
// may have pointers into it.
type oldMap struct {
	bolt  *bolt.DB
	users int
	// forResidents says that one of the users stands for the residents, until they next drop what they have loaded.
	forResidents bool
}

// adoptMap switches db to the file and the map of next. The old map stays until the open snapshots have closed.
// With forResidents it also stays until a later call without that flag.
func (db *DB) adoptMap(next *DB, forResidents bool) {
	db.mapping.Lock()
	defer db.mapping.Unlock()
	db.mu.Lock()
	defer db.mu.Unlock()
	fence := next.fence.Load()
	oldFence := db.fence.Swap(fence)
	_ = oldFence.close() // it would take the new map's writes for another process's
	if oldFence.claim != fence.claim {
		oldFence.claim.Release()
	}
	old := &oldMap{bolt: db.bolt, users: 1, forResidents: true}
	db.oldMaps[old] = struct{}{}
	for s := range db.snapshots {
		s.oldMaps = append(s.oldMaps, old)
		old.users++
	}
	db.bolt = next.bolt
	db.file = next.file
	db.freelist = next.freelist
	db.spare = next.spare
	db.mappedChunks = next.mappedChunks
	db.maxSize = max(db.maxSize, next.maxSize)
	db.heads = nil // the copy may lack names that an interrupted gc had not deleted yet
	for m := range db.oldMaps {
		if m.forResidents && !forResidents {
			m.forResidents = false
			db.releaseMap(m)
		}
	}
}

// releaseMap drops one user of an old map, and closes the map after the last. The caller holds db.mu.
func (db *DB) releaseMap(m *oldMap) {
	if _, open := db.oldMaps[m]; open {
		m.users--
		if m.users == 0 {
			delete(db.oldMaps, m)
			_ = m.bolt.Close() // nothing in it is needed any more
		}
	}
}

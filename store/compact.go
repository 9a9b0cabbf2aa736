package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/wholefile"
)

// A CompactReport gives the file's size in bytes before and after DB.Compact.
type CompactReport struct{ Before, After int64 }

// Compact writes the file again without its free pages, and puts the new one in
// its place atomically. It discards no version, needs room for the new file beside
// the old, and fails on damage. Commits and open replay buffers wait for it. Other reads go on, and snapshots and
// transactions stay valid; the old file's space is freed when they have ended.
func (db *DB) Compact(ctx context.Context) (report CompactReport, err error) {
	if !db.Writable() {
		return CompactReport{}, db.errReadOnly()
	}
	done, err := db.maintain(ctx)
	if err != nil {
		return CompactReport{}, err
	}
	defer done()
	err = db.whileSuspended(ctx, func(*Residence) bool { return true }, func(confirm func() error) error {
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

// replaceWith locks the file at temp, renames it over db's and goes on with it. It
// returns the old one's size.
func (db *DB) replaceWith(ctx context.Context, temp string) (int64, error) {
	old, err := db.file.Stat()
	if err != nil || !db.InPlace() {
		return 0, fmt.Errorf("cannot compact %s: it was moved or deleted while open", db.path)
	}
	if owner, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = os.Chown(temp, int(owner.Uid), int(owner.Gid)) // it needs a privilege, if it changes anything
	}
	next, st, err := lockAndAttach(ctx, temp, int64(db.bolt.MaxSize))
	if err != nil {
		return 0, located(err, temp, "")
	}
	db.replacing.Store(true)
	defer db.replacing.Store(false)
	if err := os.Rename(temp, db.realPath); err != nil {
		return 0, errors.Join(fmt.Errorf("cannot replace %s: %w", db.path, wholefile.Cause(err)), next.Close())
	}
	db.adoptMap(next)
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
	bolt    *bolt.DB
	metaMap []byte
	users   int
}

func (m *oldMap) close() error { return errors.Join(unix.Munmap(m.metaMap), m.bolt.Close()) }

func (db *DB) adoptMap(next *DB) {
	db.mapping.Lock()
	defer db.mapping.Unlock()
	db.mu.Lock()
	defer db.mu.Unlock()
	old := &oldMap{bolt: db.bolt, metaMap: db.metaMap, users: 1}
	db.oldMaps[old] = struct{}{}
	for s := range db.snapshots {
		s.oldMaps, old.users = append(s.oldMaps, old), old.users+1
	}
	db.bolt, db.file, db.metaMap, db.held = next.bolt, next.file, next.metaMap, next.held
	db.heads = nil // the copy forgets the names that an interrupted gc had yet to
	db.leaveMap(old)
}

// leaveMap needs db.mu.
func (db *DB) leaveMap(m *oldMap) {
	if _, open := db.oldMaps[m]; open {
		if m.users--; m.users == 0 {
			delete(db.oldMaps, m)
			_ = m.close() // nothing in it is needed any more
		}
	}
}

package store

import (
	"os"
	"sync"
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// An oldMap is a map that another has replaced. The snapshots that were open then
// may have pointers into it.
type oldMap struct {
	// close unmaps it, once however often it is called. That may delete a large file, so it must not run under a lock
	// that readers or writers need.
	close func()
	// deleted is the map's file, once another has durably taken its name.
	deleted *os.File
	users   int
	// forResidents says that one of the users stands for the residents, until they have dropped their pointers.
	forResidents bool
}

// adoptMap switches db to the file and the map of next, and returns the old map. That stays until the open snapshots
// have closed, and until releaseResidentMaps is called.
func (db *DB) adoptMap(next *DB) *oldMap {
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
	old := db.newOldMap(db.bolt)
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
	return old
}

// newOldMap registers a map that has been replaced. The caller holds db.mu.
func (db *DB) newOldMap(b *bolt.DB) *oldMap {
	m := &oldMap{users: 1, forResidents: true}
	m.close = sync.OnceFunc(func() {
		if m.deleted != nil {
			shrinkDeleted(m.deleted)
		}
		_ = b.Close() // nothing in it is needed any more
		db.mu.Lock()
		defer db.mu.Unlock()
		delete(db.oldMaps, m)
	})
	db.oldMaps[m] = struct{}{}
	return m
}

// releaseMaps drops one user of each map, and returns those that have none left, for the caller to close. The caller
// holds db.mu.
func releaseMaps(maps []*oldMap) (unused []*oldMap) {
	for _, m := range maps {
		m.users--
		if m.users == 0 {
			unused = append(unused, m)
		}
	}
	return unused
}

// releaseResidentMaps ends the residents' use of the old maps, and closes those that no snapshot uses. With remap it
// first has the residents drop their pointers, and so waits for any that is suspended. Otherwise they must have none.
func (db *DB) releaseResidentMaps(remap bool) {
	var maps []*oldMap
	db.mu.Lock()
	for m := range db.oldMaps {
		if m.forResidents {
			m.forResidents = false
			maps = append(maps, m)
		}
	}
	db.mu.Unlock()
	if remap && len(maps) > 0 {
		for _, r := range db.residents() {
			r.resident.Remap()
		}
	}
	db.mu.Lock()
	unused := releaseMaps(maps)
	db.mu.Unlock()
	for _, m := range unused {
		m.close()
	}
}

// shrinkStep is how much of a deleted file is freed at a time.
const shrinkStep = 16 << 20

// shrinkDeleted frees a file that nobody can read any more, a little at a time. Closing it would free it all at once,
// and the disk would serve no commit while it discards gigabytes.
func shrinkDeleted(f *os.File) {
	info, err := f.Stat()
	if err != nil {
		return
	}
	if stat, ok := info.Sys().(*syscall.Stat_t); !ok || stat.Nlink > 0 || !isOnlyOpener(f) {
		return
	}
	for size := info.Size() - shrinkStep; size > 0 && err == nil; size -= shrinkStep {
		err = f.Truncate(size) // after a failure, closing frees the rest
	}
}

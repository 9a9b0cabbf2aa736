package store

import (
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A copy reads and writes every chunk once, which would push the pages that readers use out of the page cache. So it
// evicts what it has read from disk. What it writes stays cached only if the original was, so that readers who move
// to a compacted file find their pages there.

// noteCache notes which of a chunk's pages are cached, and reports whether most are. restore evicts the others.
func (db *DB) noteCache(c Chunk) (mostly bool, restore func()) {
	var cached []bool
	withValue := func(fn func(tx *bolt.Tx, value []byte)) {
		_ = db.view(func(tx *bolt.Tx) error { // reading the chunk reports any failure
			fn(tx, mapped.InnerPages(c.stored(tx)))
			return nil
		})
	}
	if c.inPlace() {
		withValue(func(_ *bolt.Tx, value []byte) { cached = mapped.Cached(value) })
	}
	absent := make(pageSet, len(cached)/64+1)
	count := 0
	for i, is := range cached {
		if !is {
			absent.add(uint64(i))
			count++
		}
	}
	if count == 0 {
		return true, func() {}
	}
	return 2*count <= len(cached), func() {
		withValue(func(tx *bolt.Tx, value []byte) {
			size := uint64(os.Getpagesize())
			for run := range absent.runs {
				if run.end()*size <= uint64(len(value)) { // the chunk may have been deleted
					evict(db.file, tx, value[run.first*size:run.end()*size])
				}
			}
		})
	}
}

// evict drops from the page cache the clean pages that lie within b, a part of the map of tx. f is the mapped file.
func evict(f *os.File, tx *bolt.Tx, b []byte) {
	if b = mapped.InnerPages(b); len(b) > 0 {
		mapped.Evict(b, f, int64(mapped.Address(b)-tx.DB().Info().Data))
	}
}

package store

import (
	"maps"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// An array's table of pages is worth sharing if it has several chunks, and at least this many pages.
const minSharedPages = 16

// pageTables has the tables of pages that an object's last versions have made for their arrays. A version takes over
// what they know of its own chunks, and so does not find and check every page again.
type pageTables struct {
	mu      sync.Mutex
	bolt    *bolt.DB // whose map the tables point into, or else into a later one
	byFirst map[Chunk]*pageTable
	newest  uint64 // the highest sequence number that has asked
}

type pageTable struct {
	chunks   []Chunk
	pageSize int64
	pages    mapped.Pages
	seq      uint64 // the highest that has used it
}

// Pages implements mapped.Source.
func (s arraySource) Pages(count, pageSize int64) mapped.Pages {
	o := s.object
	// A transaction's unsaved chunks lie in the heap, which a shared table should not keep alive.
	if count < minSharedPages || len(s.chunks) == 1 || len(o.history.unsaved) > 0 {
		return make(mapped.Pages, count)
	}
	tables := Shared[pageTables](o)
	tables.mu.Lock()
	defer tables.mu.Unlock()
	tables.dropOutdated(o)
	known := tables.byFirst[s.chunks[0]]
	if known != nil && known.pageSize == pageSize && slices.Equal(known.chunks, s.chunks) {
		known.seq = max(known.seq, o.seq)
		return known.pages
	}
	made := &pageTable{chunks: s.chunks, pageSize: pageSize, pages: make(mapped.Pages, count), seq: o.seq}
	if known != nil && known.pageSize == pageSize {
		made.copyCommon(known)
	}
	if known == nil || known.seq <= o.seq {
		tables.byFirst[s.chunks[0]] = made
	}
	return made.pages
}

// dropOutdated drops the tables that point into an old map, which o's snapshot may not keep open. When o is the first
// of a new version, it also drops those that the version before did not use.
func (t *pageTables) dropOutdated(o *Object) {
	db := o.snap.db
	db.mu.Lock()
	current := db.bolt
	db.mu.Unlock()
	if t.bolt != current {
		t.bolt = current
		t.byFirst = map[Chunk]*pageTable{}
	}
	if o.seq > t.newest {
		maps.DeleteFunc(t.byFirst, func(_ Chunk, table *pageTable) bool { return table.seq < t.newest })
		t.newest = o.seq
	}
}

// copyCommon copies the pages that lie in the chunks with which both tables start.
func (t *pageTable) copyCommon(from *pageTable) {
	var common int64
	for i := 0; i < min(len(t.chunks), len(from.chunks)) && t.chunks[i] == from.chunks[i]; i++ {
		common += t.chunks[i].size
	}
	for i := range common / t.pageSize {
		if page := from.pages[i].Load(); page != nil {
			t.pages[i].Store(page)
		}
	}
}

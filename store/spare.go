package store

import (
	"iter"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// Spare pages.
//
// bbolt writes its whole list of free pages in every commit, which is 2 MiB for each free GiB. So that list is kept
// to a few times what the commit at hand needs. The other free pages are spare: bbolt does not know of them, and
// they are stored as a bitmap, in rows that are written only when they change.
//
// Before each commit, balanceFreePages looks at the list. If that is too long, or lacks room for the commit, it pools
// the list with the spare pages, and gives bbolt the lowest pages that fit. Those are the ones that bbolt would have
// chosen from the whole pool, so the file grows no sooner. The rows change in the same bbolt transaction as the
// list, so after a crash every free page is in exactly one of them.

const (
	// keySpare, followed by the number of a region, is the key of that region's bitmap in tableKept.
	keySpare    = "spare"
	regionPages = 4096
	regionWords = regionPages / 64
	// reservePages is how many pages bbolt gets beyond what a commit needs, so that the next small commits find
	// enough. Its list may have twice as many, and then still fits in one page.
	reservePages = 128
)

func spareKey(region int) []byte { return append([]byte(keySpare), key(uint64(region))...) }

// region returns the bits of a region's pages, or nil if it has none.
func (s pageSet) region(i int) pageSet {
	if (i+1)*regionWords > len(s) {
		return nil
	}
	words := s[i*regionWords:][:regionWords]
	if words.next(0, true) == regionPages {
		return nil
	}
	return words
}

// newSpareSet returns an empty set that has whole regions, for a file of so many pages.
func newSpareSet(pages uint64) pageSet { return make(pageSet, (pages/regionPages+1)*regionWords) }

// A pageDemand estimates the pages that a bbolt transaction will allocate.
type pageDemand struct {
	bytes int      // of the values that share their pages with others
	runs  []uint64 // the length of each allocation that may take several pages
}

func pagesFor(bytes int) uint64 { return uint64(bytes+pageSize-1) / pageSize }

// addShared counts a key and value of some size, which go into a leaf with others.
func (d *pageDemand) addShared(size int) {
	const unsplitKeys = 4 // bbolt does not split a leaf that has so few
	d.bytes += boltElementSize + size
	if n := pagesFor(unsplitKeys * size); n > 1 {
		d.runs = append(d.runs, n)
	}
}

// addIsolated counts a key and value of some size, which have a bucket to themselves.
func (d *pageDemand) addIsolated(size int) {
	d.addShared(2 * boltBucketHeader)
	d.runs = append(d.runs, pagesFor(boltPageHeader+boltElementSize+size))
}

// balanceFreePages stores the pages that are to be spare after this commit, and returns them. If they have changed, it
// also returns the pages that bbolt's list must be set to. It must follow all writes but that of the state.
func (g *group) balanceFreePages() (spare pageSet, listed []pageRun, err error) {
	list, old := g.db.freelist, g.db.spare

	// Each node that was changed is written again, perhaps with a neighbour. New leaves are at least half full.
	stats := g.tx.Stats()
	pages := 16 + 2*uint64(stats.GetNodeCount()) + 2*pagesFor(g.demand.bytes) + uint64(list.FreeCount())/regionPages
	runs := g.demand.runs
	limit := 2*reservePages + 2*pages
	for _, n := range runs {
		limit += 6 * n
	}
	if n := pagesFor(boltPageHeader + 8*(list.PendingCount()+int(limit))); n > 1 { // the list itself
		runs = append(runs, n)
		limit += 6 * n
	}

	// Leave the list alone if it will do. bbolt allocates in no fixed order, so each run must fit twice.
	if uint64(list.FreeCount()) <= limit {
		if old == nil {
			return nil, nil, nil
		}
		if _, fits := firstFit(list.runs, pages, slices.Repeat(runs, 2)); fits {
			return old, nil, nil
		}
	}

	// Pool the free pages, and take out those for bbolt.
	spare = newSpareSet(uint64(g.tx.Size()) / pageSize)
	copy(spare, old)
	for run := range list.runs {
		for id := run.first; id < run.end(); id++ {
			spare.add(id)
		}
	}
	listed, _ = firstFit(spare.runs, 2*pages+reservePages, slices.Repeat(runs, 4))
	for _, run := range listed {
		for id := run.first; id < run.end(); id++ {
			spare.remove(id)
		}
	}
	spare, err = g.putSpare(old, spare)
	return spare, listed, err
}

// firstFit finds the lowest of the free pages that have room for some single pages, and for runs of some lengths. It
// reports whether all have fitted. It overwrites lengths.
func firstFit(free iter.Seq[pageRun], singles uint64, lengths []uint64) (taken []pageRun, fits bool) {
	slices.Sort(lengths)
	var longest uint64
	if len(lengths) > 0 {
		longest = lengths[len(lengths)-1]
	}
	for run := range free {
		used := min(run.length, singles)
		singles -= used
		for len(lengths) > 0 && lengths[0] <= run.length-used {
			i, _ := slices.BinarySearch(lengths, run.length-used+1)
			used += lengths[i-1]
			lengths = slices.Delete(lengths, i-1, i)
		}
		if used > 0 { // with some more, since the singles may not be needed where a run would fit
			taken = append(taken, pageRun{run.first, min(run.length, used+longest)})
		}
		if singles == 0 && len(lengths) == 0 {
			return taken, true
		}
	}
	return taken, false
}

// putSpare writes the rows of the regions in which spare differs from old. It returns spare, or nil if that is empty.
func (g *group) putSpare(old, spare pageSet) (stored pageSet, err error) {
	for i := range len(spare) / regionWords {
		words := spare.region(i)
		if words != nil {
			stored = spare
		}
		switch {
		case slices.Equal(words, old.region(i)):
		case words == nil:
			err = tableKept.delete(g.tx, spareKey(i))
		default:
			err = tableKept.put(g.tx, spareKey(i), mapped.Bytes(words))
		}
		if err != nil {
			return nil, err
		}
	}
	return stored, nil
}

package tables

import (
	"math/bits"
	"slices"
)

// A rankSearch finds the keys at some ranks, among more keys than fit in memory. Each pass over the keys narrows the
// range around each rank to one bucket of a histogram, until few enough keys are left in it to be sorted.
type rankSearch struct {
	ranks  []int64
	found  []uint64 // the key at each rank
	ranges []*keyRange
}

const (
	bucketBits = 14
	sortedKeys = 1 << 16
)

// A keyRange has the keys from least to most, and some of the ranks among them.
type keyRange struct {
	least, most uint64
	below       int64 // the number of smaller keys
	wanted      []int // places in ranks

	// A pass fills either keys, or else counts and the least and greatest key that it sees.
	keys              []uint64
	counts            []int64
	shift             int
	smallest, largest uint64
}

func newRankSearch(least, most uint64, count int64, ranks []int64) *rankSearch {
	all := newKeyRange(least, most, 0, count)
	for i := range ranks {
		all.wanted = append(all.wanted, i)
	}
	return &rankSearch{ranks: ranks, found: make([]uint64, len(ranks)), ranges: []*keyRange{all}}
}

func newKeyRange(least, most uint64, below, count int64) *keyRange {
	r := &keyRange{least: least, most: most, below: below, smallest: most, largest: least}
	if count > sortedKeys {
		r.shift, r.counts = max(bits.Len64(most-least)-bucketBits, 0), make([]int64, 1<<bucketBits)
	}
	return r
}

func (s *rankSearch) add(keys []uint64) {
	for _, r := range s.ranges {
		least, span := r.least, r.most-r.least
		for _, key := range keys {
			switch {
			case key-least > span:
			case r.counts == nil:
				r.keys = append(r.keys, key)
			default:
				r.counts[(key-least)>>r.shift]++
				r.smallest, r.largest = min(r.smallest, key), max(r.largest, key)
			}
		}
	}
}

// endPass reports whether every key has been found.
func (s *rankSearch) endPass() bool {
	var next []*keyRange
	for _, r := range s.ranges {
		slices.Sort(r.keys)
		for _, i := range r.wanted {
			rank := s.ranks[i] - r.below
			switch {
			case r.counts == nil:
				s.found[i] = r.keys[rank]
				continue
			case r.smallest == r.largest:
				s.found[i] = r.smallest
				continue
			}
			bucket, below := 0, r.below
			for ; rank >= r.counts[bucket]; bucket++ {
				rank -= r.counts[bucket]
				below += r.counts[bucket]
			}
			least := r.least + uint64(bucket)<<r.shift
			if s.found[i] = least; r.shift == 0 {
				continue
			}
			at := slices.IndexFunc(next, func(other *keyRange) bool { return other.least == least })
			if at < 0 {
				at, next = len(next), append(next, newKeyRange(least, least+min(r.most-least, 1<<r.shift-1), below, r.counts[bucket]))
			}
			next[at].wanted = append(next[at].wanted, i)
		}
	}
	s.ranges = next
	return len(next) == 0
}

package store

import (
	"cmp"
	"math"
	"slices"
	"sort"

	bolt "go.etcd.io/bbolt"
)

// A span is the sequence numbers from lo to hi, inclusive.
type span struct{ lo, hi uint64 }

// spans is a set of sequence numbers. Its spans are in order, and neither overlap nor touch.
type spans []span

// allSeqs has every sequence number. It is stored as the gaps of an object that is discarded entirely.
var allSeqs = spans{{0, math.MaxUint64}}

// from returns the first span that ends at or after n.
func (s spans) from(n uint64) (span, bool) {
	if i := sort.Search(len(s), func(i int) bool { return s[i].hi >= n }); i < len(s) {
		return s[i], true
	}
	return span{}, false
}

func (s spans) covers(lo, hi uint64) bool {
	found, ok := s.from(hi)
	return ok && found.lo <= lo
}

func (s spans) overlaps(other span) bool {
	found, ok := s.from(other.lo)
	return ok && found.lo <= other.hi
}

func (s spans) has(n uint64) bool { return s.covers(n, n) }

// with returns the union. more may be in any order.
func (s spans) with(more ...span) spans {
	all := slices.Concat(s, more)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.lo, b.lo) })
	n := 0
	for _, next := range all {
		if n > 0 && (next.lo == 0 || next.lo-1 <= all[n-1].hi) {
			all[n-1].hi = max(all[n-1].hi, next.hi)
		} else {
			all[n], n = next, n+1
		}
	}
	return all[:n]
}

// missing returns the numbers up to last that s lacks.
func (s spans) missing(last uint64) (rest spans) {
	var next uint64
	for _, have := range s {
		if have.lo > last {
			break
		}
		if have.lo > next {
			rest = append(rest, span{next, have.lo - 1})
		}
		next = have.hi + 1
		if have.hi >= last {
			return rest
		}
	}
	return append(rest, span{next, last})
}

// upTo returns the numbers up to last that s has.
func (s spans) upTo(last uint64) spans { return s.missing(last).missing(last) }

func (s spans) row() (flat []uint64) {
	for _, one := range s {
		flat = append(flat, one.lo, one.hi)
	}
	return flat
}

// gapsOf returns the sequence numbers of an object that gc has discarded.
func gapsOf(tx *bolt.Tx, object uint64) (gaps spans, err error) {
	k := key(object)
	v := tableGaps.in(tx).Get(k)
	if v == nil {
		return nil, nil
	}
	return readGaps(k, v)
}

func readGaps(k, v []byte) (gaps spans, err error) {
	var flat []uint64
	if err := tableGaps.decode(k, v, &flat); err != nil {
		return nil, err
	}
	for pair := range slices.Chunk(flat, 2) {
		if len(pair) < 2 || pair[0] > pair[1] {
			return nil, inconsistent("the gaps of object %d are malformed", number(k, 0))
		}
		gaps = append(gaps, span{pair[0], pair[1]})
	}
	return gaps.with(), nil
}

// gaps is gapsOf in a read transaction of its own.
func (db *DB) gaps(object uint64) (gaps spans, err error) {
	err = db.view(func(tx *bolt.Tx) (err error) {
		gaps, err = gapsOf(tx, object)
		return err
	})
	return gaps, err
}

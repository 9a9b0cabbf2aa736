package store

import "math/bits"

// A pageSet has a bit for each page.
type pageSet []uint64

func (s pageSet) has(id uint64) bool { return s[id/64]>>(id%64)&1 != 0 }
func (s pageSet) add(id uint64)      { s[id/64] |= 1 << (id % 64) }
func (s pageSet) remove(id uint64)   { s[id/64] &^= 1 << (id % 64) }

// A pageRun is some consecutive pages.
type pageRun struct{ first, length uint64 }

func (r pageRun) end() uint64 { return r.first + r.length }

// runs yields the pages of the set, in order.
func (s pageSet) runs(yield func(pageRun) bool) {
	for first := s.next(0, true); first < 64*uint64(len(s)); {
		end := s.next(first, false)
		if !yield(pageRun{first, end - first}) {
			return
		}
		first = s.next(end, true)
	}
}

// next returns the first page from id on that is in the set, or with member false that is not. If there is none, it
// returns the first page that the set has no bit for.
func (s pageSet) next(id uint64, member bool) uint64 {
	for ; id/64 < uint64(len(s)); id = id&^63 + 64 {
		word := s[id/64]
		if !member {
			word = ^word
		}
		if word>>(id%64) != 0 {
			return id + uint64(bits.TrailingZeros64(word>>(id%64)))
		}
	}
	return id
}

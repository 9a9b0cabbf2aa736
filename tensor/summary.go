package tensor

import (
	"math/bits"
	"slices"
)

// A summary speeds up the gathers from a version that is read much. Its memory has a fixed limit.
type summary struct {
	// maps are the overlay's, with the newest merged into one in memory.
	maps []*slotMap
	// filter lets most rows skip the maps. It has a bit for each group of 1<<shift rows, which is set if any of them is
	// overwritten. It is nil if most groups would be.
	filter []uint64
	shift  uint
}

const (
	maxFilterBits  = 64 << 20
	maxMergedSlots = 1 << 20
)

// summaryFor returns what a gather should search. It builds a summary only when the searches without one have cost
// more than that does, so a version that is read only once does not pay for all the overwritten rows.
func (o *overlay) summaryFor(searches int64) summary {
	if s := o.summary.Load(); s != nil {
		return *s
	}
	s := summary{maps: o.maps()}
	slots := o.log.Len()
	if o.searched.Add(searches)*int64(len(s.maps)) < 8*slots {
		return s
	}
	s.mergeNewest(o, maxMergedSlots)
	if slots < min(o.length, maxFilterBits) {
		s.shift = uint(bits.Len64(uint64(o.length / min(64*slots, maxFilterBits))))
		s.filter = make([]uint64, o.length>>s.shift/64+1)
		for _, m := range s.maps {
			for row := range newestSlots([]*slotMap{m}, 0, o.length) {
				s.filter[row>>s.shift/64] |= 1 << (row >> s.shift % 64)
			}
		}
	}
	o.summary.Store(new(s))
	return s
}

// mergeNewest merges the newest maps, which may have up to limit slots together.
func (s *summary) mergeNewest(o *overlay, limit int64) {
	keep := slices.IndexFunc(s.maps, func(m *slotMap) bool { return o.log.Len()-m.first <= limit })
	if keep < 0 || keep == len(s.maps)-1 {
		return
	}
	first := s.maps[keep].first
	merged := slotMapInMemory(newestSlots(s.maps[keep:], 0, o.length), first, o.log.Len()-first, o.length, o.stride)
	s.maps = append(slices.Clone(s.maps[:keep]), merged)
}

// sift returns the places of the rows that may be overwritten. Without a filter that is all of them.
func (s *summary) sift(rows []int64, buf *[lookupRows]int32) []int32 {
	places := buf[:0]
	if s.filter == nil {
		for j := range rows {
			places = append(places, int32(j))
		}
		return places
	}
	for first := 0; first < len(rows); first += 64 {
		for set := bitsOf(s.filter, s.shift, rows[first:min(first+64, len(rows))]); set != 0; set &= set - 1 {
			places = append(places, int32(first+bits.TrailingZeros64(set)))
		}
	}
	return places
}

// bitsOf collects the bits of up to 64 rows. It neither stores nor branches on them, so its cache misses overlap.
//
//go:noinline
func bitsOf(filter []uint64, shift uint, rows []int64) (set uint64) {
	for _, row := range slices.Backward(rows) {
		group := uint64(row) >> (shift & 63)
		set = set<<1 | filter[group/64]>>(group%64)&1
	}
	return set
}

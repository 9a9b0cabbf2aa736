package graph

import (
	"math/bits"
	"slices"
)

// A rankedSet is a bit set that can count its members below any number.
type rankedSet struct{ words []rankedWord }

type rankedWord struct {
	bits   uint64
	before int64 // how many the earlier words have
}

func newRankedSet(limit int64) *rankedSet { return &rankedSet{make([]rankedWord, limit/64+1)} }

func (s *rankedSet) add(n int64) { s.words[n>>6].bits |= 1 << (n & 63) }

// count must be called once all the members are added. It does nothing to a nil set.
func (s *rankedSet) count() {
	for i := 1; s != nil && i < len(s.words); i++ {
		s.words[i].before = s.words[i-1].before + int64(bits.OnesCount64(s.words[i-1].bits))
	}
}

// rank counts the members below n, and reports whether n is one.
func (s *rankedSet) rank(n int64) (below int64, has bool) {
	word := s.words[n>>6]
	return word.before + int64(bits.OnesCount64(word.bits&(1<<(n&63)-1))), word.bits>>(n&63)&1 == 1
}

// A sparseSet is like a rankedSet, but its size follows the number of its members.
type sparseSet struct {
	members []int64
	// starts[n>>shift] counts the members below that group of numbers. Most groups have none, and the last never has.
	starts []uint32
	shift  uint
}

// newSparseSet takes ascending members. It returns nil if there are none.
func newSparseSet(members []int64) *sparseSet {
	if len(members) == 0 {
		return nil
	}
	const groupsPerMember = 8
	last := members[len(members)-1]
	s := &sparseSet{members: members, shift: uint(bits.Len64(uint64(last) / uint64(groupsPerMember*len(members))))}
	s.starts = make([]uint32, last>>s.shift+3)
	for _, n := range members {
		s.starts[n>>s.shift+1]++
	}
	for i := 1; i < len(s.starts); i++ {
		s.starts[i] += s.starts[i-1]
	}
	return s
}

func (s *sparseSet) rank(n int64) (below int64, has bool) {
	group := min(n>>(s.shift&63), int64(len(s.starts)-2))
	start, end := s.starts[group], s.starts[group+1]
	if start == end {
		return int64(start), false
	}
	within, has := slices.BinarySearch(s.members[start:end], n)
	return int64(start) + int64(within), has
}

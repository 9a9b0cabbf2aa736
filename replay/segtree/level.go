package segtree

import (
	"math"

	"github.com/ladle/ladle/internal/engine/mapped"
)

const (
	fanout = 8   // children of a node, which fill a cache line
	stride = 256 // paths that are walked together
	// cached is the number of cells up to which a level is taken to be in the cache.
	cached = 1 << 12
)

// A cell holds the bits of a float64. A value that has been set is stored negated, so fresh memory means unset.
// Integer comparisons then give the extremes: an unset cell is the largest as an int64, and the smallest as a
// uint64.
type cell = uint64

const setBit cell = 1 << 63

func value(c cell) float64 { return math.Float64frombits(c &^ setBit) }

func minValue(c cell) float64 {
	if c == 0 {
		return math.Inf(1)
	}
	return value(c)
}

// A level holds the nodes at one depth, padded to a multiple of fanout. For the leaves, sum, min and max are the
// same slice.
type level struct {
	sum, min, max []cell
	negated       []float64 // the memory of sum
}

func newLevel(sums, minima, maxima []cell) level {
	negated, _ := mapped.Words[float64](mapped.Bytes(sums))
	return level{sums, minima, maxima, negated}
}

func children(cells []cell, node int64) *[fanout]cell { return (*[fanout]cell)(cells[node*fanout:]) }

func (l *level) prefetch(nodes []int64) {
	if len(l.sum) > cached {
		mapped.PrefetchCells(l.sum, nodes, 8)
		mapped.PrefetchCells(l.min, nodes, 8)
		mapped.PrefetchCells(l.max, nodes, 8)
	}
}

// numbers returns the sums of a node's children as they are stored, which is negated.
func numbers(sums []float64, node int64) *[fanout]float64 {
	return (*[fanout]float64)(sums[node*fanout:])
}

// combine computes a node from the level below. It adds in the order that descend does.
func (l *level) combine(below *level, node int64) {
	f := numbers(below.negated, node)
	l.negated[node] = f[0] + f[1] + f[2] + f[3] + f[4] + f[5] + f[6] + f[7]
	c := children(below.min, node)
	l.min[node] = cell(min(min(int64(c[0]), int64(c[1]), int64(c[2]), int64(c[3])), min(int64(c[4]), int64(c[5]), int64(c[6]), int64(c[7]))))
	c = children(below.max, node)
	l.max[node] = max(max(c[0], c[1], c[2], c[3]), max(c[4], c[5], c[6], c[7]))
}

// descend moves each node down to the child on this level that contains its prefix sum, and subtracts the earlier
// children from rest.
func (l *level) descend(nodes []int64, rest []float64) {
	if len(l.sum) > cached {
		mapped.PrefetchCells(l.sum, nodes, 8*fanout)
	}
	var after [fanout]float64 // what is left of the prefix at each child; it is negative from some child on
	rest = rest[:len(nodes)]
	for i, node := range nodes {
		c, r := numbers(l.negated, node), rest[i]
		s2 := c[0] + c[1]
		s3 := s2 + c[2]
		s4 := s3 + c[3]
		s5 := s4 + c[4]
		s6 := s5 + c[5]
		a1 := r + c[0]
		a2 := r + s2
		a3 := r + s3
		a4 := r + s4
		a5 := r + s5
		a6 := r + s6
		a7 := r + (s6 + c[6])
		after[0], after[1], after[2], after[3], after[4], after[5], after[6], after[7] = r, a1, a2, a3, a4, a5, a6, a7
		k := (fanout - 1 - (sign(a1) + sign(a2) + sign(a3) + sign(a4) + sign(a5) + sign(a6) + sign(a7))) % fanout
		for c[k] == 0 { // rounding has carried the prefix beyond the last child that counts
			k--
		}
		nodes[i], rest[i] = node*fanout+int64(k), after[k]
	}
}

func sign(f float64) uint64 { return math.Float64bits(f) >> 63 }

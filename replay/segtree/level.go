package segtree

import (
	"math"

	"github.com/ladle/ladle/internal/mapped"
)

const (
	fan    = 8   // children of a node, which fill a cache line
	stride = 256 // paths that are walked together
	// cached is the number of cells up to which a level is taken to be in the cache.
	cached = 1 << 12
)

// A cell is the bits of a number, with the sign bit if it is set. Fresh memory is then unset,
// and integer comparisons give the extremes: an unset cell is the largest as an int64, and
// the least as a uint64.
type cell = uint64

const set cell = 1 << 63

func value(c cell) float64 { return math.Float64frombits(c &^ set) }

func least(c cell) float64 {
	if c == 0 {
		return math.Inf(1)
	}
	return value(c)
}

// A level has a multiple of fan nodes. For the leaves the three are one slice.
type level struct{ sum, min, max []cell }

func children(cells []cell, node int64) *[fan]cell { return (*[fan]cell)(cells[node*fan:]) }

func (l *level) prefetch(nodes []int64) {
	if len(l.sum) > cached {
		mapped.PrefetchCells(l.sum, nodes, 8)
		mapped.PrefetchCells(l.min, nodes, 8)
		mapped.PrefetchCells(l.max, nodes, 8)
	}
}

// combine computes a node from the level below. It adds in the order that descend does.
func (l *level) combine(below *level, node int64) {
	c := children(below.sum, node)
	l.sum[node] = math.Float64bits(value(c[0]) + value(c[1]) + value(c[2]) + value(c[3]) + value(c[4]) + value(c[5]) + value(c[6]) + value(c[7]))
	c = children(below.min, node)
	l.min[node] = cell(min(min(int64(c[0]), int64(c[1]), int64(c[2]), int64(c[3])), min(int64(c[4]), int64(c[5]), int64(c[6]), int64(c[7]))))
	c = children(below.max, node)
	l.max[node] = max(max(c[0], c[1], c[2], c[3]), max(c[4], c[5], c[6], c[7]))
}

// descend moves each node to the child, among sums, in which the rest of its prefix lies.
func descend(sums []cell, nodes []int64, rest []float64) {
	if len(sums) > cached {
		mapped.PrefetchCells(sums, nodes, 8*fan)
	}
	for i, node := range nodes {
		c := children(sums, node)
		// Sums that are not negative order as their bits do, which needs no branch.
		var before [fan]float64
		before[1] = value(c[0])
		before[2] = before[1] + value(c[1])
		before[3] = before[2] + value(c[2])
		before[4] = before[3] + value(c[3])
		before[5] = before[4] + value(c[4])
		before[6] = before[5] + value(c[5])
		before[7] = before[6] + value(c[6])
		r := math.Float64bits(rest[i]) &^ set
		past := func(k int) uint64 { return (r - math.Float64bits(before[k])) >> 63 }
		k := (fan - 1 - (past(1) + past(2) + past(3) + past(4) + past(5) + past(6) + past(7))) % fan
		for c[k]&^set == 0 { // rounding has carried the prefix beyond the last child that counts
			k--
		}
		nodes[i], rest[i] = node*fan+int64(k), rest[i]-before[k]
	}
}

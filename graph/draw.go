package graph

import (
	"math/bits"

	"github.com/ladle/ladle/internal/engine/rng"
)

// A picker draws edges from columns, on one thread. Each node draws from its own random stream, derived from its
// place in the sample.
type picker struct {
	// marks[rank] equals mark if the current node has drawn that rank. It serves columns of up to markedRanks
	// edges, and stays in the first-level cache.
	marks [markedRanks]uint16
	mark  uint16
	drawn hashTable // the ranks drawn from a larger column

	drawing    [256]int32 // holds the result of listDrawing
	fragmented [256]int32 // those of them whose columns are fragmented

	weighted weightedPicker
	spare    [2]run
	lines    [maxSmallColumn/16 + 1]int64 // positions to prefetch, one for each cache line
}

const markedRanks = 1 << 13

// draw picks edges for the frontier's nodes from lo up to hi. It writes each edge's position to Edge, and its
// node's place to Col.
func (d *picker) draw(h *hop, lo, hi int) {
	c := h.columns
	for ; lo < hi; lo += len(d.drawing) {
		nodes := d.listDrawing(h, lo, min(lo+len(d.drawing), hi))
		for rest := nodes; len(rest) > 0; {
			if !h.replace {
				rest = rest[drawCommon(d, h, rest):]
			}
			if len(rest) > 0 {
				d.drawNode(h, int(rest[0]))
				rest = rest[1:]
			}
		}
		if len(c.fragmented) == 0 {
			continue
		}
		// Which columns are fragmented cannot be predicted, so they are first listed without a branch.
		n, at := 0, c.fragmentedAt
		for _, i := range nodes {
			d.fragmented[n%len(d.fragmented)] = i
			n += int(uint32(-at[i]) >> 31)
		}
		for _, i := range d.fragmented[:n] {
			c.fragmented[c.fragmentedAt[i]-1].locate(h.out.Edge[h.offsets[i]:h.offsets[i+1]])
		}
	}
}

// listDrawing lists the nodes from lo up to hi that get any edges. It has no branch on that, which in a sparse graph
// could not be predicted.
func (d *picker) listDrawing(h *hop, lo, hi int) []int32 {
	n, from := 0, h.offsets[lo]
	for i, to := range h.offsets[lo+1 : hi+1] {
		d.drawing[n] = int32(lo + i)
		n += int(uint64(from-to) >> 63)
		from = to
	}
	return d.drawing[:n]
}

// drawNode picks the edges of the frontier's node i. For a fragmented column it gives ranks, not positions.
func (d *picker) drawNode(h *hop, i int) {
	from, to := h.offsets[i], h.offsets[i+1]
	out := h.out.Edge[from:to]
	start := h.columns.lo[i]
	degree := h.columns.hi[i] - start
	place := h.first + i
	fill(h.out.Col[from:to], int64(place))
	stream := rng.Stream(rng.Derive(h.seed, uint64(place)))
	switch {
	case h.replace:
		drawWithReplacement(stream, start, uint64(degree), out)
	case int64(len(out)) == degree:
		for j := range out {
			out[j] = start + int64(j)
		}
	case degree <= markedRanks:
		d.drawSubset(stream, start, uint64(degree), out)
	default:
		d.drawLargeSubset(stream, start, uint64(degree), out)
	}
}

// unfilled is the Col of an edge that was allocated but could not be drawn.
const unfilled = -1

// drawWeighted is like draw, but picks edges in proportion to their weights.
func (d *picker) drawWeighted(h *hop, lo, hi int) {
	for i := lo; i < hi; i++ {
		d.prefetchWeights(h.columns, i+2)
		from, to := h.offsets[i], h.offsets[i+1]
		if from == to {
			continue
		}
		out, cols, place := h.out.Edge[from:to], h.out.Col[from:to], h.first+i
		l, first, end := h.columns.layout(i, &d.spare)
		n := d.weighted.draw(rng.Stream(rng.Derive(h.seed, uint64(place))), h.columns.reader, l, first, end, h.replace, out)
		fill(cols[:n], int64(place))
		fill(cols[n:], unfilled)
		fill(out[n:], first) // a valid rank, so that reading the edges needs no special case
		l.locate(out)
	}
}

// prefetchWeights starts loading the weights of a column that will be read whole.
func (d *picker) prefetchWeights(c *columns, i int) {
	if i >= len(c.lo) || c.ends[i]-c.starts[i] > maxSmallColumn {
		return
	}
	const perLine = 16
	n := 0
	for pos := c.starts[i]; pos < c.ends[i]+perLine-1; pos += perLine {
		d.lines[n] = min(pos, c.ends[i]-1)
		n++
	}
	c.base.weights.Prefetch(d.lines[:n])
}

// drawWithReplacement fills out with start plus ranks below n, drawn with replacement.
func drawWithReplacement(stream rng.Stream, start int64, n uint64, out []int64) {
	for j := range out {
		var rank uint64
		stream, rank = stream.Below(n)
		out[j] = start + int64(rank)
	}
}

// drawSubset fills out with start plus distinct ranks below n, by Floyd's method:
// for each top from n-k to n-1, draw from 0 to top inclusive, and take top
// itself if that rank has been drawn already.
//
// Whether it has cannot be predicted, so the loop has no branch on that, and no address in it depends on that.
func (d *picker) drawSubset(stream rng.Stream, start int64, n uint64, out []int64) {
	d.mark++
	if d.mark == 0 {
		clear(d.marks[:])
		d.mark = 1
	}
	mark, top, next := d.mark, n-uint64(len(out)), stream
	for j := range out {
		var x uint64
		next, x = next.Next()
		rank, low := bits.Mul64(x, top+1)
		if low <= top { // Below might reject this number, which happens less than once in 2^50 draws
			d.drawLargeSubset(stream, start, n, out)
			return
		}
		// This marks top exactly if rank was marked.
		before := d.marks[rank%markedRanks]
		d.marks[top%markedRanks] = before
		d.marks[rank%markedRanks] = mark
		if before == mark {
			rank = top
		}
		out[j] = start + int64(rank)
		top++
	}
}

// drawLargeSubset gives the same result as drawSubset, for any n.
func (d *picker) drawLargeSubset(stream rng.Stream, start int64, n uint64, out []int64) {
	d.drawn.reset(len(out))
	top := n - uint64(len(out))
	for j := range out {
		var rank uint64
		stream, rank = stream.Below(top + 1)
		if d.drawn.add(rank, uint64(j)) != uint64(j) {
			rank = top
			d.drawn.add(rank, uint64(j))
		}
		out[j] = start + int64(rank)
		top++
	}
}

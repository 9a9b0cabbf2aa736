package graph

import "github.com/ladle/ladle/internal/engine/mapped"

// The sampler's usual loop reads each few edges right after drawing them, which would wait for one page at a time if
// they were on disk. Here a hop's positions are all drawn first, so that their pages can be asked for at once.

// ready reports whether the usual loop can read a hop's edges without waiting.
func (h *hop) ready() bool { return h.columns.base.edges.Ready(h.columns.starts) }

// nodesPerLoad is how many columns are asked for at once.
const nodesPerLoad = 1 << 10

// drawThenRead fills the hop's output, with the same result as drawPart.
func (s *sampler) drawThenRead(h *hop, d *picker) {
	r, out, nodes := h.columns.reader, h.out, h.nodes()

	// Draw every position.
	for lo := 0; lo < nodes; lo += nodesPerLoad {
		mapped.FailIfDone(s.ctx)
		hi := min(lo+nodesPerLoad, nodes)
		if h.weighted {
			h.columns.loadWeights(lo, hi)
			d.drawWeighted(h, lo, hi)
		} else {
			d.draw(h, lo, hi)
		}
	}

	// Read the values, and then the edges, whose ids replace the positions.
	first := int(h.offsets[0])
	pos := out.Edge[first:h.offsets[nodes]]
	if h.values.time {
		s.readAll(r.base.own.array, pos, func(lo, hi int) { r.gatherValues(pos[lo:hi], values{time: true}, out, first+lo) })
	}
	if h.values.weight {
		s.readAll(r.base.weights, pos, func(lo, hi int) { r.gatherValues(pos[lo:hi], values{weight: true}, out, first+lo) })
	}
	s.readAll(r.base.edges, pos, func(lo, hi int) { r.gather(pos[lo:hi], out.Row[first+lo:first+hi], pos[lo:hi]) })
}

// readAll calls read for ranges that cover pos once, each when its records of a are in memory.
func (s *sampler) readAll(a array, pos []int64, read func(lo, hi int)) {
	if !a.Prepare(pos) {
		for lo := 0; lo < len(pos); lo += stepEdges {
			hi := min(lo+stepEdges, len(pos))
			a.Prefetch(pos[hi:min(hi+stepEdges, len(pos))])
			read(lo, hi)
		}
		return
	}
	a.Sweep(pos, func(places []int32) {
		mapped.FailIfDone(s.ctx)
		for len(places) > 0 {
			n := 1
			for n < len(places) && places[n] == places[n-1]+1 {
				n++
			}
			read(int(places[0]), int(places[0])+n)
			places = places[n:]
		}
	})
}

// loadWeights asks for what a weighted draw first reads of the columns from lo up to hi: the weights at their ends,
// and the sums beside those.
func (c *columns) loadWeights(lo, hi int) {
	var weights, sums []int64
	for i := lo; i < hi; i++ {
		start, end := c.starts[i], c.ends[i]
		if start < end {
			weights = append(weights, start, end-1)
		}
		if end-start > maxSmallColumn {
			sums = append(sums, start/sumEvery, end/sumEvery)
		}
	}
	c.base.weights.Load(weights)
	c.base.sums.Load(sums)
}

package graph

import (
	"cmp"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// edgesPerThread is the least work that is worth another goroutine.
const edgesPerThread = 1 << 13

// drawShared fills the hop's output on several threads.
//
// Each thread claims the next part of the frontier whenever it is free, so one that starts late or gets no core
// holds nobody up. Only one thread can relabel, and it must go in order. The caller's thread does that for the
// parts that are drawn, and draws parts itself while there are none.
func (s *sampler) drawShared(h *hop, threads int) (err error) {
	nodes, size := h.nodes(), h.partNodes()
	drawn := make([]atomic.Bool, (nodes+size-1)/size)
	var claimed atomic.Int64
	drawNext := func(d *picker) (more bool) {
		part := int(claimed.Add(1)) - 1
		if part >= len(drawn) || s.ctx.Err() != nil {
			return false
		}
		h.drawPart(d, part*size, min((part+1)*size, nodes))
		drawn[part].Store(true)
		return true
	}

	// Start the other threads. They must end before this call does, even if it meets damage.
	var others errgroup.Group
	defer func() {
		claimed.Store(int64(len(drawn)))
		err = cmp.Or(others.Wait(), s.ctx.Err())
	}()
	for t := 1; t < threads; t++ {
		others.Go(func() error {
			return s.graph.object.Read(func() error {
				for more := true; more; {
					more = drawNext(&s.pickers[t])
				}
				return nil
			})
		})
	}

	for next := 0; drawNext(&s.pickers[0]); {
		for ; next < len(drawn) && drawn[next].Load(); next++ {
			h.relabelEarly(min((next+1)*size, nodes))
		}
	}
	return nil
}

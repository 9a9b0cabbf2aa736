package graph

import "golang.org/x/sync/errgroup"

// A hop holds the state of drawing one relation's edges for one frontier.
type hop struct {
	columns *columns
	out     *EdgeSet
	first   int // the place in the sample of the frontier's first node
	// offsets has where each node's edges start in the output, and then their end.
	offsets []int64

	seed              uint64
	replace, weighted bool
	values            values
}

// expand draws one hop's edges from a relation. It leaves the sources' node numbers in Row, for relabel.
func (s *sampler) expand(r *relation, fanout int64, seed uint64) error {
	out := &s.out.Edges[r.place]
	before := len(out.Edge)
	frontier := s.labels[r.dst.place].frontier()
	if fanout != 0 && frontier.end > frontier.start {
		if err := s.drawFrontier(r, frontier, fanout, seed); err != nil {
			return err
		}
	}
	drawn := len(out.Edge) - before
	out.PerHop = append(out.PerHop, int64(drawn))
	s.edges += drawn
	return nil
}

// drawFrontier makes passes 1 to 4 of the list in sampler.go.
func (s *sampler) drawFrontier(r *relation, frontier span, fanout int64, seed uint64) error {
	h := &s.hop
	if err := checkGrowth(h.offsets, frontier.end-frontier.start, frontierBytes); err != nil {
		return err
	}

	// Find each node's eligible edges.
	*h = hop{
		columns:  s.findColumns(r, frontier),
		out:      &s.out.Edges[r.place],
		first:    frontier.start,
		offsets:  h.offsets,
		seed:     seed,
		replace:  s.Replace && fanout != All,
		weighted: s.Weighted && r.weighted,
		values:   s.valuesOf(r),
	}
	if s.Strategy == Last && r.timed() && fanout != All {
		h.columns.keepLast(fanout)
	}

	// Give each node its range of the output.
	if err := h.allocate(fanout, s); err != nil {
		return err
	}

	// Draw the edges and read them.
	if err := s.drawEdges(h); err != nil {
		return err
	}

	// Close the holes that are left where a node had too few weights above zero.
	if h.weighted {
		h.dropUnfilled()
	}
	return nil
}

var errTooLarge = invalid("the sample would have more than %d edges: use fewer seeds or smaller fan-outs", maxSampleSize)

// reserve charges the call's budget for n edges or seeds, each with its node.
func (s *sampler) reserve(n int) error {
	if s.Budget.Reserve == nil {
		return nil
	}
	return s.Budget.Reserve(32 * int64(n))
}

// allocate sets the offsets and sizes the output. It counts the edges first, so that a sample past the limit is
// refused before it takes any memory.
func (h *hop) allocate(fanout int64, s *sampler) error {
	lo, hi := h.columns.lo, h.columns.hi
	h.offsets = resize(h.offsets[:0], len(lo)+1)
	most := min(uint64(fanout), maxSampleSize+1) // All is -1, which becomes the largest uint64
	total := uint64(len(h.out.Edge))
	for i, offsets := 0, h.offsets; i < len(lo); i++ {
		offsets[i] = int64(total)
		degree := uint64(hi[i] - lo[i])
		if h.replace {
			total += min(degree, 1) * most
		} else {
			total += min(degree, most)
		}
	}
	h.offsets[len(lo)] = int64(total)
	more := total - uint64(len(h.out.Edge))
	if more > uint64(maxSampleSize-s.edges) {
		return errTooLarge
	}
	if err := s.reserve(int(more)); err != nil {
		return err
	}
	each := edgeBytes
	if h.values != (values{}) {
		each += 2 * wordBytes
	}
	if err := checkGrowth(h.out.Edge, int(total), each); err != nil {
		return err
	}
	h.out.resize(int(total), h.values)
	return nil
}

// edgesPerThread is the least work that is worth another goroutine.
const edgesPerThread = 1 << 14

// drawEdges fills the hop's output. A large frontier is split among threads, each with its own range of the output.
func (s *sampler) drawEdges(h *hop) error {
	n := len(h.offsets) - 1
	threads := max(1, min(s.Threads, int(h.offsets[n]-h.offsets[0])/edgesPerThread))
	for len(s.pickers) < threads {
		s.pickers = append(s.pickers, picker{})
	}
	if !h.ready() {
		s.drawThenRead(h, &s.pickers[0])
		return nil
	}
	if threads == 1 {
		return s.drawRange(h, &s.pickers[0], 0, n)
	}
	var group errgroup.Group
	for t := range threads {
		group.Go(func() error {
			return s.graph.object.Read(func() error { return s.drawRange(h, &s.pickers[t], n*t/threads, n*(t+1)/threads) })
		})
	}
	return group.Wait()
}

// stepEdges is about how many edges are drawn in one step, while those of the previous step arrive from memory.
const stepEdges = 64

// drawRange draws and reads the edges of the frontier's nodes from lo up to hi. It works in steps, and reads each
// step's edges only after drawing the next, so that their prefetches have time to finish.
func (s *sampler) drawRange(h *hop, d *picker, lo, hi int) error {
	r, out := h.columns.reader, h.out
	read := func(from, to int64) {
		if h.values != (values{}) {
			r.gatherValues(out.Edge[from:to], h.values, out, int(from))
		}
		r.gather(out.Edge[from:to], out.Row[from:to], out.Edge[from:to])
	}
	unread, checked := h.offsets[lo], h.offsets[lo]
	for lo < hi {
		// Take nodes until the step has enough edges, and draw their positions.
		from, end := h.offsets[lo], lo+1
		for end < hi && h.offsets[end]-from < stepEdges {
			end++
		}
		if h.weighted {
			d.drawWeighted(h, lo, end)
		} else {
			d.draw(h, lo, end)
		}

		// Prefetch this step's edges, and read the previous step's.
		r.prefetch(out.Edge[from:min(h.offsets[end], from+4*stepEdges)], h.values)
		read(unread, from)
		unread, lo = from, end

		// Check for cancellation now and then.
		if from-checked > 1<<16 {
			if err := s.ctx.Err(); err != nil {
				return err
			}
			checked = from
		}
	}
	read(unread, h.offsets[hi])
	return nil
}

// dropUnfilled removes the edges that were allocated but could not be drawn.
func (h *hop) dropUnfilled() {
	out, n := h.out, int(h.offsets[0])
	for n < len(out.Col) && out.Col[n] != unfilled {
		n++
	}
	for i := n; i < len(out.Col); i++ {
		if out.Col[i] == unfilled {
			continue
		}
		out.Row[n] = out.Row[i]
		out.Col[n] = out.Col[i]
		out.Edge[n] = out.Edge[i]
		out.copyValues(n, out, i, h.values)
		n++
	}
	out.resize(n, h.values)
}

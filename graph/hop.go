package graph

import "golang.org/x/sync/errgroup"

// A hop draws the edges of one relation for a frontier, which is the nodes from
// first on.
type hop struct {
	columns *columns
	out     *EdgeSet
	first   int
	// offsets has where each node's edges start in the output, and then their end.
	offsets []int64

	seed              uint64
	replace, weighted bool
	values            values
}

// expand makes a hop, leaving the sources' own numbers in Row.
func (s *sampler) expand(r *relation, fanout int64, seed uint64) error {
	out, frontier := &s.out.Edges[r.place], s.labels[r.dst.place].frontier()
	had := len(out.Edge)
	if fanout != 0 && frontier.end > frontier.start {
		if err := checkGrowth(s.hop.offsets, frontier.end-frontier.start, frontierBytes); err != nil {
			return err
		}
		h := &s.hop
		*h = hop{
			columns: s.findColumns(r, frontier), out: out, first: frontier.start, offsets: h.offsets, seed: seed,
			replace: s.Replace && fanout != All, weighted: s.Weighted && r.weighted, values: s.valuesOf(r),
		}
		if s.Strategy == Last && r.timed() && fanout != All {
			h.columns.keepLast(fanout)
		}
		if err := h.makeRoom(fanout, s); err != nil {
			return err
		}
		if err := s.fill(h); err != nil {
			return err
		}
		if h.weighted {
			h.dropUnfilled()
		}
	}
	out.PerHop = append(out.PerHop, int64(len(out.Edge)-had))
	s.edges = s.edges + len(out.Edge) - had
	return nil
}

var errTooLarge = invalid("the sample would have more than %d edges: use fewer seeds or smaller fan-outs", maxSampleSize)

// reserve asks for the memory of some edges or seeds, each with its node.
func (s *sampler) reserve(n int) error {
	if s.Budget.Reserve == nil {
		return nil
	}
	return s.Budget.Reserve(32 * int64(n))
}

// makeRoom counts the edges first, so that a sample past the limit is refused
// before it takes any memory.
func (h *hop) makeRoom(fanout int64, s *sampler) error {
	lo, hi := h.columns.lo, h.columns.hi
	h.offsets = resize(h.offsets[:0], len(lo)+1)
	most := min(uint64(fanout), maxSampleSize+1) // All becomes the largest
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

func (s *sampler) fill(h *hop) error {
	n := len(h.offsets) - 1
	threads := max(1, min(s.Threads, int(h.offsets[n]-h.offsets[0])/edgesPerThread))
	for len(s.drawers) < threads {
		s.drawers = append(s.drawers, drawer{})
	}
	if threads == 1 {
		return s.fillRange(h, &s.drawers[0], 0, n)
	}
	var group errgroup.Group
	for t := range threads {
		group.Go(func() error {
			return s.graph.object.Read(func() error { return s.fillRange(h, &s.drawers[t], n*t/threads, n*(t+1)/threads) })
		})
	}
	return group.Wait()
}

// stepEdges is about how many edges are drawn while those of the step before
// arrive from memory.
const stepEdges = 64

// fillRange is fill for the nodes from lo to hi of the frontier.
func (s *sampler) fillRange(h *hop, d *drawer, lo, hi int) error {
	r, out := h.columns.reader, h.out
	read := func(from, to int64) {
		if h.values != (values{}) {
			r.gatherValues(out.Edge[from:to], h.values, out, int(from))
		}
		r.gather(out.Edge[from:to], out.Row[from:to], out.Edge[from:to])
	}
	unread, checked := h.offsets[lo], h.offsets[lo]
	for lo < hi {
		from, end := h.offsets[lo], lo+1
		for end < hi && h.offsets[end]-from < stepEdges {
			end++
		}
		if h.weighted {
			d.drawWeighted(h, lo, end)
		} else {
			d.draw(h, lo, end)
		}
		r.prefetch(out.Edge[from:min(h.offsets[end], from+4*stepEdges)], h.values)
		read(unread, from)
		unread, lo = from, end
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

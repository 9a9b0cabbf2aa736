package graph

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

	// sources, unless nil, relabels the edges while the hop is drawn. It has done those before labelled.
	sources  *labeller
	labelled int
}

func (h *hop) nodes() int { return len(h.offsets) - 1 }
func (h *hop) edges() int { return int(h.offsets[h.nodes()] - h.offsets[0]) }

// expand draws one hop's edges from a relation. Unless their type has a dense table, it leaves the sources' node
// numbers in Row, for relabel.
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

// drawFrontier makes passes 1 to 4 of the list in sampler.go, and with a dense table also pass 5.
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
		labelled: len(s.out.Edges[r.place].Row),
	}
	if s.Strategy == Last && r.timed() && fanout != All {
		h.columns.keepLast(fanout)
	}

	// Give each node its range of the output.
	if err := h.allocate(fanout, s); err != nil {
		return err
	}
	if h.edges() == 0 {
		return nil
	}
	if l := &s.labels[r.src.place]; l.useDense {
		if err := l.expect(h.edges()); err != nil {
			return err
		}
		h.sources = l
	}

	// Draw the edges and read them.
	if err := s.drawEdges(h); err != nil {
		return err
	}

	// Close the holes that are left where a node had too few weights above zero.
	if h.weighted {
		h.dropUnfilled()
	}

	// Relabel the edges that are left.
	if h.sources != nil {
		h.sources.relabelDense(h.out.Row[h.labelled:])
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
	total := setOffsets(h.offsets, uint64(len(h.out.Edge)), lo, hi, most, h.replace)
	more := total - uint64(len(h.out.Edge))
	if more > uint64(maxSampleSize-s.edges) {
		return errTooLarge
	}
	if s.MaxEdges > 0 && s.edges+int(more) > s.MaxEdges {
		return invalid("the sample would have more than %d edges: use fewer seeds or smaller fan-outs", s.MaxEdges)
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

// setOffsets sets those of columns that each give at most so many edges, and returns the last.
func setOffsets(offsets []int64, first uint64, lo, hi []int64, most uint64, replace bool) uint64 {
	// With replacement, a column that has any edge gives the most.
	limit, times := most, uint64(1)
	if replace {
		limit, times = 1, most
	}
	total := first
	starts, hi := offsets[:len(lo)], hi[:len(lo)]
	for i := range starts {
		starts[i] = int64(total)
		total += min(uint64(hi[i]-lo[i]), limit) * times
	}
	offsets[len(lo)] = int64(total)
	return total
}

// drawEdges fills the hop's output, one part of the frontier at a time.
func (s *sampler) drawEdges(h *hop) error {
	threads := max(1, min(s.Threads, h.edges()/edgesPerThread))
	for len(s.pickers) < threads {
		s.pickers = append(s.pickers, picker{})
	}
	if !h.ready() {
		s.drawThenRead(h, &s.pickers[0])
		return nil
	}
	if threads > 1 {
		return s.drawShared(h, threads)
	}
	for lo, size := 0, h.partNodes(); lo < h.nodes(); lo += size {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		hi := min(lo+size, h.nodes())
		h.drawPart(&s.pickers[0], lo, hi)
		h.relabelEarly(hi)
	}
	return nil
}

// partEdges is about how many edges a part has. They stay in the CPU's cache from being drawn to being relabelled.
const partEdges = 4096

// partNodes is how many of the frontier's nodes make a part.
func (h *hop) partNodes() int { return max(1, partEdges*h.nodes()/h.edges()) }

// drawPart draws and reads the edges of the frontier's nodes from lo up to hi.
func (h *hop) drawPart(d *picker, lo, hi int) {
	if h.weighted {
		d.drawWeighted(h, lo, hi)
	} else {
		d.draw(h, lo, hi)
	}
	from, to := int(h.offsets[lo]), int(h.offsets[hi])
	if h.values != (values{}) {
		h.readValues(from, to)
	}
	pos := h.out.Edge[from:to]
	h.columns.gather(pos, h.out.Row[from:to], pos)
}

// stepEdges is how many edges' values are read in one step, while those of the next step arrive from memory.
const stepEdges = 64

// readValues reads the times and weights of a range of the output, which still has the edges' positions.
func (h *hop) readValues(from, to int) {
	for ; from < to; from += stepEdges {
		end := min(from+stepEdges, to)
		h.columns.prefetchValues(h.out.Edge[end:min(end+stepEdges, to)], h.values)
		h.columns.gatherValues(h.out.Edge[from:end], h.values, h.out, from)
	}
}

// relabelEarly relabels the edges of the frontier's nodes before hi, if that need not wait. A weighted hop must
// first lose its holes.
func (h *hop) relabelEarly(hi int) {
	if h.sources != nil && !h.weighted {
		end := int(h.offsets[hi])
		h.sources.relabelDense(h.out.Row[h.labelled:end])
		h.labelled = end
	}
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

package graph

import "math"

// An edgeWriter writes the arrays that a base and a change have in common.
type edgeWriter struct {
	edges, weights *arrayWriter
	times, own     *timeWriter
}

func (c *chunkWriter) edgesOf(s *edgeSorter) *edgeWriter {
	w := &edgeWriter{edges: c.array(s.count, uint64(s.largestSrc), uint64(s.largestID))}
	if s.timed() {
		w.times = c.times(s.count, s.times)
	}
	if s.twoTimes() {
		w.own = c.times(s.count, s.ownTimes)
	}
	if s.weighted {
		w.weights = c.array(s.count, math.MaxUint32)
	}
	return w
}

func (w *edgeWriter) add(b *block) {
	w.edges.addPairs(b.src, b.id)
	if w.times != nil {
		w.times.addAll(b.time)
	}
	if w.own != nil {
		w.own.addAll(b.own)
	}
	if w.weights != nil {
		w.weights.addAll(b.weight)
	}
}

func (w *edgeWriter) finish() edgesSpec {
	return edgesSpec{Edges: *w.edges.finish(), Times: w.times.finish(), OwnTimes: w.own.finish(), Weights: w.weights.finish()}
}

// change writes a sorter's edges as a set of added or of deleted edges.
func (c *chunkWriter) change(s *edgeSorter, nodes int64) (edgesSpec, error) {
	w, targets := c.edgesOf(s), c.array(s.count, largestBelow(nodes))
	err := s.drain(c.ctx, func(b *block) error {
		w.add(b)
		targets.addAll(b.dst)
		return c.err
	})
	if err != nil {
		return edgesSpec{}, err
	}
	spec := w.finish()
	spec.Targets = targets.finish()
	return spec, c.err
}

// base writes a sorter's edges as a base, with a column for each of the given number of nodes.
func (c *chunkWriter) base(s *edgeSorter, nodes int64, progress func(Progress)) (*edgesSpec, error) {
	w, columns := c.edgesOf(s), c.array(nodes+1, uint64(s.count))
	var column, written int64 // the next column to start, and the edges so far
	startColumns := func(last, at int64) {
		for ; column <= last && c.err == nil; column++ {
			columns.add(uint64(at))
		}
	}
	var sums *arrayWriter
	var builder sumBuilder
	var due []wide
	if s.weighted {
		var largest wide
		fill(largest[:], math.MaxUint64)
		sums = c.array(s.count/sumEvery+1, largest[:]...)
		sums.add(builder.total[:]...)
	}
	err := s.drain(c.ctx, func(b *block) error {
		for i, dst := range b.dst {
			if dst >= column {
				startColumns(dst, written+int64(i))
			}
		}
		w.add(b)
		due = builder.add(due[:0], b.weight)
		for i := range due {
			sums.add(due[i][:]...)
		}
		written += int64(b.len())
		progress(Progress{Phase: "writing", Done: written, Total: s.count})
		return c.err
	})
	if err != nil {
		return nil, err
	}
	startColumns(nodes, written)
	spec := w.finish()
	spec.Columns = columns.finish()
	spec.Sums = sums.finish()
	return &spec, c.err
}

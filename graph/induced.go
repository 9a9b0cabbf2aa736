package graph

import "cmp"

// An inducer builds an induced subgraph. It collects the positions of candidate edges in batches, and keeps those
// whose source is in the sample.
type inducer struct {
	*sampler
	r      *relation
	set    *EdgeSet
	values values

	hubs    hubs
	hubFrom int64 // how many eligible edges make a column a hub, in the current subgraph

	pending               int // how many candidates pos and cols hold
	pos, rows, cols, kept [2048]int64
}

// induce replaces the drawn edges of a relation with every eligible one between
// two nodes of the same subgraph.
func (s *sampler) induce(r *relation) error {
	in := inducer{sampler: s, r: r, set: &s.out.Edges[r.place], values: s.valuesOf(r)}
	in.set.resize(0, in.values)
	src, dst := &s.labels[r.src.place], &s.labels[r.dst.place]
	if len(src.set.Node) == 0 || len(dst.set.Node) == 0 {
		return nil
	}
	in.hubs.sampled = src.set.Node
	src.rewind()
	dst.rewind()
	subgraphs := 1
	if s.Disjoint {
		subgraphs = s.seeds
	}
	for subgraph := range int64(subgraphs) {
		sources := dst.seek(subgraph)
		if sources > 0 && src != dst {
			sources = src.seek(subgraph)
		}
		if sources == 0 {
			continue
		}
		in.hubs.sources = in.hubs.sources[:0]
		in.hubFrom = r.hubDegree * int64(1+sources/sourcesPerHub)
		src.load(0)
		for _, part := range dst.current {
			if err := in.scan(part); err != nil {
				return err
			}
		}
	}
	return nil
}

// scan offers every eligible edge of some of the sample's nodes as a candidate.
func (in *inducer) scan(part span) error {
	if part.start == part.end {
		return nil
	}
	c := in.findColumns(in.r, part)
	var spare [2]run
	for i := range c.lo {
		if i%nodesPerLoad == 0 {
			c.base.edges.Load(c.starts[i:min(i+nodesPerLoad, len(c.lo))])
		}
		l, lo, hi := c.layout(i, &spare)
		if hi-lo >= in.hubFrom {
			if done, err := in.lookUp(part.start+i, l, lo, hi); err != nil {
				return err
			} else if done {
				continue
			}
		}
		for first, n := range l.spans(lo, hi) {
			for pos := first; pos < first+n; pos++ {
				in.pos[in.pending] = pos
				in.cols[in.pending] = int64(part.start + i)
				in.pending++
				if in.pending < len(in.pos) {
					continue
				}
				if err := in.flush(); err != nil {
					return err
				}
			}
		}
	}
	return in.flush()
}

// lookUp takes the edges of a large column from its index, if it has one.
func (in *inducer) lookUp(place int, l layout, lo, hi int64) (done bool, err error) {
	index := in.hubs.indexFor(&in.columns, in.out.Nodes[in.r.dst.place].Node[place], l, hi-lo)
	if index == nil {
		return false, nil
	}
	found := in.hubs.lookUp(index, in.labels[in.r.src.place].current, lo, hi)
	l.locate(found)
	for _, pos := range found {
		in.pos[in.pending] = pos
		in.cols[in.pending] = int64(place)
		in.pending++
		if in.pending < len(in.pos) {
			continue
		}
		if err := in.flush(); err != nil {
			return false, err
		}
	}
	return true, in.ctx.Err()
}

// flush reads the pending candidates, and appends to the output those whose source is in the sample.
func (in *inducer) flush() error {
	edges := in.columns.reader
	out := in.set
	held := in.pending
	rows, had := in.rows[:held], len(out.Edge)
	if err := checkGrowth(out.Edge, had+held, 2*edgeBytes); err != nil {
		return err
	}
	out.Edge = extend(out.Edge, held)
	edges.gather(in.pos[:held], rows, out.Edge[had:])
	in.labels[in.r.src.place].places(rows)
	out.Row, out.Col = extend(out.Row, held), extend(out.Col, held)
	n := had
	for i, row := range rows {
		out.Row[n] = row
		out.Col[n] = in.cols[i]
		out.Edge[n] = out.Edge[had+i]
		in.kept[n-had] = in.pos[i]
		n += int(^uint64(row) >> 63) // advances unless the row is negative, without a branch
	}
	out.resize(n, values{})
	if in.values.time {
		out.Time = extend(out.Time, n-had)
	}
	if in.values.weight {
		out.Weight = extend(out.Weight, n-had)
	}
	edges.gatherValues(in.kept[:n-had], in.values, out, had)
	in.pending, in.edges = 0, in.edges+n-had
	if in.edges > maxSampleSize {
		return errTooLarge
	}
	return cmp.Or(in.reserve(n-had), in.ctx.Err())
}

package graph

// A pairSorter is the scratch that makes a sample bidirectional.
type pairSorter struct {
	drawn           [2]EdgeSet // copies of a relation's edges, and of its opposite's
	next            []int32
	byRow, byColumn []pair
}

// A pair is a drawn edge, or the reverse of one. from counts on from the first
// kind to the second.
type pair struct{ row, col, from int32 }

// addReverses does what PyG's to_bidirectional does: it adds the reverse of each
// edge, sorts by column and then row, and keeps one edge for each such pair.
// Where PyG keeps any, this keeps the first drawn, or failing that the reverse
// of the first.
//
// A reverse goes to the relation named as the reverse, or else to its own if that
// has one node type, or else to a new set.
func (s *sampler) addReverses() error {
	if 2*s.edges > maxSampleSize {
		return errTooLarge
	}
	if err := s.reserve(s.edges); err != nil {
		return err
	}
	p, out := &s.pairs, s.out
	if err := checkGrowth(p.byRow, 2*s.edges, pairBytes/2); err != nil {
		return err
	}
	own, other := &p.drawn[0], &p.drawn[1]
	for _, r := range s.graph.relations {
		if r.opposite != nil && r.opposite.place < r.place {
			continue
		}
		sources, targets, timed := len(out.Nodes[r.src.place].Node), len(out.Nodes[r.dst.place].Node), s.wantsTimes(r)
		own.copy(&out.Edges[r.place])
		switch rev := r.opposite; {
		case rev != nil:
			other.copy(&out.Edges[rev.place])
			sameIDs := rev.Reverse || r.Reverse
			p.merge(&out.Edges[r.place], own, other, sources, targets, timed, sameIDs)
			p.merge(&out.Edges[rev.place], other, own, targets, sources, s.wantsTimes(rev), sameIDs)
		case r.src == r.dst:
			p.merge(&out.Edges[r.place], own, own, sources, targets, timed, true)
		default:
			t := r.edgeType().Reversed()
			for s.graph.findRelation(t) != nil { // it is paired with another
				t.Name = t.Reversed().Name
			}
			out.Edges = resize(out.Edges, len(out.Edges)+1)
			reverses := &out.Edges[len(out.Edges)-1]
			reverses.reset(t)
			p.merge(&out.Edges[r.place], own, &EdgeSet{}, sources, targets, timed, true)
			p.merge(reverses, &EdgeSet{}, own, targets, sources, timed, true)
		}
	}
	return nil
}

func (e *EdgeSet) copy(from *EdgeSet) {
	e.Row, e.Col = append(e.Row[:0], from.Row...), append(e.Col[:0], from.Col...)
	e.Edge, e.Time = append(e.Edge[:0], from.Edge...), append(e.Time[:0], from.Time...)
}

// merge fills out with the edges of own and the reverses of other's. Unless the
// two have the same ids, those get the id -1.
func (p *pairSorter) merge(out, own, other *EdgeSet, sources, targets int, timed, sameIDs bool) {
	p.sort(own, other, sources, targets)
	out.resize(len(p.byColumn), timed)
	n := 0
	for i, e := range p.byColumn {
		if i > 0 && e.row == p.byColumn[i-1].row && e.col == p.byColumn[i-1].col {
			continue
		}
		set, at, known := own, int(e.from), true
		if at >= len(own.Edge) {
			set, at, known = other, at-len(own.Edge), sameIDs
		}
		if out.Row[n], out.Col[n], out.Edge[n] = int64(e.row), int64(e.col), set.Edge[at]; !known {
			out.Edge[n] = -1
		}
		if timed {
			if out.Time[n] = 0; len(set.Time) > 0 {
				out.Time[n] = set.Time[at]
			}
		}
		n++
	}
	out.resize(n, timed)
}

// sort makes two stable counting sorts.
func (p *pairSorter) sort(own, other *EdgeSet, sources, targets int) {
	ends := [...][2][]int64{{own.Row, own.Col}, {other.Col, other.Row}}
	p.next = resize(p.next[:0], sources+targets+2)
	clear(p.next)
	nextRow, nextCol := p.next[:sources+1], p.next[sources+1:]
	for _, e := range ends {
		for i, row := range e[0] {
			nextRow[row+1]++
			nextCol[e[1][i]+1]++
		}
	}
	for _, next := range [...][]int32{nextRow, nextCol} {
		for i := 1; i < len(next); i++ {
			next[i] += next[i-1]
		}
	}
	n := len(own.Row) + len(other.Row)
	p.byRow, p.byColumn = resize(p.byRow[:0], n), resize(p.byColumn[:0], n)
	var from int32
	for _, e := range ends {
		for i, row := range e[0] {
			p.byRow[nextRow[row]] = pair{row: int32(row), col: int32(e[1][i]), from: from}
			nextRow[row]++
			from++
		}
	}
	for _, e := range p.byRow {
		p.byColumn[nextCol[e.col]] = e
		nextCol[e.col]++
	}
}

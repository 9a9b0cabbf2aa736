package graph

import "iter"

// A pairSorter holds the working memory for making a sample bidirectional.
type pairSorter struct {
	drawn           [2]EdgeSet // copies of a relation's edges, and of its opposite's
	next            []int32
	byRow, byColumn []pair
}

// A pair is a drawn edge, or the reverse of one. from is its index among the drawn edges followed by the reverses.
type pair struct{ row, col, from int32 }

// addReverses does what PyG's to_bidirectional does: it adds the reverse of each
// edge, sorts by column and then row, and keeps one edge for each such pair.
// Where PyG keeps any, this keeps the first drawn, or failing that the reverse
// of the first.
//
// A reverse goes to the opposite relation, or else to its own if that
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
		sources := len(out.Nodes[r.src.place].Node)
		targets := len(out.Nodes[r.dst.place].Node)
		how := reversal{values: s.valuesOf(r), sameIDs: true}
		own.copy(&out.Edges[r.place])
		switch rev := r.opposite; {
		case rev != nil:
			other.copy(&out.Edges[rev.place])
			// An added reverse has no time or weight unless both relations have one.
			theirs := s.valuesOf(rev)
			how = reversal{values: values{time: how.time && theirs.time, weight: how.weight && theirs.weight}, sameIDs: r.sharesIDs()}
			p.merge(&out.Edges[r.place], own, other, sources, targets, how)
			p.merge(&out.Edges[rev.place], other, own, targets, sources, how)
		case r.src == r.dst:
			how.undirected = r.Undirected
			p.merge(&out.Edges[r.place], own, own, sources, targets, how)
		default:
			t := r.edgeType().Reversed()
			for s.graph.findRelation(t) != nil { // it is paired with another
				t.Name = t.Reversed().Name
			}
			out.Edges = resize(out.Edges, len(out.Edges)+1)
			reverses := &out.Edges[len(out.Edges)-1]
			reverses.reset(t)
			p.merge(&out.Edges[r.place], own, &EdgeSet{}, sources, targets, how)
			p.merge(reverses, &EdgeSet{}, own, targets, sources, how)
		}
	}
	return nil
}

// edgeSets yields each set of a sample with the relation whose ids it has. That includes the
// sets that addReverses has added.
func (g *Graph) edgeSets(s *Sample) iter.Seq2[*EdgeSet, *relation] {
	return func(yield func(*EdgeSet, *relation) bool) {
		added := len(g.relations)
		for _, r := range g.relations {
			if !yield(&s.Edges[r.place], r) {
				return
			}
			if added < len(s.Edges) && r.opposite == nil && r.src != r.dst {
				if !yield(&s.Edges[added], r) {
					return
				}
				added++
			}
		}
	}
}

func (e *EdgeSet) copy(from *EdgeSet) {
	e.Row = append(e.Row[:0], from.Row...)
	e.Col = append(e.Col[:0], from.Col...)
	e.Edge = append(e.Edge[:0], from.Edge...)
	e.Time = append(e.Time[:0], from.Time...)
	e.Weight = append(e.Weight[:0], from.Weight...)
}

// A reversal says what an added reverse takes from its edge.
type reversal struct {
	values
	sameIDs    bool // otherwise it gets the id -1
	undirected bool // the relation stores it too, under the neighbouring id
}

// merge fills out with the edges of own and the reverses of other's.
func (p *pairSorter) merge(out, own, other *EdgeSet, sources, targets int, how reversal) {
	p.sort(own, other, sources, targets)
	out.Time, out.Weight = out.Time[:0], out.Weight[:0]
	out.resize(len(p.byColumn), how.values)
	n := 0
	for i, e := range p.byColumn {
		if i > 0 && e.row == p.byColumn[i-1].row && e.col == p.byColumn[i-1].col {
			continue
		}
		set, at := own, int(e.from)
		added := at >= len(own.Edge)
		if added {
			set, at = other, at-len(own.Edge)
		}
		out.Row[n] = int64(e.row)
		out.Col[n] = int64(e.col)
		out.Edge[n] = set.Edge[at]
		switch {
		case added && !how.sameIDs:
			out.Edge[n] = -1
		case added && how.undirected:
			out.Edge[n] ^= 1
		}
		out.copyValues(n, set, at, how.values)
		n++
	}
	out.resize(n, how.values)
}

// sort fills byColumn with own's edges and the reverses of other's, sorted by column and then row. It makes two
// stable counting sorts.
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

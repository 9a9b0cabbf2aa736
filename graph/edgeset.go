package graph

import "github.com/ladle/ladle/internal/engine/mapped"

// An edgeSet is an edgesSpec, readable in place.
type edgeSet struct {
	columns, targets array
	edges            array
	times, own       timeArray // own is times, unless the shape has two
	weights, sums    array
}

// openEdges opens the arrays that a base and a set of changes both have.
func (o *arrayOpener) openEdges(spec *edgesSpec, s shape) edgeSet {
	n := spec.Edges.Len
	o.expect(n <= 2*maxEdges, "edges")
	e := edgeSet{edges: o.open("edges", &spec.Edges, 2, -1)}
	if s.timed() {
		e.times = o.openTimes(spec.Times, n)
	}
	if s.twoTimes() {
		e.own = o.openTimes(spec.OwnTimes, n)
	} else if s.edgeTimed {
		e.own = e.times
	}
	if s.weighted {
		e.weights = o.open("weights", spec.Weights, 1, n)
	}
	return e
}

func (o *arrayOpener) openBase(spec *edgesSpec, s shape) edgeSet {
	e := o.openEdges(spec, s)
	e.columns = o.open("columns", spec.Columns, 1, -1)
	if s.weighted {
		e.sums = o.open("sums of weights", spec.Sums, len(wide{}), spec.Edges.Len/sumEvery+1)
	}
	return e
}

// countChanges counts the edges of some sets of changes. The sets can be many, and a version reads few of them, so
// they are opened only then.
func (o *arrayOpener) countChanges(sets []edgesSpec) int64 {
	for i := range sets {
		o.expect(sets[i].Edges.Len >= 0 && sets[i].Edges.Len <= maxChanges, "changes")
	}
	return countEdges(sets)
}

// The methods below read the map.

func (r *relation) openChanges(spec *edgesSpec, s shape) edgeSet {
	o := &arrayOpener{object: r.object}
	e := o.openEdges(spec, s)
	e.targets = o.open("changes", spec.Targets, 1, spec.Edges.Len)
	if o.err != nil {
		mapped.Fail(o.err)
	}
	return e
}

// appendTo appends n edges to b. A base leaves their destinations to the caller.
func (e *edgeSet) appendTo(b *block, first, n int64) {
	b.src = e.edges.appendTo(b.src, 0, first, n)
	b.id = e.edges.appendTo(b.id, 1, first, n)
	b.dst = e.targets.appendTo(b.dst, 0, first, n)
	b.time, b.own = e.times.appendTo(b.time, first, n), e.own.appendTo(b.own, first, n)
	b.weight = e.weights.appendTo(b.weight, 0, first, n)
}

func (e *edgeSet) order(pos int64) order {
	o := order{id: int64(e.edges.Get(uint64(pos), e.edges.fields[1]))}
	if e.times.present() {
		o.time = e.times.at(pos)
	}
	return o
}

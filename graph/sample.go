package graph

import "context"

// A Sample is a subgraph in PyG's layout. It shares no memory with the file.
type Sample struct {
	// Nodes has a set for each node type, and Edges one for each relation, in the
	// graph's order. In a bidirectional sample they are followed by a set for the
	// reverses of each relation between two types that has no reverse relation.
	Nodes []NodeSet
	Edges []EdgeSet
	// Times has, in a temporal sample, the seed time of each Batch.
	Times []int64
	// Links is empty unless the seeds were links.
	Links LinkSet
}

// A NodeSet is the nodes of one type in a sample.
type NodeSet struct {
	Type string
	// Node lists the seeds as given, repeats too, and then the other nodes in
	// the order they were met.
	Node []int64
	// Batch has, in a disjoint sample, the place of each node's seed among all
	// the seeds, or of its link among the links.
	Batch []int64
	// Time has each node's own, if the type has times and they were asked for.
	Time []int64
	// PerHop counts the seeds, and then the nodes that each hop added.
	PerHop []int64
	// Features has a row for each node from each of its type's NodeFeatures.
	Features []Feature
}

// An EdgeSet is the edges of one type in a sample.
type EdgeSet struct {
	Type EdgeType
	// Edge i runs from Node[Row[i]] of the source type, the neighbour, to
	// Node[Col[i]] of the destination type, and has the id Edge[i].
	Row, Col, Edge []int64
	// Time and Weight have each edge's own, if the relation has them and they were asked for.
	Time   []int64
	Weight []float32
	// Place has, if it was asked for, where each edge comes in Graph.Edges. That differs
	// from its id after a delete, and for the reverses of an undirected relation.
	Place []int64
	// PerHop counts the edges of each hop. The edges of a bidirectional or
	// induced sample belong to no hop, and have a single count.
	PerHop []int64
	// Features has a row for each edge from each of its type's EdgeFeatures.
	Features []Feature
}

// Sample draws the neighbourhood of some seeds. An unknown node or type is
// store.ErrNotFound.
func (g *Graph) Sample(ctx context.Context, seeds Seeds, opts SampleOptions) (*Sample, error) {
	out := new(Sample)
	if err := g.SampleInto(ctx, out, seeds, opts); err != nil {
		return nil, err
	}
	return out, nil
}

// SampleInto is Sample, reusing the slices of out, which is faster. The seeds must
// not be among those. After an error out is empty.
func (g *Graph) SampleInto(ctx context.Context, out *Sample, seeds Seeds, opts SampleOptions) error {
	p, err := g.planFor(ctx, seeds, opts)
	if err != nil {
		out.clear()
		return err
	}
	return g.sample(ctx, out, seeds, p)
}

func (g *Graph) planFor(ctx context.Context, seeds Seeds, opts SampleOptions) (plan, error) {
	if seeds == nil {
		return plan{}, errNoSeeds
	}
	p, err := g.plan(ctx, opts)
	if err != nil {
		return p, err
	}
	return p, seeds.check(g, p.temporal)
}

// sample draws one sample with a pooled sampler, and gathers its features. The seeds must have been checked.
func (g *Graph) sample(ctx context.Context, out *Sample, seeds Seeds, p plan) error {
	s, _ := g.shared.samplers.Get().(*sampler)
	if s == nil {
		s = new(sampler)
	}
	s.graph = g
	s.labels = resize(s.labels, len(g.nodeTypes))
	out.reset(g)
	s.ctx, s.out, s.plan = ctx, out, p
	if err := g.object.Read(func() error { return s.run(seeds) }); err != nil {
		out.clear()
		return err // s was stopped half way, so it is not reused
	}
	s.ctx, s.out = nil, nil
	g.shared.samplers.Put(s)
	err := g.gatherFeatures(ctx, out, p.features)
	if err != nil {
		out.clear()
	}
	return err
}

func (s *Sample) clear() {
	l := &s.Links
	*s = Sample{
		Nodes: s.Nodes[:0], Edges: s.Edges[:0], Times: s.Times[:0],
		Links: LinkSet{Src: l.Src[:0], Dst: l.Dst[:0], NegativeDst: l.NegativeDst[:0]},
	}
}

// reset leaves an empty set for each type.
func (s *Sample) reset(g *Graph) {
	s.clear()
	s.Nodes = resize(s.Nodes, len(g.nodeTypes))
	for i, t := range g.nodeTypes {
		set := &s.Nodes[i]
		*set = NodeSet{Type: t.Name, Node: set.Node[:0], Batch: set.Batch[:0], Time: set.Time[:0], PerHop: set.PerHop[:0], Features: set.Features[:0]}
	}
	s.Edges = resize(s.Edges, len(g.relations))
	for i, r := range g.relations {
		s.Edges[i].reset(r.edgeType())
	}
}

func (e *EdgeSet) reset(t EdgeType) {
	*e = EdgeSet{
		Type: t, Row: e.Row[:0], Col: e.Col[:0], Edge: e.Edge[:0], Time: e.Time[:0], Weight: e.Weight[:0], Place: e.Place[:0],
		PerHop: e.PerHop[:0], Features: e.Features[:0],
	}
}

func (e *EdgeSet) resize(n int, v values) {
	e.Row, e.Col, e.Edge = resize(e.Row, n), resize(e.Col, n), resize(e.Edge, n)
	if v.time {
		e.Time = resize(e.Time, n)
	}
	if v.weight {
		e.Weight = resize(e.Weight, n)
	}
}

// copyValues gives edge i the values of edge j of another set, or of this one.
func (e *EdgeSet) copyValues(i int, from *EdgeSet, j int, v values) {
	if v.time {
		e.Time[i] = from.Time[j]
	}
	if v.weight {
		e.Weight[i] = from.Weight[j]
	}
}

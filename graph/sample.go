package graph

import (
	"context"
	"fmt"
)

// Subgraph says which edges among its nodes a sample returns.
type Subgraph int

// The choices of Subgraph. The nodes are the same for all three.
const (
	// Directional returns the edges that were drawn, hop by hop.
	Directional Subgraph = iota
	// Bidirectional returns them and their reverses, each pair of nodes once in
	// each direction, sorted by Col and then Row.
	Bidirectional
	// Induced returns every edge of the graph between two of the nodes.
	Induced
)

var subgraphNames = [...]string{"directional", "bidirectional", "induced"}

func (s Subgraph) String() string {
	if s < 0 || int(s) >= len(subgraphNames) {
		return fmt.Sprintf("Subgraph(%d)", int(s))
	}
	return subgraphNames[s]
}

// All is the fan-out that takes every edge.
const All = -1

// SampleOptions say how to sample. Every field but Threads is part of what
// determines the batch.
type SampleOptions struct {
	// Fanout has, for each hop, how many edges to draw for each node that the
	// hop before first met. The first is for the seeds.
	Fanout []int
	// Replace draws exactly the fan-out, independently, from a node that has any
	// edge. Otherwise every subset of min(fan-out, degree) edges is equally
	// likely.
	Replace bool
	// Disjoint gives each seed a subgraph of its own, with its own copy of any
	// node that others meet too.
	Disjoint bool
	Subgraph Subgraph
	Seed     uint64
	// Threads is how many goroutines may share one large sample. Zero means one.
	// A loader, which gives each a batch of its own, uses cores better.
	Threads int
}

func (o *SampleOptions) validate() error {
	for hop, k := range o.Fanout {
		if k < All {
			return invalid("the fan-out of hop %d is %d; it must be -1 (all), 0 or more", hop+1, k)
		}
	}
	switch {
	case len(o.Fanout) > maxHops:
		return invalid("there are %d hops; the limit is %d", len(o.Fanout), maxHops)
	case o.Subgraph < Directional || o.Subgraph > Induced:
		return invalid("unknown %v", o.Subgraph)
	case o.Threads < 0 || o.Threads > maxThreads:
		return invalid("the number of threads is %d; it must be from 0 to %d", o.Threads, maxThreads)
	}
	return nil
}

// A Sample is a subgraph in PyG's layout. It shares no memory with the file.
type Sample struct {
	// Node lists the seeds as given, repeats too, and then the other nodes in
	// the order they were met.
	Node []int64
	// Batch has, in a disjoint sample, the place of each node's seed.
	Batch []int64
	// Edge i runs from Node[Row[i]], the neighbour, to Node[Col[i]], and has the
	// id Edge[i].
	Row, Col, Edge []int64
	// NodesPerHop counts the seeds, and then the nodes that each hop added.
	NodesPerHop []int64
	// EdgesPerHop counts the edges of each hop. The edges of a bidirectional or
	// induced sample belong to no hop, and have a single count.
	EdgesPerHop []int64
}

// Sample draws the neighbourhood of the given seed nodes. An unknown node is
// store.ErrNotFound.
func (g *Graph) Sample(ctx context.Context, nodes []int64, opts SampleOptions) (*Sample, error) {
	out := new(Sample)
	if err := g.SampleInto(ctx, out, nodes, opts); err != nil {
		return nil, err
	}
	return out, nil
}

// SampleInto is Sample, reusing the slices of out. That is faster, because it
// then allocates nothing. After an error out is empty.
func (g *Graph) SampleInto(ctx context.Context, out *Sample, nodes []int64, opts SampleOptions) error {
	err := g.sampleInto(ctx, out, nodes, &opts)
	if err != nil {
		out.reset()
	}
	return err
}

func (g *Graph) sampleInto(ctx context.Context, out *Sample, nodes []int64, opts *SampleOptions) error {
	if err := opts.validate(); err != nil {
		return err
	}
	if len(nodes) > maxSampleSize {
		return invalid("there are %d seeds; the limit is %d", len(nodes), maxSampleSize)
	}
	if err := g.checkNodes(nodes); err != nil {
		return err
	}
	s, _ := g.samplers.Get().(*sampler)
	if s == nil {
		s = &sampler{graph: g}
	}
	if err := g.object.Read(func() error { return s.run(ctx, out, nodes, opts) }); err != nil {
		return err // s was stopped half way, so it is not reused
	}
	g.samplers.Put(s)
	return nil
}

func (s *Sample) reset() {
	*s = Sample{
		Node: s.Node[:0], Batch: s.Batch[:0], Row: s.Row[:0], Col: s.Col[:0], Edge: s.Edge[:0],
		NodesPerHop: s.NodesPerHop[:0], EdgesPerHop: s.EdgesPerHop[:0],
	}
}

// resize returns s with length n. What lies past its old length is arbitrary.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		// Room for the next batch, which will be about as large.
		s = append(make([]T, 0, n+n/8), s...)
	}
	return s[:n]
}

func (s *Sample) resizeEdges(n int) {
	s.Row, s.Col, s.Edge = resize(s.Row, n), resize(s.Col, n), resize(s.Edge, n)
}

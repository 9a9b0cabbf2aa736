package graph

import (
	"context"

	"github.com/ladle/ladle/internal/engine/rng"
)

// The sampling pipeline.
//
// One sampler serves every mode: a homogeneous graph has one node type and one relation, and a temporal sample is a
// disjoint one whose edges are narrowed by time. The edges that point to one node are its column, and the nodes
// that the last hop added are the frontier. After the seeds are added, each hop makes these passes:
//
//  1. Find the frontier's columns in a relation, and narrow them to the eligible edges (columns.go, exclude.go).
//  2. Count the edges to draw, and size the output (hop.go).
//  3. Draw the positions of those edges (draw.go, weighted.go).
//  4. Read the source and the id at each position (relation.go).
//  5. Relabel the sources as places in the sample. The new nodes become the next frontier (label.go).
//
// Passes 3 to 5 take a part of the frontier at a time, and threads share the parts (threads.go). But where the
// labels are in a hash table, pass 5 waits until every relation is done.
//
// After the last hop the edges are made bidirectional or induced, if that was asked for, and features are gathered.
//
// Each pass is a tight loop over many nodes, so that its cache misses overlap, and the output slices double as the
// passes' buffers. Each node draws from its own random stream, derived from the seed, the hop, the relation and the
// node's place in the sample. So no result depends on threads or on how the edges are stored.

// A sampler holds the working memory of one sample. The versions of a graph reuse samplers through one pool.
type sampler struct {
	graph *Graph
	ctx   context.Context
	plan
	out          *Sample
	seeds, edges int // so far, of all types

	period   period
	excluded exclusions
	columns  columns
	hop      hop
	pickers  []picker   // one for each thread
	labels   []labeller // one for each node type
	drawn    []drawnEdges
	pairs    pairSorter
	links    negativeSampler
}

// run draws one sample into s.out. It reads the map, so it must be called within Object.Read.
func (s *sampler) run(seeds Seeds) error {
	s.seeds = 0
	s.edges = 0
	s.excluded = nil

	// Add the seeds, which are the first frontier, and work out the times that each may see.
	if err := seeds.addTo(s); err != nil {
		return err
	}
	s.setPeriod()
	for i, t := range s.graph.nodeTypes {
		s.labels[i].start(&s.out.Nodes[i], t, s.Disjoint)
	}

	// Make the hops.
	for hop := range s.hops {
		if err := s.runHop(hop); err != nil {
			return err
		}
	}

	// Add the reverses of the drawn edges, or replace them with the induced subgraph.
	if err := s.shapeSubgraph(); err != nil {
		return err
	}

	// Convert the result to the caller's terms.
	s.finish()
	s.out.groupByLink()
	return nil
}

// runHop draws edges for the frontier from every relation, and then relabels their sources.
func (s *sampler) runHop(hop int) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	hopSeed := rng.Derive(rng.Root(s.Seed), uint64(hop))
	for _, r := range s.graph.relations {
		if err := s.expand(r, s.fanout(r, hop), rng.Derive(hopSeed, uint64(r.place))); err != nil {
			return err
		}
	}
	for i, t := range s.graph.nodeTypes {
		if !s.labels[i].useDense {
			if err := s.relabel(t, hop); err != nil {
				return err
			}
		}
		s.labels[i].endHop()
	}
	return nil
}

// until returns the latest time that a seed with the given time may see.
func (s *sampler) until(time int64) cutoff {
	if s.Before {
		return cutoff{at: time}.less(1)
	}
	return cutoff{at: time}
}

// setPeriod computes the range of eligible times for each seed.
func (s *sampler) setPeriod() {
	p := &s.period
	p.since, p.until = p.since[:0], p.until[:0]
	for _, time := range s.out.Times {
		p.until = append(p.until, s.until(time))
		if s.Window > 0 {
			p.since = append(p.since, cutoff{at: time}.less(s.Window).less(1))
		}
	}
}

// findColumns finds the eligible edges of some of the sample's nodes.
func (s *sampler) findColumns(r *relation, part span) *columns {
	set := &s.out.Nodes[r.dst.place]
	nodes, batch := set.Node[part.start:part.end], set.Batch
	if s.Disjoint {
		batch = batch[part.start:part.end]
	}
	s.columns.find(r, nodes, batch, &s.period)
	s.excluded[r].apply(&s.columns, nodes)
	return &s.columns
}

// relabel turns a hop's sources of one node type into places, with the hash table, and adds the new nodes.
func (s *sampler) relabel(t *nodeType, hop int) error {
	s.drawn = s.drawn[:0]
	for _, r := range t.outgoing {
		if e := &s.out.Edges[r.place]; e.PerHop[hop] > 0 {
			first := len(e.Row) - int(e.PerHop[hop])
			s.drawn = append(s.drawn, drawnEdges{rows: e.Row[first:], cols: e.Col[first:], batch: s.out.Nodes[r.dst.place].Batch})
		}
	}
	if err := s.labels[t.place].checkMemory(s.drawn); err != nil {
		return err
	}
	s.labels[t.place].relabel(s.drawn)
	return nil
}

// shapeSubgraph applies the Subgraph option. The edges then belong to no hop, unless the sample is directional.
func (s *sampler) shapeSubgraph() (err error) {
	switch s.Subgraph {
	case Directional:
		return nil
	case Bidirectional:
		err = s.addReverses()
	case Induced:
		s.edges = 0
		for i := 0; i < len(s.graph.relations) && err == nil; i++ {
			err = s.induce(s.graph.relations[i])
		}
	}
	for i := range s.out.Edges {
		e := &s.out.Edges[i]
		e.PerHop = append(e.PerHop[:0], int64(len(e.Edge)))
	}
	return err
}

// values says what a set of edges has besides their ends and ids.
type values struct{ time, weight bool }

// valuesOf says what the sample has of a relation's edges.
func (s *sampler) valuesOf(r *relation) values {
	return values{time: s.EdgeTimes && r.Timed, weight: s.EdgeWeights && r.Weighted}
}

// finish turns stored ids into edge ids, and adds the places and the nodes' times if they are wanted.
func (s *sampler) finish() {
	for set, r := range s.graph.edgeSets(s.out) {
		if s.EdgePlaces {
			set.Place = s.edgeOrders[r.place].appendPlaces(set.Place, set.Edge)
		}
		r.decodeIDs(set.Edge)
	}
	for i, t := range s.graph.nodeTypes {
		set := &s.out.Nodes[i]
		if s.NodeTimes && t.Timed {
			set.Time = resize(set.Time, len(set.Node))
			t.loadTimes(set.Node)
			for j, node := range set.Node {
				set.Time[j] = t.time(node)
			}
		}
	}
}

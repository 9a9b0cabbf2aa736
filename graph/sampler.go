package graph

import (
	"context"

	"github.com/ladle/ladle/internal/engine/rng"
)

// A sampler is the scratch of one sample at a time.
//
// A hop is a few tight passes over its whole frontier, so that cache misses
// overlap: read the column bounds, draw positions, read the edges there, and
// relabel their sources. The output slices double as the passes' buffers.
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
	drawers  []drawer   // one for each thread
	labels   []labeller // one for each node type
	harvests []harvest
	pairs    pairSorter
	links    linker
}

func (s *sampler) run(seeds Seeds) error {
	s.seeds = 0
	s.edges = 0
	s.excluded = nil
	if err := seeds.plant(s); err != nil {
		return err
	}
	s.setPeriod()
	for i, t := range s.graph.nodeTypes {
		s.labels[i].start(&s.out.Nodes[i], t, s.Disjoint)
	}
	root := rng.Root(s.Seed)
	for i := range s.hops {
		if err := s.ctx.Err(); err != nil {
			return err
		}
		for _, r := range s.graph.relations {
			if err := s.expand(r, s.fanout(r, i), rng.Derive(rng.Derive(root, uint64(i)), uint64(r.place))); err != nil {
				return err
			}
		}
		if err := s.relabel(i); err != nil {
			return err
		}
	}
	if err := s.shapeSubgraph(); err != nil {
		return err
	}
	s.finish()
	s.out.groupByLink()
	return nil
}

// until is the cutoff of a seed that has the given time.
func (s *sampler) until(time int64) cutoff {
	if s.Before {
		return cutoff{at: time}.less(1)
	}
	return cutoff{at: time}
}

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

// relabel ends a hop.
func (s *sampler) relabel(hop int) error {
	for i, t := range s.graph.nodeTypes {
		s.harvests = s.harvests[:0]
		for _, r := range t.outgoing {
			if e := &s.out.Edges[r.place]; e.PerHop[hop] > 0 {
				first := len(e.Row) - int(e.PerHop[hop])
				s.harvests = append(s.harvests, harvest{rows: e.Row[first:], cols: e.Col[first:], batch: s.out.Nodes[r.dst.place].Batch})
			}
		}
		if err := s.labels[i].checkRoom(s.harvests); err != nil {
			return err
		}
		s.labels[i].relabel(s.harvests)
		s.labels[i].endHop()
	}
	return nil
}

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
			set.Place = s.listings[r.place].appendPlaces(set.Place, set.Edge)
		}
		r.decodeIDs(set.Edge)
	}
	for i, t := range s.graph.nodeTypes {
		set := &s.out.Nodes[i]
		if s.NodeTimes && t.Timed {
			set.Time = resize(set.Time, len(set.Node))
			for j, node := range set.Node {
				set.Time[j] = t.time(node)
			}
		}
	}
}

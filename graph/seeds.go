package graph

import (
	"context"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
)

// Seeds is what a sample starts from: Nodes, Mixed or Links.
type Seeds interface {
	check(g *Graph, temporal bool) error
	// addTo puts the seeds and their times in the sample.
	addTo(s *sampler) error

	// The other methods serve loaders.

	// clone returns a copy that shares no memory. If the links were left nil, it lists all the edges.
	clone(ctx context.Context, g *Graph, temporal bool) (Seeds, error)
	count(g *Graph) int64
	// pick returns the seeds at some places, and lists those in b.Input.
	pick(g *Graph, items []int64, b *Batch) Seeds
}

var errNoSeeds = invalid("there are no seeds: give Nodes, Mixed or Links")

// Nodes are seeds of one type.
type Nodes struct {
	// Type may be empty if the graph has only one.
	Type string
	// IDs are the numbers of nodes. For a loader, nil means all of the type.
	IDs []int64
	// Times has a time for each seed. Without it a temporal sample takes the
	// seeds' own.
	Times []int64
}

// Mixed are seeds of several types.
type Mixed []Nodes

func (n Nodes) check(g *Graph, temporal bool) error {
	t, err := g.nodeType(n.Type)
	switch {
	case err != nil:
		return err
	case len(n.Times) > 0 && !temporal:
		return g.errNotTemporal("a seed time")
	case len(n.Times) > 0 && len(n.Times) != len(n.IDs):
		return invalid("the request has %s for %s", plural.Count(len(n.Times), "seed time"), plural.Count(len(n.IDs), "seed"))
	case len(n.Times) == 0 && len(n.IDs) > 0 && temporal && !t.Timed:
		return errNoSeedTimes(g, t)
	}
	return g.checkNodes(t, n.IDs)
}

func errNoSeedTimes(g *Graph, t *nodeType) error {
	return errs.New(ErrNoSeedTime, "%s has times, but its %ss have none of their own: give a seed time, or ignore time", g.object, t.noun())
}

func (m Mixed) check(g *Graph, temporal bool) error {
	for _, n := range m {
		if err := n.check(g, temporal); err != nil {
			return err
		}
	}
	return nil
}

func (n Nodes) addTo(s *sampler) error {
	t, err := s.graph.nodeType(n.Type)
	if err != nil {
		return err
	}
	if err := s.addSeeds(t, n.IDs); err != nil {
		return err
	}
	s.out.Times = append(s.out.Times, n.Times...)
	if s.temporal && len(n.Times) == 0 {
		for _, node := range n.IDs {
			s.out.Times = append(s.out.Times, t.time(node))
		}
	}
	return nil
}

func (m Mixed) addTo(s *sampler) error {
	for _, n := range m {
		if err := n.addTo(s); err != nil {
			return err
		}
	}
	return nil
}

func (s *sampler) addSeeds(t *nodeType, nodes []int64) error {
	if s.seeds+len(nodes) > maxSampleSize {
		return errTooManySeeds
	}
	set := &s.out.Nodes[t.place]
	set.Node = append(set.Node, nodes...)
	for i := 0; s.Disjoint && i < len(nodes); i++ {
		set.Batch = append(set.Batch, int64(s.seeds+i))
	}
	s.seeds += len(nodes)
	return nil
}

var errTooManySeeds = invalid("the sample would have more than %d seeds", maxSampleSize)

func (n Nodes) clone(ctx context.Context, g *Graph, temporal bool) (Seeds, error) {
	return Mixed{n}.clone(ctx, g, temporal)
}

func (m Mixed) clone(_ context.Context, g *Graph, temporal bool) (Seeds, error) {
	m = slices.Clone(m)
	for i, n := range m {
		t, err := g.nodeType(n.Type)
		if err != nil {
			return nil, err
		}
		m[i] = Nodes{Type: t.Name, IDs: slices.Clone(n.IDs), Times: slices.Clone(n.Times)}
		switch {
		case n.IDs != nil:
		case len(n.Times) > 0: // check needs the ids to count them
			for nodes := range allNodes(t) {
				m[i].IDs = append(m[i].IDs, nodes...)
			}
		case temporal && !t.Timed:
			return nil, errNoSeedTimes(g, t)
		}
	}
	return m, nil
}

func (n Nodes) count(g *Graph) int64 {
	if n.IDs == nil {
		return g.findNodeType(n.Type).count
	}
	return int64(len(n.IDs))
}

func (m Mixed) count(g *Graph) (total int64) {
	for _, n := range m {
		total += n.count(g)
	}
	return total
}

func (n Nodes) pick(g *Graph, items []int64, b *Batch) Seeds { return Mixed{n}.pick(g, items, b) }

func (m Mixed) pick(g *Graph, items []int64, b *Batch) Seeds {
	b.nodes = resize(b.nodes[:0], len(m))
	var first int64
	for i, n := range m {
		count := n.count(g)
		some := Nodes{Type: n.Type, IDs: b.nodes[i].IDs[:0], Times: b.nodes[i].Times[:0]}
		for _, item := range items {
			at := item - first
			if at < 0 || at >= count {
				continue
			}
			b.Input = append(b.Input, item)
			if len(n.Times) > 0 {
				some.Times = append(some.Times, n.Times[at])
			}
			if n.IDs != nil {
				at = n.IDs[at]
			}
			some.IDs = append(some.IDs, at)
		}
		b.nodes[i], first = some, first+count
	}
	return &b.nodes
}

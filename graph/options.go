package graph

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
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

// Strategy says which of a node's eligible edges a temporal sample draws from.
type Strategy int

// The choices of Strategy.
const (
	// Uniform draws from all of them.
	Uniform Strategy = iota
	// Last draws from the newest, as many as the fan-out. Of two at one time, the
	// higher id is the newer. A relation that has no times is drawn uniformly.
	Last
)

// All is the fan-out that takes every edge.
const All = -1

// SampleOptions say how to sample. Threads changes no draw, and nor do the fields
// that add to the result.
//
// A sample of a graph that has times is temporal: at every hop it takes only the
// edges whose time, and whose source's time, are at most the time of the seed. It
// is then disjoint.
type SampleOptions struct {
	// Fanout has, for each hop, how many edges of each relation to draw for each
	// node that the hop before first met. The first is for the seeds.
	Fanout []int
	// Fanouts replaces Fanout for some relations. All have the same length.
	Fanouts map[EdgeType][]int
	// Replace draws exactly the fan-out, independently, from a node that has any
	// edge. Otherwise every subset of min(fan-out, degree) edges is equally
	// likely.
	Replace bool
	// Weighted makes each draw in proportion to the weights, of the edges not yet
	// drawn unless Replace is set. A weight of zero is never drawn. A relation
	// that has no weights is drawn uniformly.
	Weighted bool
	// Disjoint gives each seed a subgraph of its own, with its own copy of any
	// node that others meet too.
	Disjoint bool
	Subgraph Subgraph

	Strategy Strategy
	// Before leaves out what happened at the seed's time itself.
	Before bool
	// Window, unless zero, leaves out what happened more than this long before the
	// seed's time. An edge happened at the later of its time and its source's.
	Window int64
	// IgnoreTime samples as if the graph had no times.
	IgnoreTime bool
	// These fill in EdgeSet.Time, Weight and Place, and NodeSet.Time. After a delete, or
	// with self-loops in an undirected relation, a Graph reads the relation once for the places.
	EdgeTimes, EdgeWeights, EdgePlaces, NodeTimes bool
	// NodeFeatures and EdgeFeatures name tensors to gather by a sample's nodes or edge ids,
	// for each type; the zero type is the only one. They are read at the graph's version. A
	// tensor that has keys is gathered by the nodes' keys. A reverse relation has the
	// features of the one that it reverses.
	NodeFeatures map[string][]string
	EdgeFeatures map[EdgeType][]string
	// NodeOrder says that row i of each of NodeFeatures that has no keys belongs to node
	// number i. Nodes that have keys need this, unless the tensor was made with tensor.ByNode.
	NodeOrder bool

	Seed uint64
	// Threads is how many goroutines may share one large sample. Zero means one.
	// A loader, which gives each a batch of its own, uses cores better.
	Threads int
	// MaxEdges, if positive, refuses a sample before its hops draw more edges than that.
	MaxEdges int
	// Budget is how the service accounts for the memory of a call. Other callers leave it zero.
	Budget memory.Budget
}

// A plan is SampleOptions that are known to fit a graph. Its Disjoint is also set
// if the sample is temporal.
type plan struct {
	SampleOptions
	hops       int
	temporal   bool
	features   features
	edgeOrders []*edgeOrder // for each relation, if EdgePlaces is set
}

func (p *plan) fanout(r *relation, hop int) int64 {
	if len(p.Fanouts) > 0 {
		if own, ok := p.Fanouts[r.edgeType()]; ok {
			return int64(own[hop])
		}
	}
	return int64(p.Fanout[hop])
}

func (g *Graph) plan(ctx context.Context, o SampleOptions) (p plan, err error) {
	p = plan{SampleOptions: o, temporal: g.timed && !o.IgnoreTime}
	p.Disjoint = p.Disjoint || p.temporal
	switch {
	case o.Subgraph < Directional || o.Subgraph > Induced:
		return p, invalid("unknown %v", o.Subgraph)
	case o.Strategy != Uniform && o.Strategy != Last:
		return p, invalid("unknown Strategy %d", o.Strategy)
	case o.Threads < 0 || o.Threads > maxThreads:
		return p, invalid("the number of threads is %d; it must be from 0 to %d", o.Threads, maxThreads)
	case o.Window < 0:
		return p, invalid("the window is %d; it must be positive", o.Window)
	case o.Weighted && !g.weighted:
		return p, invalid("%s has no weights to draw by", g.object)
	case p.temporal:
	case o.Strategy == Last:
		return p, g.errNotTemporal(`the strategy "last"`)
	case o.Before:
		return p, g.errNotTemporal(`"strictly before"`)
	case o.Window > 0:
		return p, g.errNotTemporal("a window")
	}
	if p.hops, err = g.countHops(&o); err == nil {
		p.features, err = g.planFeatures(&o, p.Budget.Allocate)
	}
	for i := 0; err == nil && o.EdgePlaces && i < len(g.relations); i++ {
		var l *edgeOrder
		l, err = g.edgeOrderOf(ctx, g.relations[i])
		p.edgeOrders = append(p.edgeOrders, l)
	}
	return p, err
}

func (g *Graph) errNotTemporal(what string) error {
	if g.timed {
		return invalid("%s has no meaning when time is ignored", what)
	}
	return invalid("%s has no meaning here: %s has no times", what, g.object)
}

func (g *Graph) countHops(o *SampleOptions) (int, error) {
	if err := validateFanout(o.Fanout, ""); err != nil || len(o.Fanouts) == 0 {
		return len(o.Fanout), err
	}
	hops, other := len(o.Fanout), "the default"
	for i, t := range slices.SortedFunc(maps.Keys(o.Fanouts), func(a, b EdgeType) int { return cmp.Compare(a.String(), b.String()) }) {
		own := o.Fanouts[t]
		if g.findRelation(t) == nil {
			return 0, g.errNoRelation(t)
		}
		if err := validateFanout(own, " for "+t.String()); err != nil {
			return 0, err
		}
		if i == 0 && hops == 0 {
			hops, other = len(own), "that of "+t.String()
		}
		if len(own) != hops {
			return 0, invalid("the numbers of hops differ: the fan-out of %s has %d, but %s has %d", t, len(own), other, hops)
		}
	}
	for _, r := range g.relations {
		if _, ok := o.Fanouts[r.edgeType()]; !ok && len(o.Fanout) < hops {
			return 0, invalid("there is no fan-out for %s: give it one, or give a default", r.edgeType())
		}
	}
	return hops, nil
}

func validateFanout(fanout []int, whose string) error {
	for hop, k := range fanout {
		if k < All {
			return invalid("the fan-out of hop %d%s is %d; it must be -1 (all), 0 or more", hop+1, whose, k)
		}
	}
	if len(fanout) > maxHops {
		return invalid("there are %d hops; the limit is %d", len(fanout), maxHops)
	}
	return nil
}

package graph

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
)

// Links are seeds for link prediction: pairs of nodes, which need not be edges of
// the graph. The sample is drawn around the ends of the links and of their
// negatives. Unless it is disjoint, each of those is a seed once, in order of
// number.
type Links struct {
	// Type may be zero if the graph has only one relation.
	Type EdgeType
	// LabelOnly says that Type is not a relation of the graph. Only its two node types must exist.
	LabelOnly bool
	// Src and Dst are the numbers of nodes. For a loader, nil means all the edges
	// of the type in the order of Graph.Edges, with their times.
	Src, Dst []int64
	// Times has a time for each link, which a temporal sample needs.
	Times     []int64
	Negatives Negatives
	// SrcWeights and DstWeights, unless empty, have a weight for each node of that end. The
	// negatives' ends are then drawn in proportion to them. Each batch adds them up anew.
	SrcWeights, DstWeights []float32
	// Exclude keeps out of the sample every edge between the ends of a link, in
	// either direction, in its relation and in the reverse of that.
	Exclude bool
	// ExcludeIn names more relations to exclude the links from. It is required if no reverse is known, but some
	// relation leads from the links' destinations back to their sources, and so might be one.
	ExcludeIn []EdgeType
}

// Negatives say which false links to draw for each batch. In a temporal sample
// each has the time of a link, and only nodes that exist by then.
type Negatives struct {
	// Amount is how many there are for each link. It is rounded up for the batch,
	// which can have 2^24.
	Amount float64
	// Triplet draws a whole Amount of destinations for the source of each link.
	// Otherwise both ends are drawn.
	Triplet bool
	// Checked draws only pairs that are not links of the batch, nor edges of the
	// relation at any time. If there is none, the sample fails.
	Checked bool
}

// A LinkSet finds the links in a sample, by their places in NodeSet.Node.
type LinkSet struct {
	Type EdgeType
	// Src and Dst have the Positives first, which are the links as given, and then
	// the negatives, unless those are triplets.
	Src, Dst  []int64
	Positives int
	// NegativeDst has the triplets' destinations: those of the first link, then
	// those of the second, and so on.
	NegativeDst []int64
}

// relation returns the links' relation. For LabelOnly links it is a stand-in that has only names and node types.
func (l Links) relation(g *Graph) (r *relation, err error) {
	if !l.LabelOnly {
		return g.relation(l.Type)
	}
	if l.Exclude && len(l.ExcludeIn) == 0 || l.Negatives.Checked {
		return nil, invalid("the %s links are only labels, so they have no edges to exclude or to check negatives against", l.Type)
	}
	r = &relation{relationSpec: relationSpec{Src: l.Type.Src, Name: l.Type.Name, Dst: l.Type.Dst}}
	if r.src, err = g.nodeType(l.Type.Src); err == nil {
		r.dst, err = g.nodeType(l.Type.Dst)
	}
	return r, err
}

// excludedRelations returns the relations from which the links of r are excluded.
func (l Links) excludedRelations(g *Graph, r *relation) ([]*relation, error) {
	in := []*relation{r}
	if r.opposite != nil {
		in = append(in, r.opposite)
	}
	for _, t := range l.ExcludeIn {
		other, err := g.relation(t)
		if err != nil {
			return nil, err
		}
		if (other.src != r.src || other.dst != r.dst) && (other.src != r.dst || other.dst != r.src) {
			return nil, invalid("the %s edges do not join the node types of the %s links", t, r.edgeType())
		}
		if !slices.Contains(in, other) {
			in = append(in, other)
		}
	}
	for _, back := range r.dst.outgoing {
		if r.opposite == nil && len(l.ExcludeIn) == 0 && r.src != r.dst && back.dst == r.src && back.opposite == nil {
			return nil, errs.New(ErrWhichReverse, "%s may have the reverses of the %s links, but is not their pair; name the edge types to exclude them from, or only their own",
				back.edgeType(), r.edgeType())
		}
	}
	return in, nil
}

func (l Links) check(g *Graph, temporal bool) error {
	r, err := l.relation(g)
	switch n := l.Negatives; {
	case err != nil:
		return err
	case len(l.Src) != len(l.Dst):
		return invalid("the links have %s but %s", plural.Count(len(l.Src), "source"), plural.Count(len(l.Dst), "destination"))
	case len(l.Times) > 0 && !temporal:
		return g.errNotTemporal("the time of a link")
	case len(l.Times) == 0 && len(l.Src) > 0 && temporal:
		return errs.New(ErrNoSeedTime, "%s has times, but the links have none: give a seed time for each, or ignore time", g.object)
	case len(l.Times) > 0 && len(l.Times) != len(l.Src):
		return invalid("the request has %s for %s", plural.Count(len(l.Times), "seed time"), plural.Count(len(l.Src), "link"))
	case !(n.Amount >= 0 && n.Amount <= maxNegatives):
		return invalid("the amount of negatives is %v; it must be from 0 to %d", n.Amount, maxNegatives)
	case n.Triplet && (n.Amount < 1 || n.Amount != math.Trunc(n.Amount)):
		return invalid("the amount of negatives is %v; for triplets it must be a whole number, 1 or more", n.Amount)
	case len(l.ExcludeIn) > 0 && !l.Exclude:
		return invalid("edge types are named to exclude the links from, but the links are not to be excluded")
	case n.Checked && n.Amount == 0:
		return invalid("the negatives are to be checked, but their amount is 0")
	}
	return cmp.Or(g.checkNodes(r.src, l.Src), g.checkNodes(r.dst, l.Dst),
		checkNodeWeights(r.src, l.SrcWeights), checkNodeWeights(r.dst, l.DstWeights))
}

func (l Links) addTo(s *sampler) error {
	r, err := l.relation(s.graph)
	if err != nil {
		return err
	}
	// Check the limits, and charge the memory.
	n := len(l.Src)
	negatives := math.Ceil(float64(n) * l.Negatives.Amount)
	if negatives > maxNegatives {
		return invalid("the batch would have %.0f negatives; the limit is %d: use fewer links or a smaller amount", negatives, maxNegatives)
	}
	if 2*(float64(n)+negatives) > maxSampleSize {
		return errTooManySeeds
	}
	if err := s.reserve(2 * (n + int(negatives))); err != nil {
		return err
	}
	k, each := &s.links, linkBytes
	if s.Disjoint {
		each *= 2
	}
	if err := checkGrowth(k.src, n+int(negatives), each); err != nil {
		return err
	}

	// Draw the negatives.
	if err := k.draw(s, r, l, int(negatives)); err != nil {
		return err
	}
	src, dst := k.src, k.dst
	if l.Negatives.Triplet {
		src = src[:n]
	}

	// Make seeds of the ends of the links and the negatives.
	out := &s.out.Links
	out.Type = r.edgeType()
	out.Positives = n
	out.Src = append(out.Src, src...)
	out.Dst = append(out.Dst, dst...)
	if s.Disjoint {
		err = s.addDisjointLinkSeeds(r, l.Times)
	} else {
		err = s.addSharedLinkSeeds(r)
	}
	if l.Negatives.Triplet {
		for i := range n {
			for at := n + i; at < len(dst); at += n {
				out.NegativeDst = append(out.NegativeDst, out.Dst[at])
			}
		}
		out.Dst = out.Dst[:n]
	}

	// Keep the links' own edges out of the sample.
	if l.Exclude {
		in, err := l.excludedRelations(s.graph, r)
		if err != nil {
			return err
		}
		s.excluded = excludeLinks(r, in, l.Src, l.Dst)
	}
	return err
}

// addDisjointLinkSeeds makes a separate seed of each end in the sample's LinkSet, and replaces the end with that
// seed's place.
func (s *sampler) addDisjointLinkSeeds(r *relation, times []int64) error {
	for end, t := range [...]*nodeType{r.src, r.dst} {
		nodes := [...][]int64{s.out.Links.Src, s.out.Links.Dst}[end]
		first := len(s.out.Nodes[t.place].Node)
		if err := s.addSeeds(t, nodes); err != nil {
			return err
		}
		for i := range nodes {
			nodes[i] = int64(first + i)
			if len(times) > 0 {
				s.out.Times = append(s.out.Times, times[i%len(times)])
			}
		}
	}
	return nil
}

// addSharedLinkSeeds is like addDisjointLinkSeeds, but makes one seed of each distinct node.
func (s *sampler) addSharedLinkSeeds(r *relation) error {
	l, k := &s.out.Links, &s.links
	add := func(t *nodeType, ends ...[]int64) error {
		k.unique = k.unique[:0]
		for _, nodes := range ends {
			k.unique = append(k.unique, nodes...)
		}
		slices.Sort(k.unique)
		k.unique = slices.Compact(k.unique)
		for _, nodes := range ends {
			for i, node := range nodes {
				place, _ := slices.BinarySearch(k.unique, node)
				nodes[i] = int64(place)
			}
		}
		return s.addSeeds(t, k.unique)
	}
	if r.src == r.dst {
		return add(r.src, l.Src, l.Dst)
	}
	if err := add(r.src, l.Src); err != nil {
		return err
	}
	return add(r.dst, l.Dst)
}

// groupByLink gives the subgraphs of a link and of its negatives one Batch.
func (s *Sample) groupByLink() {
	links, sources := int64(s.Links.Positives), int64(len(s.Links.Src))
	if links == 0 {
		return
	}
	for _, set := range s.Nodes {
		last, link := int64(-1), int64(0)
		for i, seed := range set.Batch {
			if seed != last {
				last, link = seed, seed%links
				if seed >= sources {
					link = (seed - sources) % links
				}
			}
			set.Batch[i] = link
		}
	}
	s.Times = s.Times[:min(len(s.Times), int(links))]
}

func (l Links) clone(ctx context.Context, g *Graph, temporal bool) (Seeds, error) {
	all := l.Src == nil && l.Dst == nil
	l.Src = slices.Clone(l.Src)
	l.Dst = slices.Clone(l.Dst)
	l.Times = slices.Clone(l.Times)
	l.SrcWeights, l.DstWeights = slices.Clone(l.SrcWeights), slices.Clone(l.DstWeights)
	if !all {
		return l, nil
	}
	withTimes := temporal && len(l.Times) == 0
	err := g.Edges(ctx, ExportOptions{Type: l.Type}, func(b EdgeBlock) error {
		l.Src = append(l.Src, b.Src...)
		l.Dst = append(l.Dst, b.Dst...)
		if withTimes {
			l.Times = append(l.Times, b.Time...)
		}
		return nil
	})
	return l, err
}

func (l Links) count(*Graph) int64 { return int64(len(l.Src)) }

func (l Links) pick(_ *Graph, items []int64, b *Batch) Seeds {
	some := l
	some.Src = b.links.Src[:0]
	some.Dst = b.links.Dst[:0]
	some.Times = b.links.Times[:0]
	for _, item := range items {
		some.Src = append(some.Src, l.Src[item])
		some.Dst = append(some.Dst, l.Dst[item])
		if len(l.Times) > 0 {
			some.Times = append(some.Times, l.Times[item])
		}
	}
	b.links, b.Input = some, append(b.Input, items...)
	return &b.links
}

package graph

import (
	"cmp"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/engine/rng"
)

// A negativeSampler draws the negatives of a batch of links.
type negativeSampler struct {
	s       *sampler
	r       *relation
	triplet bool
	links   int
	// src and dst have the links and then the negatives. Negative i goes with link
	// i modulo their number.
	src, dst []int64
	pools    [2]pool
	sums     [2][]float64 // the prefix sums of each pool's weights; empty if it has none
	sizes    [][2]int64   // for each link, how much of each pool exists by its time

	pending []negative // the negatives that are not accepted yet
	given   []uint64   // the links, as sorted dst<<32|src
	nodes   []int64
	sources []int64
	unique  []int64
}

type negative struct {
	at     int // in src and dst
	stream rng.Stream
	isEdge bool
}

// A pool is the nodes that one end of a negative is drawn from. In a temporal sample it is sorted by time and then
// number, so the nodes that exist by any time are a prefix.
type pool struct {
	*nodeType
	order *timeOrder // nil for the order of number
}

func newPool(t *nodeType, temporal bool) pool {
	if !temporal || !t.Timed {
		return pool{nodeType: t}
	}
	return pool{nodeType: t, order: t.byTime.get(t.buildTimeOrder)}
}

func (p pool) node(rank int64) int64 {
	if p.order == nil {
		return rank
	}
	return p.order.node(rank)
}

func (p pool) rank(node int64) int64 {
	if p.order == nil {
		return node
	}
	wanted := order{p.time(node), node}
	return p.order.count(func(other int64) bool { return order{p.time(other), other}.before(wanted) })
}

// size counts the nodes that exist by a cutoff.
func (p pool) size(c cutoff) int64 {
	if p.order == nil {
		return p.count
	}
	return p.order.count(func(node int64) bool { return c.covers(p.time(node)) })
}

const (
	// negativeStream is the position of the negatives' streams, past every hop's.
	negativeStream = 1 << 32
	// rejectionRounds is how many rounds of rejection sampling come before the non-edges are listed. Changing it
	// changes the draws, but not their distribution.
	rejectionRounds = 32
	// weightedRounds is how often a weighted negative is drawn before the sample fails.
	weightedRounds = 4096
)

// draw fills src and dst with the links, followed by their negatives.
func (ns *negativeSampler) draw(s *sampler, r *relation, l Links, negatives int) error {
	n := len(l.Src)
	ns.s = s
	ns.r = r
	ns.triplet = l.Negatives.Triplet
	ns.links = n
	ns.src = resize(append(ns.src[:0], l.Src...), n+negatives)
	ns.dst = resize(append(ns.dst[:0], l.Dst...), n+negatives)
	if negatives == 0 {
		return nil
	}
	if err := ns.sizePools(l, min(n, negatives)); err != nil {
		return err
	}

	// Draw a candidate for each negative, from its own random stream.
	seed := rng.Derive(rng.Root(s.Seed), negativeStream)
	ns.pending = resize(ns.pending[:0], negatives)
	for i := range ns.pending {
		ns.pending[i] = negative{at: n + i, stream: rng.Stream(rng.Derive(seed, uint64(i)))}
	}
	ns.drawCandidates()
	if !l.Negatives.Checked {
		return nil
	}

	// Checked negatives must be neither edges nor links of this batch, so index the links.
	ns.given = ns.given[:0]
	for i := range n {
		ns.given = append(ns.given, uint64(ns.dst[i])<<32|uint64(ns.src[i]))
		if r.Undirected {
			ns.given = append(ns.given, uint64(ns.src[i])<<32|uint64(ns.dst[i]))
		}
	}
	slices.Sort(ns.given)

	// Draw the rejected candidates again, until none is left.
	for round := 1; ; round++ {
		if err := ns.rejectEdges(); err != nil || len(ns.pending) == 0 {
			return err
		}
		switch weighted := len(ns.sums[0])+len(ns.sums[1]) > 0; {
		case !weighted && round == rejectionRounds:
			return ns.drawFromNonEdges()
		case round == weightedRounds:
			return invalid("no negative was found for link %d in %d draws: nearly every pair that the weights favour is an edge",
				ns.pending[0].at%ns.links, weightedRounds)
		}
		ns.drawCandidates()
	}
}

func checkNodeWeights(t *nodeType, weights []float32) error {
	if len(weights) > 0 && int64(len(weights)) != t.count {
		return invalid("the negatives have %d weights for %d %ss", len(weights), t.count, t.noun())
	}
	for node, w := range weights {
		if !(w >= 0 && w <= math.MaxFloat32) {
			return invalid("the weight of %s %d as a negative is %v; it must be finite and not negative", t.noun(), node, w)
		}
	}
	return nil
}

// sumWeights adds up the weights of a pool's nodes, in its order.
func (p pool) sumWeights(sums []float64, weights []float32) []float64 {
	sums = resize(sums[:0], len(weights))
	var total float64
	for rank := range sums {
		total += float64(weights[p.node(int64(rank))])
		sums[rank] = total
	}
	return sums
}

// sizePools prepares the two pools, and counts for each link how many of their nodes exist by its time.
func (ns *negativeSampler) sizePools(l Links, links int) error {
	ns.pools = [2]pool{{nodeType: ns.r.src}, newPool(ns.r.dst, ns.s.temporal)}
	ns.sums[0] = ns.sums[0][:0]
	ns.sums[1] = ns.pools[1].sumWeights(ns.sums[1], l.DstWeights)
	if !ns.triplet {
		ns.pools[0] = newPool(ns.r.src, ns.s.temporal)
		ns.sums[0] = ns.pools[0].sumWeights(ns.sums[0], l.SrcWeights)
	}
	ns.sizes = resize(ns.sizes[:0], links)
	for i := range ns.sizes {
		var until cutoff
		if ns.s.temporal {
			until = ns.s.until(l.Times[i])
		}
		for end, p := range ns.pools {
			if ns.sizes[i][end] = p.size(until); ns.sizes[i][end] == 0 {
				return invalid("no negative can be drawn for link %d: no %s exists by its time", i, p.noun())
			}
			if sums := ns.sums[end]; len(sums) > 0 && sums[ns.sizes[i][end]-1] == 0 {
				return invalid("no negative can be drawn for link %d: every %s that it could have has the weight 0", i, p.noun())
			}
		}
	}
	return nil
}

func (ns *negativeSampler) drawCandidates() {
	for i := range ns.pending {
		p := &ns.pending[i]
		link := p.at % ns.links
		if ns.triplet {
			ns.src[p.at] = ns.src[link]
		} else {
			ns.src[p.at] = ns.drawEnd(&p.stream, 0, link)
		}
		ns.dst[p.at] = ns.drawEnd(&p.stream, 1, link)
	}
}

// drawEnd draws a source (end 0) or a destination (end 1) for a negative of a link.
func (ns *negativeSampler) drawEnd(stream *rng.Stream, end, link int) int64 {
	size, sums := ns.sizes[link][end], ns.sums[end]
	var n uint64
	if len(sums) == 0 {
		*stream, n = stream.Below(uint64(size))
		return ns.pools[end].node(int64(n))
	}
	// The point lies above 0 and at most at the total, so it never falls on a weight of 0.
	*stream, n = stream.Below(1 << 53)
	rank, _ := slices.BinarySearch(sums[:size], float64(n+1)/(1<<53)*sums[size-1])
	return ns.pools[end].node(int64(rank))
}

// rejectEdges leaves pending only the candidates that are edges or links. It reads each column once, however many
// candidates point to it.
func (ns *negativeSampler) rejectEdges() error {
	key := func(p negative) uint64 { return uint64(ns.dst[p.at])<<32 | uint64(ns.src[p.at]) }
	slices.SortFunc(ns.pending, func(a, b negative) int { return cmp.Compare(key(a), key(b)) })
	ns.nodes, ns.sources = ns.nodes[:0], ns.sources[:0]
	for i, p := range ns.pending {
		_, ns.pending[i].isEdge = slices.BinarySearch(ns.given, key(p))
		ns.nodes = append(ns.nodes, ns.dst[p.at])
		ns.sources = append(ns.sources, ns.src[p.at])
	}
	c := &ns.s.columns
	c.find(ns.r, ns.nodes, nil, nil)
	var spare [2]run
	for first := 0; first < len(ns.nodes); {
		n := countLeading(len(ns.nodes)-first, func(i int) bool { return ns.nodes[first+i] == ns.nodes[first] })
		same, sources := ns.pending[first:first+n], ns.sources[first:first+n]
		l, _, _ := c.layout(first, &spare)
		c.eachMatch(l, sources, func(_ int64, at int) {
			for i := at; i < n && sources[i] == sources[at] && !same[i].isEdge; i++ {
				same[i].isEdge = true
			}
		})
		first += n
	}
	ns.pending = slices.DeleteFunc(ns.pending, func(p negative) bool { return !p.isEdge })
	return ns.s.ctx.Err()
}

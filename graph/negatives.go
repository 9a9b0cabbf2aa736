package graph

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/ladle/ladle/internal/engine/rng"
)

// A linker draws the negatives of a batch of links.
type linker struct {
	s       *sampler
	r       *relation
	triplet bool
	links   int
	// src and dst have the links and then the negatives. Negative i goes with link
	// i modulo their number.
	src, dst []int64
	pools    [2]pool
	sums     [2][]float64 // of the weights up to each rank of a pool; empty if it has none
	sizes    [][2]int64   // for each link, how much of each pool exists by its time

	pending []negative // not yet known to be non-edges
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

// A pool is the nodes of a type, in order of time and number if time matters.
type pool struct {
	*nodeType
	order []uint32 // nil for the order of number
}

func newPool(t *nodeType, temporal bool) pool {
	if !temporal || !t.Timed {
		return pool{nodeType: t}
	}
	return pool{nodeType: t, order: t.byAge.get(func() []uint32 {
		times, order := make([]int64, t.count), make([]uint32, t.count)
		for node := range t.count {
			times[node], order[node] = t.time(node), uint32(node)
		}
		slices.SortFunc(order, func(a, b uint32) int { return cmp.Or(cmp.Compare(times[a], times[b]), cmp.Compare(a, b)) })
		return order
	})}
}

func (p pool) node(rank int64) int64 {
	if p.order == nil {
		return rank
	}
	return int64(p.order[rank])
}

func (p pool) rank(node int64) int64 {
	if p.order == nil {
		return node
	}
	wanted := order{p.time(node), node}
	return int64(sort.Search(len(p.order), func(i int) bool {
		other := int64(p.order[i])
		return !order{p.time(other), other}.before(wanted)
	}))
}

// size counts the nodes that exist by a cutoff.
func (p pool) size(c cutoff) int64 {
	if p.order == nil {
		return p.count
	}
	return int64(sort.Search(len(p.order), func(i int) bool { return !c.covers(p.time(int64(p.order[i]))) }))
}

const (
	// negativeStream is the position of the negatives' streams, past every hop's.
	negativeStream = 1 << 32
	// blindRounds is how often a negative is drawn blindly before the non-edges are
	// listed. It changes which are drawn, but not their distribution.
	blindRounds = 32
	// weightedRounds is how often a weighted negative is drawn before the sample fails.
	weightedRounds = 4096
)

func (k *linker) draw(s *sampler, r *relation, l Links, negatives int) error {
	n := len(l.Src)
	k.s = s
	k.r = r
	k.triplet = l.Negatives.Triplet
	k.links = n
	k.src, k.dst = resize(append(k.src[:0], l.Src...), n+negatives), resize(append(k.dst[:0], l.Dst...), n+negatives)
	if negatives == 0 {
		return nil
	}
	if err := k.sizePools(l, min(n, negatives)); err != nil {
		return err
	}
	seed := rng.Derive(rng.Root(s.Seed), negativeStream)
	k.pending = resize(k.pending[:0], negatives)
	for i := range k.pending {
		k.pending[i] = negative{at: n + i, stream: rng.Stream(rng.Derive(seed, uint64(i)))}
	}
	k.drawBlindly()
	if !l.Negatives.Checked {
		return nil
	}
	k.given = k.given[:0]
	for i := range n {
		k.given = append(k.given, uint64(k.dst[i])<<32|uint64(k.src[i]))
		if r.Undirected {
			k.given = append(k.given, uint64(k.src[i])<<32|uint64(k.dst[i]))
		}
	}
	slices.Sort(k.given)
	for round := 1; ; round++ {
		if err := k.keepEdges(); err != nil || len(k.pending) == 0 {
			return err
		}
		switch weighted := len(k.sums[0])+len(k.sums[1]) > 0; {
		case !weighted && round == blindRounds:
			return k.drawExactly()
		case round == weightedRounds:
			return invalid("no negative was found for link %d in %d draws: nearly every pair that the weights favour is an edge",
				k.pending[0].at%k.links, weightedRounds)
		}
		k.drawBlindly()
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

func (k *linker) sizePools(l Links, links int) error {
	k.pools = [2]pool{{nodeType: k.r.src}, newPool(k.r.dst, k.s.temporal)}
	k.sums[0], k.sums[1] = k.sums[0][:0], k.pools[1].sumWeights(k.sums[1], l.DstWeights)
	if !k.triplet {
		k.pools[0] = newPool(k.r.src, k.s.temporal)
		k.sums[0] = k.pools[0].sumWeights(k.sums[0], l.SrcWeights)
	}
	k.sizes = resize(k.sizes[:0], links)
	for i := range k.sizes {
		var until cutoff
		if k.s.temporal {
			until = k.s.until(l.Times[i])
		}
		for end, p := range k.pools {
			if k.sizes[i][end] = p.size(until); k.sizes[i][end] == 0 {
				return invalid("no negative can be drawn for link %d: no %s exists by its time", i, p.noun())
			}
			if sums := k.sums[end]; len(sums) > 0 && sums[k.sizes[i][end]-1] == 0 {
				return invalid("no negative can be drawn for link %d: every %s that it could have has the weight 0", i, p.noun())
			}
		}
	}
	return nil
}

func (k *linker) drawBlindly() {
	for i := range k.pending {
		p := &k.pending[i]
		link := p.at % k.links
		if k.triplet {
			k.src[p.at] = k.src[link]
		} else {
			k.src[p.at] = k.drawEnd(&p.stream, 0, link)
		}
		k.dst[p.at] = k.drawEnd(&p.stream, 1, link)
	}
}

// drawEnd draws a source (end 0) or a destination (end 1) for a negative of a link.
func (k *linker) drawEnd(stream *rng.Stream, end, link int) int64 {
	size, sums := k.sizes[link][end], k.sums[end]
	var n uint64
	if len(sums) == 0 {
		*stream, n = stream.Below(uint64(size))
		return k.pools[end].node(int64(n))
	}
	// The point lies above 0 and at most at the total, so it never falls on a weight of 0.
	*stream, n = stream.Below(1 << 53)
	rank, _ := slices.BinarySearch(sums[:size], float64(n+1)/(1<<53)*sums[size-1])
	return k.pools[end].node(int64(rank))
}

// keepEdges leaves pending those that are edges or links. It reads each column
// once, however many of them point to it.
func (k *linker) keepEdges() error {
	key := func(p negative) uint64 { return uint64(k.dst[p.at])<<32 | uint64(k.src[p.at]) }
	slices.SortFunc(k.pending, func(a, b negative) int { return cmp.Compare(key(a), key(b)) })
	k.nodes, k.sources = k.nodes[:0], k.sources[:0]
	for i, p := range k.pending {
		_, k.pending[i].isEdge = slices.BinarySearch(k.given, key(p))
		k.nodes = append(k.nodes, k.dst[p.at])
		k.sources = append(k.sources, k.src[p.at])
	}
	c := &k.s.columns
	c.find(k.r, k.nodes, nil, nil)
	var spare [2]run
	for first := 0; first < len(k.nodes); {
		n := leading(len(k.nodes)-first, func(i int) bool { return k.nodes[first+i] == k.nodes[first] })
		same, sources := k.pending[first:first+n], k.sources[first:first+n]
		l, _, _ := c.layout(first, &spare)
		c.eachMatch(l, sources, func(_ int64, at int) {
			for i := at; i < n && sources[i] == sources[at] && !same[i].isEdge; i++ {
				same[i].isEdge = true
			}
		})
		first += n
	}
	k.pending = slices.DeleteFunc(k.pending, func(p negative) bool { return !p.isEdge })
	return k.s.ctx.Err()
}

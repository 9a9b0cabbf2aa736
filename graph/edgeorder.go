package graph

import (
	"context"
	"math/bits"
	"sync"

	"github.com/ladle/ladle/internal/engine/memory"
)

// An edgeOrder maps an edge's stored id to its place in Graph.Edges.
type edgeOrder struct {
	r *relation
	// edges has the ids that are not deleted. reverses has those that an undirected relation stores in both
	// directions. Both are nil if they would have every id.
	edges, reverses *rankedSet
}

// An edgeOrderCache keeps a relation's edgeOrder, since building that can take a pass over its edges.
type edgeOrderCache struct {
	mu   sync.Mutex
	made *edgeOrder
}

func (g *Graph) edgeOrderOf(ctx context.Context, r *relation) (*edgeOrder, error) {
	r.edgeOrder.mu.Lock()
	defer r.edgeOrder.mu.Unlock()
	if r.edgeOrder.made != nil {
		return r.edgeOrder.made, nil
	}
	l, whole := &edgeOrder{r: r}, r.IDs
	if r.Undirected {
		whole *= 2
	}
	if r.count != whole {
		if err := l.read(ctx, g); err != nil {
			return nil, err
		}
	}
	r.edgeOrder.made = l
	return l, nil
}

func (l *edgeOrder) read(ctx context.Context, g *Graph) error {
	r := l.r
	if err := memory.Check(r.IDs / 2); err != nil {
		return err
	}
	l.edges = newRankedSet(r.IDs)
	if r.Undirected {
		l.reverses = newRankedSet(r.IDs)
	}
	err := g.edgesOf(ctx, r)(func(b *block) error {
		for _, stored := range b.id {
			set, id := l.edges, stored
			if r.Undirected {
				set = [...]*rankedSet{l.edges, l.reverses}[stored&1]
				id = stored >> 1
			}
			if uint64(id) >= uint64(r.IDs) {
				return g.object.Damaged("one of its %s edges has an id that was never given out", r.edgeType())
			}
			set.words[id>>6].bits |= 1 << (id & 63)
		}
		return nil
	})
	l.edges.count()
	l.reverses.count()
	return err
}

// appendPlaces appends the place of each stored id. The id -1 stays.
func (l *edgeOrder) appendPlaces(places, stored []int64) []int64 {
	if l.edges == nil && !l.r.Undirected {
		return append(places, stored...)
	}
	firstReverse := l.edges.rank(l.r.IDs)
	for _, id := range stored {
		switch {
		case id < 0:
		case !l.r.Undirected:
			id = l.edges.rank(id)
		case l.r.Interleaved:
			id = 2*l.edges.rank(id>>1) + id&1
		case id&1 == 1 && l.reverses.has(id>>1):
			id = firstReverse + l.reverses.rank(id>>1)
		default:
			id = l.edges.rank(id >> 1)
		}
		places = append(places, id)
	}
	return places
}

// A rankedSet is a bit set that can count its members below any number. A nil set has every number.
type rankedSet struct{ words []rankedWord }

type rankedWord struct {
	bits   uint64
	before int64 // how many the earlier words have
}

func newRankedSet(limit int64) *rankedSet { return &rankedSet{make([]rankedWord, limit/64+1)} }

// count must be called once all the bits are set.
func (s *rankedSet) count() {
	for i := 1; s != nil && i < len(s.words); i++ {
		s.words[i].before = s.words[i-1].before + int64(bits.OnesCount64(s.words[i-1].bits))
	}
}

func (s *rankedSet) has(n int64) bool { return s == nil || s.words[n>>6].bits>>(n&63)&1 == 1 }

func (s *rankedSet) rank(n int64) int64 {
	if s == nil {
		return n
	}
	word := s.words[n>>6]
	return word.before + int64(bits.OnesCount64(word.bits&(1<<(n&63)-1)))
}

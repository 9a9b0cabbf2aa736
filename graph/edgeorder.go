package graph

import (
	"context"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
)

// An edgeOrder maps an edge's stored id to its place in Graph.Edges. Versions share its parts, which are made for a
// base or for a layer.
type edgeOrder struct {
	r *relation
	// edges has the ids that are not deleted. reverses has those that an undirected relation stores in both
	// directions.
	edges, reverses liveIDs
}

// liveIDs is a set of edge ids. It has those of a base and all from limit on, except for the gaps.
type liveIDs struct {
	base  *rankedSet
	limit int64
	gaps  []*sparseSet
}

// baseIDs has the ids of a base's edges and reverses. Both sets are nil if they would have every id.
type baseIDs struct {
	spec            *relationSpec
	limit           int64 // how many ids had been given out when the base was written
	edges, reverses *rankedSet
}

// layerGaps has the ids of the edges that a layer deletes, and of the reverses that it deletes or does not add.
type layerGaps struct{ edges, reverses *sparseSet }

func (g *Graph) edgeOrderOf(ctx context.Context, r *relation) (l *edgeOrder, err error) {
	err = g.read(func() error {
		l = r.edgeOrder.get(func() *edgeOrder { return r.buildEdgeOrder(ctx) })
		return nil
	})
	return l, err
}

// isComplete reports whether n stored edges are all that some number of ids can have.
func (r *relation) isComplete(n, ids int64) bool {
	if r.Undirected {
		return n == 2*ids
	}
	return n == ids
}

// buildEdgeOrder reads the map.
func (r *relation) buildEdgeOrder(ctx context.Context) *edgeOrder {
	l := &edgeOrder{r: r}
	if r.isComplete(r.count, r.IDs) {
		return l
	}
	base := r.shared.baseIDs.of(r.edgeType()).derive(r.object.Seq(), func(offered []*baseIDs) *baseIDs {
		b := &baseIDs{spec: new(r.relationSpec), limit: r.idsAtBase(offered)}
		for _, other := range offered {
			if r.sameBase(other.spec) && other.limit == b.limit {
				b.edges, b.reverses = other.edges, other.reverses
				return b
			}
		}
		b.read(ctx, r)
		return b
	})
	l.edges = liveIDs{base: base.edges, limit: base.limit}
	l.reverses = liveIDs{base: base.reverses, limit: base.limit}
	var from extent
	for _, y := range r.reader().layers {
		gaps := y.gaps.get(func() layerGaps { return r.readGaps(from, y.upTo) })
		l.edges.addGaps(gaps.edges)
		l.reverses.addGaps(gaps.reverses)
		from = y.upTo
	}
	return l
}

// splitID returns the edge id of a stored id, and 1 for a reverse or else 0.
func (r *relation) splitID(stored, limit int64) (id, reverse int64) {
	id = stored
	if r.Undirected {
		id, reverse = stored>>1, stored&1
	}
	if uint64(id) >= uint64(limit) {
		inconsistent("one of its " + r.edgeType().String() + " edges has an id that was never given out")
	}
	return id, reverse
}

// idsAtBase returns how many ids had been given out when the base was written, which is the first added edge's id.
func (r *relation) idsAtBase(known []*baseIDs) int64 {
	if len(r.Added.Items) == 0 {
		return r.IDs
	}
	for _, other := range known {
		if r.sameBase(other.spec) && len(other.spec.Added.Items) > 0 && r.Added.Items[0].equal(&other.spec.Added.Items[0]) {
			return other.limit
		}
	}
	id, _ := r.splitID(r.firstID(0), r.IDs)
	return id
}

func (b *baseIDs) read(ctx context.Context, r *relation) {
	n := r.base.edges.Len()
	if r.isComplete(n, b.limit) {
		return
	}
	if err := memory.Check(b.limit / 2); err != nil {
		mapped.Fail(err)
	}
	b.edges = newRankedSet(b.limit)
	if r.Undirected {
		b.reverses = newRankedSet(b.limit)
	}
	sets := [...]*rankedSet{b.edges, b.reverses}
	var ids []int64
	for first := int64(0); first < n; first += scanBlock {
		if err := ctx.Err(); err != nil {
			mapped.Fail(err)
		}
		ids = r.base.edges.appendTo(ids[:0], 1, first, min(scanBlock, n-first))
		for _, stored := range ids {
			id, reverse := r.splitID(stored, b.limit)
			sets[reverse].add(id)
		}
	}
	b.edges.count()
	b.reverses.count()
}

// readGaps reads the gaps that the sets between two extents leave.
func (r *relation) readGaps(from, to extent) layerGaps {
	var gaps [2][]int64
	r.eachChange(r.Deleted.Items[from.deleted:to.deleted], r.tombstoneShape(), func(b *block) {
		for _, stored := range b.id {
			id, reverse := r.splitID(stored, r.IDs)
			gaps[reverse] = append(gaps[reverse], id)
		}
	})
	if r.Undirected && !r.Interleaved {
		r.eachChange(r.Added.Items[from.added:to.added], r.shape, func(b *block) {
			for i, stored := range b.id {
				if b.src[i] == b.dst[i] {
					id, _ := r.splitID(stored, r.IDs)
					gaps[1] = append(gaps[1], id)
				}
			}
		})
	}
	slices.Sort(gaps[0])
	slices.Sort(gaps[1])
	return layerGaps{edges: newSparseSet(gaps[0]), reverses: newSparseSet(gaps[1])}
}

// appendPlaces appends the place of each stored id. The id -1 stays.
func (l *edgeOrder) appendPlaces(places, stored []int64) []int64 {
	if !l.r.Undirected && l.edges.base == nil && len(l.edges.gaps) == 0 {
		return append(places, stored...)
	}
	firstReverse, _ := l.edges.rank(l.r.IDs)
	for _, id := range stored {
		var place int64
		switch {
		case id < 0:
			place = id
		case !l.r.Undirected:
			place, _ = l.edges.rank(id)
		case l.r.Interleaved:
			place, _ = l.edges.rank(id >> 1)
			place = 2*place + id&1
		default:
			var isReverse bool
			if id&1 == 1 {
				place, isReverse = l.reverses.rank(id >> 1)
				place += firstReverse
			}
			if !isReverse {
				place, _ = l.edges.rank(id >> 1)
			}
		}
		places = append(places, place)
	}
	return places
}

func (s *liveIDs) addGaps(gaps *sparseSet) {
	if gaps != nil {
		s.gaps = append(s.gaps, gaps)
	}
}

// rank counts the ids below id, and reports whether the set has id.
func (s *liveIDs) rank(id int64) (below int64, has bool) {
	below, has = id, true
	if s.base != nil {
		below, has = s.base.rank(min(id, s.limit))
		below += max(id-s.limit, 0)
		has = has || id >= s.limit
	}
	for _, gaps := range s.gaps {
		missing, isGap := gaps.rank(id)
		below -= missing
		has = has && !isGap
	}
	return below, has
}

package graph

import (
	"context"
	"math"
	"sort"
	"sync/atomic"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A layer holds some of a relation's changes in memory, arranged by destination. They apply to the base and the
// layers below. Building it reads nothing of the base.
type layer struct {
	upTo extent // the sets that it and the layers below were built from
	tail int64  // of its tier

	// added has the appended edges that the layer does not delete again, and deleted has the edges that it deletes
	// from below. Both are in column order, and lack dst.
	added, deleted block
	// early has the deleted edges that are added above. They are left to the next layer.
	early block
	sums  []wide // of added's weights, as in a base

	// The added edges have the positions from first up to end. The next layer's start at end.
	first, end int64
	// follows is the latest time below the layer, and latest counts its own edges too.
	follows, latest int64

	touched touchedNodes
	// changes has an item for each touched node, in order, and one for the ends.
	changes []change
	merged  []atomic.Pointer[keptLayout] // an item for each touched node, filled when first needed

	gaps lazy[layerGaps]
}

// A change says where one node's edges start in added and in deleted.
type change struct{ added, deleted uint32 }

// buildLayer builds the layer of the sets that lie between some layers and upTo. It reads the map.
func (r *relation) buildLayer(lower []*layer, upTo extent) *layer {
	below := topOf(lower)
	y := &layer{upTo: upTo, first: r.addedAt, follows: r.base.times.last}
	if len(lower) > 0 {
		y.first = below.end
		y.follows = below.latest
	}
	y.added = r.sortedChanges(r.Added.Items[below.upTo.added:upTo.added], r.shape, &block{})
	y.deleted = r.sortedChanges(r.Deleted.Items[below.upTo.deleted:upTo.deleted], r.tombstoneShape(), &below.early)
	if y.deleted.len() > 0 && upTo.added < len(r.Added.Items) {
		y.setAsideEarly(r.firstID(upTo.added))
	}
	y.dropDeletedAdditions()
	y.index()
	y.end = y.first + positionsFor(int64(y.added.len()))
	y.latest = y.follows
	for _, time := range y.added.time {
		y.latest = max(y.latest, time)
	}
	if r.weighted {
		var sums sumBuilder
		y.sums = sums.add([]wide{{}}, y.added.weight)
	}
	return y
}

// positionsFor is how many positions n edges take. It leaves a gap after them, up to where a sum is due.
func positionsFor(n int64) int64 { return (n/sumEvery + 1) * sumEvery }

// eachChange passes the edges of some sets to fn, in blocks. It reads the map.
func (r *relation) eachChange(sets []edgesSpec, s shape, fn func(*block)) {
	var b block
	for i := range sets {
		set := r.openChanges(&sets[i], s)
		for first := int64(0); first < set.edges.Len(); first += scanBlock {
			b.reset()
			set.appendTo(&b, first, min(scanBlock, set.edges.Len()-first))
			checkEnds(b.src, r.src)
			checkEnds(b.dst, r.dst)
			fn(&b)
		}
	}
}

// firstID returns the least stored id in a set of added edges. All earlier edges have smaller ones.
func (r *relation) firstID(set int) int64 {
	first := int64(math.MaxInt64)
	r.eachChange(r.Added.Items[set:set+1], r.shape, func(b *block) {
		for _, id := range b.id {
			first = min(first, id)
		}
	})
	return first
}

// sortedChanges returns the edges of some sets and those of more, in column order.
func (r *relation) sortedChanges(sets []edgesSpec, s shape, more *block) (all block) {
	n := countEdges(sets) + int64(more.len())
	if n == 0 {
		return all
	}
	sorter := newMemorySorter(s, n)
	add := func(b *block) {
		if err := sorter.add(b); err != nil {
			mapped.Fail(err)
		}
	}
	add(more)
	r.eachChange(sets, s, add)
	err := sorter.drain(context.Background(), func(b *block) error {
		for i, f := range b.fields() {
			if to := all.fields()[i]; len(*f) > 0 && *to == nil {
				*to = mapped.LargeOf[int64](int(n + 1))[:0] // index appends one more
			}
		}
		all.append(b, 0, b.len())
		return nil
	})
	if err != nil {
		mapped.Fail(err)
	}
	return all
}

// setAsideEarly moves the deleted edges whose stored ids are at least limit to early.
func (y *layer) setAsideEarly(limit int64) {
	stays := make([]bool, y.deleted.len())
	for i, id := range y.deleted.id {
		stays[i] = id < limit
		if !stays[i] {
			y.early.append(&y.deleted, i, i+1)
		}
	}
	y.deleted.keep(stays)
}

// dropDeletedAdditions drops the edges that were both added and deleted.
func (y *layer) dropDeletedAdditions() {
	added, deleted := &y.added, &y.deleted
	if added.len() == 0 || deleted.len() == 0 {
		return
	}
	lives, fromBelow := make([]bool, added.len()), make([]bool, deleted.len())
	fill(lives, true)
	a := 0
	for d, dst := range deleted.dst {
		for a < added.len() && (added.dst[a] < dst || added.dst[a] == dst && added.order(a).before(deleted.order(d))) {
			a++
		}
		fromBelow[d] = a == added.len() || added.id[a] != deleted.id[d]
		if !fromBelow[d] {
			lives[a] = false
		}
	}
	added.keep(lives)
	deleted.keep(fromBelow)
}

// index fills touched and changes, which find a node's edges in added and deleted.
func (y *layer) index() {
	const end = math.MaxInt64
	added, deleted := append(y.added.dst, end), append(y.deleted.dst, end) //nolint:gocritic // both are dropped below
	var nodes []int64
	for a, d := 0, 0; ; {
		y.changes = append(y.changes, change{added: uint32(a), deleted: uint32(d)})
		node := min(added[a], deleted[d])
		if node == end {
			break
		}
		nodes = append(nodes, node)
		for added[a] == node {
			a++
		}
		for deleted[d] == node {
			d++
		}
	}
	y.touched = newTouchedNodes(nodes)
	y.merged = make([]atomic.Pointer[keptLayout], len(nodes))
	y.added.dst, y.deleted.dst, y.deleted.src = nil, nil, nil
}

// prefetch starts loading the sources and ids of some added edges. The places may be out of range.
func (y *layer) prefetch(places []int64) {
	for _, field := range [...][]int64{y.added.src, y.added.id} {
		words, _ := mapped.Words[uint64](mapped.Bytes(field))
		mapped.PrefetchCells(words, places, 8)
	}
}

// netBefore returns how many of a node's added edges c covers, minus how many of its deleted edges c covers.
func (y *layer) netBefore(from, to change, c cutoff) int64 {
	count := func(times []int64) int {
		return sort.Search(len(times), func(i int) bool { return !c.covers(times[i]) })
	}
	return int64(count(y.added.time[from.added:to.added]) - count(y.deleted.time[from.deleted:to.deleted]))
}

// onlyAppends reports whether a node's changes all come after the edges below.
func (y *layer) onlyAppends(from, to change) bool {
	return from.deleted == to.deleted && (len(y.added.time) == 0 || y.added.time[from.added] >= y.follows)
}

// merge lays out the column of a node that a layer touches. below is its layout without that layer.
func (r reader) merge(y *layer, place int, below layout) layout {
	if kept := y.merged[place].Load(); kept != nil {
		return kept.layout
	}
	var b layoutBuilder
	var spare [2]run
	var rank int64 // in below
	from := below.inherit(&spare)
	keepUpTo := func(end int64) {
		for pos, n := range from.ownSpans(rank, end) {
			b.add(pos, n)
		}
		rank = end
	}
	at, to := y.changes[place], y.changes[place+1]
	for at != to {
		a, d := int(at.added), int(at.deleted)
		if at.deleted == to.deleted || at.added < to.added && y.added.order(a).before(y.deleted.order(d)) {
			keepUpTo(r.seek(below, rank, y.added.order(a)))
			b.add(y.first+int64(a), 1)
			at.added++
			continue
		}
		keepUpTo(r.seek(below, rank, y.deleted.order(d)))
		if rank == below.len() || r.orderAt(below, rank) != y.deleted.order(d) {
			inconsistent("an edge that was deleted is not in its column")
		}
		rank++
		at.deleted++
	}
	keepUpTo(below.len())
	kept := keepLayout(b.finish(), from.below)
	y.merged[place].Store(kept)
	return kept.layout
}

// seek returns the first rank of a column, from lo on, whose edge is not before o.
func (r reader) seek(l layout, lo int64, o order) int64 {
	for hi := l.len(); lo < hi; {
		if mid := lo + (hi-lo)/2; r.orderAt(l, mid).before(o) {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

func (r reader) orderAt(l layout, rank int64) order {
	pos, _ := l.stretch(rank)
	if pos < r.addedAt {
		return r.base.order(pos)
	}
	added, at := r.addedEdge(pos)
	return added.order(int(at))
}

package graph

import (
	"context"
	"math/bits"
	"sort"
	"sync/atomic"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// maxChanges bounds the edges that a relation holds outside its base, and so the
// memory of its overlay.
const maxChanges = 1 << 23

// An overlay is a relation's changes since its base was written, in memory and
// arranged by destination. Building it reads nothing of the base.
type overlay struct {
	// added has the appended edges that are still live, and deleted has the base's edges that were deleted. Both
	// are in column order, and lack dst.
	added, deleted block
	sums           []wide // of added's weights, as in a base

	touched []touchedWord
	// changes has an item for each touched node, in order, and one for the ends.
	changes []change
	merged  []atomic.Pointer[mergedColumn] // an item for each touched node, filled when first needed
}

// A touchedWord says which of 64 nodes have changes.
type touchedWord struct {
	nodes  uint64
	before uint32 // how many earlier nodes have changes
}

// A change says where one node's edges start in added and in deleted.
type change struct{ added, deleted uint32 }

// A mergedColumn is the layout of a column whose changes lie among the edges of
// the base, and not only after them.
type mergedColumn struct {
	runs    []run
	runSums atomic.Pointer[[]runSums]
}

func (r *relation) buildOverlay() *overlay {
	o := &overlay{added: r.sortedChanges(r.added, r.shape), deleted: r.sortedChanges(r.deleted, r.tombstoneShape())}
	o.dropDeletedAdditions()
	o.index(r.dst.count)
	if r.weighted {
		var sums sumBuilder
		o.sums = sums.add([]wide{{}}, o.added.weight)
	}
	return o
}

func (r *relation) sortedChanges(sets []edgeSet, s shape) (all block) {
	var n int64
	for i := range sets {
		n += sets[i].edges.Len()
	}
	sorter := newMemorySorter(s, n)
	var b block
	for i := range sets {
		for first := int64(0); first < sets[i].edges.Len(); first += scanBlock {
			b.reset()
			sets[i].appendTo(&b, first, min(scanBlock, sets[i].edges.Len()-first))
			checkEnds(b.src, r.src)
			checkEnds(b.dst, r.dst)
			if err := sorter.add(&b); err != nil {
				mapped.Fail(err)
			}
		}
	}
	for i, f := range b.fields() {
		if len(*f) > 0 {
			*all.fields()[i] = make([]int64, 0, n)
		}
	}
	err := sorter.drain(context.Background(), func(b *block) error {
		all.append(b, 0, b.len())
		return nil
	})
	if err != nil {
		mapped.Fail(err)
	}
	return all
}

// dropDeletedAdditions drops the edges that were both added and deleted.
func (o *overlay) dropDeletedAdditions() {
	added, deleted := &o.added, &o.deleted
	if added.len() == 0 || deleted.len() == 0 {
		return
	}
	lives, ofBase := make([]bool, added.len()), make([]bool, deleted.len())
	fill(lives, true)
	a := 0
	for d, dst := range deleted.dst {
		for a < added.len() && (added.dst[a] < dst || added.dst[a] == dst && added.order(a).before(deleted.order(d))) {
			a++
		}
		if ofBase[d] = a == added.len() || added.id[a] != deleted.id[d]; !ofBase[d] {
			lives[a] = false
		}
	}
	added.keep(lives)
	deleted.keep(ofBase)
}

// index fills touched and changes, which find a node's edges in added and deleted.
func (o *overlay) index(nodes int64) {
	added, deleted := append(o.added.dst, nodes), append(o.deleted.dst, nodes) //nolint:gocritic // both are dropped below
	o.touched = make([]touchedWord, nodes/64+1)
	for a, d := 0, 0; ; {
		o.changes = append(o.changes, change{added: uint32(a), deleted: uint32(d)})
		node := min(added[a], deleted[d])
		if node == nodes {
			break
		}
		w := &o.touched[node/64]
		if w.nodes == 0 {
			w.before = uint32(len(o.changes) - 1)
		}
		w.nodes |= 1 << (node % 64)
		for added[a] == node {
			a++
		}
		for deleted[d] == node {
			d++
		}
	}
	o.merged = make([]atomic.Pointer[mergedColumn], len(o.changes))
	o.added.dst, o.deleted.dst, o.deleted.src = nil, nil, nil
}

// find returns a node's place in changes, and 1 if it has one or else 0.
func (o *overlay) find(node int64) (place, found int) {
	w, bit := o.touched[uint64(node)/64], uint64(node)%64
	return int(w.before) + bits.OnesCount64(w.nodes&(1<<bit-1)), int(w.nodes >> bit & 1)
}

// netBefore returns how many of a node's added edges c covers, minus how many of its deleted edges c covers.
func (o *overlay) netBefore(place int, c cutoff) int64 {
	count := func(times []int64) int {
		return sort.Search(len(times), func(i int) bool { return !c.covers(times[i]) })
	}
	from, to := o.changes[place], o.changes[place+1]
	return int64(count(o.added.time[from.added:to.added]) - count(o.deleted.time[from.deleted:to.deleted]))
}

// onlyAppends reports whether a node's changes all come after the base's edges.
func (r reader) onlyAppends(from, to change) bool {
	return from.deleted == to.deleted && (!r.timed() || r.overlay.added.time[from.added] >= r.base.times.last)
}

// merge lays out a touched node's column, whose edges in the base are those from
// start up to end.
func (r reader) merge(place int, start, end int64) layout {
	o := r.overlay
	m := o.merged[place].Load()
	if m != nil {
		return layout{runs: m.runs, runSums: &m.runSums}
	}
	var b layoutBuilder
	at, to := o.changes[place], o.changes[place+1]
	for at != to {
		a, d := int(at.added), int(at.deleted)
		if at.deleted == to.deleted || at.added < to.added && o.added.order(a).before(o.deleted.order(d)) {
			pos := r.base.seek(start, end, o.added.order(a))
			b.add(start, pos-start)
			b.add(r.addedAt+int64(a), 1)
			start, at.added = pos, at.added+1
			continue
		}
		pos := r.base.seek(start, end, o.deleted.order(d))
		if pos == end || r.base.order(pos) != o.deleted.order(d) {
			inconsistent("an edge that was deleted is not in its column")
		}
		b.add(start, pos-start)
		start, at.deleted = pos+1, at.deleted+1
	}
	b.add(start, end-start)
	m = &mergedColumn{runs: b.finish()}
	o.merged[place].Store(m)
	return layout{runs: m.runs, runSums: &m.runSums}
}

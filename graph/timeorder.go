package graph

import (
	"cmp"
	"slices"
	"sort"
)

// A timeOrder lists the nodes of a type by time and then number. Each part of the type is sorted by itself, so that
// a version shares the parts that it has in common with another. Its methods read the map.
type timeOrder struct {
	specs []nodePartSpec
	parts []sortedPart
}

type sortedPart struct {
	nodes []uint32
	// ranks has the rank of each among the nodes of this part and the earlier ones. The first part needs none.
	ranks []uint32
}

func (t *nodeType) buildTimeOrder() *timeOrder {
	return t.shared.timeOrders.of(t.Name).derive(t.object.Seq(), func(offered []*timeOrder) *timeOrder {
		o := &timeOrder{specs: t.Parts.Items}
		for _, other := range offered {
			if n := commonPrefix(o.specs, other.specs, (*nodePartSpec).sameTimes); n > len(o.parts) {
				o.parts = slices.Clip(other.parts[:n])
			}
		}
		for len(o.parts) < len(t.parts) {
			o.sortNextPart(t)
		}
		return o
	})
}

func (o *timeOrder) sortNextPart(t *nodeType) {
	from := &t.parts[len(o.parts)]
	times := from.times.appendTo(nil, 0, from.times.Len())
	part := sortedPart{nodes: make([]uint32, len(times))}
	for i := range part.nodes {
		part.nodes[i] = uint32(i)
	}
	slices.SortFunc(part.nodes, func(a, b uint32) int { return cmp.Or(cmp.Compare(times[a], times[b]), cmp.Compare(a, b)) })
	if len(o.parts) > 0 {
		part.ranks = make([]uint32, len(times))
	}
	for i := range part.ranks {
		part.ranks[i] = uint32(i)
	}
	for _, earlier := range o.parts {
		passed := 0
		for i, place := range part.nodes {
			rest := earlier.nodes[passed:]
			passed += countLeading(len(rest), func(j int) bool { return t.time(int64(rest[j])) <= times[place] })
			part.ranks[i] += uint32(passed)
		}
	}
	for i := range part.nodes {
		part.nodes[i] += uint32(from.first)
	}
	o.parts = append(o.parts, part)
}

// node returns the node that has a rank.
func (o *timeOrder) node(rank int64) int64 {
	for i := len(o.parts) - 1; i > 0; i-- {
		part := &o.parts[i]
		if rank < int64(part.ranks[0]) { // as is usual, since new nodes tend to be later
			continue
		}
		before, found := slices.BinarySearch(part.ranks, uint32(rank))
		if found {
			return int64(part.nodes[before])
		}
		rank -= int64(before)
	}
	return int64(o.parts[0].nodes[rank])
}

// count counts the nodes for which holds is true, which must all come first.
func (o *timeOrder) count(holds func(node int64) bool) (n int64) {
	for _, part := range o.parts {
		if holds(int64(part.nodes[0])) {
			n += int64(sort.Search(len(part.nodes), func(i int) bool { return !holds(int64(part.nodes[i])) }))
		}
	}
	return n
}

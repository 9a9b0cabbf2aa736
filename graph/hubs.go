package graph

import (
	"math"
	"slices"
)

const (
	// hubDegree is how many eligible edges make a column worth an index, in a small subgraph. The threshold rises
	// by hubDegree for each sourcesPerHub nodes that would have to be looked up.
	hubDegree     = 1 << 12
	sourcesPerHub = 1 << 9
	// maxIndexed bounds the indexes of one relation in one sample, at 512 MiB.
	maxIndexed = 1 << 26
)

// hubs speeds up an induced sample that meets one large column many times. It indexes the column once, and then
// looks up each subgraph's nodes instead of reading the column again.
type hubs struct {
	sampled    []int64   // the nodes of the source type, in all subgraphs
	sampledSet hashTable // the same nodes as a set, built when first needed
	byNode     map[int64]*hub
	indexed    int

	sources []int64 // of the current subgraph, sorted; empty until they are needed
	ranks   []int64
}

type hub struct {
	scanned int64 // edges so far
	// index has source<<32|rank for the edges from sampled nodes, sorted. It is nil
	// until it is built.
	index []uint64
}

// indexFor returns the index of a node's column, or nil if the caller should scan its eligible edges. It builds the
// index once the scans add up to more than the column's length, so that narrow windows never pay for the whole
// column.
func (h *hubs) indexFor(c *columns, node int64, l layout, eligible int64) []uint64 {
	if h.byNode == nil {
		h.byNode = map[int64]*hub{}
	}
	column := h.byNode[node]
	if column == nil {
		column = new(hub)
		h.byNode[node] = column
	}
	column.scanned += eligible
	if column.index == nil && column.scanned > l.len() && l.len() <= math.MaxUint32 && h.indexed <= maxIndexed {
		column.index = h.build(c, l)
	}
	return column.index
}

// build indexes a column. It returns nil if that would pass maxIndexed.
func (h *hubs) build(c *columns, l layout) []uint64 {
	if h.sampledSet.slots == nil {
		h.sampledSet.reset(len(h.sampled))
		for _, node := range h.sampled {
			h.sampledSet.add(uint64(node), 0)
		}
	}
	index := []uint64{}
	c.eachSource(l, func(first int64, src []int64) {
		for i, node := range src {
			if h.indexed <= maxIndexed && h.sampledSet.find(uint64(node)).key != 0 {
				index = append(index, uint64(node)<<32|uint64(first+int64(i)))
				h.indexed++
			}
		}
	})
	if h.indexed > maxIndexed {
		return nil
	}
	slices.Sort(index)
	return index
}

// lookUp returns the ascending ranks, from lo up to hi, of the edges whose sources
// lie in the parts of sampled that make the current subgraph.
func (h *hubs) lookUp(index []uint64, parts []span, lo, hi int64) []int64 {
	if len(h.sources) == 0 {
		for _, part := range parts {
			h.sources = append(h.sources, h.sampled[part.start:part.end]...)
		}
		slices.Sort(h.sources)
		h.sources = slices.Compact(h.sources)
	}
	h.ranks = h.ranks[:0]
	for _, node := range h.sources {
		key := uint64(node) << 32
		at, _ := slices.BinarySearch(index, key|uint64(lo))
		for index = index[at:]; len(index) > 0 && index[0] < key|uint64(hi); index = index[1:] {
			h.ranks = append(h.ranks, int64(index[0]-key))
		}
	}
	slices.Sort(h.ranks)
	return h.ranks
}

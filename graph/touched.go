package graph

import "math/bits"

// touchedNodes gives the places of the nodes that a layer changes. Its size follows their number, not the graph's.
type touchedNodes struct {
	// Where many nodes are touched, words has a bit for each up to the last, and then an empty word.
	words []touchedWord

	// Where few are, filter has a bit for the hash of each, and places is asked only if that is set.
	filter []uint64
	shift  uint
	places hashTable
}

// A touchedWord says which of 64 nodes have changes.
type touchedWord struct {
	nodes  uint64
	before uint32 // how many earlier nodes have changes
}

// A touchedColumn is a node of a frontier that a layer changes.
type touchedColumn struct {
	i, place int32 // in the frontier, and among the touched nodes
	from, to change
}

// newTouchedNodes indexes some ascending nodes.
func newTouchedNodes(nodes []int64) (t touchedNodes) {
	if n := len(nodes); n > 0 && nodes[n-1]/64 <= 2*int64(n) {
		t.words = make([]touchedWord, nodes[n-1]/64+2)
		for place, node := range nodes {
			w := &t.words[node/64]
			if w.nodes == 0 {
				w.before = uint32(place)
			}
			w.nodes |= 1 << (node % 64)
		}
		return t
	}
	size := bits.Len(uint(32*len(nodes) + 63))
	t.filter = make([]uint64, 1<<size/64)
	t.shift = uint(64 - size)
	t.places.reset(len(nodes))
	for place, node := range nodes {
		bit := filterBit(node, t.shift)
		t.filter[bit/64] |= 1 << (bit % 64)
		t.places.add(uint64(node), uint64(place))
	}
	return t
}

func filterBit(node int64, shift uint) uint64 {
	return uint64(node) * 0x9e3779b97f4a7c15 >> (shift & 63)
}

// find returns those of nodes that are touched, with i and place set. It stores them in found, which needs one more
// element than nodes has. No branch of its passes over nodes depends on the data.
func (t *touchedNodes) find(nodes []int64, found []touchedColumn) []touchedColumn {
	n := 0
	if words := t.words; words != nil {
		for i, node := range nodes {
			found[n].i = int32(i)
			n += int(words[min(uint64(node)/64, uint64(len(words)-1))].nodes >> (uint64(node) % 64) & 1)
		}
		for k := range found[:n] {
			node := uint64(nodes[found[k].i])
			w := words[node/64]
			found[k].place = int32(w.before) + int32(bits.OnesCount64(w.nodes&(1<<(node%64)-1)))
		}
		return found[:n]
	}
	filter, shift := t.filter, t.shift
	for i, node := range nodes {
		bit := filterBit(node, shift)
		found[n].i = int32(i)
		n += int(filter[bit/64] >> (bit % 64) & 1)
	}
	kept := found[:0]
	for _, c := range found[:n] {
		if s := t.places.find(uint64(nodes[c.i])); s.key != 0 {
			kept = append(kept, touchedColumn{i: c.i, place: int32(s.value)})
		}
	}
	return kept
}

package tokenizer

import "math/bits"

// A pairTable maps two numbers to a third that is not zero. It never grows beyond its first size.
type pairTable struct {
	slots []pairSlot
	shift uint
}

type pairSlot struct{ key, value uint64 }

func newPairTable(n int) pairTable {
	size := bits.Len(uint(n + n/2 + 1))
	return pairTable{make([]pairSlot, 1<<size), uint(64 - size)}
}

// slot returns that of a pair, or the empty one that it would take.
func (t *pairTable) slot(a, b int32) *pairSlot {
	key := uint64(a)<<32 | uint64(b)
	for i := key * 0x9e3779b97f4a7c15 >> (t.shift & 63); ; i = (i + 1) & uint64(len(t.slots)-1) {
		if s := &t.slots[i]; s.key == key || s.value == 0 {
			return s
		}
	}
}

func (t *pairTable) put(a, b int32, value uint64) {
	*t.slot(a, b) = pairSlot{uint64(a)<<32 | uint64(b), value}
}

// A trie finds the keys that a text starts with. Its nodes are numbered, and it has two roots, 0 and 1.
type trie struct {
	edges pairTable // from a node and a byte to a node, and above that its id plus one
	nodes int32
}

func newTrie() *trie { return &trie{edges: newPairTable(1 << 10), nodes: 2} }

// add takes a key that is not empty.
func (t *trie) add(node int32, key string, id int32) {
	if need := int(t.nodes) + len(key); need+need/2 >= len(t.edges.slots) {
		old := t.edges.slots
		t.edges = newPairTable(2 * need)
		for _, s := range old {
			if s.value != 0 {
				t.edges.put(int32(s.key>>32), int32(s.key), s.value)
			}
		}
	}
	var s *pairSlot
	for i := range len(key) {
		s = t.edges.slot(node, int32(key[i]))
		if s.value == 0 {
			*s, t.nodes = pairSlot{uint64(node)<<32 | uint64(key[i]), uint64(t.nodes)}, t.nodes+1
		}
		node = int32(s.value)
	}
	s.value = uint64(node) | uint64(id+1)<<32
}

// step returns the node after a byte, or 0, and the id of the key that ends there, or -1.
func (t *trie) step(node int32, b byte) (next, id int32) {
	v := t.edges.slot(node, int32(b)).value
	return int32(v), int32(v>>32) - 1
}

// longest returns the longest key that text starts with; its size is 0 if there is none.
func (t *trie) longest(node int32, text []byte) (id int32, size int) {
	for i, b := range text {
		var found int32
		if node, found = t.step(node, b); node == 0 {
			break
		}
		if found >= 0 {
			id, size = found, i+1
		}
	}
	return id, size
}

package tokenizer

import (
	"cmp"
	"slices"
	"strings"
)

// A trie finds the keys that a text starts with. It is a double array: the child of a node for a byte
// is at the node's base plus that byte, if what is there names it as its parent. The root is node 0.
// Nodes are placed depth first, so the rare end of a key takes few cache lines.
type trie struct {
	nodes []trieNode
	free  int // no node before this is free, among those that may still be taken
}

type trieNode struct {
	base   int32
	parent int32 // -1 if the node is free
	id     int32 // of the key that ends here, or -1
}

// trieWindow is how far from the end of the array a free node is still sought.
const trieWindow = 512

// newTrie reorders the keys. An empty one is never found, and of equal ones the highest id counts.
func newTrie(keys []entry) *trie {
	slices.SortFunc(keys, func(a, b entry) int {
		return cmp.Or(strings.Compare(a.text, b.text), cmp.Compare(a.id, b.id))
	})
	t := &trie{nodes: make([]trieNode, 0, 3*len(keys)), free: 1}
	t.reserve(0)
	t.add(0, 0, keys)
	return t
}

// reserve makes room for every child of a base.
func (t *trie) reserve(base int) {
	for len(t.nodes) < base+256 {
		t.nodes = append(t.nodes, trieNode{parent: -1, id: -1})
	}
}

// add places what is below a node. The keys are in order, and share their first depth bytes.
func (t *trie) add(node int32, depth int, keys []entry) {
	for len(keys) > 0 && len(keys[0].text) == depth {
		t.nodes[node].id, keys = keys[0].id, keys[1:]
	}
	if len(keys) == 0 {
		return
	}
	labels, sizes := make([]byte, 0, 8), make([]int, 0, 8)
	for _, key := range keys {
		if b := key.text[depth]; len(labels) == 0 || b != labels[len(labels)-1] {
			labels, sizes = append(labels, b), append(sizes, 0)
		}
		sizes[len(sizes)-1]++
	}
	base := t.baseFor(labels)
	t.nodes[node].base = int32(base)
	for _, b := range labels {
		t.nodes[base+int(b)].parent = node
	}
	for i, b := range labels {
		t.add(int32(base+int(b)), depth+1, keys[:sizes[i]])
		keys = keys[sizes[i]:]
	}
}

// baseFor returns a base that has a free node for each of some bytes, which are in order.
func (t *trie) baseFor(labels []byte) int {
	t.free = max(t.free, len(t.nodes)-trieWindow)
	for t.free < len(t.nodes) && t.nodes[t.free].parent >= 0 {
		t.free++
	}
	for base := max(t.free-int(labels[0]), 0); ; base++ {
		t.reserve(base)
		if !slices.ContainsFunc(labels, func(b byte) bool { return t.nodes[base+int(b)].parent >= 0 }) {
			return base
		}
	}
}

// step returns the node after a byte, or 0, and the id of the key that ends there, or -1.
func (t *trie) step(node int32, b byte) (next, id int32) {
	next = t.nodes[node].base + int32(b)
	if child := &t.nodes[next]; child.parent == node {
		return next, child.id
	}
	return 0, -1
}

// longest returns the longest key that text starts with; its size is 0 if there is none.
func (t *trie) longest(text []byte) (id int32, size int) {
	var node, found int32
	for i, b := range text {
		node, found = t.step(node, b)
		if node == 0 {
			break
		}
		if found >= 0 {
			id, size = found, i+1
		}
	}
	return id, size
}

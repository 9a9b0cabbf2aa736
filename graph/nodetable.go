package graph

import (
	"math/bits"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A nodeTable maps nodes to their places in a sample. It is a hashTable for keys and values of 32 bits, which is half
// as large. On a graph too large for a dense table, its cache misses are the largest cost of a sample.
type nodeTable struct {
	slots []uint64 // the node above its place plus one, or zero if empty
	shift uint
	homes [prefetchStep]int64
}

const (
	cachedSlots  = 1 << 15 // a table of up to this many stays in the CPU's cache
	prefetchStep = 32
)

// reset empties the table and makes room for n nodes.
func (t *nodeTable) reset(n int) {
	size := bits.Len(uint(2*n + 7))
	t.shift = uint(64 - size)
	if 1<<size > cap(t.slots) {
		t.slots = mapped.Large(1 << size)
		return
	}
	t.slots = t.slots[:1<<size]
	clear(t.slots)
}

func (t *nodeTable) home(node uint64) uint64 { return node * 0x9e3779b97f4a7c15 >> (t.shift & 63) }

// prefetch starts loading the slots of the step that follows nodes[i], if a step begins there and the table is large.
func (t *nodeTable) prefetch(nodes []int64, i int) {
	if i%prefetchStep == 0 && len(t.slots) > cachedSlots {
		t.prefetchAll(nodes[min(i+prefetchStep, len(nodes)):min(i+2*prefetchStep, len(nodes))])
	}
}

func (t *nodeTable) prefetchAll(nodes []int64) {
	for i, node := range nodes {
		t.homes[i] = int64(t.home(uint64(node)))
	}
	mapped.PrefetchCells(t.slots, t.homes[:len(nodes)], 8)
}

// find returns the slot that has a node, or the empty one where it belongs.
func (t *nodeTable) find(node uint64) *uint64 {
	mask := uint64(len(t.slots) - 1)
	for i := t.home(node); ; i = (i + 1) & mask {
		if s := &t.slots[i]; *s == 0 || *s>>32 == node {
			return s
		}
	}
}

// add returns the place of a node, which becomes place if the node is new.
func (t *nodeTable) add(node, place uint64) uint64 {
	s := t.find(node)
	if *s == 0 {
		*s = node<<32 | (place + 1)
	}
	return uint64(uint32(*s)) - 1
}

// place returns the place of a node, or -1.
func (t *nodeTable) place(node uint64) int64 { return int64(uint32(*t.find(node))) - 1 }

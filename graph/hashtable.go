package graph

import "math/bits"

// A hashTable maps integers to integers, with open addressing. It is sized for
// one use at a time, so that a small use stays in the cache.
type hashTable struct {
	slots []slot
	shift uint
}

type slot struct {
	key   uint64 // plus one, so that zero is an empty slot
	value uint64
}

// reset empties the table and makes room for n keys.
func (t *hashTable) reset(n int) {
	size := bits.Len(uint(2*n + 7))
	t.slots = resize(t.slots[:0], 1<<size)
	t.shift = uint(64 - size)
	clear(t.slots)
}

// find returns the slot that has key, or the empty one where it belongs.
func (t *hashTable) find(key uint64) *slot {
	mask := uint64(len(t.slots) - 1)
	for i := key * 0x9e3779b97f4a7c15 >> (t.shift & 63); ; i = (i + 1) & mask {
		if s := &t.slots[i]; s.key == 0 || s.key == key+1 {
			return s
		}
	}
}

// add returns the value of key, which becomes value if the key is new.
func (t *hashTable) add(key, value uint64) uint64 {
	s := t.find(key)
	if s.key == 0 {
		s.key, s.value = key+1, value
	}
	return s.value
}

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

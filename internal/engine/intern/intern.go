// Package intern numbers byte strings in order of first appearance. It holds
// them without pointers, in their own bytes plus 20 to 30 more each.
package intern

import (
	"bytes"
	"hash/maphash"
	"math"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
)

// maxLen is the most strings that a Table holds.
const maxLen int64 = math.MaxUint32

// A Table is a set of numbered strings. The zero value is empty.
type Table struct {
	seed  maphash.Seed
	bytes []byte
	ends  []int64
	slots []uint64 // open addressing: 32 bits of hash, then the number plus one
}

// Len is the number of strings.
func (t *Table) Len() int64 { return int64(len(t.ends)) }

// Size is about how many bytes the strings take.
func (t *Table) Size() int64 { return int64(len(t.bytes)) + 30*t.Len() }

// Reset empties the table, and keeps its memory.
func (t *Table) Reset() {
	t.bytes = t.bytes[:0]
	t.ends = t.ends[:0]
	clear(t.slots)
}

// At returns string i, which the caller must not change.
func (t *Table) At(i int64) []byte {
	if i == 0 {
		return t.bytes[:t.ends[0]]
	}
	return t.bytes[t.ends[i-1]:t.ends[i]]
}

// Add returns the number of s, adding a copy if it is new. It fails if the
// table or the memory is full.
func (t *Table) Add(s []byte) (_ int64, err error) {
	if len(t.ends) >= len(t.slots)/4*3 {
		if err := memory.Check(2 * 8 * int64(len(t.slots))); err != nil {
			return 0, err
		}
		t.grow()
	}
	hash := maphash.Bytes(t.seed, s)
	n, slot := t.probe(s, hash)
	if n >= 0 {
		return n, nil
	}
	if t.Len() == maxLen {
		return 0, errs.New(errs.ErrInvalid, "there are more keys than the limit of %d", maxLen)
	}
	if t.bytes, err = memory.Grow(t.bytes, len(s)); err == nil {
		t.ends, err = memory.Grow(t.ends, 1)
	}
	if err != nil {
		return 0, err
	}
	t.bytes = append(t.bytes, s...)
	t.ends = append(t.ends, int64(len(t.bytes)))
	t.slots[slot] = hash<<32 | uint64(len(t.ends))
	return t.Len() - 1, nil
}

// Find returns the number of s, or -1.
func (t *Table) Find(s []byte) int64 {
	if len(t.slots) == 0 {
		return -1
	}
	n, _ := t.probe(s, maphash.Bytes(t.seed, s))
	return n
}

// FindAll is Find for each of some strings. It takes them through the table a step at a time, so that their cache
// misses overlap.
func (t *Table) FindAll(texts [][]byte, numbers []int64) {
	const step = 128
	var hashes [step]uint64
	var places [step]int64
	var stored [step][]byte
	mask := uint64(len(t.slots) - 1)
	for ; len(t.slots) > 0 && len(texts) > 1; texts, numbers = texts[min(step, len(texts)):], numbers[min(step, len(texts)):] {
		some := texts[:min(step, len(texts))]
		for i, s := range some {
			hashes[i] = maphash.Bytes(t.seed, s)
			places[i] = int64(hashes[i] & mask)
		}
		mapped.PrefetchCells(t.slots, places[:len(some)], 8)
		for i := range some {
			at := uint64(places[i])
			for t.slots[at] != 0 && t.slots[at]>>32 != hashes[i]&math.MaxUint32 {
				at = (at + 1) & mask
			}
			places[i] = max(int64(uint32(t.slots[at]))-1, 0)
		}
		for i := 0; i < len(some) && len(t.ends) > 0; i++ {
			stored[i] = t.At(places[i])
		}
		mapped.PrefetchRows(stored[:len(some)])
		for i, s := range some {
			if numbers[i] = places[i]; len(t.ends) == 0 || !bytes.Equal(stored[i], s) {
				numbers[i], _ = t.probe(s, hashes[i])
			}
		}
	}
	for i, s := range texts {
		numbers[i] = t.Find(s)
	}
}

// probe returns the number of s, or else -1 and the free slot for it.
func (t *Table) probe(s []byte, hash uint64) (n int64, free uint64) {
	mask := uint64(len(t.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		slot := t.slots[i]
		if n = int64(uint32(slot)) - 1; slot == 0 || slot>>32 == hash&math.MaxUint32 && bytes.Equal(t.At(n), s) {
			return n, i
		}
	}
}

func (t *Table) grow() {
	if t.slots == nil {
		t.seed = maphash.MakeSeed()
	}
	old := t.slots
	t.slots = make([]uint64, max(64, 2*len(old)))
	mask := uint64(len(t.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		hash := slot >> 32
		if mask > math.MaxUint32 { // the slot keeps too few bits
			hash = maphash.Bytes(t.seed, t.At(int64(uint32(slot))-1))
		}
		i := hash & mask
		for t.slots[i] != 0 {
			i = (i + 1) & mask
		}
		t.slots[i] = slot
	}
}

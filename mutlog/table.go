package mutlog

import (
	"encoding/binary"
	"math/bits"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/rng"
	"github.com/ladle/ladle/store"
)

// A table is a dict's changes over some revisions, read in place: entries in order
// of rank, and then a hash index of them.
type table struct {
	tableSpec
	chunks []store.Chunk
	bytes  *mapped.Array
}

type tableSpec struct {
	Chunks int64  `msgpack:"chunks"`
	Bytes  uint64 `msgpack:"bytes"` // of the entries
	Slots  uint64 `msgpack:"slots"`
	// First is the least rank that was given out during those revisions.
	First uint64 `msgpack:"first"`
}

// An entry is a key with its value. An entry with no value is a deletion. The rank is the key's place in insertion
// order: it lasts until the key is deleted, and is never reused.
type entry struct {
	rank       uint64
	key, value []byte
}

func (e entry) size() uint64 { return uint64(len(e.key) + len(e.value) + usualEntryHead) }

const (
	// A slot is zero if it is empty. Otherwise it has an entry's offset plus one, above the low eight bits of its
	// key's hash.
	slotBytes      = 6
	maxTableBytes  = 1<<40 - 1
	usualEntryHead = 5
	maxEntryHead   = 3 * binary.MaxVarintLen64
)

// hashKey takes a seed, so that no choice of keys is slow in every dict.
func hashKey[T string | []byte](seed uint64, key T) uint64 {
	hash := rng.Derive(seed, uint64(len(key)))
	for len(key) > 0 {
		var word [8]byte
		key = key[copy(word[:], key):]
		hash = rng.Mix(hash ^ binary.LittleEndian.Uint64(word[:]))
	}
	return hash
}

func firstSlot(hash, slots uint64) uint64 {
	slot, _ := bits.Mul64(hash, slots)
	return slot
}

// slotOf returns the slot of the entry at an offset.
func slotOf(hash, at uint64) [slotBytes]byte {
	var word [8]byte
	binary.LittleEndian.PutUint64(word[:], (at+1)<<8|hash&0xff)
	return [slotBytes]byte(word[:])
}

func openTable(o *store.Object, spec tableSpec, chunks []store.Chunk) (table, error) {
	if spec.Bytes > maxTableBytes || spec.Slots > maxTableBytes || spec.Slots == 0 {
		return table{}, errMalformed
	}
	t := table{tableSpec: spec, chunks: chunks, bytes: mapped.NewArray(int64(spec.Bytes+slotBytes*spec.Slots), 1)}
	return t, o.Map(t.bytes, chunks)
}

// The methods below read the map.

// head reads the rank and the lengths of the entry at an offset, and returns where
// its key starts.
func (t *table) head(at uint64) (rank, keyAt, keyBytes, valueBytes uint64) {
	var buf [maxEntryHead]byte
	n := min(maxEntryHead, t.Bytes-min(at, t.Bytes))
	d := decoder{rest: t.bytes.Append(buf[:0], at, n)}
	rank = d.uvarint()
	keyBytes = d.uvarint()
	valueBytes = d.uvarint()
	keyAt = at + n - uint64(len(d.rest))
	if d.failed || keyBytes > maxKeyBytes || valueBytes > maxValueBytes || keyAt+keyBytes+valueBytes > t.Bytes {
		mapped.Fail(mapped.Inconsistent("an entry of a table is malformed"))
	}
	return rank, keyAt, keyBytes, valueBytes
}

// A tableHit locates a key's entry in a table. A value of zero bytes means that the key was deleted.
type tableHit struct{ rank, valueAt, valueBytes uint64 }

// prefetch starts loading the slot that find will read first.
func (t *table) prefetch(hash uint64) {
	t.bytes.Prefetch([]int64{int64(t.Bytes + firstSlot(hash, t.Slots)*slotBytes)})
}

// find returns the last entry for a key.
func (t *table) find(key string, hash uint64) (tableHit, bool) {
	const step = 8
	var slots [step*slotBytes + 2]byte
	var buf [64]byte
	for slot, tried := firstSlot(hash, t.Slots), uint64(0); tried < t.Slots; {
		n := min(step, t.Slots-slot)
		t.bytes.Append(slots[:0], t.Bytes+slot*slotBytes, n*slotBytes)
		for i := range n {
			word := binary.LittleEndian.Uint64(slots[i*slotBytes:]) & (1<<(8*slotBytes) - 1)
			if word == 0 {
				return tableHit{}, false
			}
			if byte(word) != byte(hash) {
				continue
			}
			rank, keyAt, keyBytes, valueBytes := t.head(word>>8 - 1)
			if keyBytes == uint64(len(key)) && string(t.bytes.Append(buf[:0], keyAt, keyBytes)) == key {
				return tableHit{rank, keyAt + keyBytes, valueBytes}, true
			}
		}
		slot, tried = slot+n, tried+n
		if slot == t.Slots {
			slot = 0
		}
	}
	return tableHit{}, false
}

// read returns copies of some entries from an offset on, and the offset after them.
func (t *table) read(at uint64, entries []entry) ([]entry, uint64) {
	const step = 16 << 10
	_, keyAt, keyBytes, valueBytes := t.head(at)
	n := max(min(step, t.Bytes-at), keyAt-at+keyBytes+valueBytes)
	for rest := t.bytes.Append(make([]byte, 0, n), at, n); ; {
		d := decoder{rest: rest}
		rank := d.uvarint()
		keyBytes := d.uvarint()
		valueBytes := d.uvarint()
		e := entry{rank, d.take(keyBytes), d.take(valueBytes)}
		if d.failed {
			return entries, at + n - uint64(len(rest))
		}
		entries, rest = append(entries, e), d.rest
	}
}

package tensor

import (
	"encoding/binary"
	"hash/fnv"
	"math"
	"math/bits"
	"slices"
	"strconv"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/rng"
)

// A keyKind says what names a tensor's rows. Without one, a row's key is its number.
type keyKind string

const (
	intKeys  keyKind = "int"
	textKeys keyKind = "text"
)

// keyEntryBytes is the size of an entry of the key index: a hash, and a row.
const keyEntryBytes = 16

// A keyTable maps rows to keys and back, in place.
type keyTable struct {
	kind         keyKind
	values, text *mapped.Rows
	index        []*mapped.Rows // each sorted by hash
}

func (o *runOpener) openKeys(l *layout, rows int64) keyTable {
	if l.KeyKind == "" {
		return keyTable{}
	}
	o.expect(l.KeyKind == intKeys || l.KeyKind == textKeys, "keys")
	return keyTable{
		kind: l.KeyKind, values: o.open(l.keys, rows, 8), text: o.openAll(l.keyText, 1),
		index: o.openIndex(l.keyIndex, keyEntryBytes, rows),
	}
}

// hashInt is a bijection, so no two integer keys have the same hash.
func hashInt(key int64) uint64 { return rng.Mix(uint64(key)) }

func hashText(key []byte) uint64 {
	h := fnv.New64a()
	_, _ = h.Write(key) // it cannot fail
	return rng.Mix(h.Sum64())
}

func keyEntry(index *mapped.Rows, i int64) (hash uint64, row int64) {
	var entry [keyEntryBytes]byte
	index.Read(entry[:], i)
	return binary.LittleEndian.Uint64(entry[:]), int64(binary.LittleEndian.Uint64(entry[8:]))
}

// searchHash returns the first entry whose hash is at least the given one. Hashes are spread evenly, so it starts
// with a few steps of interpolation search. Binary search then bounds the time.
func searchHash(index *mapped.Rows, hash uint64) int64 {
	low, high := int64(0), index.Len()
	for step, lowHash, highHash := 0, uint64(0), uint64(math.MaxUint64); low < high; step++ {
		i := low + (high-low)/2
		if step < 8 && hash < highHash {
			upper, lower := bits.Mul64(hash-lowHash, uint64(high-low))
			guess, _ := bits.Div64(upper, lower, highHash-lowHash)
			i = low + int64(guess)
		}
		if found, _ := keyEntry(index, i); found < hash {
			low, lowHash = i+1, found
		} else {
			high, highHash = i, found
		}
	}
	return low
}

// find returns the row whose key has the given hash, or -1. For text keys it also compares the text.
func (k *keyTable) find(hash uint64, text []byte) int64 {
	for _, index := range k.index {
		for i := searchHash(index, hash); i < index.Len(); i++ {
			found, row := keyEntry(index, i)
			if found != hash {
				break
			}
			if k.kind == intKeys && hashInt(int64(k.values.Uint(row))) == hash || k.kind == textKeys && k.textOf(row) == string(text) {
				return row
			}
		}
	}
	return -1
}

func (k *keyTable) textOf(row int64) string {
	var start uint64
	if row > 0 {
		start = k.values.Uint(row - 1)
	}
	size := k.values.Uint(row) - start
	if size > maxKeyBytes {
		inconsistent("the key of row %d has an impossible length", row)
	}
	text := make([]byte, size)
	k.text.ReadAt(text, int64(start))
	return string(text)
}

// rowOfInt and rowOfText return -1 for an unknown key. An integer and its decimal text are
// the same key.
func (t *Tensor) rowOfInt(key int64) int64 {
	switch {
	case t.keys.kind == intKeys:
		return t.keys.find(hashInt(key), nil)
	case t.keys.kind == textKeys:
		return t.rowOfText(strconv.FormatInt(key, 10))
	case key >= t.Len():
		return -1
	}
	return max(key, -1)
}

func (t *Tensor) rowOfText(key string) int64 {
	if t.keys.kind == textKeys {
		return t.keys.find(hashText([]byte(key)), []byte(key))
	}
	if n, err := strconv.ParseInt(key, 10, 64); err == nil && strconv.FormatInt(n, 10) == key {
		return t.rowOfInt(n)
	}
	return -1
}

// Keyed reports whether the tensor has a key index. Without one, a row's key is its number.
func (t *Tensor) Keyed() bool { return t.keys.kind != "" }

// Find returns the rows that have some keys. An integer and its decimal text are the same key. An unknown key is
// store.ErrNotFound.
func (t *Tensor) Find(keys Keys) ([]int64, error) {
	if err := keys.check(); err != nil {
		return nil, err
	}
	rows := make([]int64, keys.Len())
	err := t.read(func() {
		for i, key := range keys.Ints {
			rows[i] = t.rowOfInt(key)
		}
		for i, key := range keys.Text {
			rows[i] = t.rowOfText(key)
		}
	})
	if i := slices.Index(rows, -1); err == nil && i >= 0 {
		err = notFound("%s has no key %s", t, keys.format(i))
	}
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// Keys returns the keys of some rows.
func (t *Tensor) Keys(rows []int64) (keys Keys, err error) {
	if rows, err = t.resolve(rows); err != nil {
		return Keys{}, err
	}
	if t.keys.kind == textKeys {
		keys.Text = make([]string, len(rows))
	} else {
		keys.Ints = append([]int64{}, rows...)
	}
	err = t.read(func() {
		if t.keys.kind == intKeys {
			t.keys.values.Gather(mapped.Bytes(keys.Ints), rows)
		}
		for i := range keys.Text {
			keys.Text[i] = t.keys.textOf(rows[i])
		}
	})
	if err != nil {
		return Keys{}, err
	}
	return keys, nil
}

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

// A hashSearch looks for the first entry of an index whose hash is at least the given one. Hashes are spread evenly,
// so it starts with a few steps of interpolation search. Binary search then bounds the time.
type hashSearch struct {
	hash, lowHash, highHash uint64
	low, high               int64
	steps                   int
}

func newHashSearch(index *mapped.Rows, hash uint64) hashSearch {
	return hashSearch{hash: hash, highHash: math.MaxUint64, high: index.Len()}
}

// next returns the entry that the next step reads.
func (s *hashSearch) next() int64 {
	if s.steps >= 8 || s.hash >= s.highHash {
		return s.low + (s.high-s.low)/2
	}
	upper, lower := bits.Mul64(s.hash-s.lowHash, uint64(s.high-s.low))
	guess, _ := bits.Div64(upper, lower, s.highHash-s.lowHash)
	return s.low + int64(guess)
}

func (s *hashSearch) step(index *mapped.Rows) {
	i := s.next()
	if found, _ := keyEntry(index, i); found < s.hash {
		s.low, s.lowHash = i+1, found
	} else {
		s.high, s.highHash = i, found
	}
	s.steps++
}

func searchHash(index *mapped.Rows, hash uint64) int64 {
	s := newHashSearch(index, hash)
	for s.low < s.high {
		s.step(index)
	}
	return s.low
}

// load is a hint that keys with these hashes will be looked up. It makes their searches together, and asks the disk
// for the pages of each step at once.
func (k *keyTable) load(hashes []uint64) {
	var rows, entries []int64
	for _, index := range k.index {
		searches := make([]hashSearch, len(hashes))
		for i, hash := range hashes {
			searches[i] = newHashSearch(index, hash)
		}
		for len(searches) > 0 && index.Len() > 0 {
			entries = entries[:0]
			for i := range searches {
				entries = append(entries, searches[i].next())
			}
			index.Load(entries)
			open := searches[:0]
			for _, s := range searches {
				s.step(index)
				if s.low < s.high {
					open = append(open, s)
				} else if found, row := keyEntry(index, min(s.low, index.Len()-1)); found == s.hash {
					rows = append(rows, row)
				}
			}
			searches = open
		}
	}
	k.values.Load(rows)
	if k.kind == textKeys {
		for i, row := range rows {
			rows[i] = int64(k.values.Uint(row)) - 1 // the key's last byte
		}
		k.text.Load(rows)
	}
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

// keysPerLoad is how many keys' pages are asked for at once.
const keysPerLoad = 1 << 10

// hashes returns the hashes that the keys from lo up to hi have in this table.
func (k *keyTable) hashes(keys Keys, lo, hi int) (hashes []uint64) {
	for i := lo; i < hi; i++ {
		switch {
		case k.kind == intKeys && len(keys.Text) == 0:
			hashes = append(hashes, hashInt(keys.Ints[i]))
		case k.kind == intKeys:
			n, _ := strconv.ParseInt(keys.Text[i], 10, 64) // a wrong hash only wastes the hint
			hashes = append(hashes, hashInt(n))
		case len(keys.Text) == 0:
			hashes = append(hashes, hashText(strconv.AppendInt(nil, keys.Ints[i], 10)))
		default:
			hashes = append(hashes, hashText([]byte(keys.Text[i])))
		}
	}
	return hashes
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
		for i := range rows {
			if i%keysPerLoad == 0 && t.Keyed() && mapped.Faulting() {
				t.keys.load(t.keys.hashes(keys, i, min(i+keysPerLoad, len(rows))))
			}
			if len(keys.Text) > 0 {
				rows[i] = t.rowOfText(keys.Text[i])
			} else {
				rows[i] = t.rowOfInt(keys.Ints[i])
			}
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

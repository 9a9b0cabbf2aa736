package graph

import (
	"cmp"
	"hash/crc32"
	"math"

	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/edgefile"
)

// A keyTable maps the places of a run of nodes to keys and back, in place.
type keyTable struct {
	bytes, offsets, index array
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func hashKey(key []byte) uint64 { return uint64(crc32.Checksum(key, castagnoli)) }

// keys writes count keys, which each passes to its argument. It calls each twice.
func (c *chunkWriter) keys(dir string, count int64, each func(fn func(key []byte)) error) (*keysSpec, error) {
	var size int64
	if err := each(func(key []byte) { size += int64(len(key)) }); err != nil {
		return nil, err
	}

	// Write the keys, and sort their hashes meanwhile.
	sorter := spill.NewSorter(spill.SortOptions{Dir: dir, Width: 1, Shift: 32, RunWords: nodeRunWords})
	defer sorter.Close()
	bytes := c.array(size, math.MaxUint8)
	offsets := c.array(count+1, uint64(size))
	offsets.add(0)
	var place, end uint64
	err := each(func(key []byte) {
		bytes.addBytes(key)
		end += uint64(len(key))
		offsets.add(end)
		if c.err == nil {
			c.err = sorter.Add([]uint64{hashKey(key)<<32 | place})
		}
		place++
	})
	if err = cmp.Or(err, c.err); err != nil {
		return nil, err
	}
	spec := &keysSpec{Bytes: *bytes.finish(), Offsets: *offsets.finish()}

	index := c.array(count, math.MaxUint32, largestBelow(count))
	err = sorter.Drain(c.ctx, func(entries []uint64) error {
		for _, entry := range entries {
			index.add(entry>>32, entry&math.MaxUint32)
		}
		return c.err
	})
	spec.Index = *index.finish()
	return spec, err
}

func (o *arrayOpener) openKeys(spec *keysSpec, count int64) keyTable {
	if !o.expect(spec != nil, "keys") {
		return keyTable{}
	}
	return keyTable{
		bytes:   o.open("keys", &spec.Bytes, 1, -1),
		offsets: o.open("key offsets", &spec.Offsets, 1, count+1),
		index:   o.open("key index", &spec.Index, 2, count),
	}
}

// append appends the key at a place to dst.
func (t *keyTable) append(dst []byte, place int64) []byte {
	start, end := uint64(t.offsets.at(place)), uint64(t.offsets.at(place+1))
	if end-start > edgefile.MaxKeyBytes {
		inconsistent("the offsets of its keys are out of order")
	}
	return t.bytes.Append(dst, start, end-start)
}

// find returns the place of a key that has the given hash, or -1.
func (t *keyTable) find(key []byte, hash uint64) int64 {
	hashes, places := t.index.fields[0], t.index.fields[1]
	var scratch [64]byte
	for i := t.seek(hash); i < int(t.index.Len()) && t.index.Get(uint64(i), hashes) == hash; i++ {
		if place := int64(t.index.Get(uint64(i), places)); string(t.append(scratch[:0], place)) == string(key) {
			return place
		}
	}
	return -1
}

// seek returns the first record of the index whose hash is not below the given one. The hashes are spread evenly, so
// a few guesses come close, and touch fewer pages than a binary search would.
func (t *keyTable) seek(hash uint64) int {
	n := int(t.index.Len())
	perHash := float64(n) / (1 << 32)
	at := min(int(float64(hash)*perHash), n-1)
	for range 2 {
		off := int64(hash) - t.index.at(int64(at))
		at = min(max(at+int(float64(off)*perHash), 0), n-1)
	}
	isBelow := func(i int) bool { return uint64(t.index.at(int64(i))) < hash }
	if isBelow(at) {
		return at + countLeading(n-at, func(i int) bool { return isBelow(at + i) })
	}
	return at - countLeading(at, func(i int) bool { return !isBelow(at - 1 - i) })
}

package graph

import (
	"hash/crc32"
	"math"
	"slices"
	"sort"

	"github.com/ladle/ladle/internal/format/edgefile"
)

// A keyTable maps the places of a run of nodes to keys and back, in place.
type keyTable struct {
	bytes, offsets, index array
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func hashKey(key []byte) uint64 { return uint64(crc32.Checksum(key, castagnoli)) }

func (c *chunkWriter) keys(count int64, key func(place int64) []byte) *keysSpec {
	var size int64
	order := make([]uint64, count)
	for place := range count {
		size += int64(len(key(place)))
		order[place] = hashKey(key(place))<<32 | uint64(place)
	}
	slices.Sort(order)

	bytes := c.array(size, math.MaxUint8)
	offsets := c.array(count+1, uint64(size))
	offsets.add(0)
	var end uint64
	for place := range count {
		for _, b := range key(place) {
			bytes.add(uint64(b))
		}
		end += uint64(len(key(place)))
		offsets.add(end)
	}
	index := c.array(count, math.MaxUint32, largestBelow(count))
	for _, entry := range order {
		index.add(entry>>32, entry&math.MaxUint32)
	}
	return &keysSpec{Bytes: *bytes.finish(), Offsets: *offsets.finish(), Index: *index.finish()}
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
	n := int(t.index.Len())
	var scratch [64]byte
	i := sort.Search(n, func(i int) bool { return t.index.Get(uint64(i), hashes) >= hash })
	for ; i < n && t.index.Get(uint64(i), hashes) == hash; i++ {
		if place := int64(t.index.Get(uint64(i), places)); string(t.append(scratch[:0], place)) == string(key) {
			return place
		}
	}
	return -1
}

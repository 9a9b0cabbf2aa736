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
	sorter.Reserve(count)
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

// guessAll gives, for each hash, the place of the first key that has it, or -1. It takes all the hashes through the
// table a step at a time, so that their cache misses overlap, and leaves those keys in the cache. got is scratch.
func (t *keyTable) guessAll(hashes []uint64, places, got []int64) {
	for i, hash := range hashes {
		places[i] = t.towards(hash, 0, 0)
	}
	for range 3 {
		t.index.Gather(places, t.index.fields[0], t.index.fields[0], got, got)
		for i, hash := range hashes {
			places[i] = t.towards(hash, places[i], got[i])
		}
	}
	found := got[:0]
	for i, hash := range hashes {
		at := int64(t.seekFrom(hash, int(places[i])))
		if places[i] = -1; at < t.index.Len() && uint64(t.index.at(at)) == hash {
			places[i] = int64(t.index.Get(uint64(at), t.index.fields[1]))
			found = append(found, places[i])
		}
	}
	t.bytes.gatherWithin(found[:t.offsets.gatherWithin(found, found)], found)
}

// towards guesses where the index has a hash, from a record that has another. The hashes are spread evenly, so a few
// guesses come close, and touch fewer pages than a binary search would.
func (t *keyTable) towards(hash uint64, at, there int64) int64 {
	n := t.index.Len()
	return min(max(at+int64(float64(int64(hash)-there)*float64(n)/(1<<32)), 0), n-1)
}

// seek returns the first record of the index whose hash is not below the given one.
func (t *keyTable) seek(hash uint64) int {
	at := t.towards(hash, 0, 0)
	for range 2 {
		at = t.towards(hash, at, t.index.at(at))
	}
	return t.seekFrom(hash, int(at))
}

func (t *keyTable) seekFrom(hash uint64, at int) int {
	isBelow := func(i int) bool { return uint64(t.index.at(int64(i))) < hash }
	if isBelow(at) {
		return at + countLeading(int(t.index.Len())-at, func(i int) bool { return isBelow(at + i) })
	}
	return at - countLeading(at, func(i int) bool { return !isBelow(at - 1 - i) })
}

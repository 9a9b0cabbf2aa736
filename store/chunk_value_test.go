package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"testing"
)

// formatOneValue stores a chunk as format 1 does.
func formatOneValue(c Chunk, data []byte) []byte {
	value := bytes.Clone(data)
	var i uint64
	for block := range slices.Chunk(data, 64<<10) {
		sum := crc32.Checksum(slices.Concat([]byte("chunks"), key(c.id, i), block), castagnoli)
		value = binary.LittleEndian.AppendUint32(value, sum)
		i++
	}
	return binary.LittleEndian.AppendUint64(value, uint64(len(data)))
}

func randomChunk(size int) (Chunk, []byte) {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return Chunk{id: 7, size: int64(size)}, data
}

func TestAChunkOfFormatOneIsReadAndRewritten(t *testing.T) {
	for _, size := range []int{1, blockBytes, blockBytes + 1, 64 << 10, 64<<10 + 1, pageAlignedBytes, 1<<20 + 5} {
		c, data := randomChunk(size)
		old, fresh := formatOneValue(c, data), c.encode(nil, data)
		same(t, bytes.Equal(newChunkValue(c, old, false).appendRewritten(nil), fresh), true)
		for _, value := range [][]byte{old, fresh} {
			same(t, c.isValueSize(int64(len(value))), true)
			same(t, bytes.Equal(must(newChunkValue(c, value, false).bytes.View(0, c.size)), data), true)

			// A salvage knows only the key and the value.
			found, sound := chunkOf(key(c.id), value)
			same(t, []any{found.Chunk, sound}, []any{c, found.parts.blocks})
		}
	}
}

func TestRewritingAChunkKeepsItsHoles(t *testing.T) {
	const hole = 64 << 10
	c, data := randomChunk(3*hole + 100)
	old := newChunkValue(c, formatOneValue(c, data), false)
	old.value[hole+9]++
	old.value[3*hole]++
	old.punchHoles()
	v := newChunkValue(c, old.appendRewritten(nil), false)
	same(t, v.soundBlocks(), v.parts.blocks)
	for off := int64(0); off < c.size; off += blockBytes {
		got, err := v.bytes.View(off, 1)
		if off/hole%2 == 1 {
			same(t, err != nil, true)
		} else {
			same(t, []any{got, err}, []any{data[off : off+1], nil})
		}
	}
}

package store

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A valueLayout says where a chunk's bytes and their checksums lie in its stored value. Every value ends with 8
// bytes that give the chunk's size. Those also serve as mapped.Slack.
type valueLayout struct {
	blockShift   uint // log2 of the bytes that one checksum covers
	data, sums   int64
	blocks, size int64 // size is that of the whole value
}

const (
	blockShift = 12 // a block is a page, so reading a row verifies no other pages than its own
	blockBytes = 1 << blockShift
	// valueOffset is where the only value of a bucket starts in its first page.
	valueOffset = boltPageHeader + boltElementSize + chunkKeyBytes
	// pageAlignedBytes is the size from which a chunk starts on a page boundary. The padding is then under 3%.
	pageAlignedBytes = 128 << 10
)

// layout returns the layout in which the chunk is written. The checksums come first, where they share a page with
// the header that bbolt must read anyway.
func (c Chunk) layout() valueLayout {
	if c.size <= blockBytes {
		return c.coarseLayout()
	}
	blocks := (c.size + blockBytes - 1) / blockBytes
	align := int64(64)
	if c.size >= pageAlignedBytes {
		align = pageSize
	}
	data := (valueOffset+crc32.Size*blocks+align-1)&-align - valueOffset
	return valueLayout{blockShift: blockShift, data: data, blocks: blocks, size: data + c.size + 8}
}

// coarseLayout has blocks of 64 KiB, with their checksums after the data. Format 1 has no other.
func (c Chunk) coarseLayout() valueLayout {
	const shift = 16
	blocks := (c.size + 1<<shift - 1) >> shift
	return valueLayout{blockShift: shift, sums: c.size, blocks: blocks, size: c.size + crc32.Size*blocks + 8}
}

// valueSize is the size of the value that the chunk is written as.
func (c Chunk) valueSize() int64 { return c.layout().size }

// isValueSize reports whether the chunk's value can have n bytes. That also tells its two layouts apart.
func (c Chunk) isValueSize(n int64) bool { return n == c.valueSize() || n == c.coarseLayout().size }

// chunksOfValueSize returns the chunks with the given number whose values have n bytes, in either layout.
func chunksOfValueSize(id uint64, n int64) (chunks []Chunk) {
	for _, layout := range []func(Chunk) valueLayout{Chunk.layout, Chunk.coarseLayout} {
		size := sort.Search(maxChunkBytes, func(size int) bool { return layout(Chunk{size: int64(size)}).size >= n })
		if c := (Chunk{id: id, size: int64(size)}); size > 0 && layout(c).size == n {
			chunks = append(chunks, c)
		}
	}
	return slices.Compact(chunks)
}

func (c Chunk) checksums(l valueLayout, value []byte) mapped.Checksums {
	return mapped.Checksums{
		Stored: value[l.sums:][:crc32.Size*l.blocks], BlockShift: l.blockShift, Seed: tableChunks.checksum(key(c.id), nil),
	}
}

// encode returns the chunk's stored value, with a copy of data. It uses the memory of buf if that is large enough.
func (c Chunk) encode(buf, data []byte) []byte {
	l := c.layout()
	value := slices.Grow(buf[:0], int(l.size))[:l.size]
	clear(value[:l.data])
	sums := c.checksums(l, value)
	for i := range l.blocks { // copy a block at a time, so that it is still in the cache for its checksum
		block := sums.Block(data[:c.size], i)
		copy(value[l.data+i<<l.blockShift:], block)
		binary.LittleEndian.PutUint32(sums.Stored[crc32.Size*i:], sums.Of(i, block))
	}
	binary.LittleEndian.PutUint64(value[l.size-8:], uint64(c.size))
	return value
}

// A chunkValue is a chunk's stored value.
type chunkValue struct {
	Chunk
	value []byte
	inMap bool
	parts valueLayout
	sums  mapped.Checksums
	bytes *mapped.Chunk // verifies each block when it is first read
}

// newChunkValue wraps a value whose size has passed isValueSize.
func newChunkValue(c Chunk, value []byte, inMap bool) *chunkValue {
	v := &chunkValue{Chunk: c, value: value, inMap: inMap, parts: c.layout()}
	if v.parts.size != int64(len(value)) {
		v.parts = c.coarseLayout()
	}
	v.sums = c.checksums(v.parts, value)
	v.bytes = mapped.NewChunk(c.id, v.data(), v.sums, inMap)
	return v
}

// data returns the chunk's bytes without verifying them.
func (v *chunkValue) data() []byte { return v.value[v.parts.data:][:v.size] }

func (v *chunkValue) block(i int64) []byte { return v.sums.Block(v.data(), i) }

// A hole replaces a block that a salvage found damaged and that no kept version reads. It is all zeros, with the
// complement of the right checksum, so reading it fails.

func (v *chunkValue) isHole(i int64) bool {
	return !slices.ContainsFunc(v.block(i), func(b byte) bool { return b != 0 }) && v.sums.Of(i, v.block(i)) == ^v.sums.At(i)
}

func (v *chunkValue) punchHole(i int64) {
	clear(v.block(i))
	binary.LittleEndian.PutUint32(v.sums.Stored[crc32.Size*i:], ^v.sums.Of(i, v.block(i)))
}

// isSound reports whether block i matches its checksum or is a hole.
func (v *chunkValue) isSound(i int64) bool {
	return v.sums.Of(i, v.block(i)) == v.sums.At(i) || v.isHole(i)
}

// soundBlocks counts the blocks that are sound.
func (v *chunkValue) soundBlocks() (n int64) {
	for i := range v.parts.blocks {
		if v.isSound(i) {
			n++
		}
	}
	return n
}

// punchHoles replaces each damaged block with a hole, and rewrites the size at the value's end.
func (v *chunkValue) punchHoles() {
	for i := range v.parts.blocks {
		if !v.isSound(i) {
			v.punchHole(i)
		}
	}
	binary.LittleEndian.PutUint64(v.value[len(v.value)-8:], uint64(v.size))
}

// appendRewritten appends the value in the layout that is written today. Every block must be sound.
func (v *chunkValue) appendRewritten(dst []byte) []byte {
	if v.parts == v.layout() {
		return append(dst, v.value...)
	}
	fine := newChunkValue(v.Chunk, v.encode(nil, v.data()), false)
	perBlock := int64(1) << (v.parts.blockShift - fine.parts.blockShift)
	for i := range v.parts.blocks {
		if !v.isHole(i) {
			continue
		}
		for k := i * perBlock; k < min((i+1)*perBlock, fine.parts.blocks); k++ {
			fine.punchHole(k)
		}
	}
	return append(dst, fine.value...)
}

package mapped

import (
	"encoding/binary"
	"hash/crc32"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Checksums describes the CRC32Cs that cover a chunk, one for each block.
type Checksums struct {
	Stored     []byte // four bytes for each block, little-endian
	BlockShift uint   // log2 of a block's size
	Seed       uint32 // the checksum of the bytes that name the chunk
}

// Block returns block i of a chunk's bytes.
func (s *Checksums) Block(data []byte, i int64) []byte {
	shift := s.BlockShift & 63
	return data[i<<shift : min((i+1)<<shift, int64(len(data)))]
}

// Of computes the checksum of block i. It covers the chunk's name, then i as eight big-endian bytes, and then the
// block.
func (s *Checksums) Of(i int64, block []byte) uint32 {
	return crc32.Update(s.start(i), castagnoli, block)
}

// start returns the checksum of what comes before block i. Passing i to package crc32 would move it to the heap.
func (s *Checksums) start(i int64) uint32 {
	sum := ^s.Seed
	for shift := 56; shift >= 0; shift -= 8 {
		sum = castagnoli[byte(sum)^byte(i>>shift)] ^ sum>>8
	}
	return ^sum
}

// At returns the stored checksum of block i.
func (s *Checksums) At(i int64) uint32 { return binary.LittleEndian.Uint32(s.Stored[crc32.Size*i:]) }

// matchFour reports whether four blocks of 4 KiB, from block i on, match their checksums.
func (s *Checksums) matchFour(i int64, blocks *[4 * diskPageBytes]byte) bool {
	stored := [4]uint32{s.At(i), s.At(i + 1), s.At(i + 2), s.At(i + 3)}
	sums := [4]uint32{s.start(i), s.start(i + 1), s.start(i + 2), s.start(i + 3)}
	updateFour(&sums, blocks)
	return sums == stored
}

// updateFourGo adds each of four blocks to its checksum.
func updateFourGo(sums *[4]uint32, blocks *[4 * diskPageBytes]byte) {
	for k := range sums {
		sums[k] = crc32.Update(sums[k], castagnoli, blocks[k*diskPageBytes:][:diskPageBytes])
	}
}

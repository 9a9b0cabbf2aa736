package mapped

import (
	"fmt"
	"hash/crc32"
	"sync/atomic"
)

// A Chunk is a run of stored bytes that remembers which of its blocks have been verified. It is safe for concurrent
// use.
type Chunk struct {
	data  []byte
	sums  Checksums
	id    uint64
	inMap bool

	verified []atomic.Uint64 // a bit for each block; nil if the bytes need no verifying
}

// NewChunk wraps the bytes of the chunk with the number id. They must have capacity for Slack more. inMap says
// that they lie in a memory map, and so may be on disk.
func NewChunk(id uint64, data []byte, sums Checksums, inMap bool) *Chunk {
	return &Chunk{
		data: data, sums: sums, id: id, inMap: inMap,
		verified: make([]atomic.Uint64, len(data)>>sums.BlockShift/64+1),
	}
}

// longRead is the size from which a read asks for its pages even if they were verified, and so may be in memory.
const longRead = 4 * diskPageBytes

// View returns n bytes from off, having verified the blocks that hold them. The slice has capacity for Slack more.
func (c *Chunk) View(off, n int64) ([]byte, error) {
	if off < 0 || n < 0 || off+n > int64(len(c.data)) {
		return nil, Inconsistent(fmt.Sprintf("bytes %d to %d are wanted from chunk %d, which has %d", off, off+n, c.id, len(c.data)))
	}
	// A read that is long, or that no batch has asked for, may be part of a scan. Reading ahead spares that many waits.
	long, unverified := n >= longRead, n > 0 && !c.isVerified(off, n)
	if c.inMap && (long && unverified || (long || unverified) && Faulting()) {
		c.willNeed(off, min((off+n+pageBytes-1)&-pageBytes, int64(len(c.data)))-off)
	}
	if err := c.verify(off, n); err != nil {
		return nil, err
	}
	return c.data[off : off+n], nil
}

// blocks returns the first and the last block that hold n bytes from off.
func (c *Chunk) blocks(off, n int64) (first, last int64) {
	shift := c.sums.BlockShift & 63
	return off >> shift, (off + n - 1) >> shift
}

// isVerified reports whether n bytes from off have been verified.
func (c *Chunk) isVerified(off, n int64) bool {
	if c.verified == nil {
		return true
	}
	for first, last := c.blocks(off, n); first <= last; first = first | 63 + 1 {
		wanted := ^uint64(0) >> (63 - min(last-first, 63)) << (first & 63)
		if c.verified[first>>6].Load()&wanted != wanted {
			return false
		}
	}
	return true
}

// verify checks the blocks that hold n bytes from off, unless they were checked before.
func (c *Chunk) verify(off, n int64) error {
	if c.verified == nil || n == 0 {
		return nil
	}
	for i, last := c.blocks(off, n); i <= last; i++ {
		word, bit := &c.verified[i>>6], uint64(1)<<(i&63)
		if word.Load()&bit != 0 {
			continue
		}
		if i+3 <= last && c.verifyFour(i) {
			continue
		}
		if c.sums.Of(i, c.sums.Block(c.data, i)) != c.sums.At(i) {
			return Inconsistent(fmt.Sprintf("chunk %d, block %d: wrong checksum", c.id, i))
		}
		word.Or(bit)
	}
	return nil
}

// verifyFour is a quicker way to verify the four blocks from i on. It reports whether that worked.
func (c *Chunk) verifyFour(i int64) bool {
	rest := c.data[i<<(c.sums.BlockShift&63):]
	if 1<<c.sums.BlockShift != diskPageBytes || len(rest) < 4*diskPageBytes || i&63 > 60 {
		return false
	}
	if !c.sums.matchFour(i, (*[4 * diskPageBytes]byte)(rest)) {
		return false
	}
	c.verified[i>>6].Or(0b1111 << (i & 63))
	return true
}

// toVerify returns the whole blocks that hold n bytes from off, and their checksums.
func (c *Chunk) toVerify(off, n int64) (blocks, sums []byte) {
	first, last := c.blocks(off, n)
	shift := c.sums.BlockShift & 63
	return c.data[first<<shift : min((last+1)<<shift, int64(len(c.data)))], c.sums.Stored[crc32.Size*first : crc32.Size*(last+1)]
}

// willNeed starts reading the blocks that hold n bytes from off.
func (c *Chunk) willNeed(off, n int64) {
	blocks, _ := c.toVerify(off, n)
	WillNeed(blocks)
}

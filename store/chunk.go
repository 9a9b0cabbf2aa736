package store

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"sync/atomic"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// A Chunk names bytes that were written once, by Tx.Put, and never change. It
// lives as long as a kept manifest or record lists it, and is valid only with
// the DB that it came from.
type Chunk struct {
	db   *DB // set on chunks that callers get, because every file uses the same ids
	id   uint64
	size int64
}

// Size is the chunk's length in bytes.
func (c Chunk) Size() int64 { return c.size }

const (
	blockBytes = 64 << 10 // a chunk has one checksum for each
	// A bucket's only value follows 32 bytes of headers and its key, so a key
	// of this length aligns it to a cache line.
	chunkKeyBytes = 32
)

// inPlace reports whether the chunk has a bucket to itself. bbolt never moves
// such a value, so it may be held by pointer beyond a transaction. Smaller
// values share pages with their neighbours, and are copied.
func (c Chunk) inPlace() bool { return c.size >= pageSize }

func (c Chunk) blocks() int64 { return (c.size + blockBytes - 1) / blockBytes }

// valueSize is the size of the stored value: the bytes, their checksums, and 8 bytes that give the size. Those 8
// also serve as mapped.Slack.
func (c Chunk) valueSize() int64 { return c.size + crc32.Size*c.blocks() + 8 }

func (c Chunk) innerKey() []byte { return append(key(c.id), make([]byte, chunkKeyBytes-8)...) }

// block returns block i of data, the chunk's bytes.
func (c Chunk) block(data []byte, i int64) []byte {
	return data[i*blockBytes : min((i+1)*blockBytes, c.size)]
}

func (c Chunk) blockSum(data []byte, i int64) uint32 {
	return tableChunks.checksum(key(c.id, uint64(i)), c.block(data, i))
}

// appendValue appends the chunk's stored value, with a copy of data, to v.
func (c Chunk) appendValue(v, data []byte) []byte {
	start := len(v)
	v = slices.Grow(v, int(c.valueSize()))[:start+len(data)]
	for i := range c.blocks() { // copy a block at a time, so that it is still in the cache for its checksum
		copy(c.block(v[start:], i), c.block(data, i))
		v = binary.LittleEndian.AppendUint32(v, c.blockSum(data, i))
	}
	return binary.LittleEndian.AppendUint64(v, uint64(c.size))
}

// stored returns the chunk's value in the map, or nil. Its length is not checked.
func (c Chunk) stored(tx *bolt.Tx) []byte {
	if !c.inPlace() {
		return tableSmallChunks.in(tx).Get(key(c.id))
	}
	if b := tableChunks.in(tx).Bucket(key(c.id)); b != nil && b.Root() != 0 {
		return b.Get(c.innerKey())
	}
	return nil
}

// find returns the chunk's value, which outlives tx.
func (c Chunk) find(tx *bolt.Tx) (*chunkValue, error) {
	v := c.stored(tx)
	switch {
	case v == nil:
		return nil, inconsistent("chunk %d is missing", c.id)
	case int64(len(v)) != c.valueSize():
		return nil, inconsistent("chunk %d has a value of %d bytes, not %d", c.id, len(v), c.valueSize())
	case !c.inPlace():
		return newChunkValue(c, append([]byte(nil), v...), false), nil
	}
	return newChunkValue(c, v, true), nil
}

func (w *writer) putChunk(c Chunk, value []byte) {
	w.do(func() error { return w.storeChunk(c, value) })
}

func (c Chunk) store(tx *bolt.Tx, value []byte) error {
	if !c.inPlace() {
		return tableSmallChunks.in(tx).Put(key(c.id), value)
	}
	b, err := tableChunks.in(tx).CreateBucket(key(c.id))
	if err != nil {
		return err
	}
	return b.Put(c.innerKey(), value)
}

func (w *writer) deleteChunk(c Chunk) {
	if !c.inPlace() {
		w.delete(tableSmallChunks, key(c.id))
		return
	}
	w.do(func() error { return tableChunks.in(w.tx).DeleteBucket(key(c.id)) })
}

// A chunkValue is a chunk's stored value, with a record of which blocks have been verified.
type chunkValue struct {
	Chunk
	value    []byte
	inMap    bool
	verified []atomic.Uint64 // a bit for each block
}

func newChunkValue(c Chunk, value []byte, inMap bool) *chunkValue {
	return &chunkValue{Chunk: c, value: value, inMap: inMap, verified: make([]atomic.Uint64, (c.blocks()+63)/64)}
}

// view returns n bytes from off, having verified the blocks that hold them.
func (v *chunkValue) view(off, n int64) ([]byte, error) {
	if off < 0 || n < 0 || off+n > v.size {
		return nil, inconsistent("bytes %d to %d are wanted from chunk %d, which has %d", off, off+n, v.id, v.size)
	}
	for i, advise := off/blockBytes, v.inMap; i*blockBytes < off+n; i++ {
		word, bit := &v.verified[i/64], uint64(1)<<(i%64)
		if word.Load()&bit != 0 {
			continue
		}
		if advise {
			mapped.WillNeed(v.value[i*blockBytes : min((off+n+blockBytes-1)&-blockBytes, v.size)])
			advise = false
		}
		if v.blockSum(v.value, i) != binary.LittleEndian.Uint32(v.value[v.size+crc32.Size*i:]) {
			return nil, inconsistent("chunk %d, block %d: wrong checksum", v.id, i)
		}
		word.Or(bit)
	}
	return v.value[off : off+n : off+n+mapped.Slack], nil
}

// A hole replaces a block that a salvage found damaged and that no kept version reads. It is all zeros, with the
// complement of the right checksum, so reading it fails.

func (v *chunkValue) sumOf(i int64) []byte { return v.value[v.size+crc32.Size*i:] }

// isSound reports whether block i matches its checksum or is a hole.
func (v *chunkValue) isSound(i int64) bool {
	sum := v.blockSum(v.value, i)
	stored := binary.LittleEndian.Uint32(v.sumOf(i))
	return sum == stored || sum == ^stored && !slices.ContainsFunc(v.block(v.value, i), func(b byte) bool { return b != 0 })
}

// punchHoles replaces each damaged block with a hole, and rewrites the size at the value's end.
func (v *chunkValue) punchHoles() {
	for i := range v.blocks() {
		if !v.isSound(i) {
			clear(v.block(v.value, i))
			binary.LittleEndian.PutUint32(v.sumOf(i), ^v.blockSum(v.value, i))
		}
	}
	binary.LittleEndian.PutUint64(v.value[len(v.value)-8:], uint64(v.size))
}

// owns refuses a chunk that another DB handed out.
func (db *DB) owns(c Chunk) error {
	if c.db != db {
		return errs.New(ErrInvalid, "chunk %d does not come from this opening of %s", c.id, db.path)
	}
	return nil
}

// locate finds a chunk's value. Values that lie in the map are cached, so that each block is verified once however
// many snapshots read it.
func (db *DB) locate(c Chunk) (*chunkValue, error) {
	db.mu.Lock()
	v := db.mappedChunks[c.id]
	db.mu.Unlock()
	if v != nil && v.size == c.size {
		return v, nil
	}
	err := db.read(func(tx *bolt.Tx) (err error) {
		if v, err = c.find(tx); err == nil && v.inMap {
			db.mu.Lock()
			db.mappedChunks[c.id] = v
			db.mu.Unlock()
		}
		return err
	})
	return v, err
}

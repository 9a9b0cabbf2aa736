package store

import (
	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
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

// A bucket's only value follows 32 bytes of headers and its key, so a key of this length aligns it to a cache line.
const chunkKeyBytes = 32

// inPlace reports whether the chunk has a bucket to itself. bbolt never moves
// such a value, so it may be held by pointer beyond a transaction. Smaller
// values share pages with their neighbours, and are copied.
func (c Chunk) inPlace() bool { return c.size >= pageSize }

func (c Chunk) innerKey() []byte { return append(key(c.id), make([]byte, chunkKeyBytes-8)...) }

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
	case !c.isValueSize(int64(len(v))):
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
	chunks := tableChunks.in(tx)
	chunks.FillPercent = 1 // chunks arrive in key order, and a cold read waits for each page of this bucket
	b, err := chunks.CreateBucket(key(c.id))
	if err != nil {
		return err
	}
	return b.Put(c.innerKey(), value)
}

func (c Chunk) delete(tx *bolt.Tx) error {
	if !c.inPlace() {
		return tableSmallChunks.delete(tx, key(c.id))
	}
	return tableChunks.in(tx).DeleteBucket(key(c.id))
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
	if db.image != nil {
		return db.image.locate(c)
	}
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

// headers returns the addresses of the pages that locating some chunks would wait for. It is for hints, so it
// ignores errors.
func (db *DB) headers(chunks []Chunk) (addresses []uintptr) {
	_ = db.read(func(tx *bolt.Tx) error {
		parent := tableChunks.in(tx)
		for _, c := range chunks {
			if b := parent.Bucket(key(c.id)); b != nil && uint64(b.Root()) < uint64(tx.Size()/pageSize) {
				addresses = append(addresses, tx.DB().Info().Data+uintptr(b.Root())*pageSize)
			}
		}
		return nil
	})
	return addresses
}

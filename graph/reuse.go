package graph

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/ladle/ladle/store"
)

// reusable has the chunks of a graph that is being replaced. One that holds the same
// bytes as a new chunk takes its place, so the same edges are not stored twice.
type reusable struct {
	object *store.Object
	seed   maphash.Seed
	unread map[int64][]store.Chunk // by size
	read   map[uint64]store.Chunk  // by the hash of their bytes
}

// reuseFrom offers the chunks of the graph that had a name when the transaction began.
func (c *chunkWriter) reuseFrom(name string) {
	o, err := c.tx.Original(name, Kind)
	if err != nil {
		return // whatever had the name, it can be replaced
	}
	c.reusable = &reusable{object: o, seed: maphash.MakeSeed(), unread: map[int64][]store.Chunk{}, read: map[uint64]store.Chunk{}}
	for _, entry := range slices.Concat([]store.Entry{o.Manifest()}, o.Log()) {
		for _, chunk := range entry.Chunks {
			c.reusable.unread[chunk.Size()] = append(c.reusable.unread[chunk.Size()], chunk)
		}
	}
}

func (c *chunkWriter) put(data []byte) (store.Chunk, error) {
	if chunk, ok := c.reusable.find(data); ok {
		return chunk, nil
	}
	return c.tx.Put(c.ctx, data)
}

// find hashes each old chunk at most once, and only those of a size that is asked for.
// A damaged one matches nothing.
func (r *reusable) find(data []byte) (store.Chunk, bool) {
	if r == nil {
		return store.Chunk{}, false
	}
	size := int64(len(data))
	for _, chunk := range r.unread[size] {
		if old, err := r.object.ReadChunk(chunk); err == nil {
			r.read[maphash.Bytes(r.seed, old)] = chunk
		}
	}
	delete(r.unread, size)
	chunk, ok := r.read[maphash.Bytes(r.seed, data)]
	if !ok {
		return chunk, false
	}
	old, err := r.object.ReadChunk(chunk)
	return chunk, err == nil && bytes.Equal(old, data)
}

package graph

import (
	"bytes"
	"hash/maphash"

	"github.com/ladle/ladle/store"
)

// reusable holds the chunks of a graph that is being replaced. An old chunk with the same bytes as a new one takes
// its place, so the same edges are not stored twice. Only the chunks of the type being written are read, so the
// cost follows that type's size.
type reusable struct {
	object *store.Object
	specs  *manifestState
	seed   maphash.Seed
	unread map[int64][]store.Chunk // by size
	read   map[uint64]store.Chunk  // by the hash of their bytes
}

// reuseFrom lets the writer reuse the chunks of the graph that had a name when the transaction began.
func (c *chunkWriter) reuseFrom(name string) {
	o, err := c.tx.Original(name, Kind)
	if err != nil {
		return // whatever had the name, it can be replaced
	}
	if specs, err := applyLog(o); err == nil {
		c.reusable = &reusable{object: o, specs: specs, seed: maphash.MakeSeed()}
	}
}

// offerEdges makes the chunks of one old relation the candidates.
func (r *reusable) offerEdges(t EdgeType) {
	if r == nil {
		return
	}
	var m manifest
	if i, ok := r.specs.relationAt[t]; ok {
		m.Relations = r.specs.Relations[i : i+1]
	}
	r.offer(&m)
}

// offerNodes makes the chunks of one old node type the candidates, but for its first parts, which stay.
func (r *reusable) offerNodes(name string, kept int) {
	if r == nil {
		return
	}
	var parts []nodePartSpec
	if i, ok := r.specs.nodeTypeAt[name]; ok {
		parts = r.specs.NodeTypes[i].Parts.Items
	}
	r.offer(&manifest{NodeTypes: []nodeTypeSpec{{Parts: list[nodePartSpec]{Items: parts[min(kept, len(parts)):]}}}})
}

func (r *reusable) offer(m *manifest) {
	r.unread = map[int64][]store.Chunk{}
	r.read = map[uint64]store.Chunk{}
	for _, a := range m.arrays() {
		for _, chunk := range a.chunks {
			r.unread[chunk.Size()] = append(r.unread[chunk.Size()], chunk)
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

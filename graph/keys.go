package graph

import (
	"hash/crc32"
	"math"
	"slices"
	"sort"

	"github.com/ladle/ladle/internal/edgefile"
	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/intern"
	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/store"
)

// A keyTable maps nodes to keys and back, in place.
type keyTable struct {
	bytes, offsets, index array
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func hashKey(key []byte) uint64 { return uint64(crc32.Checksum(key, castagnoli)) }

func writeKeys(e *entryWriter, keys *intern.Table) *keysSpec {
	var size int64
	order := make([]uint64, keys.Len())
	for node := range keys.Len() {
		size += int64(len(keys.At(node)))
		order[node] = hashKey(keys.At(node))<<32 | uint64(node)
	}
	slices.Sort(order)

	bytes, offsets := e.array(size, math.MaxUint8), e.array(keys.Len()+1, uint64(size))
	offsets.add(0)
	var end uint64
	for node := range keys.Len() {
		for _, b := range keys.At(node) {
			bytes.add(uint64(b))
		}
		end += uint64(len(keys.At(node)))
		offsets.add(end)
	}
	index := e.array(keys.Len(), math.MaxUint32, largestBelow(keys.Len()))
	for _, entry := range order {
		index.addPair(entry>>32, entry&math.MaxUint32)
	}
	return &keysSpec{Bytes: bytes.finish(), Offsets: offsets.finish(), Index: index.finish()}
}

func largestBelow(n int64) uint64 { return uint64(max(n-1, 0)) }

func openKeys(arrays *arrayOpener, nodes nodeTypeSpec) *keyTable {
	if nodes.Keys == nil {
		return nil
	}
	return &keyTable{
		bytes:   arrays.open("keys", nodes.Keys.Bytes, 1, -1),
		offsets: arrays.open("key offsets", nodes.Keys.Offsets, 1, nodes.Count+1),
		index:   arrays.open("key index", nodes.Keys.Index, 2, nodes.Count),
	}
}

// append appends the key of a node to dst.
func (t *keyTable) append(dst []byte, node uint64) []byte {
	start, end := t.offsets.Get(node, t.offsets.fields[0]), t.offsets.Get(node+1, t.offsets.fields[0])
	if end-start > edgefile.MaxKeyBytes {
		mapped.Fail(mapped.Inconsistent("the offsets of its keys are out of order"))
	}
	return t.bytes.Append(dst, start, end-start)
}

// find returns the node that has key, or -1.
func (t *keyTable) find(key []byte) int64 {
	hash, hashes, nodes := hashKey(key), t.index.fields[0], t.index.fields[1]
	n := int(t.index.Len())
	var scratch [64]byte
	i := sort.Search(n, func(i int) bool { return t.index.Get(uint64(i), hashes) >= hash })
	for ; i < n && t.index.Get(uint64(i), hashes) == hash; i++ {
		if node := t.index.Get(uint64(i), nodes); string(t.append(scratch[:0], node)) == string(key) {
			return int64(node)
		}
	}
	return -1
}

func (g *Graph) requireKeys() error {
	if !g.Keyed() {
		return invalid("%s has no keys: its node ids are indexes", g.object)
	}
	return nil
}

// Lookup returns the nodes that have the given keys. An unknown key is
// store.ErrNotFound.
func (g *Graph) Lookup(keys []string) ([]int64, error) {
	if err := g.requireKeys(); err != nil {
		return nil, err
	}
	nodes := make([]int64, len(keys))
	err := g.object.Read(func() error {
		for i, key := range keys {
			if nodes[i] = g.nodes.keys.find([]byte(key)); nodes[i] < 0 {
				return errs.New(store.ErrNotFound, "%s has no node with the key %.100q", g.object, key)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return nodes, nil
}

// Keys returns the keys of the given nodes.
func (g *Graph) Keys(nodes []int64) ([]string, error) {
	if err := g.requireKeys(); err != nil {
		return nil, err
	}
	if err := g.checkNodes(nodes); err != nil {
		return nil, err
	}
	keys := make([]string, len(nodes))
	err := g.object.Read(func() error {
		var key []byte
		for i, node := range nodes {
			key = g.nodes.keys.append(key[:0], uint64(node))
			keys[i] = string(key)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return keys, nil
}

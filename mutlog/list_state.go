package mutlog

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

type listManifest struct {
	Base   *Base   `msgpack:"base,omitempty"`
	Counts []int64 `msgpack:"counts,omitempty"` // of the items in each chunk
}

// A listState is a sequence of leaves, each with some consecutive items. A leaf that a record has changed is dirty,
// and is held in memory. The others are chunks.
type listState struct {
	object  *store.Object // nil while there are no chunks
	from    *Base
	leaves  []*leaf
	ends    []int // how many items there are up to the end of each leaf
	cached  atomic.Int64
	dirtied int64 // bytes of the chunks that records have touched
}

type leaf struct {
	chunk store.Chunk
	dirty bool
	// items is always set in a dirty leaf, and in another once it has been read.
	items atomic.Pointer[[][]byte]
}

const (
	// leafWeight is the most that a fold puts in a leaf of small items. An item
	// weighs its bytes and itemWeight.
	leafWeight = 32 << 10
	itemWeight = 8
	// maxCachedBytes bounds the chunks that a list keeps decoded.
	maxCachedBytes = 16 << 20
	// maxDirtiedBytes bounds the chunks that opening a list has to read.
	maxDirtiedBytes = 4 << 20
)

func decodeList(o *store.Object) (*listState, error) {
	var m listManifest
	chunks := o.Manifest().Chunks
	if err := pack.Unmarshal(o.Manifest().Data, &m); err != nil || len(m.Counts) != len(chunks) {
		return nil, errMalformed
	}
	s := &listState{object: o, from: m.Base}
	for i, count := range m.Counts {
		if count < 1 || count > chunks[i].Size() {
			return nil, errMalformed
		}
		s.leaves = append(s.leaves, &leaf{chunk: chunks[i]})
		s.ends = append(s.ends, s.len()+int(count))
	}
	return s, nil
}

func (s *listState) base() *Base { return s.from }

func (s *listState) needsFold() bool { return s.dirtied > maxDirtiedBytes }

func (s *listState) markDirty(l *leaf) {
	if !l.dirty {
		l.dirty, s.dirtied = true, s.dirtied+l.chunk.Size()
	}
}

func (s *listState) len() int { return s.start(len(s.ends)) }

// start is the index of the first item of leaf i.
func (s *listState) start(i int) int {
	if i == 0 {
		return 0
	}
	return s.ends[i-1]
}

// reset makes the list hold just items.
func (s *listState) reset(items [][]byte) {
	l := &leaf{dirty: true}
	l.items.Store(&items)
	s.leaves, s.ends = []*leaf{l}, []int{len(items)}
}

// items returns the items of leaf i.
func (s *listState) items(i int) ([][]byte, error) {
	if items := s.leaves[i].items.Load(); items != nil {
		return *items, nil
	}
	data, err := s.object.ReadChunk(s.leaves[i].chunk)
	if err != nil {
		return nil, err
	}
	d, items := decoder{rest: data}, make([][]byte, s.ends[i]-s.start(i))
	for j := range items {
		items[j] = d.text()
	}
	return items, damaged(s.object, "a chunk of its items", d.finish())
}

// locate returns the leaf that holds an index. For the index just past the end it returns the last leaf.
func (s *listState) locate(index int) int {
	i, _ := slices.BinarySearch(s.ends, index+1)
	return min(i, len(s.ends)-1)
}

func (s *listState) get(index int) ([]byte, error) {
	i := s.locate(index)
	items, err := s.items(i)
	if err != nil {
		return nil, err
	}
	if l := s.leaves[i]; l.items.Load() == nil {
		if s.cached.Add(l.chunk.Size()) > maxCachedBytes {
			s.dropCache()
		}
		l.items.Store(new(items))
	}
	return items[index-s.start(i)], nil
}

func (s *listState) dropCache() {
	s.cached.Store(0)
	for _, l := range s.leaves {
		if !l.dirty {
			l.items.Store(nil)
		}
	}
}

// snapshot returns a state that later records do not change.
func (s *listState) snapshot() *listState {
	copied := &listState{object: s.object, ends: slices.Clone(s.ends)}
	for _, l := range s.leaves {
		own := &leaf{chunk: l.chunk}
		copied.leaves = append(copied.leaves, own)
		if l.dirty {
			own.items.Store(new(slices.Clone(*l.items.Load())))
		}
	}
	return copied
}

func (s *listState) each(ctx context.Context, fn func([]byte) error) error {
	for i := range s.leaves {
		items, err := s.items(i)
		for j := 0; err == nil && j < len(items); j++ {
			err = fn(items[j])
		}
		if err != nil {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// checkOrder returns an error unless order is a permutation of n items.
func checkOrder(order []int, n int) error {
	if len(order) != n {
		return fmt.Errorf("it has %d indexes, but there are %d items", len(order), n)
	}
	seen := make([]bool, n)
	for i, from := range order {
		if from < 0 || from >= n {
			return fmt.Errorf("its index %d, at position %d, is out of range", from, i)
		}
		if seen[from] {
			return fmt.Errorf("it names item %d twice", from)
		}
		seen[from] = true
	}
	return nil
}

// apply changes nothing if it fails.
func (s *listState) apply(m mutation) error {
	n := s.len()
	if m.code == codeAppend {
		m.code, m.index = codeInsert, n
	}
	switch {
	case m.code == codePermute && checkOrder(m.order, n) == nil:
		return s.permute(m.order)
	case m.code == codeInsert && m.index <= n, (m.code == codeSet || m.code == codeDelete) && m.index < n:
	default:
		return errMalformed
	}
	if len(s.leaves) == 0 {
		s.reset(nil)
	}
	i := s.locate(m.index)
	items, err := s.items(i)
	if err != nil {
		return err
	}
	at, had := m.index-s.start(i), len(items)
	switch m.code {
	case codeSet:
		items[at] = m.value
	case codeInsert:
		items = slices.Insert(items, at, m.value)
	default:
		items = slices.Delete(items, at, at+1)
	}
	s.markDirty(s.leaves[i])
	s.leaves[i].items.Store(&items)
	for ; i < len(s.ends) && len(items) != had; i++ {
		s.ends[i] += len(items) - had
	}
	return nil
}

func (s *listState) permute(order []int) error {
	old := make([][]byte, 0, len(order))
	err := s.each(context.Background(), func(item []byte) error {
		old = append(old, item)
		return nil
	})
	if err != nil {
		return err
	}
	items := make([][]byte, len(order))
	for i, from := range order {
		items[i] = old[from]
	}
	for _, l := range s.leaves {
		s.markDirty(l)
	}
	s.reset(items)
	return nil
}

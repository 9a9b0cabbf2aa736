package graph

import "slices"

// An edgeStream passes edges to fn, in blocks that fn may change but not keep.
// The methods pass a nil one through.
type edgeStream func(fn func(*block) error) error

// stream passes copies of b's edges.
func (b *block) stream() edgeStream {
	return func(fn func(*block) error) error {
		var some block
		for lo := 0; lo < b.len(); lo += scanBlock {
			some.reset()
			some.append(b, lo, min(lo+scanBlock, b.len()))
			if err := fn(&some); err != nil {
				return err
			}
		}
		return nil
	}
}

// each lets visit see or change each block on its way.
func (s edgeStream) each(visit func(*block)) edgeStream {
	if s == nil {
		return nil
	}
	return func(fn func(*block) error) error {
		return s(func(b *block) error {
			visit(b)
			return fn(b)
		})
	}
}

func (b *block) reverse() { b.src, b.dst = b.dst, b.src }

func (s edgeStream) reversed() edgeStream { return s.each((*block).reverse) }

// then follows s with another stream.
func (s edgeStream) then(next edgeStream) edgeStream {
	return func(fn func(*block) error) error {
		if err := s(fn); err != nil {
			return err
		}
		return next(fn)
	}
}

// bothWays follows each edge with its reverse, and gives both the stored ids of an undirected relation. A self-loop
// gets a reverse only if loopsToo is set.
func (s edgeStream) bothWays(loopsToo bool) edgeStream {
	var both block
	return s.each(func(b *block) {
		both.reset()
		for i, src := range b.src {
			dst, id := b.dst[i], 2*b.id[i]
			both.src = append(both.src, src)
			both.dst = append(both.dst, dst)
			both.id = append(both.id, id)
			if src != dst || loopsToo {
				both.src = append(both.src, dst)
				both.dst = append(both.dst, src)
				both.id = append(both.id, id+1)
			}
			for len(b.own) > 0 && len(both.own) < both.len() {
				both.own = append(both.own, b.own[i])
			}
			for len(b.weight) > 0 && len(both.weight) < both.len() {
				both.weight = append(both.weight, b.weight[i])
			}
		}
		*b, both = both, *b
	})
}

// without drops the edges that have the given stored ids.
func (s edgeStream) without(ids []int64) edgeStream {
	if len(ids) == 0 {
		return s
	}
	dropped := newIDSet(ids)
	var wanted []bool
	return s.each(func(b *block) {
		wanted = resize(wanted[:0], b.len())
		for i, id := range b.id {
			wanted[i] = dropped.find(id) < 0
		}
		b.keep(wanted)
	})
}

// An idSet is some ids, with a filter that answers quickly for most others.
type idSet struct {
	sorted []int64
	filter []uint64
}

func newIDSet(ids []int64) idSet {
	words := 1 << 10
	for words < len(ids) {
		words *= 2
	}
	s := idSet{sorted: slices.Compact(slices.Sorted(slices.Values(ids))), filter: make([]uint64, words)}
	for _, id := range s.sorted {
		s.filter[int(id>>6)&(words-1)] |= 1 << (id & 63)
	}
	return s
}

// find returns an id's place in sorted, or -1.
func (s *idSet) find(id int64) int {
	if s.filter[int(id>>6)&(len(s.filter)-1)]>>(id&63)&1 == 0 {
		return -1
	}
	if i, ok := slices.BinarySearch(s.sorted, id); ok {
		return i
	}
	return -1
}

package graph

import (
	"slices"

	"github.com/ladle/ladle/internal/engine/rng"
)

// A shape says what the edges of a relation have besides their ends and ids.
type shape struct{ edgeTimed, nodeTimed, weighted bool }

// timed reports whether the edges are ordered by time.
func (s shape) timed() bool { return s.edgeTimed || s.nodeTimed }

// twoTimes reports whether an edge's own time can differ from the time that it is ordered by.
func (s shape) twoTimes() bool { return s.edgeTimed && s.nodeTimed }

// A block holds some edges in memory, with a slice for each field. The fields that their shape lacks are empty.
type block struct {
	src, dst []int64
	id       []int64 // as stored
	time     []int64 // the sort time: the later of the edge's own time and its source's
	own      []int64 // the edge's own time
	weight   []int64 // float32 bits
}

func (b *block) len() int { return len(b.src) }

func (b *block) fields() [6]*[]int64 {
	return [...]*[]int64{&b.src, &b.dst, &b.id, &b.time, &b.own, &b.weight}
}

func (b *block) reset() {
	for _, f := range b.fields() {
		*f = (*f)[:0]
	}
}

// append copies the edges of from, between lo and hi.
func (b *block) append(from *block, lo, hi int) {
	to := b.fields()
	for i, f := range from.fields() {
		if len(*f) > 0 {
			*to[i] = append(*to[i], (*f)[lo:hi]...)
		}
	}
}

// keep drops the edges for which wanted is false.
func (b *block) keep(wanted []bool) {
	for _, f := range b.fields() {
		n := 0
		for i, v := range *f {
			if wanted[i] {
				(*f)[n] = v
				n++
			}
		}
		*f = (*f)[:n]
	}
}

// setTimes computes time from own and the sources' times. sourceTime is nil if
// they have none.
func (b *block) setTimes(sourceTime func(node int64) int64) {
	b.time = append(b.time[:0], b.own...)
	switch {
	case sourceTime == nil:
	case len(b.own) == 0:
		b.time = slices.Grow(b.time, len(b.src))
		for _, node := range b.src {
			b.time = append(b.time, sourceTime(node))
		}
	default:
		for i, node := range b.src {
			b.time[i] = max(b.time[i], sourceTime(node))
		}
	}
}

// An order is an edge's place within its column.
type order struct{ time, id int64 }

func (a order) before(b order) bool { return a.time < b.time || a.time == b.time && a.id < b.id }

func (b *block) order(i int) order {
	if len(b.time) == 0 {
		return order{id: b.id[i]}
	}
	return order{b.time[i], b.id[i]}
}

// digest sums a hash of each edge, so it does not depend on their order.
func (b *block) digest() (sum uint64) {
	for i, id := range b.id {
		sum += rng.Derive(uint64(b.dst[i])<<32|uint64(b.src[i]), uint64(id))
	}
	for salt, values := range [...][]int64{b.own, b.weight} {
		for i, v := range values {
			sum += rng.Derive(rng.Derive(uint64(v), uint64(salt)), uint64(b.id[i]))
		}
	}
	return sum
}

// Package segtree is a segment tree of sums, minima and maxima over numbers that are not
// negative, for drawing in proportion to priorities.
//
// A parent is always computed again from its children, so the sums depend on the leaves
// alone and never drift. The batched calls go through the tree one level at a time, so
// that their cache misses overlap.
//
// A Tree may be read by many goroutines at once, while none changes it.
package segtree

import (
	"errors"
	"fmt"
	"math"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// Limits. With them no sum can overflow.
const (
	MaxLen   = 1 << 32
	MaxValue = 1e298
)

var (
	// ErrInvalid is an index, range, value or prefix that is out of bounds. Nothing was changed.
	ErrInvalid = errors.New("out of bounds")
	// ErrEmpty is a search of a tree that has no leaf above zero.
	ErrEmpty = errors.New("every leaf is zero")
)

// Options are the settings of New.
type Options struct {
	// SkipZeros makes a leaf of zero count as never set, so that Min is the least above zero.
	SkipZeros bool
}

// A Tree has a fixed number of leaves. One that was never set is zero, and counts for no
// minimum. It takes about 11.5 bytes a leaf.
type Tree struct {
	n      int64
	zero   cell    // what a leaf of zero is stored as
	levels []level // from the leaves up; the last has the root alone
}

// New returns a tree of 1 to MaxLen leaves.
func New(n int64, opts Options) (*Tree, error) {
	if n < 1 || n > MaxLen {
		return nil, fmt.Errorf("%w: a tree has 1 to %d leaves, not %d", ErrInvalid, int64(MaxLen), n)
	}
	cells := func(n int64) []cell { return mapped.Large(int((n + fanout - 1) / fanout * fanout)) }
	leaves := cells(n)
	t := &Tree{n: n, levels: []level{newLevel(leaves, leaves, leaves)}}
	if !opts.SkipZeros {
		t.zero = setBit
	}
	for n > 1 {
		n = (n + fanout - 1) / fanout
		t.levels = append(t.levels, newLevel(cells(n), cells(n), cells(n)))
	}
	return t, nil
}

// Len is the number of leaves.
func (t *Tree) Len() int64 { return t.n }

func (t *Tree) root() *level { return &t.levels[len(t.levels)-1] }

// Sum is the sum of all leaves.
func (t *Tree) Sum() float64 { return value(t.root().sum[0]) }

// Min is the least leaf that is set, or +Inf.
func (t *Tree) Min() float64 { return minValue(t.root().min[0]) }

// Max is the largest leaf.
func (t *Tree) Max() float64 { return value(t.root().max[0]) }

// Get returns a leaf.
func (t *Tree) Get(i int64) (float64, error) {
	if uint64(i) >= uint64(t.n) {
		return 0, t.errIndex(i)
	}
	return value(t.levels[0].sum[i]), nil
}

func (t *Tree) errIndex(i int64) error {
	return fmt.Errorf("%w: there is no leaf %d in a tree of %d", ErrInvalid, i, t.n)
}

func checkValues(values []float64) error {
	for _, v := range values {
		if !(v >= 0 && v <= MaxValue) {
			return fmt.Errorf("%w: a leaf must be from 0 to %g, not %g", ErrInvalid, MaxValue, v)
		}
	}
	return nil
}

func (t *Tree) cellOf(v float64) cell {
	if v == 0 {
		return t.zero
	}
	return math.Float64bits(v) | setBit
}

// Set changes a leaf.
func (t *Tree) Set(i int64, v float64) error { return t.SetRange(i, []float64{v}) }

// SetRange changes consecutive leaves, in time that follows their number.
func (t *Tree) SetRange(first int64, values []float64) error {
	if first < 0 || first > t.n-int64(len(values)) {
		return fmt.Errorf("%w: there are no %d leaves from %d in a tree of %d", ErrInvalid, len(values), first, t.n)
	}
	if err := checkValues(values); err != nil || len(values) == 0 {
		return err
	}
	for i, v := range values {
		t.levels[0].sum[first+int64(i)] = t.cellOf(v)
	}
	t.combineFrom(0, first, first+int64(len(values))-1)
	return nil
}

// combineFrom recomputes every ancestor of the nodes from first to last of a level.
func (t *Tree) combineFrom(depth int, first, last int64) {
	for ; depth+1 < len(t.levels); depth++ {
		first, last = first/fanout, last/fanout
		for node := first; node <= last; node++ {
			t.levels[depth+1].combine(&t.levels[depth], node)
		}
	}
}

// SetBatch changes the leaves at index. Of a leaf given twice the last counts.
func (t *Tree) SetBatch(index []int64, values []float64) error {
	if len(index) != len(values) {
		return fmt.Errorf("%w: there are %d indexes and %d values", ErrInvalid, len(index), len(values))
	}
	for _, i := range index {
		if uint64(i) >= uint64(t.n) {
			return t.errIndex(i)
		}
	}
	if err := checkValues(values); err != nil {
		return err
	}
	for i := 0; i < len(index); i += stride {
		t.setSome(index[i:min(i+stride, len(index))], values[i:])
	}
	return nil
}

func (t *Tree) setSome(index []int64, values []float64) {
	var buf [stride]int64
	nodes := buf[:copy(buf[:], index)]
	for i, leaf := range nodes {
		t.levels[0].sum[leaf] = t.cellOf(values[i])
	}
	for depth := 0; depth+1 < len(t.levels); depth++ {
		below, above := &t.levels[depth], &t.levels[depth+1]
		if parents := int64(len(below.sum) / fanout); parents <= int64(len(nodes)) { // recomputing the whole level is cheaper
			t.combineFrom(depth, 0, parents*fanout-1)
			return
		}
		if depth > 0 {
			below.prefetch(nodes)
		}
		for i := range nodes {
			nodes[i] /= fanout
			above.combine(below, nodes[i])
		}
	}
}

// A Summary describes some leaves. Min is +Inf if none is set.
type Summary struct{ Sum, Min, Max float64 }

// Reduce describes the leaves from start up to, but not including, end.
func (t *Tree) Reduce(start, end int64) (Summary, error) {
	if start < 0 || start > end || end > t.n {
		return Summary{}, fmt.Errorf("%w: [%d, %d) is not a range of a tree of %d", ErrInvalid, start, end, t.n)
	}
	s := Summary{Min: math.Inf(1)}
	for _, l := range t.levels {
		take := func(i int64) {
			s = Summary{s.Sum + value(l.sum[i]), min(s.Min, minValue(l.min[i])), max(s.Max, value(l.max[i]))}
		}
		for ; start < end && start%fanout != 0; start++ {
			take(start)
		}
		for ; start < end && end%fanout != 0; end-- {
			take(end - 1)
		}
		if start == end {
			break
		}
		start, end = start/fanout, end/fanout
	}
	return s, nil
}

// Find returns the first leaf at which the running sum passes prefix, which is from 0 to Sum.
// If none does, it is the last above zero. It is never a leaf of zero.
func (t *Tree) Find(prefix float64) (int64, error) {
	var found [1]int64
	err := t.FindBatch(found[:], []float64{prefix})
	return found[0], err
}

// FindBatch is Find for each prefix, into found.
func (t *Tree) FindBatch(found []int64, prefixes []float64) error {
	total := t.Sum()
	switch {
	case len(found) != len(prefixes):
		return fmt.Errorf("%w: there are %d prefixes and room for %d leaves", ErrInvalid, len(prefixes), len(found))
	case total == 0:
		return ErrEmpty
	}
	for _, p := range prefixes {
		if !(p >= 0 && p <= total) {
			return fmt.Errorf("%w: a prefix must be from 0 to the sum, %g, not %g", ErrInvalid, total, p)
		}
	}
	var rest [stride]float64
	for i := 0; i < len(found); i += stride {
		nodes := found[i:][:copy(rest[:], prefixes[i:])]
		for k := range nodes {
			nodes[k], rest[k] = 0, math.Abs(rest[k]) // it may be -0
		}
		for depth := len(t.levels) - 2; depth >= 0; depth-- {
			t.levels[depth].descend(nodes, rest[:len(nodes)])
		}
	}
	return nil
}

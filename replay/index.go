package replay

import (
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/replay/segtree"
)

// maxIndexes is how many ways of drawing a state keeps a tree for.
const maxIndexes = 4

// A choice is a way of drawing: which rows may be drawn, and by what weights.
type choice struct {
	// ahead is how many steps must follow a row. With orClosed, fewer do if its episode is over.
	ahead    int64
	orClosed bool
	uniform  bool
	raw      bool // the leaves are the priorities themselves
}

// An index is a tree by slot for one choice. It takes in new rows when it is next used, so that
// an add does not touch it. A row that may be drawn stays so while it lives.
type index struct {
	choice
	tree     *segtree.Tree
	upTo     int64    // the position from which rows are still to be taken in
	eligible []uint64 // a bit for each slot; nil if all are
	slots    []int64
	leaves   []float64
}

// needsTree reports that there is none, or that the rows have outgrown it.
func (x *index) needsTree(s *state) bool { return x.tree == nil || x.tree.Len() < s.len() }

// index returns the tree for a choice, up to date.
func (s *state) index(c choice) *index {
	i := slices.IndexFunc(s.indexes, func(x *index) bool { return x.choice == c })
	if i < 0 {
		s.indexes = append(s.indexes[:min(len(s.indexes), maxIndexes-1)], &index{choice: c})
		i = len(s.indexes) - 1
	}
	x := s.indexes[i]
	copy(s.indexes[1:], s.indexes[:i]) // the most recently used comes first
	s.indexes[0] = x
	if behind := s.rows.count - x.upTo; x.needsTree(s) || behind*(4+x.ahead) > s.len() {
		x.build(s)
	} else if behind > 0 {
		x.catchUp(s)
	}
	return x
}

// checkIndex asks for the memory of a choice's tree, unless that has been made.
func (s *state) checkIndex(c choice) error {
	if slices.ContainsFunc(s.indexes, func(x *index) bool { return x.choice == c && !x.needsTree(s) }) {
		return nil
	}
	return memory.Check(int64(cap(s.priorities)) * (treeBytes + min(c.ahead, 1)*wayBytes))
}

// weigh turns x.leaves from priorities into leaves.
func (x *index) weigh(s *state, slotOf func(i int) int64) {
	switch {
	case x.uniform:
		raise(x.leaves, 0)
	case !x.raw:
		for i := range x.leaves {
			x.leaves[i] += s.Epsilon
		}
		raise(x.leaves, s.Alpha)
	}
	for i := 0; x.eligible != nil && i < len(x.leaves); i++ {
		if slot := slotOf(i); x.eligible[slot/64]>>(slot%64)&1 == 0 {
			x.leaves[i] = 0
		}
	}
}

func (x *index) admit(slot int64) { x.eligible[slot/64] |= 1 << (slot % 64) }

// build starts afresh. Empty leaves on the right change no sum, so the size of the tree changes no draw.
func (x *index) build(s *state) {
	if x.needsTree(s) {
		x.tree = nil
		x.tree, _ = segtree.New(int64(cap(s.priorities)), segtree.Options{SkipZeros: true})
	}
	x.upTo = s.rows.count
	if x.ahead > 0 {
		x.eligible = make([]uint64, (x.tree.Len()+63)/64)
		following := make([]uint32, s.len())
		for position := s.rows.count - 1; position >= s.rows.first; position-- {
			slot := s.slot(position)
			if next, ok := s.next(position); ok {
				following[slot] = following[s.slot(next)] + 1
			} else if x.orClosed && s.ways[slot] != 0 {
				following[slot] = uint32(x.ahead)
			}
			if int64(following[slot]) >= x.ahead {
				x.admit(slot)
			}
		}
	}
	const step = 4096
	for first := int64(0); first < s.len(); first += step {
		x.leaves = append(x.leaves[:0], s.priorities[first:min(first+step, s.len())]...)
		x.weigh(s, func(i int) int64 { return first + int64(i) })
		_ = x.tree.SetRange(first, x.leaves) // every priority has been checked
	}
}

func (x *index) catchUp(s *state) {
	x.slots, x.leaves = x.slots[:0], x.leaves[:0]
	for position := x.upTo; position < s.rows.count; position++ {
		slot := s.slot(position)
		x.slots = append(x.slots, slot)
		if x.eligible == nil {
			continue
		}
		x.eligible[slot/64] &^= 1 << (slot % 64)
		l := s.links[slot]
		x.lookBack(s, position, x.orClosed && l&ends != 0)
		if cut := position - int64(l&distance); x.orClosed && l&cuts != 0 && cut >= s.rows.first {
			x.lookBack(s, cut, true)
		}
	}
	for _, slot := range x.slots {
		x.leaves = append(x.leaves, s.priorities[slot])
	}
	x.weigh(s, func(i int) int64 { return x.slots[i] })
	x.upTo = s.rows.count
	_ = x.tree.SetBatch(x.slots, x.leaves)
}

// lookBack admits the row that lies ahead steps before a position, or with all each on the way.
func (x *index) lookBack(s *state, position int64, all bool) {
	for steps, ok := int64(0), true; ok && steps <= x.ahead; steps++ {
		if all || steps == x.ahead {
			x.admit(s.slot(position))
			x.slots = append(x.slots, s.slot(position))
		}
		position, ok = s.previous(position)
	}
}

// update follows a change of priorities. The leaf of a row that is still to be taken in does not matter.
func (x *index) update(s *state, slots []int64, priorities []float64) {
	if x.uniform {
		return
	}
	if x.needsTree(s) {
		x.tree = nil // it has to grow
		return
	}
	x.leaves = append(x.leaves[:0], priorities...)
	x.weigh(s, func(i int) int64 { return slots[i] })
	_ = x.tree.SetBatch(slots, x.leaves)
}

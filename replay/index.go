package replay

import (
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/replay/segtree"
)

// maxIndexes is how many draw modes a state keeps a tree for.
const maxIndexes = 4

// wholeEpisode is more steps than any episode has. As a mode's ahead, it admits only the episodes that are over.
const wholeEpisode = maxCapacity + 1

// A drawMode says which rows may be drawn, and with what weights.
type drawMode struct {
	// ahead is how many steps must follow a row. With orClosed, fewer are enough if its episode is over.
	ahead    int64
	orClosed bool
	uniform  bool
	raw      bool // the leaves are the priorities themselves
	groups   bool // a complete group has one leaf, at its oldest row, for the mean of its priorities
	// Unless bound is nil, a row's value of that field must be least or more.
	bound *placedField
	least int64
}

// A drawIndex is the segment tree of one draw mode, with a leaf for each slot. It adds new rows when it is next
// used, so that an add does not touch it. A step that has become eligible stays so until it is dropped.
type drawIndex struct {
	drawMode
	tree     *segtree.Tree
	upTo     int64    // the rows from this position on are not in the tree yet
	eligible []uint64 // a bit for each slot; nil if all are
	slots    []int64
	leaves   []float64
	barred   []int // the indexes in leaves of rows that cannot be drawn
}

// needsTree reports whether the tree is missing, or too small for the rows.
func (x *drawIndex) needsTree(s *state) bool { return x.tree == nil || x.tree.Len() < s.slotsInUse() }

// servesAnyBound reports whether the index is of a mode but for its least value. That rises as a policy is trained, so
// one tree is filled again for each.
func (x *drawIndex) servesAnyBound(c drawMode) bool {
	c.least = x.least
	return x.drawMode == c
}

// index returns the index of a draw mode, brought up to date.
func (s *state) index(c drawMode) *drawIndex {
	i := slices.IndexFunc(s.indexes, func(x *drawIndex) bool { return x.servesAnyBound(c) })
	if i < 0 {
		s.indexes = append(s.indexes[:min(len(s.indexes), maxIndexes-1)], &drawIndex{drawMode: c})
		i = len(s.indexes) - 1
	}
	x := s.indexes[i]
	copy(s.indexes[1:], s.indexes[:i]) // the most recently used comes first
	s.indexes[0] = x
	if behind := s.rows.count - x.upTo; x.needsTree(s) || x.least != c.least || behind*(4+x.ahead%wholeEpisode) > s.slotsInUse() {
		x.least = c.least
		x.build(s)
	} else if behind > 0 {
		x.catchUp(s)
	}
	return x
}

// checkIndex checks that there is memory for a draw mode's tree, unless that exists already.
func (s *state) checkIndex(c drawMode) error {
	if slices.ContainsFunc(s.indexes, func(x *drawIndex) bool { return x.servesAnyBound(c) && !x.needsTree(s) }) {
		return nil
	}
	return memory.Check(int64(cap(s.priorities)) * (treeBytes + min(c.ahead, 1)*successorBytes))
}

// toLeaves converts x.leaves from priorities to weights. A row that is not eligible gets 0.
func (x *drawIndex) toLeaves(s *state, slotOf func(i int) int64) {
	x.barred = x.barred[:0]
	if s.loose || x.bound != nil || s.len() != s.slotsInUse() {
		for i := range x.leaves {
			var drawable bool
			if x.leaves[i], drawable = x.priorityOf(s, slotOf(i)); !drawable {
				x.barred = append(x.barred, i)
			}
		}
	}
	switch {
	case x.uniform:
		powAll(x.leaves, 0)
	case !x.raw:
		for i := range x.leaves {
			x.leaves[i] += s.Epsilon
		}
		powAll(x.leaves, s.Alpha)
	}
	for _, i := range x.barred {
		x.leaves[i] = 0
	}
	for i := 0; x.eligible != nil && i < len(x.leaves); i++ {
		if slot := slotOf(i); x.eligible[slot/64]>>(slot%64)&1 == 0 {
			x.leaves[i] = 0
		}
	}
}

// priorityOf returns the priority that a slot's leaf stands for, or false if it stands for nothing.
func (x *drawIndex) priorityOf(s *state, slot int64) (float64, bool) {
	if !x.accepts(s, slot) {
		return 0, false
	}
	if !x.groups {
		return s.priorities[slot], true
	}
	members := s.groupOf(slot).members
	if len(members) < s.Rollouts.GroupSize || s.slot(members[0]) != slot {
		return 0, false
	}
	mean := 0.0
	for _, position := range members {
		if !x.accepts(s, s.slot(position)) {
			return 0, false
		}
		mean += s.priorities[s.slot(position)] / float64(len(members))
	}
	return mean, true
}

// accepts reports whether a slot has a row that is complete and within the bound.
func (x *drawIndex) accepts(s *state, slot int64) bool {
	switch {
	case s.priorities[slot] == gone || s.slots().position(slot) >= s.rows.count:
		return false
	case x.raw:
		return true
	case s.loose && s.marks[slot].unfilled != 0:
		return false
	case x.bound != nil:
		values := s.bounds[x.bound].values
		return slot < int64(len(values)) && values[slot] >= x.least
	}
	return true
}

func (x *drawIndex) admit(slot int64) { x.eligible[slot/64] |= 1 << (slot % 64) }

// build fills the tree from scratch. Empty leaves on the right change no sum, so the size of the tree changes no
// draw.
func (x *drawIndex) build(s *state) {
	if x.needsTree(s) {
		x.tree = nil
		x.tree, _ = segtree.New(int64(cap(s.priorities)), segtree.Options{SkipZeros: true})
	}
	x.upTo = s.rows.count
	if x.ahead > 0 {
		x.eligible = make([]uint64, (x.tree.Len()+63)/64)
		following := make([]uint32, s.slotsInUse())
		for position := s.rows.count - 1; position >= s.rows.first; position-- {
			slot := s.slot(position)
			if next, ok := s.next(position); ok {
				following[slot] = following[s.slot(next)] + 1
			} else if x.orClosed && s.successors[slot] != 0 {
				following[slot] = uint32(x.ahead)
			}
			if int64(following[slot]) >= x.ahead {
				x.admit(slot)
			}
		}
	}
	const step = 4096
	for first := int64(0); first < s.slotsInUse(); first += step {
		x.leaves = append(x.leaves[:0], s.priorities[first:min(first+step, s.slotsInUse())]...)
		x.toLeaves(s, func(i int) int64 { return first + int64(i) })
		_ = x.tree.SetRange(first, x.leaves) // every priority has been checked
	}
}

// catchUp adds the new rows to the tree, and admits the older rows that they have made eligible.
func (x *drawIndex) catchUp(s *state) {
	x.slots = x.slots[:0]
	for position := max(x.upTo, s.rows.first); position < s.rows.count; position++ {
		slot := s.slot(position)
		x.slots = append(x.slots, slot)
		if x.eligible == nil {
			continue
		}
		x.eligible[slot/64] &^= 1 << (slot % 64)
		l := s.links[slot]
		x.admitBehind(s, position, x.orClosed && l&endsEpisode != 0)
		if cut := position - int64(l&distanceMask); x.orClosed && l&cutsEpisode != 0 && cut >= s.rows.first {
			x.admitBehind(s, cut, true)
		}
	}
	x.upTo = s.rows.count
	x.refresh(s, x.slots)
}

// admitBehind makes eligible the row that lies x.ahead steps before a position. With all, it does so for every row
// on the way.
func (x *drawIndex) admitBehind(s *state, position int64, all bool) {
	if !all && x.ahead == wholeEpisode {
		return
	}
	for steps, ok := int64(0), true; ok && steps <= x.ahead; steps++ {
		if all || steps == x.ahead {
			x.admit(s.slot(position))
			x.slots = append(x.slots, s.slot(position))
		}
		position, ok = s.previous(position)
	}
}

// refresh computes the leaves of some slots again. Rows that are not in the tree yet get theirs again from catchUp.
func (x *drawIndex) refresh(s *state, slots []int64) {
	if x.needsTree(s) {
		x.tree = nil // it has to grow
		return
	}
	if x.groups {
		slots = s.withOldestOfGroups(slots)
	}
	x.leaves = sized(x.leaves, len(slots))
	for i, slot := range slots {
		x.leaves[i] = s.priorities[slot]
	}
	x.toLeaves(s, func(i int) int64 { return slots[i] })
	_ = x.tree.SetBatch(slots, x.leaves)
}

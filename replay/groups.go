package replay

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"
)

// A groupTable has the groups of a loose buffer. It is derived from the marks.
type groupTable struct {
	groups     map[int64]*group       // by number
	openGroups map[[2]uint64][]*group // those that have room, by key and in order of number
	filling    *group                 // the one that the rest of its rows follow in the add under way, or nil
	addEnds    []int64                // what is left of that add's Ends
	byLabel    map[int64]*group       // those that the import under way has begun
}

type group struct {
	number  int64
	key     [2]uint64
	members []int64 // ascending positions
}

func (l *layout) assignGroup() (err error) {
	r := l.Rollouts
	if r.Group == "" && r.GroupSize == 0 {
		return nil
	}
	if r.Group == "" || r.GroupSize < 1 || int64(r.GroupSize) > l.Capacity {
		return invalid("groups need a field in ‹group›, and a ‹group_size› from 1 to the capacity")
	}
	if l.group, err = l.field(r.Group); err == nil && l.group.laterBit != 0 {
		return invalid("the field %q makes the groups, so it cannot be filled in later", r.Group)
	}
	return err
}

func (s *state) groupOf(slot int64) *group { return s.groups[s.marks[slot].group] }

// joinGroup puts the newest row, which is row i of the n in in, into a group.
func (s *state) joinGroup(position int64, in columns, i, n int64) {
	size := int64(s.Rollouts.GroupSize)
	value := in.anyValue(s.group, i)
	sum := xxh3.Hash128(value)
	key := [2]uint64{sum.Lo, sum.Hi}

	for len(s.addEnds) > 0 && s.addEnds[0] <= i {
		s.addEnds = s.addEnds[1:]
	}
	if len(s.addEnds) > 0 {
		n = min(n, s.addEnds[0])
	}

	g := s.filling
	if labels := in[s.group.index].groups; labels != nil {
		g = s.labelledGroup(labels[i], position, key)
	} else if g == nil {
		// A whole group in one add stays together. Otherwise the rows that a killed writer left would make every
		// later group of that value straddle two visits to it.
		whole := i+size <= n
		for k := i + 1; whole && k < i+size; k++ {
			whole = bytes.Equal(in.anyValue(s.group, k), value)
		}
		if open := s.openGroups[key]; len(open) > 0 && !whole {
			g = open[0]
		} else {
			g = s.newGroup(position, key)
			s.open(g)
		}
		if whole {
			s.filling = g
		}
	}
	m := &s.marks[s.slot(position)]
	m.group, m.key = g.number, key
	g.members = append(g.members, position)
	if int64(len(g.members)) == size {
		s.close(g)
		s.filling = nil
	}
}

// labelledGroup returns the group that an import's rows with a label go into.
func (s *state) labelledGroup(label, position int64, key [2]uint64) *group {
	g := s.byLabel[label]
	if g == nil || g.key != key || len(g.members) == 0 || len(g.members) == s.Rollouts.GroupSize {
		g = s.newGroup(position, key)
		s.open(g)
		s.byLabel[label] = g
	}
	return g
}

// Groups returns a number for each row, oldest first, that the rows of one group share. It is nil without groups.
func (v *View) Groups() []int64 {
	s := v.state
	if s.group == nil {
		return nil
	}
	numbers := s.positions()
	for i, position := range numbers {
		numbers[i] = s.marks[s.slot(position)].group
	}
	return numbers
}

func (t *groupTable) newGroup(number int64, key [2]uint64) *group {
	if t.groups == nil {
		t.groups, t.openGroups = map[int64]*group{}, map[[2]uint64][]*group{}
	}
	t.groups[number] = &group{number: number, key: key}
	return t.groups[number]
}

// open lets new rows join a group.
func (t *groupTable) open(g *group) {
	open := t.openGroups[g.key]
	i, _ := slices.BinarySearchFunc(open, g.number, func(other *group, number int64) int { return cmp.Compare(other.number, number) })
	t.openGroups[g.key] = slices.Insert(open, i, g)
}

func (t *groupTable) close(g *group) {
	t.openGroups[g.key] = slices.DeleteFunc(t.openGroups[g.key], func(other *group) bool { return other == g })
	if len(t.openGroups[g.key]) == 0 {
		delete(t.openGroups, g.key)
	}
}

// leaveGroup takes a row out of its group. If that was complete, it appends the slot that had the group's leaf.
func (s *state) leaveGroup(slots []int64, position int64) []int64 {
	g := s.groupOf(s.slot(position))
	if len(g.members) == s.Rollouts.GroupSize {
		s.open(g)
		slots = append(slots, s.slot(g.members[0]))
	}
	g.members = slices.DeleteFunc(g.members, func(member int64) bool { return member == position })
	if len(g.members) == 0 {
		s.close(g)
		delete(s.groups, g.number)
	}
	return slots
}

// withOldestOfGroups returns some slots, and those that have their groups' leaves.
func (s *state) withOldestOfGroups(slots []int64) []int64 {
	all := slices.Clone(slots)
	for _, slot := range slots {
		if s.priorities[slot] != gone {
			all = append(all, s.slot(s.groupOf(slot).members[0]))
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (s *state) rebuildGroups() {
	for position := range s.livePositions {
		m := &s.marks[s.slot(position)]
		g := s.groups[m.group]
		if g == nil {
			g = s.newGroup(m.group, m.key)
		}
		g.members = append(g.members, position)
		if m.group > position || m.key != g.key || len(g.members) > s.Rollouts.GroupSize {
			malformed("an impossible group")
		}
	}
	for _, number := range slices.Sorted(maps.Keys(s.groups)) {
		if g := s.groups[number]; len(g.members) < s.Rollouts.GroupSize {
			s.open(g)
		}
	}
}

package replay

// A row that is deleted leaves a hole: its slot has the priority gone. Holes do not count towards the capacity, so
// when every slot is taken and the buffer is not full, the ring doubles. It halves again when few slots are needed.
// Both happen as a row is added, so the ring, and thus every draw, does not depend on when writes are flushed.

// gone is the priority of a slot that has no row.
const gone = -1

// isLive reports whether the row at a position from the oldest on is still there.
func (s *state) isLive(position int64) bool { return s.priorities[s.slot(position)] != gone }

// livePositions yields the positions of all rows, oldest first.
func (s *state) livePositions(yield func(int64) bool) {
	for position := s.rows.first; position < s.rows.count; position++ {
		if (s.holes == 0 || s.isLive(position)) && !yield(position) {
			return
		}
	}
}

// makeRoom frees a slot, in a buffer that is full or has none, for the next of the rows that are still to be added.
func (s *state) makeRoom(coming int64) {
	oldest := s.rows.first
	switch {
	case s.holes == 0 && s.span() == s.ring && !s.loose: // the new row takes the oldest one's slot
		if s.Episodes != nil {
			s.tails.dropBefore(s.tails.first + tailsOf(s.links[s.slot(oldest)]))
		}
		s.dropBefore(oldest + 1)
	case s.len() < s.Capacity && s.ring <= maxCapacity/2:
		s.setRing(2*s.ring, coming)
	case s.group != nil: // the rest of a group is of no use
		s.remove(append([]int64(nil), s.groupOf(s.slot(oldest)).members...))
	default:
		s.remove([]int64{oldest})
	}
}

// setRing moves every row to its slot in a ring of another size, and makes slots for the rows that are coming.
func (s *state) setRing(size, coming int64) {
	old, priorities, floors, marks := s.slots(), s.priorities, s.floors, s.marks
	s.ring, s.lap = size, s.rows.first-s.rows.first%size
	s.priorities, s.floors, s.marks, s.journal.pages = nil, nil, nil, nil
	s.resize(min(s.rows.count+coming, size))
	for slot := range s.priorities {
		s.priorities[slot] = gone
	}
	for position := s.rows.first; position < s.rows.count; position++ {
		from, to := old.of(position), s.slot(position)
		s.priorities[to] = priorities[from]
		if floors != nil {
			s.floors[to] = floors[from]
		}
		if marks != nil {
			s.marks[to] = marks[from]
		}
	}
	for i := range s.journal.pages {
		s.journal.pages[i].dirty = true
	}
	s.journal.overflowed = true
	s.indexes, s.bounds = nil, nil
}

// remove deletes the rows at some positions, but for those that are gone, and returns how many that was.
func (s *state) remove(positions []int64) (removed int) {
	changed := s.scratch.changed[:0]
	for _, position := range positions {
		if !s.isLive(position) {
			continue
		}
		slot := s.slot(position)
		if s.loose {
			changed = s.forget(changed, position)
		}
		s.priorities[slot] = gone
		s.holes++
		removed++
		changed = append(changed, slot)
	}
	s.scratch.changed = changed
	s.touch(changed)

	first := s.rows.first
	for first < s.rows.count && s.priorities[s.slot(first)] == gone {
		first++
		s.holes--
	}
	s.dropBefore(first)
	return removed
}

// touch makes the trees and the next record follow a change in some slots.
func (s *state) touch(slots []int64) {
	for _, x := range s.indexes {
		x.refresh(s, slots)
	}
	s.noteChanged(slots)
}

// noteChanged makes the next record store some slots.
func (s *state) noteChanged(slots []int64) {
	for _, slot := range slots {
		s.journal.pages[slot/pageSlots].dirty = true
	}
	s.journal.noteUpdates(slots, s.slotsInUse())
}

func (s *state) checkDelete(ids []int64) error {
	if s.Episodes != nil {
		return invalid("its rows are steps of episodes, which cannot be deleted")
	}
	return checkIDs(ids)
}

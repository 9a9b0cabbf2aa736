package replay

var errNoMaxDraws = invalid("it was created without ‹max_draws›, so it counts no draws")

func (s *state) checkCount(ids []int64) error {
	if s.maxDraws == 0 {
		return errNoMaxDraws
	}
	return checkIDs(ids)
}

// countDraw counts a draw of the rows at some positions, and deletes those that have had their last.
func (s *state) countDraw(positions []int64) {
	var kept, spent []int64
	for _, position := range positions {
		m := &s.marks[s.slot(position)]
		m.draws = min(m.draws+1, s.maxDraws)
		if m.draws == s.maxDraws {
			spent = append(spent, position)
		} else {
			kept = append(kept, s.slot(position))
		}
	}
	s.noteChanged(kept)
	s.remove(spent)
}

// hideSpent takes out of a tree the rows that some uncounted draws would delete, and returns a function that puts
// them back.
func (s *state) hideSpent(x *drawIndex, uncounted []int64) (restore func()) {
	var slots []int64
	draws := map[int64]uint32{}
	for _, position := range s.positionsOf(uncounted) {
		slot := s.slot(position)
		draws[slot]++
		if s.marks[slot].draws+draws[slot] != s.maxDraws {
			continue
		}
		if x.groups {
			slot = s.slot(s.groupOf(slot).members[0])
		}
		slots = append(slots, slot)
	}
	_ = x.tree.SetBatch(slots, make([]float64, len(slots)))
	return func() { x.refresh(s, slots) }
}

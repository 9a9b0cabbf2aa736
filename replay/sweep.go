package replay

import (
	"cmp"
	"slices"
)

// sweep frees the front of the queue of values of a loose buffer, once enough of the queue is dead. With move, it
// also writes the rows that hold the front again at the back, so the queue stays at about twice their size. It
// changes no draw.
func (s *state) sweep(move bool) {
	dead := func() int64 { return s.values.count - s.values.first - s.liveBytes }
	if !s.loose || dead() <= s.sweepAt {
		return
	}
	s.dropDeadValues()
	allowed := max(s.liveBytes, 2*s.values.segmentBytes())
	if move && dead() > allowed {
		// A row that cannot be read stays where it is, and the draws that meet it report the damage.
		_ = s.object.Read(func() error {
			s.moveFront(dead()-allowed/2, max(flushBytes, 2*s.unsavedBytes()))
			return nil
		})
		s.dropDeadValues()
	}
	s.sweepAt = min(dead(), allowed) + max(s.liveBytes/8, s.values.segmentBytes())
}

func (s *state) dropDeadValues() {
	first := s.values.count
	for position := range s.livePositions {
		first = min(first, s.marks[s.slot(position)].floor)
	}
	s.values.dropBefore(first)
}

// moveFront moves rows from the front of the queue to its back, until some dead bytes lie before the first that is
// left, or a budget of bytes is spent. It reads the file.
func (s *state) moveFront(dead, budget int64) {
	floor := func(position int64) int64 { return s.marks[s.slot(position)].floor }
	positions := s.positions()
	slices.SortFunc(positions, func(a, b int64) int { return cmp.Compare(floor(a), floor(b)) })
	var moved int64
	for _, position := range positions {
		if moved >= budget || floor(position)-s.values.first-moved >= dead {
			return
		}
		row, slot := s.looseRow(position), s.slot(position)
		for _, f := range s.ragged {
			p := spanAt(row[f.offset:])
			s.scratch.bytes = sized(s.scratch.bytes, int(p.size))
			s.readValue(s.scratch.bytes, p)
			s.pushValue(s.scratch.bytes).put(row[f.offset:])
		}
		s.placeRow(&s.marks[slot], row)
		s.noteChanged([]int64{slot})
		moved += int64(s.marks[slot].size)
	}
}

package replay

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

func (l *layout) checkPriorities(priorities []float64, first int64) error {
	for i, p := range priorities {
		if !within(p, 0, l.priorityLimit) {
			return invalid("the priority at index %d is %g; it must be from 0 to %.0e", first+int64(i), p, l.priorityLimit)
		}
	}
	return nil
}

// noteAdd records the size of an add, for checkOneStream.
func (s *state) noteAdd(n int64, rows Rows) {
	s.lastAdd = n
	if rows.Consecutive {
		s.lastAdd = 0
	}
}

// cutBefore returns the position before which no row may be continued by the next add. With newEpisodes, that is
// every row so far.
func (s *state) cutBefore(newEpisodes bool) int64 {
	if newEpisodes {
		return s.rows.count
	}
	return 0
}

// add appends n checked rows, with the ids from id on. It does not read the file, and cannot fail.
func (s *state) add(in columns, n int64, priorities []float64, id, cutBefore int64) {
	if n == 0 {
		return
	}
	// Choose the priority of rows that come without one.
	priority := s.maxSeen
	if priorities == nil && s.LargestHeld && s.len() > 0 {
		priority = s.index(drawMode{raw: true}).tree.Max()
	}
	if priority == 0 {
		priority = 1
	}
	s.assignIDs(s.rows.count, id)
	s.resize(min(s.rows.count+n, s.ring))
	for i := range n {
		if s.ring > s.Capacity && s.span() < s.ring/8 {
			s.setRing(s.ring/2, n-i)
		}
		if s.len() == s.Capacity || s.span() == s.ring {
			s.makeRoom(n - i)
		}
		if s.loose {
			s.addLoose(in, i, n)
		} else {
			s.addPacked(in, i)
		}
		if priorities != nil {
			priority = priorities[i]
		}
		s.setPriority(s.slot(s.rows.count-1), priority)
		if s.Episodes != nil {
			s.linkRow(in, i, cutBefore)
		}
	}
}

// addPacked copies row i of in to the queue of rows. Of a window, only the first frame is stored.
func (s *state) addPacked(in columns, i int64) {
	row := s.rows.push()
	for k := range s.fields {
		if f := &s.fields[k]; f.window == nil && f.frames == 0 {
			copy(row[f.offset:], in.value(f, i))
		}
	}
	for _, w := range s.windows {
		copy(row[w.offset:][:w.size], in.value(w.of, i))
	}
	if len(s.images) > 0 {
		s.storeFrames(row, in, i)
	}
}

// resize sets the length of the arrays that are indexed by slot.
func (s *state) resize(n int64) {
	s.priorities = extend(s.priorities, n, s.ring)
	if s.Episodes != nil {
		s.links = extend(s.links, n, s.ring)
		s.successors = extend(s.successors, n, s.ring)
	}
	if len(s.images) > 0 {
		s.floors = extend(s.floors, n, s.ring)
	}
	if s.loose {
		s.marks = extend(s.marks, n, s.ring)
	}
	for int64(len(s.journal.pages))*pageSlots < n {
		s.journal.pages = append(s.journal.pages, page{})
	}
}

func (s *state) setPriority(slot int64, priority float64) {
	s.priorities[slot] = math.Abs(priority)
	if priority > s.maxSeen {
		s.maxSeen = priority
	}
	s.journal.pages[slot/pageSlots].dirty = true
}

// checkUpdate accepts any id that is not negative. An id that was never given out is skipped later, like that of a
// dropped row.
func (l *layout) checkUpdate(ids []int64, priorities []float64) error {
	if len(ids) != len(priorities) {
		return invalid("there are %d priorities for %d ids", len(priorities), len(ids))
	}
	return cmp.Or(checkIDs(ids), l.checkPriorities(priorities, 0))
}

func checkIDs(ids []int64) error {
	if i := slices.IndexFunc(ids, func(id int64) bool { return id < 0 }); i >= 0 {
		return invalid("the id at index %d is %d; no id is negative", i, ids[i])
	}
	return nil
}

// update sets checked priorities, and returns how many of the ids are live.
func (s *state) update(ids []int64, priorities []float64) int {
	slots := sized(s.scratch.slots, len(ids))[:0]
	values := sized(s.scratch.numbers, len(ids))[:0]
	m := s.slots()
	for i, id := range ids {
		if position, live := s.positionOf(id); live {
			slots = append(slots, m.of(position))
			values = append(values, priorities[i])
		}
	}
	words, _ := mapped.Words[uint64](mapped.Bytes(s.priorities))
	mapped.PrefetchCells(words, slots, 8)
	s.scratch.slots, s.scratch.numbers = slots, values
	for i, slot := range slots {
		s.setPriority(slot, values[i])
	}
	for _, x := range s.indexes {
		if !x.uniform {
			x.refresh(s, slots)
		}
	}
	s.journal.noteUpdates(slots, s.slotsInUse())
	return len(slots)
}

// explain adds the buffer's name to an ErrInvalid.
func (s *state) explain(err error) error {
	if !errors.Is(err, store.ErrInvalid) {
		return err
	}
	return fmt.Errorf("%v: %w", s.object, err)
}

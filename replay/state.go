package replay

import (
	"slices"
	"sort"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/store"
)

// A state is a buffer in memory, except for its full segments, which are read from the file. It is not safe for
// concurrent use.
//
// A row's position is the number of rows added before it. Its slot is its position modulo the size of the ring, which
// is the capacity unless rows have been deleted; see ring.go.
//
// The arrays by slot have an element for each row from the oldest on, so a deleted row takes memory until all older
// ones have gone. Each open episode also holds its derived frames.
type state struct {
	*layout
	object      *store.Object
	rows, tails segmentQueue
	values      segmentQueue // of bytes; see values.go
	frameStore
	looseStore
	ring       int64     // the number of slots
	holes      int64     // how many rows after the oldest are gone
	lap        int64     // see slotMap
	priorities []float64 // by slot
	maxSeen    float64   // the largest priority there has been
	ids        []idRun
	episodes   // empty without Spec.Episodes
	indexes    []*drawIndex
	bounds     map[*placedField]*boundColumn
	journal    journal
	scratch    scratch
}

// An idRun gives consecutive ids to the rows from a position up to the next run's. Both ascend.
type idRun struct{ position, id int64 }

// scratch is memory that calls reuse.
type scratch struct {
	positions, slots, changed []int64
	numbers                   []float64
	columns                   columns
	rows                      [][]byte
	bytes                     []byte
}

// sized returns s with length n and any content.
func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// extend makes an array by slot n long, never taking more room than the capacity needs.
func extend[T any](s []T, n, capacity int64) []T {
	if n > int64(cap(s)) {
		s = append(make([]T, 0, slotsFor(n, int64(cap(s)), capacity)), s...)
	}
	return s[:n]
}

// slotsFor returns the new capacity of an array that must grow to hold n slots.
func slotsFor(n, had, capacity int64) int64 { return min(capacity, max(n, 2*had, 1024)) }

// These estimate the memory of one slot in a tree, and of its successor.
const treeBytes, successorBytes = 12, 4

// checkResize checks that there is memory to resize to n slots, with the given number of bytes more for each.
func (s *state) checkResize(n, more int64) error {
	had := int64(cap(s.priorities))
	if n <= had {
		return nil
	}
	if s.Episodes != nil {
		more += successorBytes
	}
	return memory.Check(slotsFor(n, had, max(s.ring, n)) * (s.slotBytes() + more))
}

// checkAdd checks that there is memory for n more slots, and for the copy that a flush makes of them.
func (s *state) checkAdd(n int64) error {
	more := s.slotBytes()
	if s.LargestHeld {
		more += treeBytes
	}
	if s.holes > 0 && s.span()+n > s.ring {
		return s.checkResize(min(s.rows.count+n, 2*s.ring), more)
	}
	return s.checkResize(min(s.rows.count+n, s.ring), more)
}

func (s *state) queues() [3]*segmentQueue { return [...]*segmentQueue{&s.rows, &s.tails, &s.values} }

func (s *state) len() int64 { return s.span() - s.holes }

// span is the number of positions from the oldest row on.
func (s *state) span() int64 { return s.rows.count - s.rows.first }

// slotsInUse is the length of the arrays that are indexed by slot.
func (s *state) slotsInUse() int64 { return int64(len(s.priorities)) }

// slot returns the slot of a live position.
func (s *state) slot(position int64) int64 { return s.slots().of(position) }

// A slotMap turns live positions into slots and back, without dividing. lap is the largest multiple of the ring's size
// that is not above first.
type slotMap struct{ lap, first, size int64 }

func (s *state) slots() slotMap { return slotMap{s.lap, s.rows.first, s.ring} }

func (m slotMap) of(position int64) int64 {
	slot := position - m.lap - m.size
	return slot + slot>>63&m.size
}

func (m slotMap) position(slot int64) int64 {
	position := m.lap + slot
	return position + (position-m.first)>>63&m.size
}

// dropBefore forgets the rows before a position.
func (s *state) dropBefore(first int64) {
	s.rows.dropBefore(first)
	if first-s.lap >= s.ring {
		s.lap = first - first%s.ring
	}
	for len(s.ids) > 1 && s.ids[1].position <= first {
		s.ids = s.ids[1:]
	}
}

// assignIDs gives the rows from a position on consecutive ids, starting at id.
func (s *state) assignIDs(position, id int64) {
	if n := len(s.ids); n == 0 || s.ids[n-1].id-s.ids[n-1].position != id-position {
		s.ids = append(s.ids, idRun{position, id})
	}
}

func (s *state) idOf(position int64) int64 {
	run := s.ids[len(s.ids)-1]
	if position < run.position {
		run = s.ids[sort.Search(len(s.ids), func(i int) bool { return s.ids[i].position > position })-1]
	}
	return run.id + position - run.position
}

// positionOf finds the row that has an id, if it is live.
func (s *state) positionOf(id int64) (position int64, live bool) {
	i, end := len(s.ids)-1, s.rows.count
	if i >= 0 && id < s.ids[i].id {
		i = sort.Search(i, func(i int) bool { return s.ids[i].id > id }) - 1
		end = s.ids[i+1].position
	}
	if i < 0 || id-s.ids[i].id >= end-s.ids[i].position {
		return 0, false
	}
	position = s.ids[i].position + id - s.ids[i].id
	return position, position >= s.rows.first && (s.holes == 0 || s.isLive(position))
}

// positionsOf returns the positions of the rows that have some ids, but for those that are gone.
func (s *state) positionsOf(ids []int64) (positions []int64) {
	for _, id := range ids {
		if position, live := s.positionOf(id); live {
			positions = append(positions, position)
		}
	}
	return positions
}

package replay

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// Rows are what one call adds.
type Rows struct {
	// Fields has every field of the buffer, in its own dtype. Each has the field's shape for one
	// row, or one more dimension in front for any number.
	Fields map[string]tensor.Array
	// Priorities has one for each row, or is nil for the buffer's largest. That is 1 while no
	// priority is above zero.
	Priorities []float64
	// NewEpisodes makes the first of these rows in each stream start an episode, as is right when
	// a restart has reset the environments.
	NewEpisodes bool
	// Consecutive says that the rows are steps of one environment. Without it, a buffer that has episodes but no
	// Stream refuses a second add of as many rows, unless their values show that each follows the last.
	Consecutive bool
}

// bytes is the size of the rows' values.
func (r Rows) bytes() (n int) {
	for _, a := range r.Fields {
		n += len(a.Data)
	}
	return n
}

// columns has the values of some rows, by field.
type columns [][]byte

func (c columns) value(f *placedField, i int64) []byte { return c[f.index][i*f.size:][:f.size] }

func (c columns) integer(f *placedField, i int64) uint64 {
	if f == nil {
		return 0
	}
	return integer(c.value(f, i))
}

func (c columns) flag(f *placedField, i int64) bool { return f != nil && f.isSet(c.value(f, i)) }

// count checks the dtype and shape given for a field, and returns the number of rows.
func (f *placedField) count(d tensor.DType, shape tensor.Shape) (int64, error) {
	switch {
	case d != f.DType:
		return 0, errs.New(tensor.ErrDType, "the field %q is %v, but was given %v", f.Name, f.DType, d)
	case slices.Equal(shape, f.Shape):
		return 1, nil
	case len(shape) == 0 || shape[0] < 0 || !slices.Equal(shape[1:], f.Shape):
		return 0, invalid("the field %q has the shape %v in each row, but was given %v", f.Name, f.Shape, shape)
	}
	return shape[0], nil
}

// countRows checks the dtype and shape given for each field, which describe extracts, and returns the number of
// rows.
func countRows[T any](l *layout, given map[string]T, describe func(*placedField, T) (tensor.DType, tensor.Shape)) (n int64, err error) {
	for i := range l.fields {
		f := &l.fields[i]
		value, ok := given[f.Name]
		if !ok {
			return 0, errMissing(l, f, given)
		}
		rows, err := f.count(describe(f, value))
		if err != nil {
			return 0, err
		}
		if i > 0 && rows != n {
			return 0, invalid("the field %q was given %d rows, but %q was given %d", f.Name, rows, l.fields[0].Name, n)
		}
		n = rows
	}
	if len(given) > len(l.fields) {
		return 0, unknownField(l, given)
	}
	return n, nil
}

func errMissing[T any](l *layout, f *placedField, given map[string]T) error {
	if err := unknownField(l, given); err != nil {
		return invalid("the field %q is missing, and %w", f.Name, err)
	}
	return invalid("the field %q is missing", f.Name)
}

func unknownField[T any](l *layout, given map[string]T) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, err := l.field(name); err != nil {
			return err
		}
	}
	return nil
}

// arrange checks rows, and puts each field's bytes into in. It returns the number of rows.
func (l *layout) arrange(in columns, rows Rows) (int64, error) {
	n, err := countRows(l, rows.Fields, func(f *placedField, a tensor.Array) (tensor.DType, tensor.Shape) {
		in[f.index] = a.Data
		return a.DType, a.Shape
	})
	if err != nil {
		return 0, err
	}
	for i, data := range in {
		if f := &l.fields[i]; n > int64(len(data)) || n*f.size != int64(len(data)) {
			return 0, invalid("the field %v, was given %d bytes for %d rows", f, len(data), n)
		}
	}
	if rows.Priorities != nil && int64(len(rows.Priorities)) != n {
		return 0, invalid("there are %d priorities for %d rows", len(rows.Priorities), n)
	}
	return n, l.checkValues(in, n, rows.Priorities, 0)
}

// checkValues checks stacked frames and priorities. first is the number of the first row, for messages.
func (l *layout) checkValues(in columns, n int64, priorities []float64, first int64) error {
	for _, j := range l.shifts {
		for i := range n {
			if !bytes.Equal(in.value(j.from, i)[j.offset:], in.value(j.to, i)[:j.size]) {
				return invalid("in row %d, %q is not %q moved on by one frame; the frames must be stacked in the first dimension, oldest first",
					first+i, j.to.Name, j.from.Name)
			}
		}
	}
	return l.checkPriorities(priorities, first)
}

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
	s.resize(min(s.rows.count+n, s.Capacity))
	for i := range n {
		// Drop the oldest row if the buffer is full.
		if s.len() == s.Capacity {
			if s.Episodes != nil {
				s.tails.dropBefore(s.tails.first + tailsOf(s.links[s.slot(s.rows.first)]))
			}
			s.dropBefore(s.rows.first + 1)
		}

		// Copy the fields. Of a window, only the first frame is stored.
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
		if priorities != nil {
			priority = priorities[i]
		}
		s.setPriority(s.slot(s.rows.count-1), priority)
		if s.Episodes != nil {
			s.linkRow(in, i, cutBefore)
		}
	}
}

// resize sets the length of the arrays that are indexed by slot.
func (s *state) resize(n int64) {
	s.priorities = extend(s.priorities, n, s.Capacity)
	if s.Episodes != nil {
		s.links = extend(s.links, n, s.Capacity)
		s.successors = extend(s.successors, n, s.Capacity)
	}
	if len(s.images) > 0 {
		s.floors = extend(s.floors, n, s.Capacity)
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
	if i := slices.IndexFunc(ids, func(id int64) bool { return id < 0 }); i >= 0 {
		return invalid("the id at index %d is %d; no id is negative", i, ids[i])
	}
	return l.checkPriorities(priorities, 0)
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
	for _, x := range s.indexes {
		x.update(s, slots, values)
	}
	for i, slot := range slots {
		s.setPriority(slot, values[i])
	}
	s.journal.noteUpdates(slots, s.len())
	return len(slots)
}

// explain adds the buffer's name to an ErrInvalid.
func (s *state) explain(err error) error {
	if !errors.Is(err, store.ErrInvalid) {
		return err
	}
	return fmt.Errorf("%v: %w", s.object, err)
}

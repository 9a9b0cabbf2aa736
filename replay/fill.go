package replay

import "slices"

// A rewrite is a checked change of some rows' fields. Nothing else may use the state before it is applied.
type rewrite struct {
	in        columns
	positions []int64  // of the rows that are there
	given     []int64  // the index in in of each
	rows      [][]byte // what each has stored now
}

// checkSet checks values for the rows that have some ids, without looking at those rows.
func (s *state) checkSet(ids []int64, rows Rows) (columns, error) {
	if !s.loose {
		return nil, invalid("its rows cannot be changed; create it with the fields to fill in listed in ‹later›")
	}
	in := make(columns, len(s.fields))
	n, err := s.arrange(in, rows, true)
	switch {
	case err != nil:
		return nil, err
	case len(rows.Fields) == 0 || rows.Priorities != nil:
		return nil, invalid("a change of rows takes one field or more, and no priorities")
	case n != int64(len(ids)):
		return nil, invalid("there are %d rows of values for %d ids", n, len(ids))
	case s.group != nil && !in[s.group.index].absent:
		return nil, invalid("the field %q makes the groups, so it cannot be changed", s.group.Name)
	}
	return in, checkIDs(ids)
}

// set gives the rows that have some ids other values, all or none. It returns how many of the ids are live.
func (s *state) set(ids []int64, rows Rows) (int, error) {
	in, err := s.checkSet(ids, rows)
	if err != nil {
		return 0, err
	}
	r := rewrite{in: in}
	for i, id := range ids {
		if position, live := s.positionOf(id); live {
			r.positions, r.given = append(r.positions, position), append(r.given, int64(i))
		}
	}
	err = s.object.Read(func() error {
		r.rows = s.looseRows(r.positions)
		return s.checkRewrite(r)
	})
	if err != nil {
		return 0, err
	}
	s.applyRewrite(r)
	return len(r.positions), nil
}

// checkRewrite checks the lengths and the size that each row would have.
func (s *state) checkRewrite(r rewrite) error {
	for k, position := range r.positions {
		length := func(f *placedField) (int64, bool) {
			if r.in.has(f, r.given[k]) {
				return int64(len(r.in.raggedValue(f, r.given[k]))) / f.size, true
			}
			return f.lengthIn(r.rows[k]), s.isFilled(f, position)
		}
		if err := s.checkLengths("the row with the id", s.idOf(position), length); err != nil {
			return err
		}
		size := s.rowBytes
		for _, f := range s.ragged {
			n, _ := length(f)
			size += n * f.size
		}
		if size > maxRowBytes {
			return invalid("the row with the id %d would pass the limit of %d MiB", s.idOf(position), maxRowBytes>>20)
		}
	}
	return nil
}

func (s *state) applyRewrite(r rewrite) {
	var filled uint64
	for i, c := range r.in {
		if !c.absent {
			filled |= s.fields[i].laterBit
		}
	}
	slots := make([]int64, len(r.positions))
	for k, position := range r.positions {
		slots[k] = s.slot(position)
		m := &s.marks[slots[k]]
		if m.unfilled != 0 && m.unfilled&^filled == 0 {
			s.unfilled--
		}
		m.unfilled &^= filled
		s.writeLoose(m, r.rows[k], r.in, r.given[k])
		for f, c := range s.bounds {
			if position < c.upTo {
				c.values[slots[k]] = f.signedIn(r.rows[k])
			}
		}
	}
	s.touch(slots)
}

// isFilled reports whether the row at a position has a field.
func (s *state) isFilled(f *placedField, position int64) bool {
	return s.marks[s.slot(position)].unfilled&f.laterBit == 0
}

// filled says which of the rows at some positions have a field.
func (s *state) filled(f *placedField, positions []int64) []bool {
	filled := make([]bool, len(positions))
	for i, position := range positions {
		filled[i] = s.isFilled(f, position)
	}
	return filled
}

// noteFilled sets the Filled of a batch.
func (s *state) noteFilled(out *Batch, positions []int64, wanted func(*placedField) bool) {
	if out.Filled == nil {
		out.Filled = map[string][]bool{}
	}
	for k := range s.fields {
		if f := &s.fields[k]; f.laterBit != 0 && wanted(f) {
			out.Filled[f.Name] = s.filled(f, positions)
		}
	}
}

// lacking returns the positions of the rows that have yet to be given a field.
func (s *state) lacking(name string) ([]int64, error) {
	f, err := s.field(name)
	if err != nil {
		return nil, err
	}
	if f.laterBit == 0 {
		return nil, invalid("the field %q is not filled in later, so no row lacks it", name)
	}
	has := func(position int64) bool { return s.isFilled(f, position) }
	return slices.DeleteFunc(s.positions(), has), nil
}

package replay

import (
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// GetOptions choose rows to read. If IDs and Index are both nil, all rows are read, oldest first.
type GetOptions struct {
	// IDs must be those of rows that are there; one that is gone is store.ErrNotFound.
	IDs []int64
	// Index counts from the oldest row, or if it is negative back from the end.
	Index []int64
	// Lacking, in the place of those, chooses the rows that have yet to be given this field.
	Lacking string
	// Fields is nil for all.
	Fields []string
}

// Get reads rows into out, whose memory it reuses.
func (b *Buffer) Get(out *Batch, opts GetOptions) error {
	return b.withState(func(s *state) error {
		out.Version = b.durableVersion()
		return s.get(out, opts)
	})
}

// Get reads rows into out, whose memory it reuses.
func (v *View) Get(out *Batch, opts GetOptions) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	out.Version = v.Version()
	return v.state.explain(v.state.get(out, opts))
}

// Counts returns how many rows the buffer holds, and how many were ever added.
func (b *Buffer) Counts() (held, added int64, err error) {
	err = b.withState(func(s *state) error {
		held, added = s.len(), s.rows.count
		return nil
	})
	return held, added, err
}

// Counts is Buffer.Counts. It never fails.
func (v *View) Counts() (held, added int64, err error) { return v.Len(), v.state.rows.count, nil }

func (s *state) get(out *Batch, o GetOptions) error {
	wanted, err := s.choose(o.Fields)
	if err != nil {
		return err
	}
	positions, err := s.locate(o)
	if err != nil {
		return err
	}
	return s.read(out, positions, wanted)
}

// read fills a batch with the ids, the priorities and the wanted fields of the rows at some positions.
func (s *state) read(out *Batch, positions []int64, wanted func(*placedField) bool) error {
	if err := out.reset(s.layout, len(positions), SampleOptions{}, wanted); err != nil {
		return err
	}
	out.Probability, out.Weight = out.Probability[:0], out.Weight[:0]
	for i, position := range positions {
		out.IDs[i] = s.idOf(position)
		out.Priority = append(out.Priority, s.priorities[s.slot(position)])
	}
	if len(out.Fields) == 0 && !slices.ContainsFunc(s.ragged, wanted) {
		return nil
	}
	return s.object.Read(func() error {
		if s.loose {
			s.noteFilled(out, positions, wanted)
			return s.gatherLoose(out, positions, wanted)
		}
		if mapped.Faulting() {
			s.fetch(positions, 0)
		}
		s.copyFields(out.arrays, positions, wanted)
		return nil
	})
}

// choose returns a test for the fields that have some names, or for all if names is nil.
func (l *layout) choose(names []string) (func(*placedField) bool, error) {
	if names == nil {
		return everyField, nil
	}
	for _, name := range names {
		if _, err := l.field(name); err != nil {
			return nil, err
		}
	}
	return func(f *placedField) bool { return slices.Contains(names, f.Name) }, nil
}

// locate returns the positions of the rows that are to be read.
func (s *state) locate(o GetOptions) ([]int64, error) {
	switch {
	case o.IDs != nil && o.Index != nil, o.Lacking != "" && (o.IDs != nil || o.Index != nil):
		return nil, invalid("rows are chosen by just one of ‹ids›, ‹index› and ‹lacking›")
	case o.Lacking != "":
		return s.lacking(o.Lacking)
	case o.IDs == nil && o.Index == nil:
		return s.positions(), nil
	}
	positions := make([]int64, 0, len(o.IDs)+len(o.Index))
	for _, id := range o.IDs {
		position, live := s.positionOf(id)
		if !live {
			return nil, errs.New(store.ErrNotFound, "%v has no row with the id %d", s.object, id)
		}
		positions = append(positions, position)
	}
	var all []int64
	if s.holes > 0 && len(o.Index) > 0 {
		all = s.positions()
	}
	for _, i := range o.Index {
		if i < -s.len() || i >= s.len() {
			return nil, invalid("the index %d is outside its %d rows", i, s.len())
		}
		i = (i + s.len()) % s.len()
		if all != nil {
			positions = append(positions, all[i])
		} else {
			positions = append(positions, s.rows.first+i)
		}
	}
	return positions, nil
}

// positions returns those of all rows, oldest first.
func (s *state) positions() []int64 {
	return slices.AppendSeq(make([]int64, 0, s.len()), s.livePositions)
}

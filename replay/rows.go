package replay

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/tensor"
)

// Rows are what one call adds.
type Rows struct {
	// Fields has every field of the buffer, in its own dtype. Each has the field's shape for one
	// row, or one more dimension in front for any number. A field of any length has the rows' values end to
	// end. One that is filled in later may be left out.
	Fields map[string]tensor.Array
	// Offsets has, for a field of any length, where each row's value starts and where the last ends. Without them
	// the field has one row.
	Offsets map[string][]int64
	// Filled says, for a field that may be filled in later, which rows have it. Without it, all do.
	Filled map[string][]bool
	// Starts gives uint8 fields in another way than Fields: each row's value lies in Frames, from its start on. The
	// values may overlap, so stacked images need have each frame only once. They may take 512 MiB in all.
	Starts map[string][]int64
	Frames []byte
	// Priorities has one for each row, or is nil for the buffer's largest. That is 1 while no
	// priority is above zero.
	Priorities []float64
	// NewEpisodes makes the first of these rows in each stream start an episode, as is right when
	// a restart has reset the environments.
	NewEpisodes bool
	// Consecutive says that the rows are steps of one environment. Without it, a buffer that has episodes but no
	// Stream refuses a second add of as many rows, unless their values show that each follows the last.
	Consecutive bool
	// Ends, if a client has joined several adds in this one, has the number of rows up to the end of each. Their
	// groups then form as if each had come alone.
	Ends []int64
}

// bytes is the size of the rows' values.
func (r Rows) bytes() (n int) {
	for _, a := range r.Fields {
		n += len(a.Data)
	}
	return n + len(r.Frames)
}

func (r Rows) clone() Rows {
	r.Fields, r.Offsets, r.Filled = maps.Clone(r.Fields), maps.Clone(r.Offsets), maps.Clone(r.Filled)
	for name, a := range r.Fields {
		r.Fields[name] = tensor.Array{DType: a.DType, Shape: slices.Clone(a.Shape), Data: bytes.Clone(a.Data)}
	}
	for name, offsets := range r.Offsets {
		r.Offsets[name] = slices.Clone(offsets)
	}
	for name, filled := range r.Filled {
		r.Filled[name] = slices.Clone(filled)
	}
	r.Priorities = slices.Clone(r.Priorities)
	return r
}

// columns has the values of some rows, by field.
type columns []column

type column struct {
	data    []byte
	offsets []int64 // for a ragged field
	starts  []int64 // of the values in data, unless they lie end to end
	absent  bool    // the field was left out
	groups  []int64 // for the group's field, if an import says which rows belong together
	filled  []bool  // nil if every row has a value
}

func (c columns) value(f *placedField, i int64) []byte {
	one := &c[f.index]
	if one.starts != nil {
		return one.data[one.starts[i]:][:f.size]
	}
	return one.data[i*f.size:][:f.size]
}

// raggedValue is value for a field of any length.
func (c columns) raggedValue(f *placedField, i int64) []byte {
	one := &c[f.index]
	return one.data[(one.offsets[i]-one.offsets[0])*f.size : (one.offsets[i+1]-one.offsets[0])*f.size]
}

// anyValue is value or raggedValue, as the field needs.
func (c columns) anyValue(f *placedField, i int64) []byte {
	if f.ragged {
		return c.raggedValue(f, i)
	}
	return c.value(f, i)
}

// has reports whether row i was given a field.
func (c columns) has(f *placedField, i int64) bool {
	one := &c[f.index]
	return !one.absent && (one.filled == nil || one.filled[i])
}

func (c columns) integer(f *placedField, i int64) uint64 {
	if f == nil {
		return 0
	}
	return integer(c.value(f, i))
}

func (c columns) flag(f *placedField, i int64) bool { return f != nil && f.isSet(c.value(f, i)) }

// count checks the dtype, the shape and any offsets given for a field, and returns the number of rows.
func (f *placedField) count(d tensor.DType, shape tensor.Shape, offsets []int64) (int64, error) {
	switch {
	case d != f.DType:
		return 0, errs.New(tensor.ErrDType, "the field %q is %v, but was given %v", f.Name, f.DType, d)
	case !f.ragged && offsets != nil:
		return 0, invalid("the field %v, has one size, but was given offsets", f)
	case !f.ragged && slices.Equal(shape, f.Shape):
		return 1, nil
	case len(shape) == 0 || shape[0] < 0 || !slices.Equal(shape[1:], f.elementShape()):
		return 0, invalid("the field %q has the shape %v in each row, but was given %v", f.Name, f.shapeText(), shape)
	case !f.ragged:
		return shape[0], nil
	case len(offsets) == 0 || offsets[0] != 0 || offsets[len(offsets)-1] != shape[0] || !slices.IsSorted(offsets):
		return 0, invalid("the offsets of the field %q must rise from 0 to its %d values", f.Name, shape[0])
	}
	return int64(len(offsets) - 1), nil
}

// given is what Rows and Streams have in common.
type given[T any] struct {
	fields  map[string]T
	offsets map[string][]int64
	filled  map[string][]bool
	partly  bool // any field may be left out
	// describe returns the dtype and the shape of a field.
	describe func(*placedField, T) (tensor.DType, tensor.Shape)
}

// count checks what was given for each field, and returns the number of rows. It fills in, but for the data.
func (g given[T]) count(l *layout, in columns) (n int64, err error) {
	var first *placedField
	found := 0
	for i := range l.fields {
		f := &l.fields[i]
		value, ok := g.fields[f.Name]
		in[i] = column{absent: !ok}
		if !ok && (g.partly || f.laterBit != 0) {
			continue
		} else if !ok {
			return 0, errMissing(l, f, g.fields)
		}
		found++
		d, shape := g.describe(f, value)
		if len(g.offsets)+len(g.filled) > 0 {
			in[i].offsets, in[i].filled = g.offsets[f.Name], g.filled[f.Name]
		}
		if f.ragged && in[i].offsets == nil && len(shape) > 0 {
			in[i].offsets = []int64{0, shape[0]}
		}
		rows, err := f.count(d, shape, in[i].offsets)
		switch filled := in[i].filled; {
		case err != nil:
			return 0, err
		case first != nil && rows != n:
			return 0, invalid("the field %q was given %d rows, but %q was given %d", f.Name, rows, first.Name, n)
		case filled != nil && (f.laterBit == 0 || g.partly):
			return 0, invalid("the field %q must be given for every row", f.Name)
		case filled != nil && int64(len(filled)) != rows:
			return 0, invalid("the field %q has %d rows, but %d flags that say which are filled", f.Name, rows, len(filled))
		case first == nil:
			first, n = f, rows
		}
	}
	if len(g.fields) > found || len(g.offsets)+len(g.filled) > 0 {
		return n, cmp.Or(unknownField(l, g.fields), unknownField(l, g.offsets), unknownField(l, g.filled))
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

// arrange checks rows, and puts each field's bytes into in. It returns the number of rows. With partly, any field
// may be left out.
func (l *layout) arrange(in columns, rows Rows, partly bool) (int64, error) {
	describe := func(f *placedField, a tensor.Array) (tensor.DType, tensor.Shape) {
		in[f.index].data = a.Data
		in[f.index].starts = rows.Starts[f.Name]
		return a.DType, a.Shape
	}
	fields, err := l.fieldsWithFrames(rows)
	if err != nil {
		return 0, err
	}
	n, err := given[tensor.Array]{fields, rows.Offsets, rows.Filled, partly, describe}.count(l, in)
	if err != nil {
		return 0, err
	}
	for i, c := range in {
		f, values := &l.fields[i], n
		if c.absent || c.starts != nil {
			continue
		} else if f.ragged {
			values = c.offsets[n]
		}
		if values > int64(len(c.data)) || values*f.size != int64(len(c.data)) {
			return 0, invalid("the field %v, was given %d bytes for %d rows", f, len(c.data), n)
		}
	}
	if rows.Priorities != nil && int64(len(rows.Priorities)) != n {
		return 0, invalid("there are %d priorities for %d rows", len(rows.Priorities), n)
	}
	return n, l.checkValues(in, n, rows.Priorities, 0)
}

// checkValues checks stacked frames, ragged values and priorities. first is the number of the first row, for messages.
func (l *layout) checkValues(in columns, n int64, priorities []float64, first int64) error {
	for _, j := range l.shifts {
		for i := range n {
			if !bytes.Equal(in.value(j.from, i)[j.offset:], in.value(j.to, i)[:j.size]) {
				return invalid("in row %d, %q is not %q moved on by one frame; the frames must be stacked in the first dimension, oldest first",
					first+i, j.to.Name, j.from.Name)
			}
		}
	}
	return cmp.Or(l.checkRagged(in, n, first), l.checkPriorities(priorities, first))
}

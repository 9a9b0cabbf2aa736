package parquet

import (
	"fmt"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

var errLargeRow = fmt.Errorf("the row is above the limit of %d values or %d MiB of text", MaxRowValues, maxRowBytes>>20)

// A reader puts the entries of a column together into rows.
type reader struct {
	value   table.Value
	at      int   // the next entry of the batch
	size    int   // of a number
	defined int16 // the definition level of a value
	batch

	ints    []int64 // the batch's numbers, once PeekInts has been called
	intsEnd int     // the entries from at up to this one are known to be fit for PeekInts
	items   []int64 // so far, in each list of the row; -1 if the list is not open
}

func newReader(s *source, index int, l leaf) *reader {
	r := &reader{batch: batch{leaf: l, index: index, pages: pager{source: s, column: l.stored}}}
	r.size = l.DType.Size()
	r.defined = l.stored.MaxDefinitionLevel()
	r.value.Shape = make(tensor.Shape, l.Depth)
	r.items = make([]int64, l.Depth)
	return r
}

func (r *reader) nextBatch() error {
	r.at, r.ints, r.intsEnd = 0, nil, 0
	return r.load()
}

func (r *reader) Next() (*table.Value, error) {
	if r.at == len(r.definitions) {
		if err := r.nextBatch(); err != nil {
			return nil, err
		}
	}
	v := &r.value
	if r.Depth > 0 {
		return v, r.readLists()
	}
	if r.Text {
		v.Data = r.texts[r.at]
		v.Ends = append(v.Ends[:0], len(v.Data))
	} else {
		v.Data = r.numbers[r.at*r.size:][:r.size:r.size]
	}
	v.Null = !r.complete && r.definitions[r.at] < r.defined
	r.at++
	return v, nil
}

// readLists reads a row that has lists. It ends before the next entry whose repetition level is 0, or with its row group.
func (r *reader) readLists() error {
	v := &r.value
	v.Data = v.Data[:0]
	v.Ends = v.Ends[:0]
	v.Null = false
	v.Holes = 0
	for i := range v.Shape {
		v.Shape[i], r.items[i] = -1, -1
	}
	for entries := 0; ; {
		if r.at == len(r.definitions) && r.unread > 0 {
			if err := r.nextBatch(); err != nil {
				return err
			}
		}
		if r.at == len(r.definitions) || entries > 0 && r.repetitions[r.at] == 0 {
			break
		}
		hasValue, err := r.place(int(r.repetitions[r.at]), r.definitions[r.at])
		if err != nil {
			return err
		}
		n := 1
		if hasValue {
			n += r.countFollowing()
			r.items[r.Depth-1] += int64(n - 1)
			if err := r.appendValues(n); err != nil {
				return err
			}
		}
		r.at += n
		entries += n
		if entries > MaxRowValues {
			return errLargeRow
		}
	}
	r.rows--
	if groupEnded := r.at == len(r.definitions); groupEnded != (r.rows == 0) {
		return errRows
	}
	err := r.closeLists(0)
	for i, n := range v.Shape {
		v.Shape[i] = max(n, 0)
	}
	return err
}

// place counts an entry into the lists. It adds an item to the list at the depth repetition, and opens the lists below
// that. It reports whether the entry is an item of the innermost list.
func (r *reader) place(repetition int, definition int16) (bool, error) {
	if repetition > r.Depth || repetition > 0 && (r.items[repetition-1] < 1 || definition < r.filled[repetition-1]) {
		return false, errRows
	}
	if err := r.closeLists(repetition); err != nil {
		return false, err
	}
	if repetition > 0 {
		r.items[repetition-1]++
	}
	for depth := repetition; depth < r.Depth; depth++ {
		if definition >= r.filled[depth] {
			r.items[depth] = 1
			continue
		}
		// A null list is taken for an empty one, so that the shape always accounts for the data.
		r.items[depth] = 0
		switch null := definition < r.filled[depth]-1; {
		case null && depth == 0:
			r.value.Null = true
		case null:
			r.value.Holes++
		}
		return false, nil
	}
	if definition < r.defined {
		r.value.Holes++
	}
	return true, nil
}

func (r *reader) closeLists(from int) error {
	shape := r.value.Shape
	for depth := from; depth < r.Depth && r.items[depth] >= 0; depth++ {
		if shape[depth] >= 0 && shape[depth] != r.items[depth] {
			return fmt.Errorf("the row is ragged: it has lists of %d and of %d items", shape[depth], r.items[depth])
		}
		shape[depth], r.items[depth] = r.items[depth], -1
	}
	return nil
}

// countFollowing counts the values that follow the next entry in its innermost list, within the batch.
func (r *reader) countFollowing() int {
	repetitions := r.repetitions[r.at+1:]
	definitions := r.definitions[r.at+1:]
	depth, defined := int16(r.Depth), r.defined
	n := 0
	// Where there are no nulls, eight levels are compared at once.
	eight := [8]int16{depth, depth, depth, depth, depth, depth, depth, depth}
	for r.complete && n+8 <= len(repetitions) && [8]int16(repetitions[n:]) == eight {
		n += 8
	}
	for n < len(repetitions) && repetitions[n] == depth && definitions[n] == defined {
		n++
	}
	return n
}

func (r *reader) appendValues(n int) (err error) {
	v := &r.value
	if !r.Text {
		v.Data, err = memory.Grow(v.Data, n*r.size)
		v.Data = append(v.Data, r.numbers[r.at*r.size:][:n*r.size]...)
		return err
	}
	for _, text := range r.texts[r.at:][:n] {
		if len(v.Data)+len(text) > maxRowBytes {
			return errLargeRow
		}
		if v.Data, err = memory.Grow(v.Data, len(text)); err != nil {
			return err
		}
		v.Data = append(v.Data, text...)
		v.Ends = append(v.Ends, len(v.Data))
	}
	return nil
}

func (r *reader) PeekInts() (_ []int64, err error) {
	if r.Depth > 0 || !r.DType.IsInteger() {
		return nil, nil
	}
	if r.at == len(r.definitions) {
		if err := r.nextBatch(); err != nil {
			return nil, err
		}
	}
	if r.ints == nil {
		a := tensor.Array{DType: r.DType, Shape: tensor.Shape{int64(len(r.definitions))}, Data: r.numbers}
		if a.DType == tensor.Uint64 {
			a.DType = tensor.Int64 // a value beyond int64 becomes negative
		}
		if r.ints, err = tensor.Values[int64](a); err != nil {
			return nil, err
		}
	}
	if r.complete && r.DType != tensor.Uint64 {
		return r.ints[r.at:], nil
	}
	end := max(r.at, r.intsEnd)
	for end < len(r.ints) && r.definitions[end] == r.defined && (r.ints[end] >= 0 || r.DType != tensor.Uint64) {
		end++
	}
	r.intsEnd = end
	return r.ints[r.at:end], nil
}

func (r *reader) PeekNumbers() ([]byte, error) {
	if r.Depth > 0 || r.Text {
		return nil, nil
	}
	if r.at == len(r.definitions) {
		if err := r.nextBatch(); err != nil {
			return nil, err
		}
	}
	if !r.complete {
		return nil, nil
	}
	return r.numbers[r.at*r.size:], nil
}

func (r *reader) Skip(n int) { r.at += n }

// A rangeReader numbers the rows, as a RangeIndex of pandas does.
type rangeReader struct {
	next, step, rows int64
	ints             []int64
	value            table.Value
}

func (r *rangeReader) Next() (*table.Value, error) {
	r.ints = append(r.ints[:0], r.next)
	r.value.Data = mapped.Bytes(r.ints)
	r.Skip(1)
	return &r.value, nil
}

func (r *rangeReader) PeekInts() ([]int64, error) {
	r.ints = r.ints[:0]
	for i := range min(r.rows, batchEntries) {
		r.ints = append(r.ints, r.next+i*r.step)
	}
	return r.ints, nil
}

func (r *rangeReader) PeekNumbers() ([]byte, error) {
	ints, err := r.PeekInts()
	return mapped.Bytes(ints), err
}

func (r *rangeReader) Skip(n int) {
	r.next += int64(n) * r.step
	r.rows -= int64(n)
}

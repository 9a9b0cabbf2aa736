package parquetfile

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ladle/ladle/tensor"
)

var (
	errNull     = errors.New("there is a null in place of a value")
	errValues   = damaged("a page does not hold the values that it declares")
	errLevels   = damaged("the column's rows do not add up")
	errLargeRow = fmt.Errorf("the row is above the limit of %d values or %d MiB of text", MaxRowValues, maxRowBytes>>20)
)

// A Reader gives the rows of one column in order.
type Reader struct {
	// Shape has the lengths of the lists in the last row, outermost first.
	Shape tensor.Shape
	// Ends has, for a column of text, where each value of the last row ends in the slice that Next returned.
	Ends []int
	// Nulls makes Next leave out a null, which still counts in Shape if it is an item, instead of failing.
	Nulls bool

	file   *File
	column *Column
	index  int
	items  []int64 // so far, in each open list; -1 if it is not open

	group        int // the next
	rows, unread int64
	at, end      int64 // the pages still to be read, which have the unread values
	codec        format.CompressionCodec
	dictionary   []byte
	entries      int
	starts       []uint32 // of the entries, if they are text

	page                     []byte
	left                     int
	repetitions, definitions runs
	decode                   decoder
	bad                      bool
}

// Reader starts to read a column that has a DType or is Text.
func (f *File) Reader(column int) *Reader {
	c := &f.Columns[column]
	return &Reader{file: f, column: c, index: column, Shape: make(tensor.Shape, c.Depth), items: make([]int64, c.Depth)}
}

// Next appends the values of a row, as a tensor.Array holds them. It may be called once for each of the file's Rows,
// and not after an error. A null is an error, and so are lists of unequal length within the row.
func (r *Reader) Next(dst []byte) ([]byte, error) {
	if r.rows == 0 {
		if err := r.nextChunk(); err != nil {
			return nil, err
		}
	}
	for i := range r.Shape {
		r.Shape[i], r.items[i] = -1, -1
	}
	r.Ends = r.Ends[:0]
	start, count := len(dst), 0
	for count == 0 || r.column.Depth > 0 {
		for r.left == 0 && r.unread > 0 {
			if err := r.nextPage(); err != nil {
				return nil, err
			}
		}
		if r.left == 0 {
			break
		}
		repetition, n := r.repetitions.peek()
		if repetition == 0 && count > 0 {
			break
		}
		definition, alike := r.definitions.peek()
		if n = min(n, alike, r.left); repetition == 0 || int(repetition) < r.column.Depth || r.column.Text {
			n = 1
		}
		if count += n; count > MaxRowValues || len(dst)-start > maxRowBytes {
			return nil, errLargeRow
		}
		if r.bad {
			return nil, errValues
		}
		if err := r.place(int(repetition), definition, n); err != nil {
			return nil, err
		}
		if definition == r.column.defined {
			if dst = r.decode(dst, n); r.column.Text {
				r.Ends = append(r.Ends, len(dst))
			}
		}
		r.repetitions.skip(n)
		r.definitions.skip(n)
		r.left -= n
	}
	return r.endRow(dst, start, count)
}

// place counts n entries into the lists. Each adds an item to the list at the depth repetition, and opens those below.
func (r *Reader) place(repetition int, definition uint32, n int) error {
	c := r.column
	if repetition > c.Depth || definition > c.defined || repetition > 0 && (r.items[repetition-1] < 1 || definition < c.filled[repetition-1]) {
		return errLevels
	}
	if err := r.closeLists(repetition); err != nil {
		return err
	}
	if repetition > 0 {
		r.items[repetition-1] += int64(n)
	}
	for depth := repetition; depth < c.Depth && definition+1 >= c.filled[depth]; depth++ {
		if definition < c.filled[depth] {
			r.items[depth] = 0
			return nil
		}
		r.items[depth] = 1
	}
	if definition < c.defined && !r.Nulls {
		return errNull
	}
	return nil
}

func (r *Reader) closeLists(from int) error {
	for depth := from; depth < len(r.items) && r.items[depth] >= 0; depth++ {
		if r.Shape[depth] >= 0 && r.Shape[depth] != r.items[depth] {
			return fmt.Errorf("the row is ragged: it has lists of %d and of %d items", r.Shape[depth], r.items[depth])
		}
		r.Shape[depth], r.items[depth] = r.items[depth], -1
	}
	return nil
}

func (r *Reader) endRow(dst []byte, start, count int) ([]byte, error) {
	if r.bad {
		return nil, errValues
	}
	if r.rows--; count == 0 || r.rows == 0 && (r.left > 0 || r.unread > 0) {
		return nil, errLevels
	}
	if err := r.closeLists(0); err != nil {
		return nil, err
	}
	for i, n := range r.Shape {
		r.Shape[i] = max(n, 0)
	}
	if r.column.width > r.column.DType.Size() {
		return narrow(dst, start, r.column.DType)
	}
	return dst, nil
}

// narrow packs the 32-bit integers from start on into a smaller dtype.
func narrow(data []byte, start int, d tensor.DType) ([]byte, error) {
	size, end := d.Size(), start
	var bias uint32
	if isSigned(d) {
		bias = 1 << (8*size - 1)
	}
	for at := start; at < len(data); at += 4 {
		if v := binary.LittleEndian.Uint32(data[at:]); (v+bias)>>(8*size) != 0 {
			return nil, damaged("a column of %v holds %d", d, int32(v))
		}
		end += copy(data[end:], data[at:at+size])
	}
	return data[:end], nil
}

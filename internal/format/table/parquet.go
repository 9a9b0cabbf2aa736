package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/tensor"
)

// sampleColumns limits the columns of a Parquet file that are read for a sample.
const sampleColumns = 32

// columnar is the source of a Parquet file.
type columnar struct {
	t       *Table
	readers []ColumnReader // of the selected columns
}

func (t *Table) openColumnar(in *infile.File) error {
	if OpenParquet == nil {
		return errors.New(`this is Parquet, which a Go program reads once it has imported _ "github.com/ladle/ladle/parquet"`)
	}
	whole, err := in.Section()
	if err != nil {
		return err
	}
	if t.File, err = OpenParquet(whole); err != nil {
		return err
	}
	t.source, t.Names = &columnar{t: t}, []string{}
	for _, c := range t.File.Columns {
		t.Names = append(t.Names, c.Name)
	}
	t.Width, t.Columns = len(t.Names), len(t.Names)
	t.describeColumns()
	return nil
}

// Readable reports whether a column of a Parquet file has a type that is known.
func (c *Column) Readable() bool { return c.DType != 0 || c.Text }

// Sample reads the first rows of a Parquet file into Data. The other formats have them there already.
func (t *Table) Sample() {
	if t.File == nil {
		return
	}
	width := min(t.Width, sampleColumns)
	for i := range min(t.File.Rows, sampleRows) {
		t.Data = append(t.Data, Row{Fields: make([]string, width), Line: i + 1})
	}
	for i, c := range t.Schema[:width] {
		if !c.Readable() || c.Depth > 0 {
			continue
		}
		r := t.File.Open(i)
		for size, row := 0, 0; row < len(t.Data) && size < MaxLineBytes; row++ {
			v, err := r.Next()
			if err != nil {
				break // it is reported if the column is read
			}
			t.Data[row].Fields[i] = string(appendValue(nil, &c, v))
			size += len(v.Data)
		}
	}
}

func (s *columnar) start() error {
	t := s.t
	t.values = make([]*Value, t.Width)
	for _, i := range t.selected {
		if !t.Schema[i].Readable() {
			return fmt.Errorf("%s has a type that is not read", t.Describe(i))
		}
		s.readers = append(s.readers, t.File.Open(i))
	}
	return nil
}

func (s *columnar) next() error {
	t := s.t
	if t.Line == t.File.Rows {
		return io.EOF
	}
	t.Line++
	for k, i := range t.selected {
		v, err := s.readers[k].Next()
		if err != nil {
			return fmt.Errorf("%s: %w", t.Describe(i), err)
		}
		t.values[i] = v
		switch c := &t.Schema[i]; {
		case v.Null:
			t.kinds[i] = Null
		case c.Depth > 0:
			t.kinds[i] = Nested
		case c.Text:
			t.kinds[i] = String
		default:
			t.kinds[i] = Bare
		}
	}
	return nil
}

// ints copies the next rows for as long as every selected column has an integer within its range.
func (s *columnar) ints(columns []IntColumn, from, to int) (int, error) {
	t := s.t
	n := int(min(int64(to-from), t.File.Rows-t.Line))
	for _, i := range t.selected {
		if c := &t.Schema[i]; !c.DType.IsInteger() || c.Unit != 0 {
			return 0, nil
		}
	}
	for k := 0; k < len(s.readers) && n > 0; k++ {
		values, err := s.readers[k].PeekInts()
		if err != nil {
			return 0, infile.Errorf(t.Line+1, "%s: %w", t.Describe(t.selected[k]), err)
		}
		c := &columns[t.selected[k]]
		n = min(n, len(values))
		for i, v := range values[:n] {
			if uint64(v-c.Min) > uint64(c.Max-c.Min) {
				n = i
				break
			}
		}
		copy(c.Values[from:], values[:n])
	}
	if n > 0 {
		for _, r := range s.readers {
			r.Skip(n)
		}
	}
	return n, nil
}

// Value returns a selected field of the current row as a Parquet file stores it. It is nil for other formats, and for
// a partition.
func (t *Table) Value(i int) *Value {
	if i >= len(t.values) {
		return nil
	}
	return t.values[i]
}

// Time returns element i of a value in a column that has a Unit.
func (c *Column) Time(v *Value, i int) time.Time {
	n := int64(binary.LittleEndian.Uint64(v.Data[8*i:]))
	if c.Unit >= time.Second {
		const farOff = 1 << 40 // any count beyond this is out of every reader's range, and would overflow
		return time.Unix(max(min(n, farOff), -farOff)*int64(c.Unit/time.Second), 0).UTC()
	}
	each := int64(time.Second / c.Unit)
	return time.Unix(n/each, n%each*int64(c.Unit)).UTC()
}

// AppendValue formats a value of the column as [Table.Field] does.
func (c *Column) AppendValue(dst []byte, v *Value) []byte { return appendValue(dst, c, v) }

// appendValue formats a value as a field: text as it is, and lists as JSON.
func appendValue(dst []byte, c *Column, v *Value) []byte {
	switch {
	case v.Null:
		return dst
	case c.Depth > 0:
		dst, _ = appendJSONValue(dst, c, v, v.Shape, 0)
		return dst
	case c.Text:
		return append(dst, v.Data...)
	case c.Unit != 0:
		return c.Time(v, 0).AppendFormat(dst, time.RFC3339Nano)
	}
	return AppendElement(dst, tensor.Array{DType: c.DType, Data: v.Data}, 0)
}

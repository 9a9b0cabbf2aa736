package rowfile

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/ladle/ladle/internal/format/parquet"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// The names of the columns that are written.
const keyName, valueName = "id", "value"

const (
	groupBytes = 32 << 20 // of a row group
	// These keep a row within what the readers take.
	maxCSVValues  = table.MaxLineBytes / 32
	maxJSONValues = 1 << 21
)

// A Table is rows to write. Their number must be known.
type Table struct {
	Rows tensor.Stream
	// Keys gives those of n rows. It is nil if a row's key is its number.
	Keys func(first, n int64) (tensor.Keys, error)
}

// A rowWriter takes nil for keys if the table has none.
type rowWriter interface {
	write(rows tensor.Array, keys *tensor.Keys) error
	close() error
}

const maxEmptyRows = 1 << 24

// Write writes a table. A scalar is one row. Floats in text read back exactly, apart from the sign and the payload of a
// NaN.
func Write(ctx context.Context, dst io.Writer, format table.Format, t Table) error {
	s := t.Rows
	if len(s.Shape) == 0 {
		s.Shape = tensor.Shape{1}
	}
	total, row := s.Shape[0], s.Shape[1:]
	rowBytes, err := row.Bytes(s.DType)
	if err != nil {
		return err
	}
	if rowBytes == 0 && total > maxEmptyRows {
		return fmt.Errorf("a table cannot have %d rows without values; the limit is %d", total, maxEmptyRows)
	}
	keys, err := t.keys(0, min(total, 1))
	if err != nil {
		return err
	}
	w, err := newRowWriter(dst, format, s.DType, row, keys)
	if err != nil {
		return err
	}
	var rows tensor.Array
	for first, n := int64(0), int64(0); first < total; first += n {
		n = min(total-first, max(1, groupBytes/(rowBytes+32)))
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := rows.Load(tensor.Stream{DType: s.DType, Shape: append(tensor.Shape{n}, row...), Reader: io.LimitReader(s.Reader, n*rowBytes)}); err != nil {
			return err
		}
		if keys, err = t.keys(first, n); err == nil {
			err = w.write(rows, keys)
		}
		if err != nil {
			return err
		}
	}
	return w.close()
}

func (t Table) keys(first, n int64) (*tensor.Keys, error) {
	if t.Keys == nil {
		return nil, nil
	}
	keys, err := t.Keys(first, n)
	return &keys, err
}

func newRowWriter(dst io.Writer, format table.Format, d tensor.DType, row tensor.Shape, keys *tensor.Keys) (rowWriter, error) {
	values := int64(1) // an empty list counts as one
	for _, n := range row {
		values *= max(n, 1)
	}
	switch {
	case format == table.Parquet && values <= parquet.MaxRowValues:
		return newParquetWriter(dst, d, row, keys)
	case format == table.JSONL && values <= maxJSONValues:
		return &jsonWriter{w: bufio.NewWriterSize(dst, 64<<10)}, nil
	case format != table.Parquet && format != table.JSONL && (len(row) > 1 || slices.Contains(row, 0)):
		return nil, fmt.Errorf("%s cannot hold rows of the shape %v; Parquet and JSON Lines can", format, row)
	case format == table.CSV && values <= maxCSVValues:
		return newCSVWriter(dst, table.Comma, int(values), keys != nil)
	case format == table.TSV && values <= maxCSVValues:
		return newCSVWriter(dst, table.Tab, int(values), keys != nil)
	}
	return nil, fmt.Errorf("a row of %d values is above the limit for %s; write .npy or safetensors", values, format)
}

type csvWriter struct {
	w     *table.Writer
	width int
	cell  []byte
}

// newCSVWriter writes a header only above keys, since numpy.loadtxt expects none.
func newCSVWriter(dst io.Writer, sep table.Separator, width int, keyed bool) (rowWriter, error) {
	c := &csvWriter{w: table.NewWriter(dst, sep), width: width}
	if !keyed {
		return c, nil
	}
	c.w.Value([]byte(keyName))
	for i := range width {
		c.w.Value(fmt.Appendf(nil, "%s_%d", valueName, i))
	}
	return c, c.w.EndRow()
}

func (c *csvWriter) write(rows tensor.Array, keys *tensor.Keys) error {
	for row := range int(rows.Shape[0]) {
		if keys != nil && len(keys.Text) > 0 {
			c.cell = append(c.cell[:0], keys.Text[row]...)
			c.w.Text(c.cell, needsMark(c.cell))
		} else if keys != nil {
			c.w.Int(keys.Ints[row])
		}
		for i := range c.width {
			c.cell = table.AppendElement(c.cell[:0], rows, row*c.width+i)
			c.w.Value(c.cell)
		}
		if err := c.w.EndRow(); err != nil {
			return err
		}
	}
	return nil
}

func (c *csvWriter) close() error { return c.w.Flush() }

// A jsonWriter gives every row a key, so that its file can be merged.
type jsonWriter struct {
	w    *bufio.Writer
	line []byte
	row  int64
}

func (j *jsonWriter) write(rows tensor.Array, keys *tensor.Keys) error {
	size := len(rows.Data) / max(int(rows.Shape[0]), 1)
	for row := 0; row < int(rows.Shape[0]); row, j.row = row+1, j.row+1 {
		j.line = append(j.line[:0], `{"`+keyName+`":`...)
		switch {
		case keys == nil:
			j.line = strconv.AppendInt(j.line, j.row, 10)
		case len(keys.Text) == 0:
			j.line = strconv.AppendInt(j.line, keys.Ints[row], 10)
		default:
			quoted, _ := json.Marshal(keys.Text[row]) // text cannot fail
			j.line = append(j.line, quoted...)
		}
		j.line = table.AppendJSON(append(j.line, `,"`+valueName+`":`...), tensor.Array{DType: rows.DType, Shape: rows.Shape[1:], Data: rows.Data[row*size:]})
		j.line = append(j.line, "}\n"...)
		if _, err := j.w.Write(j.line); err != nil {
			return err
		}
	}
	return nil
}

func (j *jsonWriter) close() error { return j.w.Flush() }

// A parquetWriter writes each batch as a row group.
type parquetWriter struct{ w *parquet.Writer }

func newParquetWriter(dst io.Writer, d tensor.DType, row tensor.Shape, keys *tensor.Keys) (rowWriter, error) {
	if d == tensor.BFloat16 {
		return nil, errors.New("there is no bfloat16 in Parquet; ‹dtype=float32› holds the values exactly")
	}
	fields := []parquet.Field{{Name: keyName}, {Name: valueName, DType: d, Row: row}}
	if keys == nil {
		fields = fields[1:]
	} else if len(keys.Text) == 0 {
		fields[0].DType = tensor.Int64
	}
	return &parquetWriter{parquet.NewWriter(dst, fields, map[string]string{shapeKey: row.String()})}, nil
}

func (p *parquetWriter) write(rows tensor.Array, keys *tensor.Keys) error {
	var values []parquet.Values
	if keys != nil {
		values = append(values, parquet.Values{Data: tensor.Of(keys.Ints).Data, Text: keys.Text})
	}
	return p.w.WriteGroup(int(rows.Shape[0]), append(values, parquet.Values{Data: rows.Data}))
}

func (p *parquetWriter) close() error { return p.w.Close() }

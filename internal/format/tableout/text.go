package tableout

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/tensor"
)

// A cursor takes the values of one column in order.
type cursor struct {
	Column
	Values
}

func cursorsOf(columns []Column, values []Values) []cursor {
	cursors := make([]cursor, len(columns))
	for i, c := range columns {
		cursors[i] = cursor{c, values[i]}
	}
	return cursors
}

// takeNull reports whether the next value is missing. If it is not, one of the other methods must take it.
func (c *cursor) takeNull() bool {
	if c.Null == nil {
		return false
	}
	null := c.Null[0]
	c.Null = c.Null[1:]
	return null
}

func (c *cursor) takeText() string {
	text := c.Text[0]
	c.Text = c.Text[1:]
	return text
}

func (c *cursor) takeNumber() tensor.Array {
	number := tensor.Array{DType: c.DType, Data: c.Data[:c.DType.Size()]}
	c.Data = c.Data[len(number.Data):]
	return number
}

func (c *cursor) appendTime(dst []byte) []byte {
	return timestamp.Append(dst, int64(binary.LittleEndian.Uint64(c.takeNumber().Data)), c.Unit)
}

// A delimited table spreads a list over the columns name_0, name_1 and so on.
type delimited struct {
	w       *table.Writer
	columns []Column
	cell    []byte
}

func newDelimited(dst io.Writer, sep table.Separator, columns []Column) (Writer, error) {
	var names []string
	for _, c := range columns {
		switch {
		case len(c.Row) == 0:
			names = append(names, c.Name)
		case len(c.Row) > 1 || c.Row[0] == 0:
			return nil, fmt.Errorf("the column %.100q has rows of the shape %v, which only Parquet and JSON Lines can hold", c.Name, c.Row)
		default:
			for i := range c.Row[0] {
				names = append(names, fmt.Sprintf("%s_%d", c.Name, i))
			}
		}
	}
	if err := checkNames(names); err != nil {
		return nil, err
	}
	d := &delimited{w: table.NewWriter(dst, sep), columns: columns}
	for _, name := range names {
		d.w.Text([]byte(name), false)
	}
	_ = d.w.EndRow() // the writer keeps the error
	return d, nil
}

func (d *delimited) Write(rows int, values []Values) error {
	cursors := cursorsOf(d.columns, values)
	for range rows {
		for i := range cursors {
			for range cursors[i].Width() {
				d.writeCell(&cursors[i])
			}
		}
		if err := d.w.EndRow(); err != nil {
			return err
		}
	}
	return nil
}

func (d *delimited) writeCell(c *cursor) {
	switch {
	case c.takeNull():
		d.w.Value(nil)
	case c.DType == 0:
		d.cell = append(d.cell[:0], c.takeText()...)
		d.w.Text(d.cell, false)
	case c.Unit != timestamp.Plain:
		d.cell = c.appendTime(d.cell[:0])
		d.w.Value(d.cell)
	default:
		d.cell = table.AppendElement(d.cell[:0], c.takeNumber(), 0)
		d.w.Value(d.cell)
	}
}

func (d *delimited) Close() error { return d.w.Flush() }

type jsonLines struct {
	w       *bufio.Writer
	columns []Column
	line    []byte
}

func newJSONLines(dst io.Writer, columns []Column) Writer {
	return &jsonLines{w: bufio.NewWriterSize(dst, 64<<10), columns: columns}
}

func (j *jsonLines) Write(rows int, values []Values) error {
	cursors := cursorsOf(j.columns, values)
	for range rows {
		j.line = append(j.line[:0], '{')
		for i := range cursors {
			if i > 0 {
				j.line = append(j.line, ',')
			}
			j.line = append(table.AppendString(j.line, cursors[i].Name), ':')
			j.line = cursors[i].appendJSON(j.line, cursors[i].Row)
		}
		j.line = append(j.line, "}\n"...)
		if _, err := j.w.Write(j.line); err != nil {
			return err
		}
	}
	return nil
}

// appendJSON takes the values that fill a shape, and appends them as nested lists.
func (c *cursor) appendJSON(dst []byte, shape tensor.Shape) []byte {
	switch {
	case len(shape) > 0:
		dst = append(dst, '[')
		for i := range shape[0] {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = c.appendJSON(dst, shape[1:])
		}
		return append(dst, ']')
	case c.takeNull():
		return append(dst, "null"...)
	case c.DType == 0:
		return table.AppendString(dst, c.takeText())
	case c.Unit == timestamp.Date:
		return append(c.appendTime(append(dst, '"')), '"')
	case c.Unit != timestamp.Plain:
		return c.appendTime(dst)
	}
	return table.AppendJSON(dst, c.takeNumber())
}

func (j *jsonLines) Close() error { return j.w.Flush() }

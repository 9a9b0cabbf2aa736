package tables

import (
	"cmp"
	"errors"
	"math"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// readColumnar reads Parquet, a block of one column at a time.
func (p *partReader) readColumnar() error {
	t := p.t
	readers := make([]table.ColumnReader, len(p.places))
	for k, i := range p.places {
		if i >= 0 && i < t.Width {
			readers[k] = t.File.Open(i)
		}
	}
	if err := t.Select(nil); err != nil {
		return err
	}
	// The size of a row is not known until some have been read.
	for done, n := int64(0), 64; done < t.File.Rows && !p.enough(); {
		n = int(min(int64(n), t.File.Rows-done))
		size := 1
		for k, r := range readers {
			c := &p.cells[k]
			if r == nil { // a partition
				for range n {
					p.addField(k)
				}
			} else if err := readValues(c, &t.Schema[p.places[k]], r, n); err != nil {
				return infile.Errorf(done+int64(c.n)+1, "%s: %w", t.Describe(p.places[k]), err)
			}
			size += len(c.data) + 4*len(c.ends)
		}
		if err := p.flush(n, done+1, nil); err != nil {
			return err
		}
		done += int64(n)
		n = max(1, min(p.blockRows, 256*n, blockBytes*n/size))
	}
	return nil
}

// kindOf chooses the form for a column of a Parquet file.
func kindOf(column *table.Column) cellKind {
	switch d := column.DType; {
	case column.Depth > 0 && d.IsFloat():
		return cellKind{form: vectors}
	case column.Depth > 0 || d == tensor.Bool || d == tensor.Uint64:
		return cellKind{form: bareTexts}
	case column.Text:
		return cellKind{form: markedTexts}
	case column.Unit != 0:
		return cellKind{width: 8, form: instants, unit: column.Unit}
	case d == tensor.Float64:
		return cellKind{width: 8, form: float64s}
	case d.IsFloat():
		return cellKind{width: 4, form: float32s}
	}
	return cellKind{width: 8, form: int64s}
}

var formTypes = map[form]tensor.DType{
	float32s: tensor.Float32, vectors: tensor.Float32, float64s: tensor.Float64, int64s: tensor.Int64, instants: tensor.Int64,
}

// readValues fills c with the next n rows of a column.
func readValues(c *cells, column *table.Column, r table.ColumnReader, n int) error {
	c.reset(kindOf(column))
	c.reserve(n)
	dtype := formTypes[c.form]
	addNumbers := func(data []byte) error {
		if dtype == column.DType {
			c.data = append(c.data, data...)
			return nil
		}
		cast, err := tensor.Array{DType: column.DType, Shape: tensor.Shape{int64(len(data) / column.DType.Size())}, Data: data}.Cast(dtype)
		c.data = append(c.data, cast.Data...)
		return err
	}
	for c.n < n {
		if c.width > 0 {
			data, err := r.PeekNumbers()
			if rows := min(len(data)/column.DType.Size(), n-c.n); err != nil || rows > 0 {
				if err = cmp.Or(err, addNumbers(data[:rows*column.DType.Size()])); err != nil {
					return err
				}
				r.Skip(rows)
				c.n += rows
				continue
			}
		}
		v, err := r.Next()
		switch {
		case err != nil:
		case v.Null && c.width == 0:
			c.add(nullBytes)
		case v.Null && dtype == tensor.Int64:
			c.addInt(nullInt)
		case dtype != 0:
			err = addNumbers(v.Data)
			c.end()
		case column.Text && isNull(v.Data):
			err = infile.ErrNotUTF8
		default:
			c.data = column.AppendValue(c.data, v)
			c.end()
		}
		if err == nil && len(c.data) > math.MaxInt32 {
			err = errors.New("some neighbouring rows have more than 2 GiB in it, which is the limit")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

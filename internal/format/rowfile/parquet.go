package rowfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/format/parquetfile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// shapeKey is the metadata in which a row's shape is kept, since no rows or an empty list would hide it.
const shapeKey = "ladle.row_shape"

type parquetRows struct {
	choice
	file    *parquetfile.File
	readers []*parquetfile.Reader // of the values
	keys    *parquetfile.Reader
	dtype   tensor.DType
	lists   tensor.Shape // of the first row
	row     int64
	scratch []byte
}

func openParquet(whole *io.SectionReader, opts Options) (s source, err error) {
	p := new(parquetRows)
	if p.file, err = parquetfile.Open(whole, whole.Size()); err != nil {
		return s, err
	}
	var columns []column
	for _, c := range p.file.Columns {
		columns = append(columns, column{name: c.Name, list: c.Depth > 0, other: c.DType == 0, index: c.Index})
	}
	if r := p.file.Range; r != nil && opts.keyed {
		columns = append(columns, column{name: r.Name, index: true})
	}
	if p.choice, err = choose(columns, true, opts); err != nil {
		return s, err
	}
	if err := p.start(opts.DType); err != nil {
		return s, err
	}
	row, err := p.rowShape()
	return source{dtype: p.dtype, shape: append(tensor.Shape{p.file.Rows}, row...), next: p.next}, err
}

func (p *parquetRows) start(dtype tensor.DType) error {
	if slices.Contains(p.values, len(p.file.Columns)) {
		return errors.New("the index can only be the keys")
	}
	first := p.file.Columns[p.values[0]]
	p.dtype = cmp.Or(dtype, first.DType)
	for _, i := range p.values {
		switch c := p.file.Columns[i]; {
		case c.DType == 0:
			return fmt.Errorf("%s does not hold integers, floats or bools", table.DescribeColumn(&p.Layout, i))
		case c.Permuted:
			return fmt.Errorf("%s holds tensors with permuted axes, which are not read", table.DescribeColumn(&p.Layout, i))
		case dtype == 0 && c.DType != first.DType:
			return fmt.Errorf("%s is %v, but %s is %v; pass ‹dtype›, or choose columns with ‹key›",
				table.Quote(first.Name), first.DType, table.Quote(c.Name), c.DType)
		}
		p.readers = append(p.readers, p.file.Reader(i))
	}
	if p.id >= 0 && p.id < len(p.file.Columns) {
		if c := p.file.Columns[p.id]; c.Depth > 0 || !c.Text && (c.DType == 0 || c.DType == tensor.Bool) {
			return fmt.Errorf("the keys, in %s, are neither integers nor text", table.DescribeColumn(&p.Layout, p.id))
		}
		p.keys = p.file.Reader(p.id)
	}
	return nil
}

func (p *parquetRows) rowShape() (tensor.Shape, error) {
	c := p.file.Columns[p.values[0]]
	if len(p.values) > 1 {
		return tensor.Shape{int64(len(p.values))}, nil
	}
	if p.lists = make(tensor.Shape, c.Depth); p.file.Rows > 0 {
		r := p.file.Reader(p.values[0])
		if _, err := r.Next(nil); err != nil {
			return nil, p.fault(p.values[0], err)
		}
		p.lists = r.Shape
	}
	declared := c.Tensor
	var kept tensor.Shape
	if json.Unmarshal([]byte(p.file.Metadata[shapeKey]), &kept) == nil && len(kept) == c.Depth && slices.Contains(p.lists, 0) {
		declared = kept
	}
	want, err := declared.Bytes(c.DType)
	if have, _ := p.lists.Bytes(c.DType); declared != nil && err == nil && (want == have || p.file.Rows == 0) {
		return declared, nil
	}
	return p.lists, nil
}

func (p *parquetRows) fault(column int, err error) error {
	return fmt.Errorf("row %d of %s: %w", p.row, table.DescribeColumn(&p.Layout, column), err)
}

func (p *parquetRows) next(dst []byte, keys *tensor.Keys) (_ []byte, err error) {
	if keys != nil {
		if err := p.nextKey(keys); err != nil {
			return nil, p.fault(p.id, err)
		}
	}
	for slot, r := range p.readers {
		i, start := p.values[slot], len(dst)
		if dst, err = r.Next(dst); err == nil && !slices.Equal(r.Shape, p.lists) {
			err = fmt.Errorf("the rows are ragged: this has the shape %v, but the first has %v", r.Shape, p.lists)
			if keys != nil {
				err = fmt.Errorf("key %s: %w", table.Quote(spellKey(*keys, keys.Len()-1)), err)
			}
		}
		if from := p.file.Columns[i].DType; err == nil && from != p.dtype {
			var cast tensor.Array
			cast, err = tensor.Array{DType: from, Shape: r.Shape, Data: dst[start:]}.Cast(p.dtype)
			dst = append(dst[:start], cast.Data...)
		}
		if err != nil {
			return nil, p.fault(i, err)
		}
	}
	p.row++
	return dst, nil
}

func (p *parquetRows) nextKey(keys *tensor.Keys) (err error) {
	if r := p.file.Range; p.keys == nil {
		keys.Ints = append(keys.Ints, r.Start+p.row*r.Step)
		return nil
	}
	if p.scratch, err = p.keys.Next(p.scratch[:0]); err != nil {
		return err
	}
	c := &p.file.Columns[p.id]
	if c.Text {
		keys.Text = append(keys.Text, string(p.scratch))
		return nil
	}
	key, err := tensor.Values[int64](tensor.Array{DType: c.DType, Data: p.scratch})
	if err != nil {
		return errors.New("the key is not an integer that fits int64")
	}
	keys.Ints = append(keys.Ints, key[0])
	return nil
}

// A parquetWriter writes each batch as a row group.
type parquetWriter struct{ w *parquetfile.Writer }

func newParquetWriter(dst io.Writer, d tensor.DType, row tensor.Shape, keys *tensor.Keys) (rowWriter, error) {
	if d == tensor.BFloat16 {
		return nil, errors.New("there is no bfloat16 in Parquet; ‹dtype=float32› holds the values exactly")
	}
	fields := []parquetfile.Field{{Name: keyName}, {Name: valueName, DType: d, Row: row}}
	if keys == nil {
		fields = fields[1:]
	} else if len(keys.Text) == 0 {
		fields[0].DType = tensor.Int64
	}
	return &parquetWriter{parquetfile.NewWriter(dst, fields, map[string]string{shapeKey: row.String()})}, nil
}

func (p *parquetWriter) write(rows tensor.Array, keys *tensor.Keys) error {
	var values []parquetfile.Values
	if keys != nil {
		values = append(values, parquetfile.Values{Data: tensor.Of(keys.Ints).Data, Text: keys.Text})
	}
	return p.w.WriteGroup(int(rows.Shape[0]), append(values, parquetfile.Values{Data: rows.Data}))
}

func (p *parquetWriter) close() error { return p.w.Close() }

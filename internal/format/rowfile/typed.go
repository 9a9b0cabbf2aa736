package rowfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// shapeKey is the metadata in which a row's shape is kept, since no rows or an empty list would hide it.
const shapeKey = "ladle.row_shape"

// startTyped readies the rows of a Parquet file, whose numbers need no parsing.
func (s *source) startTyped(dtype tensor.DType) error {
	first := s.Schema[s.values[0]]
	s.dtype = cmp.Or(dtype, first.DType)
	for _, i := range s.values {
		switch c := s.Schema[i]; {
		case i >= s.Width && s.dtype != 0: // a partition is text, and takes the dtype of the rest
		case c.DType == 0 || c.Unit != 0:
			return fmt.Errorf("%s does not hold integers, floats or bools", s.Describe(i))
		case c.Permuted:
			return fmt.Errorf("%s holds tensors with permuted axes, which are not read", s.Describe(i))
		case dtype == 0 && c.DType != first.DType:
			return fmt.Errorf("%s is %v, but %s is %v; pass ‹dtype›, or choose columns with ‹key›", table.Quote(first.Name), first.DType, table.Quote(c.Name), c.DType)
		}
	}
	lists := make(tensor.Shape, first.Depth)
	if s.File.Rows > 0 {
		if err := s.Next(); err != nil {
			return err
		}
		if v := s.Value(s.values[0]); v != nil {
			lists = slices.Clone(v.Shape)
		}
	}
	s.shape = append(tensor.Shape{s.File.Rows}, s.rowShape(first, lists)...)
	s.read = func(dst []byte, keys *tensor.Keys) (_ []byte, err error) {
		if keys != nil {
			err = s.readTypedKey(keys)
		}
		for slot := 0; slot < len(s.values) && err == nil; slot++ {
			if dst, err = s.appendTyped(dst, s.values[slot], lists); err != nil && keys != nil {
				err = fmt.Errorf("the key %s, %s: %w", table.Quote(s.Field(s.id)), s.Describe(s.values[slot]), err)
			} else if err != nil {
				err = fmt.Errorf("%s: %w", s.Describe(s.values[slot]), err)
			}
		}
		return dst, err
	}
	return nil
}

// rowShape prefers the shape that the file declares, if the lists of the first row have that many values.
func (s *source) rowShape(c table.Column, lists tensor.Shape) tensor.Shape {
	if len(s.values) > 1 {
		return tensor.Shape{int64(len(s.values))}
	}
	declared := c.Tensor
	var kept tensor.Shape
	if json.Unmarshal([]byte(s.File.Metadata[shapeKey]), &kept) == nil && len(kept) == c.Depth && slices.Contains(lists, 0) {
		declared = kept
	}
	want, err := declared.Bytes(s.dtype)
	if have, _ := lists.Bytes(s.dtype); declared != nil && err == nil && (want == have || s.File.Rows == 0) {
		return declared
	}
	return lists
}

func (s *source) appendTyped(dst []byte, column int, lists tensor.Shape) ([]byte, error) {
	c, v := &s.Schema[column], s.Value(column)
	switch {
	case v == nil && len(s.Field(column)) > 0 && new(survey).add(s.Field(column), s.Line, false) != nil:
		return nil, notANumber(s.Field(column))
	case v == nil:
		return appendValue(dst, s.Field(column), s.dtype)
	case v.Null && (c.Depth > 0 || !c.DType.IsFloat() && !s.dtype.IsFloat()), v.Holes > 0 && !c.DType.IsFloat():
		return nil, errors.New("there is a null in place of a value; only among floats is that NaN")
	case v.Null:
		return appendValue(dst, nil, s.dtype)
	case !slices.Equal(v.Shape, lists):
		return nil, fmt.Errorf("the rows are ragged: this has the shape %v, but the first has %v", v.Shape, lists)
	case c.DType == s.dtype:
		return append(dst, v.Data...), nil
	}
	cast, err := tensor.Array{DType: c.DType, Shape: v.Shape, Data: v.Data}.Cast(s.dtype)
	return append(dst, cast.Data...), err
}

func (s *source) readTypedKey(keys *tensor.Keys) error {
	c := &s.Schema[s.id]
	switch kind := s.Kind(s.id); {
	case kind == table.Null:
		return fmt.Errorf("the key in %s is null", s.Describe(s.id))
	case c.Text || s.id >= s.Width:
		keys.Text = append(keys.Text, string(s.Field(s.id)))
		return nil
	case kind == table.Nested || c.DType == tensor.Bool || c.Unit != 0:
		return fmt.Errorf("the keys, in %s, are neither integers nor text", s.Describe(s.id))
	}
	key, err := tensor.Values[int64](tensor.Array{DType: c.DType, Data: s.Value(s.id).Data})
	if err != nil {
		return fmt.Errorf("the key in %s is not an integer that fits int64", s.Describe(s.id))
	}
	keys.Ints = append(keys.Ints, key[0])
	return nil
}

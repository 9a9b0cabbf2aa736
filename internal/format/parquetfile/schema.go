package parquetfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ladle/ladle/tensor"
)

const (
	maxSchemaDepth = 130 // 64 lists, each of two levels
	maxColumns     = 1 << 16
	maxNameBytes   = 1024
)

// A Column is a leaf of the schema. If it has no DType and is not Text, it cannot be read.
type Column struct {
	// Name is that of the field, after those of any structs around it and a dot.
	Name  string
	DType tensor.DType
	Text  bool
	// Depth is the number of lists around each value.
	Depth int
	// Index marks the index of a pandas frame.
	Index bool
	// Tensor is the shape that Arrow's fixed_shape_tensor gives to each list, or nil. Permuted says that its axes are
	// meant in another order.
	Tensor   tensor.Shape
	Permuted bool

	physical format.Type
	width    int      // of a stored value; 0 for text
	defined  uint32   // the definition level of a value
	filled   []uint32 // that of each list, if it has an item
}

// storage gives the physical type of each dtype, and the annotation that tells it from the others.
var storage = map[tensor.DType]struct {
	physical  format.Type
	width     int
	converted deprecated.ConvertedType
}{
	tensor.Bool:    {physical: format.Boolean, width: 1},
	tensor.Int8:    {format.Int32, 4, deprecated.Int8},
	tensor.Int16:   {format.Int32, 4, deprecated.Int16},
	tensor.Int32:   {format.Int32, 4, deprecated.Int32},
	tensor.Int64:   {format.Int64, 8, deprecated.Int64},
	tensor.Uint8:   {format.Int32, 4, deprecated.Uint8},
	tensor.Uint16:  {format.Int32, 4, deprecated.Uint16},
	tensor.Uint32:  {format.Int32, 4, deprecated.Uint32},
	tensor.Uint64:  {format.Int64, 8, deprecated.Uint64},
	tensor.Float16: {physical: format.FixedLenByteArray, width: 2},
	tensor.Float32: {physical: format.Float, width: 4},
	tensor.Float64: {physical: format.Double, width: 8},
}

type schemaWalk struct {
	rest    []format.SchemaElement
	columns []Column
}

func columnsOf(schema []format.SchemaElement) ([]Column, error) {
	if len(schema) == 0 {
		return nil, damaged("it has no schema")
	}
	w := schemaWalk{rest: schema[1:]}
	for range schema[0].NumChildren.V {
		if err := w.field(Column{}, true, 0); err != nil {
			return nil, err
		}
	}
	return w.columns, nil
}

// field adds the leaves of the next element. c has what its ancestors have settled.
func (w *schemaWalk) field(c Column, named bool, depth int) error {
	switch {
	case len(w.rest) == 0:
		return damaged("its schema is incomplete")
	case depth > maxSchemaDepth || len(w.columns) == maxColumns:
		return fmt.Errorf("the Parquet schema is above the limit of %d columns or %d levels", maxColumns, maxSchemaDepth)
	}
	e := &w.rest[0]
	w.rest = w.rest[1:]
	if named && depth > 0 {
		c.Name += "."
	}
	if named {
		c.Name += e.Name[:min(len(e.Name), max(maxNameBytes-len(c.Name), 0))]
	}
	repeated := e.RepetitionType.V == format.Repeated
	if e.RepetitionType.V != format.Required {
		c.defined++
	}
	if repeated {
		c.Depth, c.filled = c.Depth+1, append(slices.Clip(c.filled), c.defined)
	}
	if e.NumChildren.V <= 0 && e.Type.Valid {
		c.setType(e)
		w.columns = append(w.columns, c)
	}
	// A list is a group around a repeated group around the item, and only the first has a name of the user's.
	_, list := e.LogicalType.Value.(*format.ListType)
	wrapper := list || e.ConvertedType.V == deprecated.List || repeated && !named && e.NumChildren.V == 1
	for range e.NumChildren.V {
		if err := w.field(c, !wrapper, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (c *Column) setType(e *format.SchemaElement) {
	c.physical = e.Type.V
	converted, annotated := e.ConvertedType.Get()
	var d tensor.DType
	switch logical := e.LogicalType.Value.(type) {
	case *format.IntType:
		name := fmt.Sprintf("uint%d", logical.BitWidth)
		if logical.IsSigned {
			name = strings.TrimPrefix(name, "u")
		}
		d, _ = tensor.ParseDType(name) // an odd width leaves none
	case *format.Float16Type:
		if e.TypeLength.V == 2 {
			d = tensor.Float16
		}
	case *format.StringType, *format.EnumType:
		c.Text = c.physical == format.ByteArray
	case nil:
		c.Text = c.physical == format.ByteArray && converted == deprecated.UTF8 // which is also the zero value
		if !annotated {
			d = map[format.Type]tensor.DType{
				format.Boolean: tensor.Bool, format.Int32: tensor.Int32, format.Int64: tensor.Int64,
				format.Float: tensor.Float32, format.Double: tensor.Float64,
			}[c.physical]
		}
		for integer := tensor.Int8; annotated && integer <= tensor.Uint64; integer++ {
			if storage[integer].converted == converted {
				d = integer
			}
		}
	}
	if s, ok := storage[d]; ok && s.physical == c.physical {
		c.DType, c.width = d, s.width
	}
}

func isSigned(d tensor.DType) bool { return d >= tensor.Int8 && d <= tensor.Int64 }

package tables

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/ladle/ladle/tensor"
)

// The fields of a table are its features, then its references, and then its time. A cell of each is:
//
//	numerical         float64, or float32 if the column came as that
//	categorical       an int32 code
//	multicategorical  any number of such codes
//	timestamp         int64 microseconds
//	embedding         float32s
//	text              UTF-8
//	reference         the row that it refers to as a uint32, or noRow
//	time              int64, as the graph stores it

const noRow = math.MaxUint32

func (t *Table) referenceField(i int) int { return len(t.Columns) + i }

func (t *Table) timeField() int { return len(t.Columns) + len(t.References) }

func (t *Table) numFields() int {
	if t.Time == "" {
		return t.timeField()
	}
	return t.timeField() + 1
}

func (t *Table) fieldName(f int) string {
	switch {
	case f < len(t.Columns):
		return t.Columns[f].Name
	case f < t.timeField():
		return t.References[f-len(t.Columns)].Column
	}
	return t.Time
}

// width is the size of a cell, or 0 if it varies.
func (c *Column) width() int {
	switch {
	case c.Type == Categorical, c.Values == float32Values:
		return 4
	case c.Type == Numerical, c.Type == Timestamp:
		return 8
	}
	return 4 * c.Dim
}

func (c *Column) hasCategories() bool { return c.Type == Categorical || c.Type == Multicategorical }

// The tensors of a table that no group describes.
const (
	categoriesTensor = "categories"
	updatesTensor    = "updates"
)

func tensorPrefix(graph, table string) string { return graph + "/" + table + "/tf/" }

// A group is a tensor that has some fields side by side, so that a batch reads each row once.
type group struct {
	name   string
	dtype  tensor.DType
	row    tensor.Shape
	stride int
	slots  []slot
	// values is set if the cells vary in length. They then lie in a second tensor of this dtype, and a slot has their
	// start and end.
	values tensor.DType
}

type slot struct {
	field, offset, width int
	// rounded says that the slot is a float32 copy of a field that another group has exactly.
	rounded bool
}

func (g *group) valuesName() string { return g.name + "_values" }

// groups lays a table's fields out. The time is in none, since the graph has it.
func (t *Table) groups() []*group {
	exact := &group{name: "exact", dtype: tensor.Float64}
	references := &group{name: "references", dtype: tensor.Uint32}
	all := []*group{
		{name: string(Numerical), dtype: tensor.Float32},
		{name: string(Categorical), dtype: tensor.Int32},
		{name: string(Multicategorical), dtype: tensor.Int64, values: tensor.Int32},
		{name: string(Timestamp), dtype: tensor.Int64},
		{name: string(Embedding), dtype: tensor.Float32},
		{name: string(Text), dtype: tensor.Int64, values: tensor.Uint8},
		exact, references,
	}
	add := func(g *group, s slot) {
		s.offset = g.stride
		g.slots, g.stride = append(g.slots, s), g.stride+s.width
		g.row = tensor.Shape{int64(g.stride / g.dtype.Size())}
		if g.values != 0 {
			g.row = tensor.Shape{int64(len(g.slots)), 2}
		}
	}
	for f, c := range t.Columns {
		switch g := all[slices.Index(featureTypes, c.Type)]; {
		case g.values != 0:
			add(g, slot{field: f, width: 16})
		case c.Type == Numerical && c.width() == 8:
			add(g, slot{field: f, width: 4, rounded: true})
			add(exact, slot{field: f, width: 8})
		default:
			add(g, slot{field: f, width: c.width()})
		}
	}
	for i := range t.References {
		add(references, slot{field: t.referenceField(i), width: 4})
	}
	return slices.DeleteFunc(all, func(g *group) bool { return g.slots == nil })
}

// encode returns some rows of a block as the group stores them, in dst. Cells that vary in length get the places from
// *next on, in the order of appendValues.
func (g *group) encode(dst []byte, fields []cells, rows []int, next *int64) []byte {
	dst = resize(dst, len(rows)*g.stride)
	if g.values != 0 {
		out := dst[:0]
		for _, i := range rows {
			for _, s := range g.slots {
				out = binary.LittleEndian.AppendUint64(out, uint64(*next))
				*next += int64(len(fields[s.field].at(i)) / g.values.Size())
				out = binary.LittleEndian.AppendUint64(out, uint64(*next))
			}
		}
		return dst
	}
	// A few rows at a time, so that they stay in the cache from one column to the next.
	for start := 0; start < len(rows); start += 256 {
		some, stride := rows[start:min(start+256, len(rows))], g.stride
		for _, s := range g.slots {
			c, out := &fields[s.field], dst[start*stride+s.offset:]
			switch data := c.data; {
			case s.rounded:
				for k, i := range some {
					binary.LittleEndian.PutUint32(out[k*stride:], math.Float32bits(float32(c.float(i))))
				}
			case s.width == 4:
				for k, i := range some {
					*(*[4]byte)(out[k*stride:]) = [4]byte(data[4*i:])
				}
			case s.width == 8:
				for k, i := range some {
					*(*[8]byte)(out[k*stride:]) = [8]byte(data[8*i:])
				}
			default:
				for k, i := range some {
					copy(out[k*stride:], c.at(i))
				}
			}
		}
	}
	return dst
}

// appendValues appends the cells of some rows, for a group whose cells vary in length.
func (g *group) appendValues(dst []byte, fields []cells, rows []int) []byte {
	for _, i := range rows {
		for _, s := range g.slots {
			dst = append(dst, fields[s.field].at(i)...)
		}
	}
	return dst
}

package table

import (
	"io"
	"time"

	"github.com/ladle/ladle/tensor"
)

// OpenParquet is set by package parquet when a program links it. The public packages read tables too, and must not
// depend on Arrow.
var OpenParquet func(*io.SectionReader) (*Columnar, error)

// A Columnar is an open file that stores typed columns. It and its readers are for one goroutine.
type Columnar struct {
	Columns  []Column
	Rows     int64
	Metadata map[string]string
	// Open starts to read a column whose type is known.
	Open func(column int) ColumnReader
}

// A Column is what is known of a column before its rows are read. Only a columnar file gives more than its name.
type Column struct {
	// Name is that of the field, after those of any structs around it and a dot.
	Name string
	// Index marks a column of row labels that pandas or R added.
	Index bool
	// Depth is the number of lists around each value.
	Depth int

	// A column holds numbers of a DType, or Text, or something that cannot be read.
	DType tensor.DType
	Text  bool
	// UUID marks text that is stored as a UUID.
	UUID bool
	// Unit is set for dates and timestamps, which are int64 counts of it since 1970.
	Unit time.Duration
	// Tensor is the shape that Arrow's fixed_shape_tensor gives to each list, or nil. Permuted says that its axes are
	// meant in another order.
	Tensor   tensor.Shape
	Permuted bool
	// Classes has the names that a Hugging Face ClassLabel gives to the integers.
	Classes []string
	// Dictionary marks what pandas and polars call a categorical column.
	Dictionary bool
}

// A Value is one row of a column.
type Value struct {
	// Data has the numbers as a tensor.Array holds them, or the texts one after another. Ends says where each text ends.
	Data []byte
	Ends []int
	// Shape has the lengths of the lists, outermost first.
	Shape tensor.Shape
	// Null says that the row has no value at all. Holes counts the nulls inside its lists. A null number or text is
	// present in Data as NaN among floats, and otherwise as zero or as empty text.
	Null  bool
	Holes int
}

// A ColumnReader gives the rows of one column in order. It must not be used after an error, or past the last row.
type ColumnReader interface {
	// Next moves on by a row. The value lasts until the next call. Lists of unequal length within it are an error.
	Next() (*Value, error)
	// PeekInts returns the values of some of the next rows without moving on, and Skip passes over n of those. It stops
	// before a null and before a value beyond int64, and returns none unless the column has one integer in each row.
	PeekInts() ([]int64, error)
	// PeekNumbers is like PeekInts for any dtype, and gives the numbers as a tensor.Array holds them. It returns none if
	// there is a null among the next thousand or so.
	PeekNumbers() ([]byte, error)
	Skip(n int)
}

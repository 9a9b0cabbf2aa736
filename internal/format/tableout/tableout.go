// Package tableout writes tables of named columns, a group of rows at a time, as CSV, TSV, JSON Lines or Parquet.
// It does not link Arrow: Parquet can be written once package parquet has been imported.
package tableout

import (
	"errors"
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/tensor"
)

// A Column describes one column. Each of its rows has the same shape.
type Column struct {
	Name  string
	DType tensor.DType // 0 for text; not BFloat16
	Row   tensor.Shape
	// Unit, unless it is plain, makes a column of single Int64 values hold times, as nanoseconds since 1970.
	Unit timestamp.Unit
	// Zoned has Parquet mark those times as being in UTC. UUID has it store texts, which must spell UUIDs, as such.
	Zoned, UUID bool
}

// Width is the number of values in a row.
func (c Column) Width() int64 {
	n := int64(1)
	for _, size := range c.Row {
		n *= size
	}
	return n
}

// Values are a column's share of a group of rows: Data as a tensor.Array holds it, or Text.
type Values struct {
	Data []byte
	Text []string
	// Null, unless nil, says of each value whether it is missing. Data and Text have only the others.
	Null []bool
}

// A Writer writes one table. It keeps none of the values that it is given.
type Writer interface {
	// Write writes a group of at least one row, given the values of each column.
	Write(rows int, values []Values) error
	// Close ends the table. It does not close the destination.
	Close() error
}

// MaxRowValues bounds the values in a row, over all its columns.
const MaxRowValues = 1 << 21

// newParquet is set while the program starts, if Parquet is linked.
var newParquet func(io.Writer, []Column) Writer

// RegisterParquet is called by the package that writes Parquet, from its init function.
func RegisterParquet(start func(io.Writer, []Column) Writer) { newParquet = start }

// New checks that a format can hold the columns, and then starts a table.
func New(dst io.Writer, format table.Format, columns []Column) (Writer, error) {
	if err := check(columns); err != nil {
		return nil, err
	}
	switch format {
	case table.CSV:
		return newDelimited(dst, table.Comma, columns)
	case table.TSV:
		return newDelimited(dst, table.Tab, columns)
	case table.JSONL:
		return newJSONLines(dst, columns), nil
	case table.Parquet:
		if newParquet == nil {
			return nil, errors.New("to write Parquet, the program must import github.com/ladle/ladle/parquet")
		}
		return newParquet(dst, columns), nil
	}
	return nil, fmt.Errorf("the format must be one of parquet, csv, tsv, jsonl, not %.40q", format)
}

func check(columns []Column) error {
	var names []string
	var values float64
	for _, c := range columns {
		names = append(names, c.Name)
		width := 1.0
		for _, size := range c.Row {
			width *= float64(max(size, 1)) // an empty list counts as one value
		}
		values += width
		if values > MaxRowValues {
			return fmt.Errorf("with the column %.100q, a row has more than the limit of %d values", c.Name, MaxRowValues)
		}
	}
	return checkNames(names)
}

func checkNames(names []string) error {
	seen := make(map[string]bool, len(names))
	for _, name := range names {
		switch {
		case name == "":
			return errors.New("a column has no name")
		case seen[name]:
			return fmt.Errorf("two columns would have the name %.100q", name)
		}
		seen[name] = true
	}
	return nil
}

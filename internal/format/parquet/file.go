// Package parquet reads and writes columns of numbers and text, and lists of them, in Parquet files.
//
// arrow-go decodes and encodes the format. This package turns its types and levels into the columns and rows of
// package table, and makes the checks that it leaves out. Linking the package sets table.OpenParquet.
package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/ladle/ladle/internal/format/table"
)

// What a file starts and ends with.
const (
	Magic          = "PAR1"
	EncryptedMagic = "PARE"
)

// MaxRowValues limits the values of a column in one row. An empty list counts as one.
const MaxRowValues = 1 << 24

const (
	maxRowBytes    = 1 << 28 // of text
	maxFooterBytes = 64 << 20
	maxPageBytes   = 1 << 30
	maxHeldBytes   = 8 << 30 // the pages of all the readers of a file
	maxColumns     = 1 << 16
	maxSchemaDepth = 130 // 64 lists, each of two levels
)

var errEncrypted = errors.New("the Parquet file is encrypted, which is not supported")

func init() { table.OpenParquet = Open }

// A source is an open file.
type source struct {
	*file.Reader
	bytes *io.SectionReader
	// The row group that was opened last is kept for the other columns, since opening it takes time for each column.
	group      *file.RowGroupReader
	groupIndex int
}

// Open reads and checks the footer of a file.
func Open(src *io.SectionReader) (_ *table.Columnar, err error) {
	defer catch(&err)
	if err := checkFooter(src); err != nil {
		return nil, err
	}
	properties := parquet.NewReaderProperties(new(allocator))
	properties.BufferedStreamEnabled = true
	properties.MaxCompressedPageSize = maxPageBytes
	properties.MaxUncompressedPageSize = maxPageBytes
	// arrow-go seeks, so it gets a section of its own.
	f, err := file.NewParquetReader(io.NewSectionReader(src, 0, src.Size()), file.WithReadProps(properties))
	if err != nil {
		return nil, damaged("%w", err)
	}
	meta := f.MetaData()
	if meta.IsSetEncryptionAlgorithm() {
		return nil, errEncrypted
	}
	c := &table.Columnar{Metadata: map[string]string{}}
	for _, pair := range meta.KeyValueMetadata() {
		c.Metadata[pair.Key] = pair.GetValue()
	}
	for i, g := range meta.RowGroups {
		if len(g.Columns) != meta.NumColumns() || g.NumRows < 0 || g.NumRows > math.MaxInt64-c.Rows {
			return nil, damaged("row group %d has %d rows and %d of the %d columns", i, g.NumRows, len(g.Columns), meta.NumColumns())
		}
		c.Rows += g.NumRows
	}
	if c.Rows != f.NumRows() {
		return nil, damaged("it declares %d rows, but its row groups have %d", f.NumRows(), c.Rows)
	}
	var leaves []leaf
	for _, stored := range meta.Schema.Columns() {
		l := newLeaf(stored, c.Metadata)
		leaves = append(leaves, l)
		c.Columns = append(c.Columns, l.Column)
	}
	markTensors(c)
	markClasses(c)
	numbering := markIndex(c)
	s := &source{Reader: f, bytes: src, groupIndex: -1}
	c.Open = func(column int) table.ColumnReader {
		if column == len(leaves) {
			return numbering.reader(c.Rows)
		}
		return newReader(s, column, leaves[column])
	}
	return c, nil
}

// checkFooter refuses a footer that is missing, or that would take too much memory to decode.
func checkFooter(src *io.SectionReader) error {
	var tail [8]byte
	if src.Size() >= int64(len(Magic)+len(tail)) {
		if _, err := io.ReadFull(io.NewSectionReader(src, src.Size()-8, 8), tail[:]); err != nil {
			return err
		}
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	start := src.Size() - 8 - length
	switch {
	case string(tail[4:]) == EncryptedMagic:
		return errEncrypted
	case string(tail[4:]) != Magic:
		return errors.New("the Parquet file is truncated: it has no footer")
	case start < int64(len(Magic)):
		return damaged("its footer of %d bytes does not fit in it", length)
	case length > maxFooterBytes:
		return fmt.Errorf("the Parquet footer takes %d bytes; the limit is %d MiB", length, maxFooterBytes>>20)
	}
	return checkSchema(io.NewSectionReader(src, start, length))
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the Parquet file is damaged: "+format, args...)
}

// A refusal is the panic by which an error passes through arrow-go from a call that cannot return one.
type refusal struct{ error }

// catch turns a panic into an error. arrow-go panics on many kinds of damage.
func catch(err *error) {
	switch p := recover().(type) {
	case nil:
	case refusal:
		*err = p.error
	default:
		*err = damaged("%v", p)
	}
}

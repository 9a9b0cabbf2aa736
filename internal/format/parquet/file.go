// Package parquet reads and writes columns of numbers and text, and lists of them, in Parquet files.
//
// arrow-go decodes the footer and the pages, and writes files. This package turns its types and levels into the columns
// and rows of package table. It also checks the counts for which arrow-go would allocate, since Go cannot recover from
// an allocation that fails. Linking the package sets table.OpenParquet.
//
// Pages of versions 1 and 2 are read. The memory of a column does not depend on the size of a row group: it is one
// page, twice the dictionary and about 24 KiB, which is up to about 3 MiB for numbers with pyarrow's defaults.
package parquet

import (
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/ladle/ladle/internal/engine/memory"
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
	maxHeaderBytes = 16 << 20 // of a page
	maxPageBytes   = 1 << 30
	maxHeldBytes   = 8 << 30 // the pages of all the readers of a file
	maxColumns     = 1 << 16
	maxSchemaDepth = 130 // 64 lists, each of two levels
)

func init() { table.OpenParquet = Open }

// A source is what the readers of a file's columns share.
type source struct {
	bytes  *io.SectionReader
	footer *metadata.FileMetaData
	stored []byte // what was read last
	// held is the memory that the readers take, and checked is what it was when there was last room for more.
	held, checked int64
}

// Open reads and checks the footer of a file.
func Open(src *io.SectionReader) (_ *table.Columnar, err error) {
	defer catch(&err)
	s := &source{bytes: src}
	meta, err := s.readFooter()
	if err != nil {
		return nil, err
	}
	s.footer, s.stored = meta, nil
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
	if c.Rows != meta.NumRows {
		return nil, damaged("it declares %d rows, but its row groups have %d", meta.NumRows, c.Rows)
	}
	var leaves []leaf
	for _, stored := range meta.Schema.Columns() {
		l := newLeaf(stored, c.Metadata)
		leaves = append(leaves, l)
		c.Columns = append(c.Columns, l.Column)
	}
	markArrowTypes(c)
	markClasses(c)
	numbering := markIndex(c)
	c.Open = func(column int) table.ColumnReader {
		if column == len(leaves) {
			return numbering.reader(c.Rows)
		}
		return newReader(s, column, leaves[column])
	}
	return c, nil
}

// read returns bytes of the file, which last until the next call.
func (s *source) read(offset, n int64) ([]byte, error) {
	if err := s.resize(&s.stored, int(n)); err != nil {
		return nil, err
	}
	_, err := io.ReadFull(io.NewSectionReader(s.bytes, offset, n), s.stored)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the Parquet file is truncated")
	}
	return s.stored, err
}

// resize gives a buffer a length, within the limits. It does not keep the contents.
func (s *source) resize(buffer *[]byte, n int) error {
	if n > cap(*buffer) {
		room := n + n/16 // since the pages of a column differ a little in size
		if err := s.hold(int64(room - cap(*buffer))); err != nil {
			return err
		}
		*buffer = make([]byte, room)
	}
	*buffer = (*buffer)[:n]
	return nil
}

// hold counts n more bytes against the limit, and against the memory that is free.
func (s *source) hold(n int64) error {
	const step = 8 << 20 // thousands of columns add up in small amounts
	s.held += n
	switch {
	case s.held > maxHeldBytes:
		return fmt.Errorf("a page of each column takes more than the limit of %d GiB; read fewer columns", maxHeldBytes>>30)
	case s.held-s.checked < step:
		return nil
	}
	s.checked = s.held
	return memory.Check(n + step)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("the Parquet file is damaged: "+format, args...)
}

// A refusal is the panic by which an error passes through arrow-go from a call that cannot return one.
type refusal struct{ error }

func refuse(err error) { panic(refusal{err}) }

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

package tables

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// A form is how the cells of a block came from their file.
type form uint8

const (
	bareTexts   form = iota // as in CSV, where "7" may be a number and "NA" a missing value
	markedTexts             // some are text however they look, as a JSON string is
	float32s                // null is NaN
	float64s
	int64s   // null is nullInt
	instants // int64 counts of a unit since 1970; null is nullInt
	vectors  // lists of float32
)

const nullInt = math.MinInt64

// nullBytes is a null among cells of any length. It is neither UTF-8 nor a whole number of floats.
var nullBytes = []byte{0xff}

func isNull(cell []byte) bool { return len(cell) == 1 && cell[0] == 0xff }

// cells has the values of one column for a block of rows.
type cells struct {
	cellKind
	n    int
	data []byte
	ends []uint32 // where each cell ends, if the width is 0
	// scratch is for whatever fills the cells.
	scratch []byte
}

type cellKind struct {
	width int // in bytes; 0 if cells have any length
	form  form
	unit  time.Duration // of instants
}

func (c *cells) reset(kind cellKind) {
	*c = cells{cellKind: kind, data: c.data[:0], ends: c.ends[:0], scratch: c.scratch}
}

// reserve makes room for n cells at once, since memory that is new to the process is slow to touch.
func (c *cells) reserve(n int) {
	c.data = slices.Grow(c.data, n*cmp.Or(c.width, 8))
	if c.width == 0 {
		c.ends = slices.Grow(c.ends, n)
	}
}

// end closes the cell whose bytes have been appended to data.
func (c *cells) end() {
	c.n++
	if c.width == 0 {
		c.ends = append(c.ends, uint32(len(c.data)))
	}
}

func (c *cells) add(cell []byte) {
	c.data = append(c.data, cell...)
	c.end()
}

func (c *cells) addInt(v int64) {
	c.data = binary.LittleEndian.AppendUint64(c.data, uint64(v))
	c.n++
}

func (c *cells) at(i int) []byte {
	switch {
	case c.width > 0:
		return c.data[i*c.width:][:c.width]
	case i == 0:
		return c.data[:c.ends[0]]
	}
	return c.data[c.ends[i-1]:c.ends[i]]
}

func (c *cells) int(i int) int64 { return int64(binary.LittleEndian.Uint64(c.data[8*i:])) }

// float reads a cell of 4 or 8 bytes.
func (c *cells) float(i int) float64 {
	if c.width == 4 {
		return float64(float32At(c.data[4*i:]))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(c.data[8*i:]))
}

func float32At(b []byte) float32 { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }

func appendFloat32(dst []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v)))
}

func (c *cells) time(i int) time.Time {
	return (&table.Column{Unit: c.unit}).Time(&table.Value{Data: c.data}, i)
}

// text spells a cell as it came from its file, whatever its form. It may use buf, and reports false for a null.
func (c *cells) text(i int, buf *[]byte) (_ []byte, ok bool) {
	switch c.form {
	case bareTexts, markedTexts:
		cell := c.at(i)
		return cell, !isNull(cell)
	case int64s:
		*buf, ok = strconv.AppendInt((*buf)[:0], c.int(i), 10), c.int(i) != nullInt
	case instants:
		*buf, ok = c.time(i).AppendFormat((*buf)[:0], time.RFC3339Nano), c.int(i) != nullInt
	case vectors:
		cell := c.at(i)
		*buf = table.AppendJSON((*buf)[:0], tensor.Array{DType: tensor.Float32, Shape: tensor.Shape{int64(len(cell) / 4)}, Data: cell[:len(cell)&^3]})
		ok = !isNull(cell)
	default:
		// pandas makes floats of the integers in a column that has nulls, so the exact ones are spelled as integers.
		v, exact := c.float(i), float64(1<<53)
		if c.width == 4 {
			exact = 1 << 24
		}
		if v == math.Trunc(v) && math.Abs(v) < exact {
			*buf = strconv.AppendInt((*buf)[:0], int64(v), 10)
		} else {
			*buf = strconv.AppendFloat((*buf)[:0], v, 'g', -1, 8*c.width)
		}
		ok = v == v
	}
	return *buf, ok
}

// A spool keeps the columns of an import in a temporary file, so that memory holds only a few blocks. It is safe for
// concurrent use.
type spool struct {
	ctx  context.Context
	dir  string
	file *os.File
	size atomic.Int64
}

func newSpool(ctx context.Context, dir string) (*spool, error) {
	file, err := wholefile.Scratch(dir)
	return &spool{ctx: ctx, dir: dir, file: file}, err
}

func (s *spool) close() { _ = s.file.Close() } // its content is no longer wanted

// An extent is where some cells lie in the spool.
type extent struct {
	cellKind
	n, size int
	at      int64
}

// A spooled column has an extent for each block of its table.
type spooled []extent

func (s *spool) put(c *cells) (extent, error) {
	ends := mapped.Bytes(c.ends)
	total := int64(len(c.data) + len(ends))
	e := extent{cellKind: c.cellKind, n: c.n, size: len(c.data), at: s.size.Add(total) - total}
	_, err := s.file.WriteAt(c.data, e.at)
	if err == nil {
		_, err = s.file.WriteAt(ends, e.at+int64(e.size))
	}
	return e, s.failed("write", err)
}

// get reads an extent into c, whose memory it reuses.
func (s *spool) get(c *cells, e extent) error {
	c.cellKind, c.n = e.cellKind, e.n
	c.data, c.ends = resize(c.data, e.size), c.ends[:0]
	_, err := s.file.ReadAt(c.data, e.at)
	if err == nil && e.width == 0 {
		c.ends = resize(c.ends, e.n)
		_, err = s.file.ReadAt(mapped.Bytes(c.ends), e.at+int64(e.size))
	}
	return s.failed("read", err)
}

func (s *spool) failed(verb string, err error) error {
	if err != nil {
		return fmt.Errorf("cannot %s temporary data in %q: %w", verb, s.dir, wholefile.Cause(err))
	}
	return s.ctx.Err()
}

// each passes every block of a column to fn, with the number of its first row.
func (s *spool) each(column spooled, fn func(c *cells, first int64) error) error {
	var c cells
	var first int64
	for _, e := range column {
		if err := s.get(&c, e); err != nil {
			return err
		}
		if err := fn(&c, first); err != nil {
			return err
		}
		first += int64(e.n)
	}
	return nil
}

// derive makes a column of another. fn fills out, which is empty, with a cell for each of in.
func (s *spool) derive(column spooled, kind cellKind, fn func(in, out *cells, first int64) error) (derived spooled, err error) {
	var out cells
	err = s.each(column, func(in *cells, first int64) error {
		out.reset(kind)
		out.reserve(in.n)
		if err := fn(in, &out, first); err != nil {
			return err
		}
		e, err := s.put(&out)
		derived = append(derived, e)
		return err
	})
	return derived, err
}

// resize gives a slice a length, and any content.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/8)
	}
	return s[:n]
}

// A rowSet has a bit for each row up to the last that it holds.
type rowSet struct {
	bits  []uint64
	count int64
}

func (s *rowSet) has(row int64) bool {
	return row>>6 < int64(len(s.bits)) && s.bits[row>>6]>>(row&63)&1 != 0
}

func (s *rowSet) add(row int64) {
	if s.has(row) {
		return
	}
	s.bits = append(s.bits, make([]uint64, max(0, row>>6+1-int64(len(s.bits))))...)
	s.bits[row>>6] |= 1 << (row & 63)
	s.count++
}

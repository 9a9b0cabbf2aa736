// Package rowfile reads the rows of a table as a tensor, and writes a tensor as Parquet, CSV or JSON Lines.
//
// Text is read twice, first to learn the dtype and the kind of its keys, so no part of it is held in memory. Errors do
// not name the file; callers add that.
package rowfile

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

const batchBytes = 1 << 20

// Options say how to read a table.
type Options struct {
	// Of these, the name, the format, the separator, the header, the partitions and Note are the caller's to set.
	table.Options
	// Columns chooses the values: each is a name, a number from 1, or a range such as 2-9.
	Columns []string
	DType   tensor.DType // 0 for that of the file
	// Order, unless nil, is shared by the files of one tensor, so that all give their values in one order.
	Order *Order

	keyed bool
	id    string // the column of keys; "" for the default
}

// An Order has the names of a tensor's columns. The first file that has names sets them, unless they are stored.
type Order struct {
	Names  []string
	Stored bool
}

// A source gives the rows of a table in order.
type source struct {
	*table.Table
	id     int // the column of keys, or -1 if they are not wanted
	values []int

	dtype tensor.DType
	shape tensor.Shape
	// read appends the current row's values, and its key if keys were asked for.
	read func(dst []byte, keys *tensor.Keys) ([]byte, error)

	left         int64 // rows
	batch, ready []byte
	err          error
}

func openSource(in *infile.File, opts Options) (*source, error) {
	// The table is opened once more if it is text.
	whole, err := in.Section()
	if err != nil {
		return nil, err
	}
	opts.Holds, opts.OneColumn = table.Numbers, isOneColumn
	opts.Known = func(names []string) bool { return slices.ContainsFunc(names, table.IsKeyName) }
	opts.Wanted = slices.DeleteFunc(append(slices.Clone(opts.Columns), opts.id), isRange.MatchString)
	open := func() (*source, error) {
		t, err := table.Open(&infile.File{Reader: io.NewSectionReader(whole, 0, whole.Size()), Head: in.Head, Whole: whole}, opts.Options)
		if err != nil {
			return nil, err
		}
		s := &source{Table: t}
		return s, s.choose(opts)
	}
	s, err := open()
	if err != nil {
		return nil, err
	}
	if s.File != nil {
		err = s.startTyped(opts.DType)
	} else {
		var text *textSource
		if text, err = surveyText(s, opts); err != nil {
			return nil, err
		}
		opts.Note = func(string) {}
		if s, err = open(); err == nil {
			text.resume(s)
		}
	}
	if err != nil {
		return nil, err
	}
	s.left = s.shape[0]
	_, err = s.shape.Bytes(s.dtype)
	return s, err
}

// isOneColumn sees past titles, whose spaces would pass for separators.
func isOneColumn(lines []table.Row) bool {
	first := slices.IndexFunc(lines, func(r table.Row) bool { return table.IsNumber(r.Fields[0]) })
	isSplit := func(r table.Row) bool { return strings.ContainsAny(r.Fields[0], ",;|\t ") }
	return first > 0 && len(lines) >= 2*first && !slices.ContainsFunc(lines[first:], isSplit)
}

// Open reads a table as one tensor.
func Open(in *infile.File, opts Options) (tensor.Stream, error) {
	s, err := openSource(in, opts)
	if err != nil {
		return tensor.Stream{}, err
	}
	return tensor.Stream{DType: s.dtype, Shape: s.shape, Reader: s}, nil
}

var errChanged = errors.New("the file changed while it was read")

// fill reads some rows into batch, and returns how many.
func (s *source) fill(keys *tensor.Keys) (n int64, err error) {
	for s.batch = s.batch[:0]; s.left > 0 && len(s.batch)+16*int(n) < batchBytes; s.left, n = s.left-1, n+1 {
		// A Parquet file's first row has been read for its shape.
		if s.Count+s.left == s.shape[0] {
			if err := s.Next(); err == io.EOF { //nolint:errorlint // it is never wrapped, and this runs for every row
				return 0, errChanged
			} else if err != nil {
				return 0, err
			}
		}
		if s.batch, err = s.read(s.batch, keys); err != nil {
			return 0, &infile.LineError{Line: s.Line, Err: err}
		}
	}
	return n, nil
}

func (s *source) Read(p []byte) (int, error) {
	for len(s.ready) == 0 && s.err == nil {
		if s.left == 0 {
			return 0, io.EOF
		}
		if _, s.err = s.fill(nil); s.err == nil {
			s.ready = s.batch
		}
	}
	n := copy(p, s.ready)
	s.ready = s.ready[n:]
	return n, s.err
}

// Shards reads keyed rows in pieces, until use fails. The keys are in the column id, or by default in the one that
// [table.IsKeyName] accepts or that is a frame's index, or else in the first.
func Shards(in *infile.File, opts Options, id string, use func(tensor.Shard) error) error {
	opts.keyed, opts.id = true, id
	s, err := openSource(in, opts)
	for err == nil && s.left > 0 {
		var keys tensor.Keys
		var n int64
		if n, err = s.fill(&keys); err == nil {
			err = use(tensor.Shard{Keys: keys, Rows: tensor.Array{DType: s.dtype, Shape: append(tensor.Shape{n}, s.shape[1:]...), Data: s.batch}})
		}
	}
	return err
}

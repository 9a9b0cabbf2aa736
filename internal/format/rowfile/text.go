package rowfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// A textRow is a row as it is spelled. It lasts until the next.
type textRow struct {
	line    int64
	key     []byte
	textKey bool // the key is marked as text, however it looks
	shape   tensor.Shape
	cells   [][]byte
}

// textRows is one pass over a text.
type textRows interface {
	// next returns io.EOF after the last row.
	next() (*textRow, error)
	// place names where cell i of a row lies, or returns "".
	place(i int) string
	// emptyShape is that of a row, if there is none.
	emptyShape() tensor.Shape
}

func openText(whole *io.SectionReader, opts Options, start func(io.Reader, Options) (textRows, error)) (source, error) {
	rows, err := start(io.NewSectionReader(whole, 0, whole.Size()), opts)
	if err != nil {
		return source{}, err
	}
	s, wholeKeys, err := surveyText(rows, opts)
	if err != nil {
		return s, err
	}
	opts.Note = func(string) {}
	if rows, err = start(io.NewSectionReader(whole, 0, whole.Size()), opts); err != nil {
		return s, err
	}
	s.next = func(dst []byte, keys *tensor.Keys) ([]byte, error) {
		row, err := rows.next()
		if errors.Is(err, io.EOF) || err == nil && !slices.Equal(row.shape, s.shape[1:]) {
			err = errors.New("the file changed while it was read")
		}
		if err != nil {
			return nil, err
		}
		if dst, err = memory.Grow(dst, len(row.cells)*s.dtype.Size()); err != nil {
			return nil, &table.Error{Line: row.line, Err: err}
		}
		for i, cell := range row.cells {
			if dst, err = appendValue(dst, cell, s.dtype); err != nil {
				return nil, table.Errorf(row.line, "%s%w", rows.place(i), err)
			}
		}
		if keys != nil && wholeKeys {
			key, _ := parseKey(row.key)
			keys.Ints = append(keys.Ints, key)
		} else if keys != nil {
			keys.Text = append(keys.Text, string(row.key))
		}
		return dst, nil
	}
	return s, nil
}

// surveyText finds the dtype and the shape, and whether every key is an integer.
func surveyText(rows textRows, opts Options) (s source, wholeKeys bool, err error) {
	var values survey
	var keys keySurvey
	var firstLine int64
	_, marks := rows.(*csvRows)
	s.shape = append(tensor.Shape{0}, rows.emptyShape()...)
	for ; ; s.shape[0]++ {
		row, err := rows.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return s, false, err
		}
		if s.shape[0] == 0 {
			s.shape, firstLine = append(s.shape[:1], row.shape...), row.line
		}
		if !slices.Equal(row.shape, s.shape[1:]) {
			return s, false, table.Errorf(row.line, "the rows are ragged: %s has the shape %v, but the first, on line %d, has %v",
				describeRow(row, s.shape[0]), row.shape, firstLine, s.shape[1:])
		}
		for i, cell := range row.cells {
			if err := values.add(cell, row.line, marks); err != nil {
				return s, false, table.Errorf(row.line, "%s%w", rows.place(i), err)
			}
		}
		if opts.keyed {
			if err := keys.add(row); err != nil {
				return s, false, err
			}
		}
	}
	if wholeKeys, err = keys.finish(s.shape[0], opts.Note); err != nil {
		return s, false, err
	}
	if line, err := values.marks.Check(); err != nil {
		return s, false, &table.Error{Line: line, Err: err}
	}
	if note := values.marks.Note(); note != "" {
		opts.Note(note)
	}
	if s.dtype, err = values.dtype(); opts.DType != 0 {
		err = nil
	}
	s.dtype = cmp.Or(opts.DType, s.dtype)
	return s, wholeKeys, err
}

func describeRow(row *textRow, i int64) string {
	if row.key != nil {
		return "that of the key " + table.Quote(row.key)
	}
	return fmt.Sprintf("row %d", i)
}

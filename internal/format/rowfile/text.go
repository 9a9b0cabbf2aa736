package rowfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// A textSource reads the numbers of a table that is text, as its first pass has found them to be.
type textSource struct {
	*source
	wholeKeys bool

	// The current row:
	cells    [][]byte
	rowShape tensor.Shape
	parser   jsonrec.Parser
}

// surveyText makes the first pass. It finds the dtype and the shape, and whether every key is an integer.
func surveyText(s *source, opts Options) (*textSource, error) {
	t := &textSource{source: s}
	var values survey
	var keys keySurvey
	var firstLine, blank, unfilled int64
	s.shape = tensor.Shape{0}
	if len(s.values) > 1 {
		s.shape = append(s.shape, int64(len(s.values)))
	}
	for {
		err := s.Next()
		if err == io.EOF { //nolint:errorlint // it is never wrapped, and this runs for every row
			break
		}
		if err != nil {
			return nil, err
		}
		if err = t.split(); err == nil && s.Count == 1 {
			s.shape = append(s.shape[:1], t.rowShape...)
			firstLine = s.Line
		}
		if err == nil && !slices.Equal(t.rowShape, s.shape[1:]) {
			err = fmt.Errorf("the rows are ragged: %s has the shape %v, but the first, on line %d, has %v", t.describeRow(), t.rowShape, firstLine, s.shape[1:])
		}
		for i := 0; i < len(t.cells) && err == nil; i++ {
			if len(t.cells[i]) > 0 {
				err = t.inColumn(i, values.add(t.cells[i], s.Line, s.Separator != ""))
			} else if values.missing == nil {
				values.missing = &infile.LineError{Line: s.Line, Err: t.inColumn(i, errNoValue)}
			}
		}
		if err == nil && opts.keyed {
			err = keys.add(s.Key(s.id), s.Kind(s.id), s.Line, s.Format == table.JSONL && s.id < s.Width)
		}
		if err != nil {
			return nil, &infile.LineError{Line: s.Line, Err: err}
		}
		if s.Columns == 1 && s.Count > 1 {
			blank = cmp.Or(blank, s.Blank)
		}
		if s.Count > 1 || s.Header != nil {
			unfilled = cmp.Or(unfilled, s.Unfilled)
		}
	}
	var err error
	s.shape[0] = s.Count
	if t.wholeKeys, err = keys.finish(s.Count, opts.Note); err != nil {
		return nil, err
	}
	if s.dtype, err = values.finish(opts); err != nil {
		return nil, err
	}
	// Without keys, a row that is dropped moves all the later ones up.
	switch line := cmp.Or(unfilled, blank); {
	case opts.keyed || line == 0:
	case unfilled != 0 && s.dtype.IsFloat():
		return nil, infile.Errorf(line, "cannot tell whether the line is blank, or a row of NaN as pandas writes it; remove it, or write nan in each field")
	default:
		opts.Note(fmt.Sprintf("skipped line %d, and any other without values; if it is a row of missing values, write them as nan", line))
	}
	return t, nil
}

// resume makes the second pass read from s, which is the same table opened again.
func (t *textSource) resume(s *source) {
	s.dtype, s.shape, t.source = t.dtype, t.shape, s
	s.read = func(dst []byte, keys *tensor.Keys) (_ []byte, err error) {
		if err := t.split(); err != nil || !slices.Equal(t.rowShape, s.shape[1:]) {
			return nil, errChanged
		}
		if dst, err = memory.Grow(dst, len(t.cells)*s.dtype.Size()); err != nil {
			return nil, err
		}
		for i, cell := range t.cells {
			if dst, err = appendValue(dst, cell, s.dtype); err != nil {
				return nil, t.inColumn(i, err)
			}
		}
		if keys != nil && t.wholeKeys {
			key, _ := parseKey(s.Key(s.id))
			keys.Ints = append(keys.Ints, key)
		} else if keys != nil {
			keys.Text = append(keys.Text, string(s.Key(s.id)))
		}
		return dst, nil
	}
}

// inColumn adds to an error where cell i of the row lies.
func (t *textSource) inColumn(i int, err error) error {
	if err == nil || t.Format == table.JSONL && t.Names == nil {
		return err
	}
	return fmt.Errorf("%s: %w", t.Describe(t.values[min(i, len(t.values)-1)]), err)
}

func (t *textSource) describeRow() string {
	if t.id >= 0 {
		return "that of the key " + table.Quote(t.Key(t.id))
	}
	return fmt.Sprintf("row %d", t.Count-1)
}

// split finds the cells of the current row. A lone column may hold JSON lists.
func (t *textSource) split() (err error) {
	t.cells, t.rowShape = t.cells[:0], t.rowShape[:0]
	if field := t.Field(t.values[0]); len(t.values) == 1 && len(field) > 0 && field[0] == '[' {
		if len(field) > table.MaxLineBytes { // its cells could be many
			if t.cells, err = memory.Grow(t.cells, 1+bytes.Count(field, []byte(","))); err != nil {
				return err
			}
		}
		t.parser.Reset(field)
		t.splitList(0, true)
		return t.parser.End()
	}
	for _, i := range t.values {
		t.cells = append(t.cells, t.Field(i))
	}
	if len(t.values) > 1 {
		t.rowShape = append(t.rowShape, int64(len(t.values)))
	}
	return nil
}

var (
	errRagged  = errors.New("the row is ragged: its lists differ in length or depth")
	errNoValue = errors.New("there is no value, and only floats have NaN; fill it in, or pass ‹dtype=float64›")
)

// splitList reads a number or nested lists. The first list at each depth sets the shape.
func (t *textSource) splitList(depth int, first bool) {
	p := &t.parser
	if kind := p.Kind(); kind != jsonrec.List {
		var cell []byte
		if kind == jsonrec.Text {
			cell = p.Text()
		} else if cell = p.Skip(); string(cell) == "null" {
			cell = nil
		}
		t.cells = append(t.cells, cell)
		if depth != len(t.rowShape) {
			p.Fail(errRagged)
		}
		return
	}
	if first {
		t.rowShape = append(t.rowShape, 0)
	}
	var n int64
	for i := range p.Items() {
		t.splitList(depth+1, first && i == 0)
		n++
	}
	if first {
		t.rowShape[depth] = n
	} else if depth >= len(t.rowShape) || t.rowShape[depth] != n {
		p.Fail(errRagged)
	}
}

package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/jsonrec"
)

// records is the source of JSON. The fields of objects are columns, and so are the items of lists unless the table
// holds values. Any other record is one column. The columns are those of the first sampleRows records, or of the first
// MiB. Unless the table holds Records, a record that lacks a selected field is an error.
type records struct {
	t       *Table
	r       *jsonrec.Reader
	p       jsonrec.Parser
	ahead   []record // read for the sample, and not yet given
	err     error    // what came after those
	current []byte
	shape   jsonrec.Kind // of the first record, or Word if records are not split
	columns map[string]int
	chosen  []bool
	// stray is called with a value that is in no selected column. It may be nil.
	stray func(column int, value []byte) error
}

type record struct {
	text []byte
	line int64
}

// pandasOrient matches a file of one line in pandas' orients columns, index, split or table.
var pandasOrient = regexp.MustCompile(`^\{(("[^"]*":\{"0":|"0":\{)[^\n]*"1":[^\n]*|"columns":\[[^\n]*"data":[^\n]*|"schema":\{"fields"[^\n]*)\s*$`)

// listThenList matches a file that has a list on each line, rather than being one list of records. spaCy's records are
// lists that start with text.
var listThenList = regexp.MustCompile(`^\s*\[(\s*"|[^\n]*\][ \t\r]*\n\s*\[)`)

func (t *Table) openJSON(in *infile.File) error {
	top := in.PeekText(MaxLineBytes)
	if pandasOrient.Match(top) {
		return errors.New("the JSON is one object for the whole table; save a record for each row, as pandas does with orient='records'")
	}
	ext := Extension(t.opts.Name)
	listsAreRecords := ext == ".jsonl" || ext == ".ndjson" || listThenList.Match(top)
	s := &records{t: t, r: jsonrec.NewReader(in, listsAreRecords), columns: map[string]int{}}
	t.source = s
	for size := 0; t.opts.Holds != Prose && len(s.ahead) < sampleRows && size < MaxLineBytes; {
		text, err := s.r.Next()
		s.err = err
		if err != nil {
			break
		}
		size += len(text)
		s.ahead = append(s.ahead, record{bytes.Clone(text), s.r.Line})
		if err := s.sample(s.ahead[len(s.ahead)-1]); err != nil {
			return &infile.LineError{Line: s.r.Line, Err: err}
		}
	}
	if s.err != nil && !errors.Is(s.err, io.EOF) {
		return s.err
	}
	t.Width = max(t.Width, 1)
	t.Columns = t.Width
	t.describeColumns()
	return nil
}

// sample learns the columns from a record.
func (s *records) sample(r record) error {
	t := s.t
	s.p.Reset(r.text)
	if kind := s.p.Kind(); len(t.Data) == 0 && (kind == jsonrec.Object || kind == jsonrec.List && !t.opts.holdsValues()) {
		s.shape = kind
	}
	row := Row{Line: r.line}
	err := s.split(r.text, func(i int, name []byte) {
		if i < 0 && len(t.Names) < MaxFields {
			i, t.Names = len(t.Names), append(t.Names, string(name))
			s.columns[string(name)] = i
		}
		// Sparse records must not make the sample as large as all their names times all their rows.
		field, _ := s.value()
		if i >= 0 && i < MaxFields && (len(t.Data)+1)*i < 16*sampleFields {
			row.Fields = append(row.Fields, make([]string, max(i+1-len(row.Fields), 0))...)
			row.Fields[i] = string(field)
		}
	})
	t.Data = append(t.Data, row)
	t.Width = max(t.Width, len(t.Names), len(row.Fields))
	return err
}

// split calls read where the parser stands at each field of a record. The column of an unknown name is -1.
func (s *records) split(text []byte, read func(column int, name []byte)) error {
	p := &s.p
	p.Reset(text)
	switch s.shape {
	case jsonrec.Object:
		for name := range p.Fields() {
			i, known := s.columns[string(name)]
			if !known {
				i = -1
			}
			read(i, name)
		}
	case jsonrec.List:
		for i := range p.Items() {
			read(i, nil)
		}
	default:
		read(0, nil)
	}
	return p.End()
}

func (s *records) value() ([]byte, Kind) {
	switch s.p.Kind() {
	case jsonrec.Text:
		return s.p.Text(), String
	case jsonrec.Word:
		if word := s.p.Word(); string(word) != "null" {
			return word, Bare
		}
		return nil, Null
	}
	return s.p.SkipForLater(), Nested
}

// OnStray has check called with each value of a JSON record that is in no selected column. Its column is -1 if the
// first records lack the field.
func (t *Table) OnStray(check func(column int, value []byte) error) {
	if s, ok := t.source.(*records); ok {
		s.stray = check
	}
}

func (s *records) start() error {
	s.chosen = make([]bool, s.t.Width)
	for _, i := range s.t.selected {
		s.chosen[i] = true
	}
	return nil
}

func (s *records) next() (err error) {
	t := s.t
	switch {
	case len(s.ahead) > 0:
		s.current = s.ahead[0].text
		t.Line = s.ahead[0].line
		s.ahead = s.ahead[1:]
	case s.err != nil:
		return s.err
	default:
		if s.current, err = s.r.Next(); err != nil {
			return err
		}
		t.Line = s.r.Line
	}
	if len(t.selected) == 0 {
		return nil
	}
	for _, i := range t.selected {
		t.fields[i], t.kinds[i] = nil, Absent
	}
	if err := s.split(s.current, s.read); err != nil {
		return err
	}
	if i := slices.IndexFunc(t.selected, func(i int) bool { return t.kinds[i] == Absent }); i >= 0 && t.opts.Holds != Records {
		if t.Names == nil {
			return fmt.Errorf("the list lacks item %d", t.selected[i]+1)
		}
		return fmt.Errorf("the record lacks %s", Quote(t.Names[t.selected[i]]))
	}
	return nil
}

func (s *records) read(i int, name []byte) {
	switch t := s.t; {
	case i >= t.Width:
		s.p.Fail(fmt.Errorf("the list has more than the %d items of the first ones", t.Width))
	case i >= 0 && s.chosen[i] && t.kinds[i] != Absent:
		s.p.Fail(fmt.Errorf("the record has %s twice", Quote(name)))
	case i >= 0 && s.chosen[i]:
		t.fields[i], t.kinds[i] = s.value()
	case s.stray == nil:
		s.p.Skip()
	default:
		if err := s.stray(i, s.p.Skip()); err != nil {
			s.p.Fail(fmt.Errorf("%s: %w", Quote(name), err))
		}
	}
}

package rowfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// jsonRows reads records that are objects, whose fields are columns, or that are bare numbers or lists.
type jsonRows struct {
	r       *jsonrec.Reader
	p       jsonrec.Parser
	opts    Options
	started bool
	choice  *choice        // nil for bare values
	columns map[string]int // of the first record
	slots   []int          // where each column goes among the values, or -1
	prose   []bool         // the first record has no number in that column
	seen    []bool
	flat    [][]byte
	row     textRow
}

func openJSON(whole *io.SectionReader, opts Options) (source, error) {
	open := func(lists bool) (source, error) {
		return openText(whole, opts, func(src io.Reader, opts Options) (textRows, error) {
			r, err := jsonrec.NewReader(src, lists)
			return &jsonRows{r: r, opts: opts}, err
		})
	}
	lists := extension(opts.Name) == ".jsonl" || extension(opts.Name) == ".ndjson"
	s, err := open(lists)
	if !lists && errors.Is(err, jsonrec.ErrAfterArray) {
		return open(true)
	}
	return s, err
}

func (j *jsonRows) next() (*textRow, error) {
	record, err := j.r.Next()
	if err != nil {
		return nil, err
	}
	if !j.started {
		j.started, err = true, j.start(record)
	}
	if err == nil && len(record) > table.MaxLineBytes { // its cells could be many
		j.row.cells, err = memory.Grow(j.row.cells[:0], 1+bytes.Count(record, []byte(",")))
	}
	if err == nil {
		j.p.Reset(record)
		if j.row = (textRow{line: j.r.Line, shape: j.row.shape[:0], cells: j.row.cells[:0]}); j.choice == nil {
			j.values(0, true)
		} else {
			j.fields()
		}
		err = j.p.End()
	}
	if err != nil {
		return nil, &table.Error{Line: j.r.Line, Err: err}
	}
	return &j.row, nil
}

// start chooses the columns from the first record.
func (j *jsonRows) start(record []byte) error {
	p := &j.p
	if p.Reset(record); p.Kind() != jsonrec.Object {
		if p.Skip(); j.opts.keyed || j.opts.Columns != nil {
			p.Fail(errors.New(`the records must be objects, such as {"id": 7, "value": [1, 2]}`))
		}
		return p.End()
	}
	var columns []column
	j.columns = map[string]int{}
	for name := range p.Fields() {
		if len(columns) == table.MaxFields {
			p.Fail(fmt.Errorf("the record has more fields than the limit of %d", table.MaxFields))
		}
		j.columns[string(name)] = len(columns)
		columns = append(columns, describeField(string(name), p.Skip()))
		j.prose = append(j.prose, columns[len(columns)-1].other)
	}
	if err := p.End(); err != nil {
		return err
	}
	c, err := choose(columns, true, j.opts)
	j.choice, j.seen, j.slots = &c, make([]bool, len(columns)), slices.Repeat([]int{-1}, len(columns))
	for slot, i := range c.values {
		j.slots[i] = slot
	}
	j.flat = make([][]byte, len(c.values))
	return err
}

func describeField(name string, value []byte) column {
	c := column{name: name, list: value != nil && value[0] == '[', index: name == "__index_level_0__"}
	var p jsonrec.Parser
	p.Reset(value[max(0, slices.IndexFunc(value, func(c byte) bool { return c != '[' && c > ' ' })):])
	if c.other = p.Kind() == jsonrec.Object; p.Kind() == jsonrec.Text {
		text := p.Text()
		c.other = !isSpelledValue(text) && (!c.list || !table.IsMissing(string(text)))
	}
	return c
}

// isSpelledValue reports a number in quotes.
func isSpelledValue(text []byte) bool {
	_, isWord := parseWord(text)
	return isWord || table.IsNumber(string(text))
}

func (j *jsonRows) fields() {
	p, c := &j.p, j.choice
	clear(j.seen)
	for name := range p.Fields() {
		i, known := j.columns[string(name)]
		switch {
		case !known || i != c.id && j.slots[i] < 0:
			j.skip(string(name), !known || j.prose[i])
			continue
		case j.seen[i]:
			p.Fail(fmt.Errorf("the record has %s twice", table.Quote(name)))
		case i == c.id:
			j.key()
		case len(c.values) == 1:
			j.values(0, true)
		default:
			j.flat[j.slots[i]] = j.cell()
		}
		j.seen[i] = true
	}
	for i, seen := range j.seen {
		if !seen && (i == c.id || j.slots[i] >= 0) {
			p.Fail(fmt.Errorf("the record lacks %s", table.Quote(c.Names[i])))
		}
	}
	if len(c.values) > 1 {
		j.row.cells, j.row.shape = append(j.row.cells, j.flat...), append(j.row.shape, int64(len(j.flat)))
	}
}

// skip passes over a field that is not read. If that is only because of the first record, it must have no numbers.
func (j *jsonRows) skip(name string, byFirst bool) {
	value := bytes.TrimLeft(j.p.Skip(), "[ \t\r\n")
	if byFirst && j.opts.Columns == nil && len(value) > 0 && (value[0] == '-' || value[0]-'0' <= 9) {
		j.p.Fail(fmt.Errorf("the record has a number in %s, but the first has none there; correct that, or choose the fields with ‹key›", table.Quote(name)))
	}
}

func (j *jsonRows) key() {
	if j.row.textKey = j.p.Kind() == jsonrec.Text; j.row.textKey {
		j.row.key = j.p.Text()
		return
	}
	j.row.key = j.p.Skip()
	if _, whole := parseKey(j.row.key); !whole && (len(j.row.key) == 0 || !table.IsInteger(j.row.key)) {
		j.p.Fail(fmt.Errorf("the key %s is neither an integer nor text", table.Quote(j.row.key)))
	}
}

func (j *jsonRows) cell() []byte {
	switch j.p.Kind() {
	case jsonrec.Text:
		return j.p.Text()
	case jsonrec.Word:
		return j.p.Word()
	}
	j.p.Fail(fmt.Errorf("expected a number, found %s", table.Quote(j.p.Skip())))
	return nil
}

var errRagged = errors.New("the row is ragged: its lists differ in length or depth")

// values reads a number or nested lists. The first list at each depth sets the shape.
func (j *jsonRows) values(depth int, first bool) {
	row := &j.row
	if j.p.Kind() != jsonrec.List {
		if row.cells = append(row.cells, j.cell()); depth != len(row.shape) {
			j.p.Fail(errRagged)
		}
		return
	}
	if first {
		row.shape = append(row.shape, 0)
	}
	var n int64
	for i := range j.p.Items() {
		j.values(depth+1, first && i == 0)
		n++
	}
	if first {
		row.shape[depth] = n
	} else if depth >= len(row.shape) || row.shape[depth] != n {
		j.p.Fail(errRagged)
	}
}

func (j *jsonRows) place(i int) string {
	if j.choice == nil {
		return ""
	}
	return table.Quote(j.choice.Names[j.choice.values[min(i, len(j.choice.values)-1)]]) + ": "
}

func (*jsonRows) emptyShape() tensor.Shape { return nil }

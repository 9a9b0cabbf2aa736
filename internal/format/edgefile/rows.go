package edgefile

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// readRows sends the rows of a table to the sink.
func (j *job) readRows(p *plan) error {
	j.ends = len(p.ends)
	columns := make([]table.IntColumn, len(p.Schema))
	for end, index := range p.ends {
		columns[index] = table.IntColumn{Values: j.ids[end], Max: j.maxID[end]}
	}
	for m, index := range p.measures {
		if index != absent {
			columns[index] = j.intColumn(measure(m))
		}
	}
	for {
		if p.timeTail == 0 && p.arrow == "" {
			n, line, err := p.Ints(columns, j.pending, batchLen)
			if n > 0 {
				j.takeInts(n, line)
				err = j.advance(n)
			}
			if err != nil {
				return err
			}
		}
		if err := p.Next(); errors.Is(err, io.EOF) {
			j.checkDeclaredCount(p)
			return nil
		} else if err != nil {
			return err
		}
		// A value that is dropped would give each later one to the wrong edge or node.
		if j.ends == 0 && p.Blank != 0 && (j.count() > 0 || p.Header != nil && p.Width == 1) {
			return infile.Errorf(p.Blank, "missing %s: the line is empty", measureNames[j.sideMeasure()])
		}
		if err := j.readRow(p); err != nil {
			if p.Separator != "" && table.IsTotal(p.Field(0)) {
				err = fmt.Errorf("%w (the row looks like a footer of totals)", err)
			}
			return &infile.LineError{Line: p.Line, Err: err}
		}
		if err := j.advance(1); err != nil {
			return err
		}
	}
}

func (j *job) readRow(p *plan) (err error) {
	if p.arrow != "" {
		if err := p.checkArrow(); err != nil {
			return err
		}
	}
	for end, index := range p.ends {
		id := p.Field(index)
		if len(id) == 0 {
			return fmt.Errorf("the id in %s is missing", p.Describe(index))
		}
		if p.Separator == "" {
			if err := p.checkTyped(index, id); err != nil {
				return err
			}
		}
		if j.ids[end][j.pending], err = j.readID(p, end, id); err != nil {
			return err
		}
	}
	for m, index := range p.measures {
		if index == absent {
			continue
		}
		if err := j.readMeasure(p, measure(m), index); err != nil {
			return fmt.Errorf("%s: %w", p.Describe(index), err)
		}
	}
	return nil
}

// checkTyped refuses a value of JSON or Parquet that can be no id or time, though it could be written as one.
func (p *plan) checkTyped(index int, text []byte) error {
	switch kind := p.Kind(index); {
	case kind == table.Nested && p.Count == 1:
		return fmt.Errorf("%s holds %s, not one value; %s", p.Describe(index), table.Quote(text), asRecords)
	case kind == table.Nested, kind == table.Bare && index < p.Width && (string(text) == "true" || string(text) == "false"):
		return fmt.Errorf("%s holds %s, which is neither a number nor text", p.Describe(index), table.Quote(text))
	case p.Schema[index].DType.IsFloat() && p.Schema[index].DType != tensor.Float64:
		if v, _ := strconv.ParseFloat(string(text), 64); math.Abs(v) >= npy.ExactBelow(p.Schema[index].DType.Size()) {
			return fmt.Errorf("%s is too large for %v to hold exactly; save %s as int64", text, p.Schema[index].DType, p.Describe(index))
		}
	}
	return nil
}

func (j *job) readMeasure(p *plan, m measure, index int) (err error) {
	v := p.Value(index)
	if m == times && p.Schema[index].Unit != 0 && p.Kind(index) == table.Bare {
		j.whole[j.pending], j.rest[j.pending], err = j.info.Times.AddTime(p.Schema[index].Time(v, 0), j.position(p.Line))
		return err
	}
	text := p.Field(index)
	if m == times && p.timeTail > 0 {
		text = text[:len(text):len(text)]
		for i := range p.timeTail {
			text = append(append(text, ' '), p.Field(index+1+i)...)
		}
	}
	if p.Separator == "" && p.Kind(index) == table.Bare {
		if m == times {
			err = p.checkTyped(index, text)
		}
		text = unambiguous(text[:len(text):len(text)])
	}
	if err != nil {
		return err
	}
	return j.setMeasure(m, text, p.Line)
}

// unambiguous extends the text of a float so that its point cannot pass for a thousands separator.
func unambiguous(text []byte) []byte {
	if n := len(text); n > 4 && text[n-4] == '.' && text[n-3]-'0' <= 9 && text[n-2]-'0' <= 9 {
		return append(text, '0')
	}
	return text
}

// readID returns the integer or the handle that stands for an id. The plan is nil if the file is no table.
func (j *job) readID(p *plan, end int, id []byte) (int64, error) {
	v, ok := table.ParsePlain(id)
	if !ok && j.IDs[end] != IDsIndex {
		return j.readKey(p, end, id)
	}
	if !ok {
		if v, ok = parseIndex(id); !ok {
			fault, _ := diagnose(id)
			return 0, fmt.Errorf("the id %s %s; indexes are whole numbers from 0, and ‹ids=key› takes any text", table.Quote(id), fault)
		}
	}
	if v > j.maxID[end] {
		return 0, j.beyondLimit(end, v)
	}
	return v, nil
}

func (j *job) readKey(p *plan, end int, id []byte) (handle int64, err error) {
	key := id
	if p.Separator != "" {
		key = table.Unguard(id)
	}
	switch {
	case len(key) > MaxKeyBytes:
		return 0, fmt.Errorf("the id %s takes %d bytes; the limit is %d", table.Quote(id), len(id), MaxKeyBytes)
	case !utf8.Valid(id):
		return 0, fmt.Errorf("the id %s is not UTF-8; if the file's encoding is Windows-1252 or another, save it as UTF-8", table.Quote(id))
	case j.IDs[end] != IDsKey:
		if fault := j.doubtKey(p, end, id); fault != "" {
			return 0, fmt.Errorf("the id %s %s, or pass ‹ids=key› to take ids as they are written", table.Quote(id), fault)
		}
	}
	if j.info.FirstText[end] == "" {
		j.info.FirstText[end] = fmt.Sprintf("line %d has the id %s", p.Line, table.Quote(id))
	}
	handle, j.sinkErr = j.sink.Key(end, key)
	return handle, j.sinkErr
}

// doubtKey says why a text may not be meant as an id, or returns "". Any column refuses a number that a spreadsheet has
// rounded, and an unquoted arrow, rule or comment. A column of mostly numbers also refuses NA, -1, 1.5 and 1,200. A
// column of integers refuses any other text too, unless its node type already has text keys.
func (j *job) doubtKey(p *plan, end int, id []byte) string {
	c := p.columns[end]
	switch bare := p.Separator != "" && !p.Quoted; {
	case bare && table.EndsInComment(id):
		return "seems to end in a comment; put that on a line of its own"
	case bare && table.ArrowOf(string(id)) != table.NoArrow && holdsArrow(string(id)):
		return "is an arrow; write every row alike"
	case bare && isRule(id):
		return "looks like part of a rule; remove the line"
	case c == words && !table.IsRounded(id), table.IsInteger(id):
		return ""
	}
	switch fault, damaged := diagnose(id); {
	case damaged:
		return fault + "; correct it"
	case c == integers && !j.HasWords[end]:
		return fault + ", unlike the others in its column; correct it"
	}
	return ""
}

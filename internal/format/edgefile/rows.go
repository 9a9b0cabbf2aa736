package edgefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/table"
)

// tally counts lines of one kind and remembers the first.
type tally struct{ count, first int64 }

func (t *tally) add(line int64) {
	if t.count++; t.count == 1 {
		t.first = line
	}
}

// textReader sends the rows of a table to the sink.
type textReader struct {
	*job
	r *table.Reader
	p *plan

	joined []byte // a date that spans several fields

	remarks, inline, headers, totals tally
	lastTotal                        int64 // the number of the last edge whose row starts with a word for a total
}

// intColumns describes the rows that hold only integers in the columns that are read.
func (t *textReader) intColumns() []table.IntColumn {
	columns := make([]table.IntColumn, t.p.Width)
	for end, index := range t.p.ends {
		columns[index] = table.IntColumn{Values: t.ids[end], Max: t.maxID[end]}
	}
	for m, index := range t.p.measures {
		if index != absent {
			columns[index] = t.intColumn(measure(m))
		}
	}
	return columns
}

func (t *textReader) run() error {
	t.ends = len(t.p.ends)
	columns := t.intColumns()
	for {
		if t.r.Line > t.p.skip && t.p.timeTail == 0 && t.p.arrow == "" {
			if err := t.advance(t.takeInts(t.r, columns, batchLen-t.pending)); err != nil {
				return err
			}
		}
		if err := t.r.Next(); err != nil {
			if errors.Is(err, io.EOF) {
				return t.finish()
			}
			return err
		}
		if t.r.Line <= t.p.skip {
			continue
		}
		if t.ends == 0 && t.r.Blank != 0 && (t.count() > 0 || t.p.Header != nil && t.p.Width == 1) {
			return table.Errorf(t.r.Blank, "missing %s: the line is empty", measureNames[t.sideMeasure()])
		}
		if err := t.row(t.r.Fields); err != nil {
			return &table.Error{Line: t.r.Line, Err: err}
		}
	}
}

func (t *textReader) row(fields [][]byte) error {
	p := t.p
	if t.r.Marked && p.numeric && isRemark(fields) {
		t.remarks.add(t.r.Line)
		return nil
	}
	fields = t.cutComment(fields)
	if !p.Fits(len(fields), table.Filled(fields)) || t.ends > 0 && slices.Max(p.ends) >= len(fields) {
		return t.wrongWidth(fields)
	}
	if t.ends > 0 && table.IsTotal(fields[0]) {
		t.totals.add(t.r.Line)
		t.lastTotal = t.count() + 1
	}
	if repeat, err := t.repeatsHeader(fields); repeat || err != nil {
		return err
	}
	if p.arrow != "" && len(fields) > arrowColumn+1 {
		if err := p.checkArrow(fields); err != nil {
			return err
		}
	}
	for _, index := range p.ends {
		if len(fields[index]) == 0 {
			return fmt.Errorf("the id in %s is missing%s", table.DescribeColumn(&p.Layout, index), t.rowHint())
		}
	}
	for end, index := range p.ends {
		var err error
		if t.ids[end][t.pending], err = t.id(end, fields[index]); err != nil {
			return err
		}
	}
	for m, index := range p.measures {
		if index == absent {
			continue
		}
		if err := t.measure(measure(m), fields[min(index, len(fields)):]); err != nil {
			return fmt.Errorf("%s: %w%s", table.DescribeColumn(&p.Layout, index), err, t.rowHint())
		}
	}
	return t.advance(1)
}

// measure reads the time or the weight with which fields start.
func (t *textReader) measure(m measure, fields [][]byte) error {
	var text []byte
	if len(fields) > 0 {
		text = fields[0]
	}
	if t.r.Separator == table.None {
		text = trimSeparators(text)
	}
	if m == weights {
		return t.setWeight(text, t.r.Line)
	}
	if t.p.timeTail > 0 {
		t.joined = t.joined[:0]
		for _, field := range fields[:min(len(fields), 1+t.p.timeTail)] {
			t.joined = append(append(t.joined, field...), ' ')
		}
		text = t.joined
	}
	return t.setTime(text, t.r.Line)
}

// id returns the integer or the handle that stands for an id.
func (t *textReader) id(end int, id []byte) (int64, error) {
	v, ok := table.ParsePlain(id)
	if !ok && t.IDs[end] != IDsIndex {
		return t.key(end, id)
	}
	if !ok {
		if v, ok = parseIndex(id); !ok {
			fault, _ := diagnose(id)
			return 0, fmt.Errorf("the id %s %s%s; indexes are whole numbers from 0, and ‹ids=key› takes any text", table.Quote(id), fault, t.rowHint())
		}
	}
	if v > t.maxID[end] {
		return 0, t.beyondLimit(end, v)
	}
	return v, nil
}

func (t *textReader) key(end int, id []byte) (handle int64, err error) {
	if err := t.checkKey(end, id); err != nil {
		return 0, err
	}
	if t.info.FirstText[end] == "" {
		t.info.FirstText[end] = fmt.Sprintf("line %d has the id %s", t.r.Line, table.Quote(id))
	}
	handle, t.sinkErr = t.sink.Key(end, table.Unguard(id))
	return handle, t.sinkErr
}

func (t *textReader) checkKey(end int, id []byte) error {
	c := t.p.columns[end]
	switch {
	case len(id) > MaxKeyBytes && len(table.Unguard(id)) > MaxKeyBytes:
		return fmt.Errorf("the id %s takes %d bytes; the limit is %d", table.Quote(id), len(id), MaxKeyBytes)
	case !utf8.Valid(id):
		return fmt.Errorf("the id %s is not UTF-8; if the file's encoding is Windows-1252 or another, save it as UTF-8", table.Quote(id))
	case t.IDs[end] != IDsKey && !t.r.Quoted && commentAt(id) > 0:
		return fmt.Errorf("the id %s seems to end in a comment; put that on a line of its own, or pass ‹ids=key› to take ids as they are written", table.Quote(id))
	case t.IDs[end] != IDsKey && !t.r.Quoted && table.ArrowOf(string(id)) != table.NoArrow && holdsArrow(string(id)):
		return fmt.Errorf("the id %s is an arrow; write every row alike, or pass ‹ids=key› to take ids as they are written", table.Quote(id))
	case t.IDs[end] != IDsKey && !t.r.Quoted && isRule(id):
		return fmt.Errorf("the id %s looks like part of a rule; remove the line, or pass ‹ids=key› to take ids as they are written", table.Quote(id))
	case t.IDs[end] == IDsKey, c == words && !table.IsRounded(id), table.IsInteger(id):
		return nil
	}
	fault, damaged := diagnose(id)
	if !damaged && (c != integers || t.HasWords[end]) {
		return nil
	}
	if !damaged {
		fault += ", unlike the others in its column"
	}
	return fmt.Errorf("the id %s %s%s; correct it, or pass ‹ids=key› to take ids as they are written", table.Quote(id), fault, t.rowHint())
}

// repeatsHeader reports a row that is the header again and can be skipped, as where files were joined.
func (t *textReader) repeatsHeader(fields [][]byte) (bool, error) {
	p := t.p
	if p.Header == nil || p.Header.Quoted != t.r.Quoted {
		return false, nil
	}
	// named reports whether field i is the name of column k. A number is never taken for a name.
	named := func(i, k int) bool {
		return i < len(fields) && bytes.EqualFold(fields[i], []byte(p.Names[k])) && !table.IsNumber(p.Names[k])
	}
	if t.ends < 2 {
		index := p.measures[t.sideMeasure()]
		if !named(index, index) || p.Names[index] == "" {
			return false, nil
		}
		t.headers.add(t.r.Line)
		return true, nil
	}
	switch src, dst := p.ends[0], p.ends[1]; {
	case named(src, src) && named(dst, dst):
		if t.anyEnd(IDsKey) || p.columns[0] == words || p.columns[1] == words {
			return false, errors.New("the header is repeated here; remove the line, or change its quoting if it is an edge")
		}
		if slices.ContainsFunc(p.measures[:], func(index int) bool { return index != absent && !named(index, index) }) {
			return false, errors.New("the header is repeated here with other columns; import the parts one by one")
		}
		t.headers.add(t.r.Line)
		return true, nil
	case named(src, dst) && named(dst, src):
		return false, errors.New("the header is repeated here with its columns swapped; import the parts one by one")
	}
	return false, nil
}

// rowHint adds what the current row seems to be to a message about it.
func (t *textReader) rowHint() string {
	if table.IsTotal(t.r.Fields[0]) {
		return " (the row looks like a footer of totals)"
	}
	return ""
}

func (t *textReader) wrongWidth(fields [][]byte) error {
	hint := t.rowHint()
	switch {
	case bytes.HasPrefix(fields[0], []byte("```")):
		hint = " (remove the lines of the Markdown fence)"
	case t.r.Marked:
		hint = " (a comment needs a space after its " + string(fields[0][:1]) + ")"
	case len(fields) > max(t.p.Width, arrowColumn) && t.p.arrow == "" && table.ArrowOf(string(fields[arrowColumn])) != table.NoArrow:
		hint = " (either every row has an arrow, or none)"
	case len(fields) > t.p.Width && slices.ContainsFunc(fields[1:], startsWithHash):
		hint = " (a comment needs a space after its #)"
	case len(fields) > t.p.Width && slices.ContainsFunc(fields[1:], func(field []byte) bool { return commentAt(field) > 0 }):
		hint = " (if it ends in a comment, put that on a line of its own)"
	case len(fields) > t.p.Width && slices.Contains([]string{"%", "//", ";", "--"}, string(fields[t.p.Width])):
		hint = " (only # starts a comment at the end of a row)"
	case len(fields) > t.p.Width:
		hint = " (a value that holds the separator needs quotes)"
	case hint == "" && len(fields) <= t.p.measures[times]:
		hint = " (missing time)"
	case hint == "" && len(fields) <= t.p.measures[weights]:
		hint = " (missing weight)"
	case t.count() == 0 && t.p.Basis == table.Unknown:
		hint = " (if this is a title above a header, pass ‹header=true›)"
	}
	want := t.p.Columns
	for _, index := range t.p.ends {
		want = max(want, index+1)
	}
	return fmt.Errorf("expected %d fields separated by %v, found %d in %s%s", want,
		t.r.Separator, len(fields), table.Quote(bytes.Join(fields, []byte{byte(t.r.Separator)})), hint)
}

var declaredEdges = regexp.MustCompile(`^Nodes: \d+ Edges: (\d+)`)

// finish makes the checks that need the whole file.
func (t *textReader) finish() error {
	if err := t.refuseSideways(); err != nil {
		return err
	}
	if t.totals.count == 1 && t.lastTotal == t.count() && t.count() > 1 {
		if !t.anyEnd(IDsKey) {
			return table.Errorf(t.totals.first, "the last row looks like a footer of totals; remove it, or pass ‹ids=key› if it is an edge")
		}
		t.notef("took line %d as an edge, though it looks like a footer of totals", t.totals.first)
	}
	if n := t.r.Comments; n > 0 {
		t.notef("skipped %s inside the table, from line %d", plural(n, "comment", "comments"), t.r.FirstComment)
	}
	if n := t.remarks.count; n > 0 {
		t.notef("skipped %s starting with # or %%, from line %d (‹ids=key› reads such lines as edges)", plural(n, "line", "lines"), t.remarks.first)
	}
	if n := t.inline.count; n > 0 {
		t.notef("skipped a # comment at the end of %s, from line %d", plural(n, "row", "rows"), t.inline.first)
	}
	if n := t.headers.count; n > 0 {
		t.notef("skipped %s of the header, from line %d", plural(n, "repeat", "repeats"), t.headers.first)
	}
	for _, comment := range t.r.Preamble {
		if m := declaredEdges.FindStringSubmatch(comment.Text); m != nil {
			if n, err := strconv.ParseInt(m[1], 10, 64); err == nil && n > t.count() {
				t.notef("line %d declares %d edges, but the file has %d; it may be truncated", comment.Line, n, t.count())
			}
		}
	}
	return nil
}

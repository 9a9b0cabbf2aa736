package edgefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/table"
)

// readText reads any of the formats that are text.
func (j *job) readText(in *input) error {
	r, err := table.NewReader(in)
	if err != nil {
		return err
	}
	if named, _, _ := FormatOf(j.Name); j.Format == "mtx" || j.Format == "" && (named == "mtx" || hasBanner(r.Peek())) {
		return j.readMTX(r)
	}
	if hasBanner(r.Peek()) {
		return fmt.Errorf("--format is %s, but the content is mtx", j.Format)
	}
	if j.Format == "" && len(r.Preamble) == 0 {
		if err := refuseForeignText(r.Peek()); err != nil {
			return err
		}
	}
	if err := j.chooseSeparator(r); err != nil {
		return err
	}
	p, err := j.plan(r)
	if err != nil {
		return err
	}
	t := &textReader{job: j, r: r, p: p}
	return t.run()
}

func (j *job) chooseSeparator(r *table.Reader) error {
	switch {
	case j.Separator != "":
		sep, err := table.ParseSeparator(j.Separator)
		if err != nil {
			return err
		}
		r.SetSeparator(sep)
	case j.Format == "tsv":
		r.SetSeparator(table.Tab)
	default:
		if rival := r.Detect(table.Detection{NoSpaces: j.Format == "csv", Known: j.knownHeader}); rival != 0 {
			j.notef("split the rows at %v, though %v fit as well (--separator chooses)", r.Separator, rival)
		}
	}
	switch named, _, _ := FormatOf(j.Name); {
	case j.Format != "":
		j.info.Format = j.Format
	case r.Separator == table.Spaces, r.Separator == table.Tab && named != "tsv" && (named == "text" || len(r.Preamble) > 0):
		j.info.Format = "text"
	case r.Separator == table.Tab:
		j.info.Format = "tsv"
	default:
		j.info.Format = "csv"
	}
	return nil
}

// tally counts lines of one kind and remembers the first.
type tally struct{ count, first int64 }

func (t *tally) add(line int64) {
	if t.count++; t.count == 1 {
		t.first = line
	}
}

// textReader turns the rows of a table into edges.
type textReader struct {
	*job
	r *table.Reader
	p *plan

	remarks, headers, totals tally
	lastTotal                int64 // the number of the last edge whose row starts with a word for a total
}

func (t *textReader) run() error {
	spec := table.PairSpec{Width: t.p.Width, A: t.p.ends[0], B: t.p.ends[1], Max: t.maxID}
	for {
		if t.r.Line > t.p.skip {
			n := t.r.Pairs(spec, t.src[t.pending:], t.dst[t.pending:])
			if err := t.advance(n); err != nil {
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
	if !p.Fits(len(fields), table.Filled(fields)) || max(p.ends[0], p.ends[1]) >= len(fields) {
		return t.wrongWidth(fields)
	}
	if isTotal(fields[0]) {
		t.totals.add(t.r.Line)
		t.lastTotal = t.count() + 1
	}
	ids := [2][]byte{fields[p.ends[0]], fields[p.ends[1]]}
	src, srcPlain := parsePlain(ids[0])
	dst, dstPlain := parsePlain(ids[1])
	if srcPlain && dstPlain && max(src, dst) <= t.maxID {
		return t.add(src, dst)
	}
	if t.isHeader(ids[0], ids[1]) {
		if t.IDs == IDsKey || p.columns[0] == words || p.columns[1] == words {
			return errors.New("the header is repeated here; remove the line, or change its quoting if it is an edge")
		}
		t.headers.add(t.r.Line)
		return nil
	}
	if t.isHeader(ids[1], ids[0]) {
		return errors.New("the header is repeated here with its columns swapped; import the parts one by one")
	}
	for end, id := range ids {
		if len(id) == 0 {
			return fmt.Errorf("the id in %s is missing%s", describeColumn(&p.Layout, p.ends[end]), t.rowHint())
		}
	}
	if t.IDs == IDsIndex {
		return t.indexes(ids)
	}
	for end, id := range ids {
		if err := t.checkKey(id, p.columns[end]); err != nil {
			return err
		}
	}
	if t.info.FirstText == "" {
		id := ids[0]
		if srcPlain {
			id = ids[1]
		}
		t.info.FirstText = fmt.Sprintf("line %d has the id %s", t.r.Line, table.Quote(id))
	}
	return t.addText(table.Unguard(ids[0]), table.Unguard(ids[1]))
}

func (t *textReader) indexes(ids [2][]byte) error {
	var values [2]int64
	for end, id := range ids {
		v, ok := parseIndex(id)
		if !ok {
			fault, _ := diagnose(id)
			return fmt.Errorf("the id %s %s%s; indexes are whole numbers from 0, and --ids key takes any text", table.Quote(id), fault, t.rowHint())
		}
		if v > t.maxID {
			return t.beyondLimit(v)
		}
		values[end] = v
	}
	return t.add(values[0], values[1])
}

func (t *textReader) checkKey(id []byte, c column) error {
	switch {
	case len(id) > MaxKeyBytes && len(table.Unguard(id)) > MaxKeyBytes:
		return fmt.Errorf("the id %s takes %d bytes; the limit is %d", table.Quote(id), len(id), MaxKeyBytes)
	case !utf8.Valid(id):
		return fmt.Errorf("the id %s is not UTF-8; if the file's encoding is Windows-1252 or another, save it as UTF-8", table.Quote(id))
	case t.IDs == IDsKey, c == words && !isRounded(id), isInteger(id):
		return nil
	}
	fault, damaged := diagnose(id)
	if !damaged && c != integers {
		return nil
	}
	if !damaged {
		fault += ", unlike the others in its column"
	}
	return fmt.Errorf("the id %s %s%s; correct it, or pass --ids key to take ids as they are written", table.Quote(id), fault, t.rowHint())
}

// isHeader reports whether two ids are the names of their columns, in a row quoted as the header is.
func (t *textReader) isHeader(src, dst []byte) bool {
	p := t.p
	return p.Header != nil && p.Header.Quoted == t.r.Quoted &&
		string(src) == p.Names[p.ends[0]] && string(dst) == p.Names[p.ends[1]]
}

func isTotal(field []byte) bool {
	if len(field) < 3 || len(field) > 12 || strings.IndexByte("tsg", field[0]|0x20) < 0 {
		return false
	}
	field = bytes.TrimSuffix(field, []byte(":"))
	for _, word := range []string{"total", "totals", "sum", "subtotal", "grand total"} {
		if len(field) == len(word) && bytes.EqualFold(field, []byte(word)) {
			return true
		}
	}
	return false
}

// rowHint adds what the current row seems to be to a message about it.
func (t *textReader) rowHint() string {
	if isTotal(t.r.Fields[0]) {
		return " (the row looks like a footer of totals)"
	}
	return ""
}

func (t *textReader) wrongWidth(fields [][]byte) error {
	hint := t.rowHint()
	switch {
	case t.r.Marked:
		hint = " (a comment needs a space after its " + string(fields[0][:1]) + ")"
	case len(fields) > t.p.Width:
		hint = " (a value that holds the separator needs quotes)"
	case t.count() == 0 && t.p.Basis == table.Unknown:
		hint = " (if this is a title above a header, pass --header)"
	}
	return fmt.Errorf("expected %d fields separated by %v, found %d in %s%s", max(t.p.Columns, t.p.ends[0]+1, t.p.ends[1]+1),
		t.r.Separator, len(fields), table.Quote(bytes.Join(fields, []byte{byte(t.r.Separator)})), hint)
}

var declaredEdges = regexp.MustCompile(`^Nodes: \d+ Edges: (\d+)`)

// finish makes the checks that need the whole file.
func (t *textReader) finish() error {
	if t.totals.count == 1 && t.lastTotal == t.count() && t.count() > 1 {
		if t.IDs != IDsKey {
			return table.Errorf(t.totals.first, "the last row looks like a footer of totals; remove it, or pass --ids key if it is an edge")
		}
		t.notef("took line %d as an edge, though it looks like a footer of totals", t.totals.first)
	}
	if n := t.r.Comments; n > 0 {
		t.notef("skipped %s inside the table, from line %d", plural(n, "comment", "comments"), t.r.FirstComment)
	}
	if n := t.remarks.count; n > 0 {
		t.notef("skipped %s starting with # or %%, from line %d (--ids key reads such lines as edges)", plural(n, "line", "lines"), t.remarks.first)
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

package edgefile

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// absent is the number of a column that is not read.
const absent = -1

// plan is how the rows of a table are to be read, as decided from the first of them.
type plan struct {
	table.Layout
	ends     []int  // the columns of ids: two for edges, one for nodes, and none if the rows count by position
	measures [2]int // the columns of the time and the weight
	timeTail int    // the further fields of a date that has spaces, where spaces separate
	arrow    string // what stands between the ids, as in "1 -> 2", or ""
	columns  [2]column
	numeric  bool  // the rows start with numbers, so that a line starting with # is unlikely to be one
	sideways int64 // with this many rows the table is a [2, E] matrix; 0 if it cannot be one
	skip     int64 // the last line of the titles and the header
}

// planEdges makes the plan for an edge list.
func (j *job) planEdges(r *table.Reader) (*plan, error) {
	if err := refuseWideRow(r.Peek(), r.NextLine()); err != nil {
		return nil, err
	}
	if err := j.chooseSeparator(r, j.knownHeader); err != nil {
		return nil, err
	}
	rows, err := r.Sample()
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 && j.AllowEmpty {
		return nil, infile.ErrEmpty
	}
	j.cutComments(rows, r.Separator)
	p := &plan{numeric: !j.anyEnd(IDsKey) && mostlyNumeric(rows)}
	if p.numeric {
		rows = j.dropComments(rows)
	}
	if err := j.arrange(p, rows, r, j.header()); err != nil {
		return nil, err
	}
	if j.anyEnd(IDsIndex) && p.isLoneHeader() {
		if err := j.arrange(p, rows, r, HeaderYes); err != nil {
			return nil, err
		}
	}
	if p.Basis == table.ByType && p.Names[0] != "" && recurs(p.Names, p.Data, p.ends) {
		if err := j.arrange(p, rows, r, HeaderNo); err != nil {
			return nil, err
		}
		p.Basis = table.Unknown
	} else if p.Basis == table.Unknown && !j.anyEnd(IDsIndex) && p.usable(p.Data[0]) && !recurs(p.Data[0].Fields, p.Data[1:], p.ends) {
		return nil, table.Errorf(p.Data[0].Line, "cannot tell whether %s is a header or an edge; pass ‹header=true› or ‹header=false›, or remove it if it is a title",
			table.QuoteAll(p.Data[0].Fields))
	}
	if err := j.refuseTitle(p); err != nil {
		return nil, err
	}
	p.study(r.Separator)
	if j.anyEnd(IDsAuto) && p.hasSecondHeader() {
		return nil, table.Errorf(p.Data[0].Line, "%s looks like units or a second header; remove the row, or pass ‹ids=key› if it is an edge",
			table.QuoteAll(p.Data[0].Fields))
	}
	p.sideways = j.sidewaysRows(p)
	j.explainTop(p, " (‹header=false› reads it as an edge)")
	j.explainEdges(p)
	j.explainCrossedEnds(p)
	j.explainArrow(p)
	return p, nil
}

// header returns the choice of header, which a wanted name settles.
func (o Options) header() Header {
	if o.Header == HeaderAuto && len(o.wantedNames()) > 0 {
		return HeaderYes
	}
	return o.Header
}

// findSkip notes where the data starts.
func (p *plan) findSkip() {
	p.skip = 0
	if p.Header != nil {
		p.skip = p.Header.Line
	} else if len(p.Titles) > 0 {
		p.skip = p.Titles[len(p.Titles)-1].Line
	}
}

// maxDateFields is the most words in a date.
const maxDateFields = 7

// study looks at what the chosen columns hold.
func (p *plan) study(sep table.Separator) {
	for end, index := range p.ends {
		p.columns[end] = classify(p.Data, index)
	}
	first := p.measures[times]
	if sep != table.Spaces || first == absent || len(p.Data) == 0 {
		return
	}
	fields := p.Data[0].Fields
	for last := first + 1; last < min(len(fields), first+maxDateFields); last++ {
		signed := strings.IndexAny(fields[last], "+-") == 0 && len(fields[last]) < len("+0100") // more likely a rating than a zone
		if signed || last == p.measures[weights] || slices.Contains(p.ends, last) {
			return
		}
		if timestamp.IsDate(strings.Join(fields[first:last+1], " ")) {
			p.timeTail = last - first
		}
	}
}

// used returns the number of columns that are read.
func (p *plan) used() int {
	n := len(p.ends) + p.timeTail
	if p.arrow != "" {
		n++
	}
	for _, index := range p.measures {
		if index != absent {
			n++
		}
	}
	return n
}

// arrange finds the layout and the columns.
func (j *job) arrange(p *plan, rows []table.Row, r *table.Reader, header Header) (err error) {
	p.Layout = table.FindLayout(rows, r.Preamble, header, j.knownHeader)
	if err := p.refuseShortHeader(header); err != nil {
		return err
	}
	if j.Src == "" || j.Dst == "" {
		if p.arrow = p.findArrow(r.Separator); p.arrow != "" && p.Basis == table.Unknown {
			p.Basis = table.Certain
		}
		if err := p.refuseStrayArrows(r.Separator); err != nil {
			return err
		}
	}
	switch {
	case len(rows) == 0 && p.Names == nil:
		return errors.New("the file has no edges and no header, only blank lines or comments")
	case len(rows) == 0:
		p.Width, p.Columns = len(p.Names), len(p.Names)
	case p.Columns < 2:
		return table.Errorf(rows[0].Line, "an edge needs two ids, but %s has one; if fields are not separated by %v, pass ‹separator›",
			table.Quote(rows[0].Fields[0]), r.Separator)
	}
	p.findSkip()
	if err = j.chooseColumns(p); err != nil && len(rows) > 0 {
		return &table.Error{Line: max(p.skip, rows[0].Line), Err: err}
	}
	return err
}

// hasRowNames reports a header that has no field for the first column.
func (p *plan) hasRowNames() bool {
	return p.Short != nil && p.Short == p.Header && len(p.Names) > len(p.Short.Fields)
}

// refuseShortHeader refuses a table whose first column may or may not hold row names.
func (p *plan) refuseShortHeader(header Header) error {
	if p.Short == nil || p.hasRowNames() {
		return nil
	}
	advice := "if they start with row names, as R writes them, pass ‹header=true›; otherwise name every column, or remove the line"
	if header == HeaderYes {
		advice = "if they start with row names, as R writes them, add a name for that column; if it is a title, remove it"
	}
	return table.Errorf(p.Short.Line, "%s has one field fewer than the rows below it; %s", table.QuoteAll(p.Short.Fields), advice)
}

// mostlyNumeric reports whether at least half of the rows start with two numbers. A marked row counts only if it has
// as many fields as those do.
func mostlyNumeric(rows []table.Row) bool {
	first := slices.IndexFunc(rows, table.Row.StartsWithNumbers)
	if first < 0 {
		return false
	}
	numeric, other := 0, 0
	for _, row := range rows {
		if row.StartsWithNumbers() {
			numeric++
		} else if !row.Marked || len(row.Fields) == len(rows[first].Fields) {
			other++
		}
	}
	return numeric >= other
}

// isRemark reports whether a marked row in a numeric table is a comment. With a number in second place it may be an
// edge, and is not dropped.
func isRemark[T string | []byte](fields []T) bool {
	return len(fields) < 2 || !table.IsNumber(string(fields[1]))
}

// dropComments removes the remarks from the sample of a numeric table, except one that is its header.
func (j *job) dropComments(rows []table.Row) []table.Row {
	first := slices.IndexFunc(rows, func(row table.Row) bool { return !row.Marked })
	headerLine := int64(0)
	if first > 0 && rows[first].StartsWithNumbers() && j.Header != HeaderNo {
		row := rows[first-1]
		names := slices.Concat([]string{row.Fields[0][1:]}, row.Fields[1:])
		if len(names) == len(rows[first].Fields) && (j.Header == HeaderYes || j.knownHeader(names)) {
			headerLine = row.Line
		}
	}
	return slices.DeleteFunc(rows, func(row table.Row) bool {
		return row.Marked && row.Line != headerLine && isRemark(row.Fields)
	})
}

// usable reports whether a row has both ids. One that does not gets a better message when it is read.
func (p *plan) usable(row table.Row) bool {
	return p.Fits(len(row.Fields), table.Filled(row.Fields)) && max(p.ends[0], p.ends[1]) < len(row.Fields) &&
		row.Fields[p.ends[0]] != "" && row.Fields[p.ends[1]] != ""
}

// isLoneHeader reports a table that is one row of words, which cannot be an edge between indexes.
func (p *plan) isLoneHeader() bool {
	return p.Basis == table.Unknown && len(p.Data) == 1 && !slices.ContainsFunc(p.ends, func(index int) bool {
		return index >= len(p.Data[0].Fields) || table.IsMissing(p.Data[0].Fields[index])
	})
}

// recurs reports whether an id of the first row is an id in a different row below, as a column's name would not be.
func recurs(first []string, below []table.Row, ends []int) bool {
	last := max(ends[0], ends[1])
	if last >= len(first) {
		return false
	}
	ids := []string{first[ends[0]], first[ends[1]]}
	return slices.ContainsFunc(below, func(row table.Row) bool {
		return last < len(row.Fields) && !slices.Equal(row.Fields, first) &&
			(slices.Contains(ids, row.Fields[ends[0]]) || slices.Contains(ids, row.Fields[ends[1]]))
	})
}

var unit = regexp.MustCompile(`^(-?|\(.*\)|\[.*\])$`)

// hasSecondHeader reports a row below the header that has two words above columns of integers, or that is all in
// brackets as units are.
func (p *plan) hasSecondHeader() bool {
	if p.Header == nil || len(p.Data) < 3 || !p.usable(p.Data[0]) || recurs(p.Data[0].Fields, p.Data[1:], p.ends) {
		return false
	}
	first := p.Data[0].Fields
	if !slices.ContainsFunc(first, func(field string) bool { return !unit.MatchString(field) }) {
		return true
	}
	for _, index := range p.ends {
		if table.IsNumber(first[index]) || slices.ContainsFunc(p.Data[1:], func(row table.Row) bool {
			return index < len(row.Fields) && !table.IsInteger([]byte(row.Fields[index]))
		}) {
			return false
		}
	}
	return true
}

// explainTop notes the lines that are skipped above the first row. The hint follows the note on the header.
func (j *job) explainTop(p *plan, hint string) {
	if n := len(p.Titles); n > 0 {
		j.notef("skipped %s above the table, from line %d: %s", plural(n, "title line", "title lines"), p.Titles[0].Line,
			table.Quote(strings.TrimSpace(strings.Join(p.Titles[0].Fields, " "))))
	}
	if p.Header != nil && j.Header == HeaderAuto && len(j.wantedNames()) == 0 {
		j.notef("took line %d as the header%s", p.Header.Line, hint)
	}
	if p.hasRowNames() {
		j.notef("took column 1 as row names, since the header has one field fewer than the rows")
	}
	if p.timeTail > 0 {
		j.notef("read columns %d to %d together as the time", p.measures[times]+1, p.measures[times]+1+p.timeTail)
	}
}

// explainEdges notes what the plan of an edge list assumes.
func (j *job) explainEdges(p *plan) {
	if p.Basis == table.Unknown && !j.anyEnd(IDsIndex) {
		j.notef("took line %d as an edge, since its ids occur again (‹header=true› skips it)", p.Data[0].Line)
	}
	if (j.Src == "" || j.Dst == "") && (p.Columns > p.used() || !slices.Equal(p.ends, []int{0, 1}) || j.hasUnknownEnds(p)) {
		ignored := ""
		if p.Columns > p.used() {
			ignored = ", and ignored " + plural(p.Columns-p.used(), "other column", "other columns")
		}
		j.notef("read edges from %s to %s%s (‹src› and ‹dst› choose)", table.DescribeColumn(&p.Layout, p.ends[0]),
			table.DescribeColumn(&p.Layout, p.ends[1]), ignored)
	}
}

package edgefile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// The usual names of columns in a side file, as table.Squeeze reduces them.
var (
	usualNames = [2][]string{
		times:   {"time", "timestamp", "ts", "t", "date", "datetime", "year", "created", "createdat", "nodetime", "nodeyear", "edgetime", "edgeyear"},
		weights: {"weight", "w", "edgeweight"},
	}
	usualIDNames = []string{"id", "node", "nodeid", "nodeidx", "key", "vertex"}
)

// sideMeasure returns what a side file holds.
func (j *job) sideMeasure() measure {
	if j.content == edgeWeights {
		return weights
	}
	return times
}

// sideChoice returns the column or the array of a side file that was asked for, or "".
func (j *job) sideChoice() string { return [2]string{j.Time, j.Weight}[j.sideMeasure()] }

// planSide makes the plan for a side file.
func (j *job) planSide(r *table.Reader) (p *plan, err error) {
	lines := r.Lines()
	j.cutComments(lines, table.None)
	for _, line := range lines {
		line.Fields[0] = string(trimSeparators([]byte(line.Fields[0])))
	}
	top := slices.IndexFunc(lines, func(line table.Row) bool { return startsValues(line.Fields[0]) })
	if j.Src != "" || !j.isOneColumn(lines, top) {
		if p, err = j.planSideTable(r); err != nil {
			return nil, err
		}
	}
	if p == nil {
		r.SetSeparator(table.None)
		if p, err = j.planOneColumn(lines, top); err != nil {
			return nil, err
		}
	}
	j.explainTop(p, "")
	return p, nil
}

// trimSeparators drops the empty cells that a spreadsheet may save after a lone value.
func trimSeparators(line []byte) []byte {
	if n := len(line); n > 0 && line[n-1]-'0' <= 9 {
		return line
	}
	return bytes.TrimRight(line, ",; \t")
}

// isWholeValue reports whether a line is one number or date.
func isWholeValue(line string) bool {
	_, ok := table.ParseDecimal([]byte(line))
	return ok || timestamp.IsDate(line)
}

// startsValues reports whether a line is a value, be it faulty or missing, rather than a title or a header.
func startsValues(line string) bool {
	return isWholeValue(line) || table.IsValue(line) || table.IsMissing(line)
}

func hasDecimalComma(line table.Row) bool {
	d, ok := table.ParseDecimal([]byte(line.Fields[0]))
	return ok && d.Mark == ',' && !line.Quoted
}

// isOneColumn reports whether each line from top on is one value, though dates have spaces and numbers may have commas.
func (j *job) isOneColumn(lines []table.Row, top int) bool {
	if top < 0 {
		return false
	}
	values, commas := 0, 0
	for _, line := range lines[top:] {
		if isWholeValue(line.Fields[0]) {
			values++
		}
		if hasDecimalComma(line) {
			commas++
		}
	}
	switch {
	case 2*values <= len(lines)-top, top > maxTopLines:
		return false
	case commas == 0:
		return true
	case j.Separator != "":
		sep, _ := table.ParseSeparator(j.Separator)
		return sep != table.Comma
	case top > 0:
		return lines[top-1].Quoted || !strings.Contains(lines[top-1].Fields[0], ",")
	default:
		return j.content != nodeTimes || 2*commas <= values // for nodes, 1,5 is an id and a time
	}
}

// maxTopLines limits the titles and the header above one column.
const maxTopLines = 51

// planOneColumn plans for a value on each line, from top on.
func (j *job) planOneColumn(lines []table.Row, top int) (*plan, error) {
	switch {
	case len(lines) == 0 && j.AllowEmpty:
		return nil, infile.ErrEmpty
	case len(lines) == 0:
		return nil, fmt.Errorf("the file has no %ss, only blank lines or comments", measureNames[j.sideMeasure()])
	case j.Header == HeaderNo:
		top = 0
	case top < 0 || top > maxTopLines, top == 0 && j.Header == HeaderYes:
		top = 1
	default:
		top = belowUsualName(lines, top, usualNames[j.sideMeasure()])
	}
	if top > 0 && j.content == nodeTimes && j.Time == "" && namesIDs(lines[top-1].Fields[0]) {
		return nil, table.Errorf(lines[top-1].Line, "the file has ids below %s, but no times beside them", table.Quote(lines[top-1].Fields[0]))
	}
	if top > 0 && j.Header == HeaderAuto && table.HoldsNumber(lines[top-1].Fields[0]) {
		return nil, table.Errorf(lines[top-1].Line, "cannot tell whether %s is a header or a faulty %s; correct it, or name the column %q",
			table.Quote(lines[top-1].Fields[0]), measureNames[j.sideMeasure()], measureNames[j.sideMeasure()])
	}
	p := &plan{Layout: table.Layout{Data: lines[top:], Width: 1, Columns: 1}, measures: [2]int{absent, absent}}
	p.measures[j.sideMeasure()] = 0
	if top > 0 {
		p.Titles, p.Header, p.Names = lines[:top-1], &lines[top-1], lines[top-1].Fields[:1]
	}
	if choice := j.sideChoice(); choice != "" {
		if _, err := table.FindColumn(&p.Layout, choice); err != nil {
			return nil, err
		}
	}
	p.findSkip()
	if j.info.Format = j.Format; j.Format == "" {
		j.info.Format = "text"
	}
	if i := slices.IndexFunc(p.Data, hasDecimalComma); i >= 0 {
		if top == 0 && j.Separator == "" && countsRows(p.Data) {
			return nil, table.Errorf(p.Data[i].Line, "cannot tell whether %s is a row number and a value, or has a decimal comma; add a header line",
				table.Quote(p.Data[i].Fields[0]))
		}
		j.notef("took the comma in %s on line %d as a decimal comma", table.Quote(p.Data[i].Fields[0]), p.Data[i].Line)
	}
	return p, nil
}

// namesIDs reports a header whose first name is usual for ids.
func namesIDs(line string) bool {
	if end := strings.IndexAny(line, ",;|\t"); end >= 0 {
		line = line[:end]
	}
	return slices.Contains(usualIDNames, table.Squeeze(line))
}

// belowUsualName moves top up to just below a usual name, so that a faulty first value does not pass for the header.
func belowUsualName(lines []table.Row, top int, usual []string) int {
	for i := top - 1; i >= 0; i-- {
		if slices.Contains(usual, table.Squeeze(lines[i].Fields[0])) {
			return i + 1
		}
		if lines[i].Gap {
			break
		}
	}
	return top
}

// countsRows reports whether several lines start with consecutive numbers from 0 or 1, each before a comma.
func countsRows(lines []table.Row) bool {
	first := 0
	if strings.HasPrefix(lines[0].Fields[0], "1") {
		first = 1
	}
	for i, line := range lines {
		if !strings.HasPrefix(line.Fields[0], strconv.Itoa(first+i)+",") {
			return false
		}
	}
	return len(lines) > 1
}

// named returns the columns that have one of the usual names.
func named(names, usual []string) (columns []int) {
	for i, name := range names {
		if slices.Contains(usual, table.Squeeze(name)) {
			columns = append(columns, i)
		}
	}
	return columns
}

// planSideTable plans for a side file with several columns. It returns nil if there is only one.
func (j *job) planSideTable(r *table.Reader) (*plan, error) {
	m := j.sideMeasure()
	known := func(names []string) bool {
		return j.hasWantedName(names) || len(named(names, usualNames[m])) > 0 && !slices.ContainsFunc(names, table.IsValue)
	}
	if err := j.chooseSeparator(r, known); err != nil {
		return nil, err
	}
	rows, err := r.Sample()
	if err != nil {
		return nil, err
	}
	j.cutComments(rows, r.Separator)
	header := j.header()
	if header == HeaderAuto && len(rows) > 0 && slices.Equal(rows[0].Fields, []string{"", "0"}) {
		header = HeaderYes // of a pandas Series that has no name
	}
	p := &plan{Layout: table.FindLayout(rows, r.Preamble, header, known), measures: [2]int{absent, absent}}
	if err := p.refuseShortHeader(header); err != nil {
		return nil, err
	}
	if j.content != nodeTimes {
		p.findNumberedVector()
	}
	if p.Columns < 2 {
		if j.Src != "" {
			return nil, errors.New("a column of ids was chosen, but the file has only one column")
		}
		return nil, nil
	}
	p.findSkip()
	if err := j.chooseSideColumns(p, r.Separator); err != nil {
		return nil, &table.Error{Line: max(p.skip, rows[0].Line), Err: err}
	}
	p.study(r.Separator)
	if j.content == nodeTimes && (j.Src == "" || j.Time == "") {
		j.notef("read ids from %s and times from %s", table.DescribeColumn(&p.Layout, p.ends[0]), table.DescribeColumn(&p.Layout, p.measures[m]))
	} else if j.sideChoice() == "" {
		j.notef("read %ss from %s", measureNames[m], table.DescribeColumn(&p.Layout, p.measures[m]))
	}
	return p, nil
}

// findNumberedVector recognises one column as R's write.table saves it: a lone name, and then a number before each value.
func (p *plan) findNumberedVector() {
	if last := len(p.Titles) - 1; p.Names == nil && p.Width == 2 && last >= 0 && len(p.Titles[last].Fields) == 1 && table.CountsRows(p.Data) {
		p.Header, p.Short, p.Names = &p.Titles[last], &p.Titles[last], []string{"", p.Titles[last].Fields[0]}
		p.Titles = p.Titles[:last]
	}
}

// chooseSideColumns finds the column of values and, for nodes, that of ids.
func (j *job) chooseSideColumns(p *plan, sep table.Separator) (err error) {
	m, id := j.sideMeasure(), absent
	if j.Src != "" {
		if id, err = table.FindColumn(&p.Layout, j.Src); err != nil {
			return err
		}
	} else if ids := named(p.Names, usualIDNames); len(ids) == 1 {
		id = ids[0]
	}
	first := 0 // after any index
	if len(p.Names) > 0 && table.IsIndexName(p.Names[0]) {
		first = 1
	}
	var value int
	switch usual := named(p.Names, usualNames[m]); {
	case j.sideChoice() != "":
		if value, err = table.FindColumn(&p.Layout, j.sideChoice()); err != nil {
			return err
		}
	case j.content != nodeTimes && p.Columns-first > 1:
		// The rows of a table with ids need not be in the order of the edges.
		return fmt.Errorf("expected one column of %ss, found %d separated by %v", measureNames[m], p.Columns, sep)
	case len(usual) == 1:
		value = usual[0]
	case p.Columns-first <= 2:
		if value = p.Columns - 1; value == id {
			value--
		}
	case sep == table.Spaces && p.Names == nil && timestamp.IsDate(strings.Join(p.Data[0].Fields[1:], " ")):
		value = 1
	default:
		return fmt.Errorf(`cannot tell which of the %d columns holds the times; keep only ids and times, or name the columns "id" and "time"`, p.Columns)
	}
	p.measures[m] = value
	if j.content != nodeTimes {
		return nil
	}
	switch {
	case id != absent:
	case p.Columns == 2 && value < 2:
		id = 1 - value
	case value != first:
		id = first
	default:
		return fmt.Errorf(`cannot tell which of the %d columns holds the ids; put it first, or name it "id"`, p.Columns)
	}
	if id == value {
		return fmt.Errorf("the ids and the times are both column %d", id+1)
	}
	p.ends = []int{id}
	return nil
}

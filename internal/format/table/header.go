package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/infile"
)

// wantedNames returns those of the chosen columns that only a header can name.
func (o *Options) wantedNames() []string {
	return slices.DeleteFunc(slices.Clone(o.Wanted), func(choice string) bool {
		_, err := strconv.Atoi(strings.TrimSpace(choice))
		return choice == "" || err == nil || slices.ContainsFunc(o.Partitions, func(p Partition) bool { return SameName(p.Name, choice) })
	})
}

// knows reports whether a row has a name that was asked for, or names that the caller recognises.
func (o *Options) knows(names []string) bool {
	return o.Known != nil && o.Known(names) || slices.ContainsFunc(o.wantedNames(), func(wanted string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return SameName(name, wanted) })
	})
}

// HeaderGuessed reports that nothing but the content says whether delimited text has a header.
func (t *Table) HeaderGuessed() bool {
	return t.Separator != "" && t.opts.Header == HeaderAuto && len(t.opts.wantedNames()) == 0
}

// Arrange finds the header and the data of delimited text. [Open] has done so once. A caller that learns better from
// the meaning of the rows may do it again, before [Table.Select].
func (t *Table) Arrange(header Header) error {
	d := t.source.(*delimited)
	d.doubt, t.CountLine = "", nil
	rows := d.sample
	if n := leadingCounts(rows); n > 0 {
		t.CountLine, rows = &rows[n-1], rows[n:]
		if header == HeaderYes && rows[0].StartsWithNumbers() { // the user meant the counts
			header = HeaderNo
		}
	}
	t.Layout = findLayout(rows, t.Preamble, header, t.opts.knows)
	if t.opts.Holds == Records {
		t.findMarkedHeader(rows)
	}
	if t.short != nil && !t.hasRowNames() {
		advice := "pass ‹header=true›; otherwise name every column, or remove the line"
		if header == HeaderYes {
			advice = "add a name for that column; if it is a title, remove it"
		}
		return infile.Errorf(t.short.Line, "%s has one field fewer than the rows below it; if they start with row names, as R writes them, %s",
			QuoteAll(t.short.Fields), advice)
	}
	// Beside a partition, one column is a table too.
	lone := (t.opts.Partitions != nil || t.opts.Holds == Records) && t.Columns <= 1 && t.Header == nil && len(t.Data) > 0
	if lone && (header == HeaderYes || header == HeaderAuto && t.opts.knows(t.Data[0].Fields)) {
		t.setHeader(0, t.Data[0].Fields)
		t.Basis = Certain
	}
	if t.opts.holdsValues() && t.Header == nil && header != HeaderNo {
		d.doubt = t.findValuesHeader(header)
	}
	if t.Width == 0 {
		t.Width = max(len(t.Names), 1)
		t.Columns = t.Width
	}
	t.describeColumns()
	if header == HeaderAuto && t.Columns == 1 && t.Header != nil && holdsNumber(t.Names[0]) {
		return infile.Errorf(t.Header.Line, "cannot tell whether %s is a header or a faulty value; correct it, or name the column without a number", Quote(t.Names[0]))
	}
	return nil
}

// findMarkedHeader takes the last comment for the header if it fits the rows and they have none, as with "# of seats,id".
// The marker is part of the first name, unless that name was asked for without it.
func (t *Table) findMarkedHeader(rows []Row) {
	hasOwn := t.Header != nil && (t.opts.knows(t.Names) || !slices.ContainsFunc(t.Names, IsValue))
	if hasOwn || len(t.Preamble) == 0 || len(rows) == 0 {
		return
	}
	comment := t.Preamble[len(t.Preamble)-1]
	r, err := NewReader(strings.NewReader(comment.Text))
	if err != nil {
		return
	}
	r.noComments = true
	lines, _ := r.sample(t.Separator, 1)
	if len(lines) == 0 || len(lines[0].Fields) != len(rows[0].Fields) {
		return
	}
	t.Layout = Layout{Data: rows, Names: lines[0].Fields}
	t.measure()
	if !t.opts.knows(t.Names[:1]) {
		t.Names[0] = comment.marker + t.Names[0]
	}
}

// hasRowNames reports a header that has no field for the first column.
func (l *Layout) hasRowNames() bool {
	return l.short != nil && l.short == l.Header && len(l.Names) > len(l.short.Fields)
}

// findValuesHeader adds the cases that only a table of values has: one column, bools, and pandas' numbered columns.
// It returns a note if the first row could have been a header.
func (t *Table) findValuesHeader(header Header) (doubt string) {
	rows := t.Data
	above := slices.IndexFunc(rows, func(r Row) bool { return slices.ContainsFunc(r.Fields, t.mayBeValue) })
	switch {
	case above < 0 && len(rows) == 1, above == 0 && header == HeaderYes:
		above = 1
	case above == 0 && slices.Equal(rows[0].Fields, []string{"", "0"}): // a series with its index
		above = 1
	case above == 0 && len(rows) > 1 && CountsColumns(rows[0].Fields):
		// pandas writes every float with a point, so these names cannot be one of its rows.
		if t.Columns <= 1 || hasInteger(rows[1]) {
			return fmt.Sprintf("took line %d as a row; pass ‹header=true› if it numbers the columns", rows[0].Line)
		}
		above = 1
	case above == 0 && mayNameColumns(rows):
		return fmt.Sprintf("took line %d as a row; pass ‹header=true› if it names the columns", rows[0].Line)
	case above <= 0 || above > maxTitles+1:
		return ""
	}
	// A faulty first value must not pass for the header if a known name stands above it.
	for i := above - 1; i > 0 && !rows[i].Gap && !t.opts.knows(rows[i].Fields); i-- {
		if t.opts.knows(rows[i-1].Fields) {
			above = i
		}
	}
	if names := rows[above-1].Fields; t.Columns == 0 || Filled(names) == t.Columns {
		t.setHeader(above-1, names[:Filled(names)])
	} else {
		t.Titles, t.Data = slices.Concat(t.Titles, rows[:above]), rows[above:]
	}
	return ""
}

var listStart = regexp.MustCompile(`^\[[\s\[]*-?\d[^a-df-zA-DF-Z]*$`)

func (t *Table) mayBeValue(field string) bool {
	_, isWord := ParseWord(field)
	return isWord || IsNumber(field) || listStart.MatchString(field) || field != "" && IsMissing(field) || t.opts.Holds == Measures && t.opts.IsDate(field)
}

func hasInteger(row Row) bool {
	return slices.ContainsFunc(row.Fields, func(field string) bool { return field != "" && !strings.ContainsAny(field, ".,en") })
}

// mayNameColumns reports a first row of rising integers that are years, or that stand above nothing but fractions.
func mayNameColumns(rows []Row) bool {
	values, ok := integersOf(rows[0])
	if !ok || len(rows) < 2 || len(values) < 2 || !slices.IsSorted(values) || len(slices.Compact(slices.Clone(values))) < len(values) {
		return false
	}
	return values[0] >= 1900 && values[len(values)-1] <= 2100 || !slices.ContainsFunc(rows[1:], hasInteger)
}

// integersOf returns the fields of a row if all are plain integers.
func integersOf(row Row) (values []int64, ok bool) {
	for _, field := range row.Fields[:Filled(row.Fields)] {
		v, ok := ParsePlain([]byte(field))
		if !ok {
			return nil, false
		}
		values = append(values, v)
	}
	return values, true
}

// leadingCounts returns how many rows at the top are counts, such as "nodes edges" or "rows columns". They have up to three
// integers, and cannot be rows of the table since they have another width. [delimited.checkCount] verifies them.
func leadingCounts(rows []Row) int {
	for n := 1; n <= 2 && n+2 <= len(rows); n++ {
		values, ok := integersOf(rows[n-1])
		width := len(rows[n].Fields)
		if !ok || len(values) > 3 {
			break
		}
		if width > 1 && (len(rows[n-1].Fields) != width || len(values) == 1) &&
			!slices.ContainsFunc(rows[n:], func(r Row) bool { return len(r.Fields) != width || Filled(r.Fields) == len(values) }) {
			return n
		}
	}
	return 0
}

// countsEdges reports whether the last of some counts is that of the rows, where each edge may be listed both ways.
func countsEdges(counts []int64, rows int64) bool {
	last := counts[len(counts)-1]
	return last == rows || 2*last == rows
}

// checkCount runs after the last row. It refuses a count that is wrong, and a first row that could be a right one.
func (d *delimited) checkCount() error {
	t := d.t
	if row := t.CountLine; row != nil && t.opts.Header != HeaderYes {
		// The count of edges comes last, and that of a tensor's rows first.
		if values, _ := integersOf(*row); !t.opts.holdsValues() && !countsEdges(values, t.Count) || t.opts.holdsValues() && values[0] != t.Count {
			return &infile.LineError{Line: row.Line, Err: errs.New(ErrRagged,
				"expected %d fields separated by %v, found %s, which does not count the %d rows below it either; ‹header=true› skips it", t.Columns, t.Separator, QuoteAll(row.Fields), t.Count)}
		}
		t.notef("took line %d as a count of the rows", row.Line)
		return nil
	}
	if !t.HeaderGuessed() || t.Names != nil || t.Count < 4 || len(t.Data) < 2 {
		return nil
	}
	values, ok := integersOf(t.Data[0])
	last := len(values) - 1
	switch {
	case !ok || last > 2:
		return nil
	case t.opts.holdsValues(): // rows and columns, above fractions
		ok = values[0] == t.Count-1 && (last == 0 || last == 1 && values[1] == 2) && !slices.ContainsFunc(t.Data[1:], hasInteger)
	default: // nodes and edges, or the rows, columns and entries of a matrix
		ok = last > 0 && countsEdges(values, t.Count-1) && !slices.ContainsFunc(t.Data[1:], func(r Row) bool {
			ids, plain := integersOf(Row{Fields: r.Fields[:min(len(r.Fields), 2)]})
			return !plain || len(ids) < 2 || ids[0] > values[0] || ids[1] > values[last-1]
		})
	}
	if !ok {
		return nil
	}
	return infile.Errorf(t.Data[0].Line, "cannot tell whether %s is a row or counts the %d rows below it; pass ‹header=true› to skip it, or ‹header=false› to read it",
		QuoteAll(t.Data[0].Fields), t.Count-1)
}

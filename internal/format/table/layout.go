package table

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// maxTitles limits the rows above a header.
const maxTitles = 50

// Header says whether a table has a row of column names.
type Header int

// The choices for a header.
const (
	HeaderAuto Header = iota
	HeaderYes
	HeaderNo
)

// Basis is the evidence for a [Layout].
type Basis int

// The kinds of evidence.
const (
	Certain Basis = iota // the caller said so, the names are known, or the first row has numbers like those below
	ByType               // the header is text above numbers or dates; it could be a row with odd values
	Unknown              // there is only text, and the first row was taken as data for lack of evidence
)

// Layout is the arrangement of the top of a table.
type Layout struct {
	Titles []Row    // what is skipped above the header or the data
	Header *Row     // nil if no row holds the names
	Names  []string // from Header or from a comment; nil if the columns have none
	Data   []Row    // the rest of the sample
	Basis  Basis
	// short is a row of text that has one field fewer than the rows below it. If it is also the Header, then their first
	// field is a row name, as R writes it, and Names starts with "". If not, it may be that, or a title, or a header
	// that lacks its last name, and the rest of the layout is a guess.
	short   *Row
	Width   int // the fields of a row, counting empty ones at the end
	Columns int // the fields of a row, not counting empty ones at the end
}

// fits reports whether a row has the table's fields, give or take separators at its end.
func (l *Layout) fits(fields, filled int) bool {
	return fields == l.Width || fields >= l.Columns && filled <= l.Columns
}

// findLayout locates the header and the data among the rows of a sample. The names come from the first of: a
// header above row names, a row that known accepts, a comment in the preamble that it accepts, and a row of text above
// numbers or dates.
func findLayout(rows []Row, preamble []Comment, header Header, known func(names []string) bool) Layout {
	l := Layout{Data: rows}
	l.measure()
	if header != HeaderNo {
		commented := commentedNames(preamble, l.Columns, known)
		if commented == nil && (l.findListHeader() || l.findRowNames(header, known)) {
			return l
		}
		if l.findHeader(func(i int) bool {
			return (i == 0 || commented == nil) && known(l.names(i)) && l.titlesAbove(i, true)
		}) {
			return l
		}
		if (commented == nil || header == HeaderYes) &&
			l.findHeader(func(i int) bool { return l.unlikeRowsBelow(i) && l.titlesAbove(i, false) }) {
			if header == HeaderAuto {
				l.Basis = ByType
			}
			return l
		}
		if commented != nil {
			l.Names = commented
			return l
		}
		if header == HeaderYes && l.findHeader(func(i int) bool { return l.full(rows[i]) }) {
			return l
		}
	}
	l.skipTitles()
	if header == HeaderAuto && len(l.Data) > 0 && !slices.ContainsFunc(l.Data[0].Fields, IsValue) {
		l.Basis = Unknown
	}
	return l
}

// measure sets the widths from the data.
func (l *Layout) measure() {
	l.Width, _ = commonWidth(l.Data)
	for _, row := range l.Data {
		if len(row.Fields) == l.Width {
			l.Columns = max(l.Columns, Filled(row.Fields))
		}
	}
}

// full reports whether a row has the shape of the data, which a title seldom has.
func (l *Layout) full(row Row) bool {
	filled := Filled(row.Fields)
	return filled > 1 && l.fits(len(row.Fields), filled)
}

// findHeader makes a header of the first row that is accepted, of those near the top.
func (l *Layout) findHeader(accept func(i int) bool) bool {
	for i := range min(len(l.Data), maxTitles+1) {
		if Filled(l.Data[i].Fields) > 1 && accept(i) {
			l.setHeader(i, l.names(i))
			return true
		}
	}
	return false
}

// setHeader makes row i the header, and titles of the rows above it.
func (l *Layout) setHeader(i int, names []string) {
	l.Titles = slices.Concat(l.Titles, l.Data[:i])
	l.Header, l.Names = &l.Data[i], names
	l.Data = l.Data[i+1:]
	l.Width, l.Columns = len(names), Filled(names)
}

// names reads row i as a header.
func (l *Layout) names(i int) []string {
	var names []string
	for j, name := range l.Data[i].Fields {
		if j == 0 && l.Data[i].Marked && len(name) > 1 {
			name = name[1:]
		}
		names = append(names, strings.TrimSpace(name))
	}
	return names
}

// titlesAbove reports whether the rows above row i can be skipped without losing data. Above known names, less is
// asked of them.
func (l *Layout) titlesAbove(i int, known bool) bool {
	// Prose such as "flights from A to B" may hold known names, but it does not have the shape of the data.
	if !l.full(l.Data[i]) && slices.ContainsFunc(l.Data[i+1:min(len(l.Data), maxTitles+1)], func(r Row) bool {
		return l.full(r) && (r.Gap || l.Data[i+1].Gap)
	}) {
		return false
	}
	gap := false
	for j := i - 1; j >= 0; j-- {
		row := l.Data[j]
		gap = gap || l.Data[j+1].Gap
		hasValue := slices.ContainsFunc(row.Fields, IsValue)
		switch {
		case row.StartsWithNumbers():
			return false
		case !l.full(row), gap && (known || !hasValue):
		case known && !hasValue && (slices.Contains(row.Fields[:l.Columns], "") || l.unlikeRowsBelow(i)):
		default:
			return false
		}
	}
	return true
}

// unlikeRowsBelow reports whether row i has text above some column of numbers or dates, and a value above none.
func (l *Layout) unlikeRowsBelow(i int) bool {
	if !l.full(l.Data[i]) {
		return false
	}
	names, below := l.names(i), l.Data[i+1:]
	below = below[:min(len(below), detectRows)]
	if len(below) > 2 {
		below = below[:len(below)-1] // it may be a footer
	}
	if len(below) > 0 && len(names) > 2 && slices.Equal(names[:3], []string{"", "0", "1"}) {
		return true // pandas numbers the columns that have no names
	}
	unlike, numbered := false, len(below) > 1
	for column, name := range names {
		values, texts := 0, 0
		for _, row := range below {
			switch {
			case column >= len(row.Fields) || IsMissing(row.Fields[column]) || row.Fields[column] == name && !IsValue(name):
			case IsValue(row.Fields[column]):
				values++
			default:
				texts++
			}
		}
		numbered = numbered && name == strconv.Itoa(column) && (column > 1 || values == 0)
		if values > 0 && values >= 9*texts && !IsMissing(name) {
			if IsValue(name) && !numbered {
				return false
			}
			unlike = true
		}
	}
	return unlike || numbered
}

var listName = regexp.MustCompile(`(?i)list|feat|vector|emb|values|attr|msg|\.\.\.`)

// findListHeader finds a header whose last name covers all the remaining columns, as JODIE's data sets have it.
func (l *Layout) findListHeader() bool {
	if len(l.Data) < 2 || slices.ContainsFunc(l.Data[0].Fields, IsValue) {
		return false
	}
	names, below := l.names(0), Layout{Data: l.Data[1:]}
	below.measure()
	last := len(names) - 1
	if last < 1 || below.Columns <= len(names) || !listName.MatchString(names[last]) || below.Data[0].Gap ||
		below.Data[0].Quoted && l.Data[0].Quoted || !IsNumber(below.Data[0].Fields[min(last, len(below.Data[0].Fields)-1)]) {
		return false
	}
	l.setHeader(0, slices.Concat(names, slices.Repeat(names[last:], below.Columns-len(names))))
	return true
}

// skipTitles skips text above a table that has no header, where that text cannot be a faulty row.
func (l *Layout) skipTitles() {
	first := slices.IndexFunc(l.Data, l.full)
	if first < 0 || first > maxTitles {
		return
	}
	for _, row := range l.Data[:first] {
		if !row.Marked && (!l.Data[first].StartsWithNumbers() || IsNumber(row.Fields[0]) || IsMissing(row.Fields[0])) {
			return
		}
	}
	l.Titles, l.Data = l.Data[:first], l.Data[first:]
}

// commentedNames finds names in a comment such as SNAP's "# FromNodeId	ToNodeId". With no columns, any number do.
func commentedNames(preamble []Comment, columns int, known func([]string) bool) []string {
	for _, comment := range slices.Backward(preamble) {
		for _, separators := range []string{"\t,;|", "\t,;| "} {
			names := strings.FieldsFunc(comment.Text, func(c rune) bool { return strings.ContainsRune(separators, c) })
			for i := range names {
				names[i] = strings.TrimSpace(names[i])
			}
			if (len(names) == columns || columns == 0) && known(names) {
				return names
			}
		}
	}
	return nil
}

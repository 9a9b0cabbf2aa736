package table

import (
	"slices"
	"strconv"
)

// sureCount is the number of rows from which a first column that counts them is no accident.
const sureCount = 10

// findRowNames looks for the header of R's write.table, which has no field for the row names below it. It sets short if
// a row may be one, and reports whether it took that row as the header. It does so if one of these holds:
//   - The header and the first row have quotes.
//   - The first fields count 1, 2, 3, and the header has known names, starts with V1, or has at least sureCount rows.
//   - The caller says that there is a header, and it has known names or the first row has a number or a date.
//
// Otherwise the row could be a title or lack its last name, and [Table.Arrange] refuses it. The row names are column 1.
func (l *Layout) findRowNames(header Header, known func([]string) bool) bool {
	i := l.findShort(known)
	if i < 0 {
		return false
	}
	row, below, names := &l.Data[i], l.Data[i+1:], l.names(i)
	quoted := row.Quoted && below[0].Quoted
	counted, restarted := countRows(below)
	if !counted && !distinctFirsts(below) && (!quoted || !IsNumber(below[0].Fields[0])) {
		return false
	}
	l.short = row
	switch {
	case quoted:
	case counted && !restarted && (known(names) || names[0] == "V1" || len(below) >= sureCount):
	case header == HeaderYes && (known(names) || slices.ContainsFunc(below[0].Fields, IsValue)):
	default:
		return false
	}
	l.setHeader(i, slices.Concat([]string{""}, names))
	return true
}

// findShort returns the index of a row of text right above data that has one field more, or -1.
func (l *Layout) findShort(known func([]string) bool) int {
	for i := range min(len(l.Data)-1, maxTitles+1) {
		row, below := l.Data[i], l.Data[i+1:]
		n := len(row.Fields)
		if row.StartsWithNumbers() {
			break
		}
		if n < 2 || Filled(row.Fields) < n || row.Marked || len(below[0].Fields) <= n {
			continue
		}
		data := Layout{Data: below}
		data.measure()
		if data.Width != n+1 || data.Columns != n+1 {
			continue
		}
		apart := below[0].Gap && (len(below) == 1 || !below[1].Gap)
		isData := func(r Row) bool { return len(r.Fields) == n || len(r.Fields) == n+1 }
		if apart || slices.ContainsFunc(row.Fields, IsValue) || slices.ContainsFunc(l.Data[:i], isData) ||
			known(data.names(0)) || data.unlikeRowsBelow(0) || ArrowOf(below[0].Fields[1]) != NoArrow {
			break
		}
		return i
	}
	return -1
}

// CountsRows reports whether the first fields of the rows are 1, 2, 3 and so on.
func CountsRows(rows []Row) bool {
	counted, restarted := countRows(rows)
	return counted && !restarted
}

// countRows reports whether the first fields count from 1, and whether they start again, as in a file appended to.
func countRows(rows []Row) (counted, restarted bool) {
	last := 0
	for _, row := range rows {
		switch row.Fields[0] {
		case strconv.Itoa(last + 1):
			last++
		case "1":
			if last == 1 {
				return false, false
			}
			last, restarted = 1, true
		default:
			return false, false
		}
	}
	return len(rows) > 0, restarted
}

// distinctFirsts reports whether no two rows start alike.
func distinctFirsts(rows []Row) bool {
	seen := make(map[string]bool, len(rows))
	for _, row := range rows {
		seen[row.Fields[0]] = true
	}
	return len(seen) == len(rows)
}

// CountsColumns reports whether the fields are 0, 1, 2 and so on.
func CountsColumns(fields []string) bool {
	for i, field := range fields {
		if field != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

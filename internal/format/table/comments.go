package table

import (
	"bytes"
	"slices"
)

// commentAt returns the offset in a field of a # that has a space or the field's edge on each side, or -1.
func commentAt(field []byte) int {
	isBlank := func(i int) bool { return i < 0 || i == len(field) || field[i] == ' ' || field[i] == '\t' }
	for i, c := range field {
		if c == '#' && isBlank(i-1) && isBlank(i+1) {
			return i
		}
	}
	return -1
}

// EndsInComment reports a field in which a comment could start.
func EndsInComment(field []byte) bool { return bytes.IndexByte(field, '#') > 0 && commentAt(field) > 0 }

// findComment locates a comment at the end of a row. It returns the number of fields before it, or 0 if there is none,
// and the last of them without the comment. A comment may start inside a field only after a number or a date, and only
// where that is neither in quotes nor one of the ids that the user vouches for.
func findComment[T string | []byte](fields []T, quoted, verbatim bool) (keep int, last T) {
	for i, field := range fields {
		switch at := commentAt([]byte(field)); {
		case at == 0 && i > 0:
			return i, fields[i-1]
		case at > 0 && !quoted && (!verbatim || i > 1):
			if value := bytes.TrimRight([]byte(field[:at]), " \t"); IsValue(string(value)) {
				return i + 1, field[:len(value)]
			}
		}
	}
	return 0, last
}

// cleanSample removes the comments from the ends of sampled rows. It spares a row that may be a header, where
// "# of calls" is a name.
func (d *delimited) cleanSample(rows []Row, sep Separator) {
	for i, row := range rows {
		keep, last := findComment(row.Fields, row.Quoted, d.t.opts.Verbatim && sep != None)
		if keep > 0 && !row.Marked && !d.t.opts.holdsText() {
			row.Fields = append(slices.Clone(row.Fields[:keep-1]), last)
		}
		if sep == None || keep >= 2 && (sep == Spaces || slices.ContainsFunc(row.Fields, IsValue)) {
			rows[i] = row
		}
	}
}

// cutComment returns the current row without a comment at its end. A # among the table's own columns is data.
func (d *delimited) cutComment(fields [][]byte) [][]byte {
	t := d.t
	if t.opts.holdsText() || bytes.IndexByte(d.r.text, '#') < 0 {
		return fields
	}
	keep, last := findComment(fields, t.Quoted, t.opts.Verbatim && t.Separator != None)
	if keep == 0 || keep < t.Columns && t.fits(len(fields), Filled(fields)) {
		return fields
	}
	d.inline.add(t.Line)
	fields[keep-1] = last
	return fields[:keep]
}

// mostlyNumeric reports whether at least half of the rows start with two numbers. A marked row counts only if it has
// as many fields as those do.
func mostlyNumeric(rows []Row) bool {
	first := slices.IndexFunc(rows, Row.StartsWithNumbers)
	if first < 0 {
		return false
	}
	lead := 0
	for _, row := range rows {
		if row.StartsWithNumbers() {
			lead++
		} else if !row.Marked || len(row.Fields) == len(rows[first].Fields) {
			lead--
		}
	}
	return lead >= 0
}

// isRemark reports whether a marked row in a numeric table is a comment. With a number in second place it may be
// data, and is not dropped.
func isRemark[T string | []byte](fields []T) bool {
	return len(fields) < 2 || !IsNumber(string(fields[1]))
}

// dropRemarks removes the remarks from the sample of a numeric table, except one that is its header.
func (d *delimited) dropRemarks() {
	rows, o := d.sample, &d.t.opts
	first := slices.IndexFunc(rows, func(row Row) bool { return !row.Marked })
	var headerLine int64
	if first > 0 && rows[first].StartsWithNumbers() && o.Header != HeaderNo {
		row := rows[first-1]
		names := slices.Concat([]string{row.Fields[0][1:]}, row.Fields[1:])
		if len(names) == len(rows[first].Fields) && (o.Header == HeaderYes || o.holdsValues() || o.knows(names)) {
			headerLine = row.Line
		}
	}
	d.sample = slices.DeleteFunc(rows, func(row Row) bool { return row.Marked && row.Line != headerLine && isRemark(row.Fields) })
}

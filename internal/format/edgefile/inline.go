package edgefile

import (
	"bytes"
	"slices"

	"github.com/ladle/ladle/internal/format/table"
)

// commentAt returns the offset in a field of a # that has a space or the field's edge on each side, or -1.
func commentAt(field []byte) int {
	for from := 0; ; {
		i := bytes.IndexByte(field[from:], '#')
		if i < 0 {
			return -1
		}
		i += from
		if (i == 0 || isBlank(field[i-1])) && (i+1 == len(field) || isBlank(field[i+1])) {
			return i
		}
		from = i + 1
	}
}

func isBlank(c byte) bool { return c == ' ' || c == '\t' }

// findComment locates a comment at the end of a row. It returns the number of fields before it, or 0 if there is none,
// and the last of them without the comment. A comment may start inside a field only after a number or a date, and only
// if that field is not verbatim.
func findComment[T string | []byte](fields []T, verbatim func(index int) bool) (keep int, last T) {
	for i, field := range fields {
		switch at := commentAt([]byte(field)); {
		case at == 0 && i > 0:
			return i, fields[i-1]
		case at > 0 && !verbatim(i):
			if value := bytes.TrimRight([]byte(field[:at]), " \t"); table.IsValue(string(value)) {
				return i + 1, field[:len(value)]
			}
		}
	}
	return 0, last
}

// cutComments removes the comments from the ends of sampled rows. It spares a row that may be a header, where
// "# of calls" is a name.
func (j *job) cutComments(rows []table.Row, sep table.Separator) {
	for i, row := range rows {
		keep, last := findComment(row.Fields, func(index int) bool { return row.Quoted || index < 2 && j.anyEnd(IDsKey) })
		if keep == 0 || row.Marked {
			continue
		}
		row.Fields = append(slices.Clone(row.Fields[:keep-1]), last)
		if sep == table.None || keep >= 2 && (sep == table.Spaces || slices.ContainsFunc(row.Fields, table.IsValue)) {
			rows[i] = row
		}
	}
}

// cutComment returns the current row without a comment at its end. A # among the table's own columns is data.
func (t *textReader) cutComment(fields [][]byte) [][]byte {
	keep, last := findComment(fields, func(index int) bool {
		end := slices.Index(t.p.ends, index)
		return t.r.Quoted || end >= 0 && t.IDs[end] == IDsKey
	})
	if keep == 0 || keep < t.p.Columns && t.p.Fits(len(fields), table.Filled(fields)) {
		return fields
	}
	t.inline.add(t.r.Line)
	fields[keep-1] = last
	return fields[:keep]
}

// startsWithHash reports a field that would start a comment if its # had a space after it.
func startsWithHash(field []byte) bool { return len(field) > 0 && field[0] == '#' }

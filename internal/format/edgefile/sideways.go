package edgefile

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"github.com/ladle/ladle/internal/format/table"
)

const transpose = "save it with an edge on each line, as np.savetxt(path, edge_index.T, fmt=\"%d\") does, or as .npy"

// numberedName matches what pandas and R call a column that has no name.
var numberedName = regexp.MustCompile(`^[VX]?\d+$`)

// sidewaysRows returns the number of rows with which the table would be a [2, E] matrix, or 0 if it cannot be one. The
// sample may be too short to tell how many rows there are.
func (j *job) sidewaysRows(p *plan) int64 {
	if j.Src != "" || j.Dst != "" || j.Time != "" || j.Weight != "" || len(p.Data) == 0 || len(p.Data) > 3 ||
		slices.ContainsFunc(p.Names, func(name string) bool { return !table.IsIndexName(name) && !numberedName.MatchString(name) }) {
		return 0
	}
	first := p.Data[0].Fields
	if len(p.Data) == 2 {
		if _, labelled := findEnds([]string{first[0], p.Data[1].Fields[0]}, endNames); labelled && p.Columns > 2 {
			return 2
		}
	}
	labels := p.ends[0] // 1 after an index
	if p.Columns-labels < 3 || slices.ContainsFunc(p.Data, func(row table.Row) bool {
		return len(row.Fields) < p.Columns || slices.ContainsFunc(row.Fields[labels:p.Columns], func(id string) bool { return !table.IsInteger([]byte(id)) })
	}) {
		return 0
	}
	if len(p.Data) == 3 && p.Names == nil && p.Columns > 3 && table.CountsColumns(first) {
		return 3 // the first is the header of pandas
	}
	return 2
}

// refuseSideways refuses a table that has turned out to have the rows of a [2, E] matrix.
func (t *textReader) refuseSideways() error {
	if t.p.sideways == 0 || t.count() != t.p.sideways {
		return nil
	}
	return table.Errorf(t.p.Data[0].Line, "the table has %d rows of %d fields, and looks like a [2, E] matrix of sources above destinations; "+
		"%s; if each row is an edge, pass ‹src› and ‹dst›", t.count(), t.p.Columns, transpose)
}

// explainLongLine adds the likely cause to the error for a line of an edge list that is too long.
func explainLongLine(err error) error {
	var at *table.Error
	if errors.As(err, &at) && errors.Is(err, table.ErrLongLine) {
		return table.Errorf(at.Line, "%w; if the file is a [2, E] matrix, %s", at.Err, transpose)
	}
	return err
}

// refuseWideRow refuses a first row of more numbers than any row may have fields, before a separator is sought in vain.
func refuseWideRow(text []byte, line int64) error {
	if end := bytes.IndexAny(text, "\r\n"); end >= 0 {
		text = text[:end]
	}
	n := 0
	for field := range bytes.FieldsFuncSeq(text, func(c rune) bool { return c == ' ' || c == '\t' || c == ',' || c == ';' }) {
		if !table.IsInteger(field) {
			return nil
		}
		n++
	}
	if n <= table.MaxFields {
		return nil
	}
	return table.Errorf(line, "the row has %d numbers, and the limit is %d; if the file is a [2, E] matrix, %s", n, table.MaxFields, transpose)
}

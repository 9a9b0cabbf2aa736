package table

import (
	"cmp"
	"errors"
	"io"
)

const (
	sampleRows   = 2000
	sampleFields = 1 << 16
)

// Row is a copy of a row, with the meanings that [Reader] gives its fields.
type Row struct {
	Fields []string
	Line   int64
	Quoted bool
	Marked bool
	Gap    bool // a blank row precedes it
}

// firstRows returns the next rows without consuming them: 2,000, or as many as make 1 MiB or 65,536 fields.
func (r *Reader) firstRows() ([]Row, error) {
	for {
		rows, err := r.sample(r.Separator, sampleRows)
		if err != nil || len(rows) > 0 || r.AtEnd() {
			return rows, err
		}
		// The window holds no whole row. Drop the blank rows and comments in it, and read on.
		for err == nil {
			err = r.nextBuffered()
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// sample splits up to limit rows of the window by sep. It passes over blank and faulty lines, and returns the first fault.
func (r *Reader) sample(sep Separator, limit int) (rows []Row, fault error) {
	ahead := Reader{Window: r.Window, next: r.next, prose: r.prose, noComments: r.noComments}
	ahead.SetSeparator(sep)
	gap := false
	for fields := 0; limit > 0 && fields < sampleFields; {
		switch err := ahead.nextBuffered(); {
		case errors.Is(err, io.EOF), errors.Is(err, errShort):
			return rows, fault
		case err != nil:
			fault = cmp.Or(fault, err)
			_, size, _ := ahead.peekLine()
			ahead.Data = ahead.Data[size:]
			ahead.next++
		case Filled(ahead.Fields) == 0:
			gap = true
			continue
		default:
			row := Row{make([]string, len(ahead.Fields)), ahead.Line, ahead.Quoted, ahead.Marked, gap}
			for i, field := range ahead.Fields {
				row.Fields[i] = string(field)
			}
			rows = append(rows, row)
			fields += len(row.Fields)
		}
		gap = false
		limit--
	}
	return rows, fault
}

// commonWidth returns the most frequent number of fields among the rows that have several, and its frequency. Of
// equally frequent widths the one met first wins. Marked rows count only when there are no others.
func commonWidth(rows []Row) (width, count int) {
	for _, marked := range []bool{false, true} {
		counts := map[int]int{}
		for _, row := range rows {
			if row.Marked == marked && Filled(row.Fields) > 1 {
				n := len(row.Fields)
				counts[n]++
				if counts[n] > count {
					width, count = n, counts[n]
				}
			}
		}
		if count > 0 {
			break
		}
	}
	return width, count
}

package table

import (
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

// Sample returns the next rows without consuming them: 2,000, or as many as make 1 MiB or 65,536 fields.
func (r *Reader) Sample() ([]Row, error) {
	if r.Separator == "" {
		r.Detect(Detection{})
	}
	for {
		rows, err := r.sample(r.Separator, sampleRows)
		if err != nil || len(rows) > 0 || r.eof {
			return rows, err
		}
		// The buffer holds no whole row. Drop the blank rows and comments in it, and read on.
		if err := r.nextBuffered(); !errors.Is(err, errShort) {
			return nil, err
		}
		if err := r.fill(); err != nil {
			return nil, err
		}
	}
}

// lines is a sample of the buffered text in which each line is one field, whatever the separator. It leaves out
// lines that cannot be read so.
func (r *Reader) lines() []Row {
	rows, _ := r.sample(None, detectRows)
	return rows
}

// sample splits up to limit buffered rows by sep. It passes over faulty lines and returns the first fault.
func (r *Reader) sample(sep Separator, limit int) (rows []Row, fault error) {
	ahead := Reader{data: r.data, eof: r.eof, next: r.next}
	ahead.SetSeparator(sep)
	if r.prose {
		ahead.keepText()
	}
	for fields := 0; limit > 0 && fields < sampleFields; limit-- {
		ahead.Blank = 0
		err := ahead.nextBuffered()
		if errors.Is(err, io.EOF) || errors.Is(err, errShort) {
			break
		}
		if err != nil {
			if fault == nil {
				fault = err
			}
			_, size, _ := ahead.peekLine()
			ahead.data = ahead.data[size:]
			ahead.next++
			continue
		}
		row := Row{make([]string, len(ahead.Fields)), ahead.Line, ahead.Quoted, ahead.Marked, ahead.Blank != 0}
		for i, field := range ahead.Fields {
			row.Fields[i] = string(field)
		}
		rows = append(rows, row)
		fields += len(row.Fields)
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

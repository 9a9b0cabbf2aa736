package edgefile

import (
	"slices"

	"github.com/ladle/ladle/internal/format/table"
)

// refuseTitle refuses a first row that has the shape of an edge, such as "Report,2024", where the rows below it
// suggest that it is a title.
func (j *job) refuseTitle(p *plan) error {
	if j.header() != HeaderAuto || p.Names != nil || len(p.Data) < 2 || !p.usable(p.Data[0]) {
		return nil
	}
	first, below := p.Data[0], p.Data[1:]
	if p.numericEnds(first) || recurs(first.Fields, below, p.ends) {
		return nil
	}
	for i, row := range below[:min(len(below), maxTopLines)] {
		if p.usable(row) && j.knownHeader(row.Fields) && !recurs(row.Fields, below[i+1:], p.ends) {
			return table.Errorf(row.Line, "%s looks like a header below a title; remove the lines above it, or pass ‹header=false› if all are edges",
				table.QuoteAll(row.Fields))
		}
	}
	if len(below) < 2 || !j.anyEnd(IDsAuto) || slices.ContainsFunc(p.ends, func(index int) bool { return isDamaged(first.Fields[index]) }) {
		return nil
	}
	apart := below[0].Gap && !slices.ContainsFunc(below[1:], func(row table.Row) bool { return row.Gap })
	if apart || !slices.ContainsFunc(below, func(row table.Row) bool { return !p.numericEnds(row) }) {
		return table.Errorf(first.Line, "cannot tell whether %s is a title or an edge; remove the line, or pass ‹header=false› if it is an edge",
			table.QuoteAll(first.Fields))
	}
	return nil
}

func (p *plan) numericEnds(row table.Row) bool {
	return p.usable(row) && table.IsNumber(row.Fields[p.ends[0]]) && table.IsNumber(row.Fields[p.ends[1]])
}

// isDamaged reports an id that is no number and no word either. It gets a better message when it is read.
func isDamaged(id string) bool {
	_, damaged := diagnose([]byte(id))
	return damaged && !table.IsNumber(id)
}

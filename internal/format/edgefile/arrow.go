package edgefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
)

// arrowColumn is where the arrow of "1 -> 2" stands.
const arrowColumn = 1

// holdsArrow reports text that has an arrowhead in it, which few keys have.
func holdsArrow(text string) bool {
	return slices.ContainsFunc([]string{"->", "<-", "=>", "→", "←", "↔"}, func(head string) bool { return strings.Contains(text, head) })
}

// typicalRow returns the first row that passes a test, if more than half of them do, and otherwise nil.
func (p *plan) typicalRow(test func(fields []string) bool) *table.Row {
	passed := slices.DeleteFunc(slices.Clone(p.Data), func(row table.Row) bool { return !test(row.Fields) })
	if 2*len(passed) <= len(p.Data) {
		return nil
	}
	return &passed[0]
}

// findArrow sets the arrow of a table whose rows have one between their ids. It refuses a table without names whose
// arrows touch the ids, or stand between ids of several words. All rows must point the same way. "a <- b" is the edge
// from b to a. A sign without a direction, as in "a -- b" or "a <-> b", gives only the edge from a to b, with a note.
func (p *plan) findArrow() error {
	spaces := p.Separator == table.Spaces
	row := p.typicalRow(func(fields []string) bool {
		// Between other separators a dash is a missing value.
		return len(fields) > arrowColumn+1 && table.ArrowOf(fields[arrowColumn]) != table.NoArrow && (spaces || strings.Trim(fields[arrowColumn], "-") != "")
	})
	if row != nil && p.Columns > arrowColumn+1 {
		p.arrow = row.Fields[arrowColumn]
		return nil
	}
	row = p.typicalRow(func(fields []string) bool {
		if !spaces {
			fields = fields[:min(len(fields), 2)]
		}
		return slices.ContainsFunc(fields, func(field string) bool { return holdsArrow(field) && field[0] != '{' })
	})
	if row == nil || p.Names != nil {
		return nil
	}
	return infile.Errorf(row.Line, "%s has an arrow that does not stand alone between two ids; write a -> b, with quotes around an id "+
		"that has spaces, or pass ‹src›, ‹dst› and ‹ids=key› if the arrow is data", table.Quote(strings.Join(row.Fields, string(p.Separator))))
}

// checkArrow refuses a row that is not like the others of a table with arrows.
func (p *plan) checkArrow() error {
	if arrow := p.Field(arrowColumn); table.ArrowOf(string(arrow)) != table.ArrowOf(p.arrow) {
		return fmt.Errorf("expected %s between the ids, as in other rows, found %s", table.Quote(p.arrow), table.Quote(arrow))
	}
	if id := p.Field(arrowColumn + 1); len(id) > 0 && strings.IndexByte(",;:", id[len(id)-1]) >= 0 {
		return fmt.Errorf("the id %s after the arrow ends in punctuation; give each line one edge and remove the %s, or pass ‹format=adjacency›",
			table.Quote(id), table.Quote(id[len(id)-1:]))
	}
	return nil
}

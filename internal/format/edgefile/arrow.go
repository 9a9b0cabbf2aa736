package edgefile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/table"
)

// arrowColumn is where the arrow of "1 -> 2" stands.
const arrowColumn = 1

// mostRows reports whether more than half of the rows pass a test.
func mostRows(rows []table.Row, test func(fields []string) bool) bool {
	n := 0
	for _, row := range rows {
		if test(row.Fields) {
			n++
		}
	}
	return 2*n > len(rows)
}

// findArrow returns the first arrow of a table whose rows have one between their ids, or "".
func (p *plan) findArrow(sep table.Separator) string {
	hasArrow := func(fields []string) bool {
		// Between other separators a dash is a missing value.
		return len(fields) > arrowColumn+1 && table.ArrowOf(fields[arrowColumn]) != table.NoArrow &&
			(sep == table.Spaces || strings.Trim(fields[arrowColumn], "-") != "")
	}
	if p.Columns <= arrowColumn+1 || !mostRows(p.Data, hasArrow) {
		return ""
	}
	return p.Data[slices.IndexFunc(p.Data, func(row table.Row) bool { return hasArrow(row.Fields) })].Fields[arrowColumn]
}

// holdsArrow reports text that has an arrowhead in it, which few keys have.
func holdsArrow(text string) bool {
	return slices.ContainsFunc([]string{"->", "<-", "=>", "→", "←", "↔"}, func(head string) bool { return strings.Contains(text, head) })
}

// refuseStrayArrows refuses a table without names whose arrows touch the ids, or stand between ids of several words.
func (p *plan) refuseStrayArrows(sep table.Separator) error {
	stray := func(fields []string) bool {
		if sep != table.Spaces {
			fields = fields[:min(len(fields), 2)]
		}
		return slices.ContainsFunc(fields, func(field string) bool { return holdsArrow(field) && field[0] != '{' })
	}
	if p.Names != nil || p.arrow != "" || !mostRows(p.Data, stray) {
		return nil
	}
	row := p.Data[slices.IndexFunc(p.Data, func(row table.Row) bool { return stray(row.Fields) })]
	return table.Errorf(row.Line, "%s has an arrow that does not stand alone between two ids; write a -> b, with quotes around an id "+
		"that has spaces, or pass ‹src›, ‹dst› and ‹ids=key› if the arrow is data", table.Quote(strings.Join(row.Fields, string(rune(sep)))))
}

// checkArrow refuses a row that is not like the others of a table with arrows.
func (p *plan) checkArrow(fields [][]byte) error {
	if arrow := fields[arrowColumn]; table.ArrowOf(string(arrow)) != table.ArrowOf(p.arrow) {
		return fmt.Errorf("expected %s between the ids, as in other rows, found %s", table.Quote(p.arrow), table.Quote(arrow))
	}
	if id := fields[arrowColumn+1]; len(id) > 0 && strings.IndexByte(",;:", id[len(id)-1]) >= 0 {
		return fmt.Errorf("the id %s after the arrow ends in punctuation; give each line one edge, and remove the %s", table.Quote(id), table.Quote(id[len(id)-1:]))
	}
	return nil
}

// explainArrow notes an arrow that gives no direction.
func (j *job) explainArrow(p *plan) {
	if table.ArrowOf(p.arrow) == table.BothWays {
		j.notef("read each %s as one edge from left to right (‹undirected=true› adds the reverse)", table.Quote(p.arrow))
	}
}

package edgefile

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/table"
)

// typeColumn returns the column that is named like a node type, or absent. One without a suffix comes first.
func typeColumn(names []string, nodeType string) int {
	want := table.Squeeze(nodeType)
	if want == "" {
		return absent
	}
	if i := slices.IndexFunc(names, func(name string) bool { return table.Squeeze(name) == want }); i >= 0 {
		return i
	}
	return slices.IndexFunc(names, func(name string) bool {
		suffix, ok := strings.CutPrefix(table.Squeeze(name), want)
		return ok && stem(suffix) == ""
	})
}

// typeColumns returns the columns that are named like the two node types, if there is one for each.
func (o Options) typeColumns(names []string) (ends [2]int, ok bool) {
	ends = [2]int{typeColumn(names, o.Types[0]), typeColumn(names, o.Types[1])}
	return ends, min(ends[0], ends[1]) >= 0 && ends[0] != ends[1]
}

// namesTypes reports a row that the node types reveal as a header. Single letters could as well be keys.
func (o Options) namesTypes(names []string) bool {
	_, ok := o.typeColumns(names)
	return ok && utf8.RuneCountInString(o.Types[0]) > 1 && utf8.RuneCountInString(o.Types[1]) > 1
}

// explainCrossedEnds notes a column that was chosen for one end, but is named like the other's node type.
func (j *job) explainCrossedEnds(p *plan) {
	if table.Squeeze(j.Types[0]) == table.Squeeze(j.Types[1]) {
		return
	}
	for end, choice := range [...]string{j.Src, j.Dst} {
		if choice == "" && typeColumn(p.Names, j.Types[1-end]) == p.ends[end] {
			j.notef("read %s as ids of the type %q, though it is named like %q (‹src› and ‹dst› choose)",
				table.DescribeColumn(&p.Layout, p.ends[end]), j.Types[end], j.Types[1-end])
		}
	}
}

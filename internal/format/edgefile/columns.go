package edgefile

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
)

// endNames pairs the usual names for the two ends of an edge, best first, as stem reduces them. The weak ones could as
// well be keys, so they choose among the columns of a header but do not reveal one.
var (
	endNames = strings.Fields(`source/target src/dst from/to origin/destination head/tail source/destination source/dest source/dst src/dest
		src/target src/tgt src/trg origin/dest sender/receiver sender/recipient subject/object citing/cited user/item node1/node2 id1/id2
		startnode/endnode startid/endid`)
	weakEndNames = strings.Fields("u/v i/j row/col row/column parent/child h/t s/o")
)

// stem reduces "FromNodeId", "from_id", "From" and RecBole's "from_id:token" to "from".
func stem(name string) string {
	name = table.Squeeze(strings.TrimSuffix(name, ":token"))
	if strings.HasPrefix(name, "start") || strings.HasPrefix(name, "end") {
		return name // alone, these name times
	}
	for _, suffix := range []string{"id", "idx", "index", "node", "vertex"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

// findEnds returns the columns that have the first pair of names present.
func findEnds(names []string, pairs []string) (ends [2]int, ok bool) {
	stems := make([]string, len(names))
	for i, name := range names {
		stems[i] = stem(name)
	}
	for _, pair := range pairs {
		src, dst, _ := strings.Cut(pair, "/")
		ends = [2]int{slices.Index(stems, src), slices.Index(stems, dst)}
		if min(ends[0], ends[1]) >= 0 {
			return ends, true
		}
	}
	return ends, false
}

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

// knownHeader reports whether a row has usual names for both ends, or the node types. Single letters could as well be keys.
func (o Options) knownHeader(names []string) bool {
	_, usual := findEnds(names, endNames)
	_, typed := o.typeColumns(names)
	return usual || typed && utf8.RuneCountInString(o.Types[0]) > 1 && utf8.RuneCountInString(o.Types[1]) > 1
}

// namedEnds returns the columns that have the names of the first part's ends, or of the node types, or a known pair.
func (j *job) namedEnds(names []string) (ends [2]int, ok bool) {
	if p := j.first; p != nil && p.Names != nil {
		ends = [2]int{slices.Index(names, p.Schema[p.ends[0]].Name), slices.Index(names, p.Schema[p.ends[1]].Name)}
		if min(ends[0], ends[1]) >= 0 && ends[0] != ends[1] {
			return ends, true
		}
	}
	if ends, ok = j.typeColumns(names); ok {
		return ends, true
	}
	return findEnds(names, slices.Concat(endNames, weakEndNames))
}

// chooseColumns finds the columns of an edge list.
func (j *job) chooseColumns(p *plan) (err error) {
	if p.Separator != "" && (j.Src == "" || j.Dst == "") {
		if err := p.findArrow(); err != nil {
			return err
		}
	}
	if p.Separator != "" && p.Columns < 2 && len(p.Schema) == p.Width && len(p.Data) > 0 {
		return infile.Errorf(p.Data[0].Line, "an edge needs two ids, but %s has one; if fields are not separated by %v, pass ‹separator›",
			table.Quote(p.Data[0].Fields[0]), p.Separator)
	}
	if first := j.first; first != nil && first.Names != nil && p.Names == nil && len(p.Schema) == len(first.Schema) {
		p.ends, p.measures = first.ends, first.measures // a file was split, and only its first part has the header
		return nil
	}
	options := []string{"‹src›", "‹dst›", "‹time›", "‹weight›"}
	chosen := []int{absent, absent, absent, absent}
	for i, choice := range []string{j.Src, j.Dst, j.Time, j.Weight} {
		if choice == "" {
			continue
		}
		index, err := p.Find(choice)
		if err != nil {
			return infile.Errorf(p.topLine(), "%s: %w", options[i], err)
		}
		if other := slices.Index(chosen, index); other >= 0 {
			return infile.Errorf(p.topLine(), "%s and %s are both column %d", options[other], options[i], index+1)
		}
		chosen[i] = index
	}
	p.ends, p.measures = chosen[:2], [2]int(chosen[2:])
	defaults := j.defaultEnds(p)
	for end := range p.ends {
		if p.ends[end] == absent && defaults[end] == p.ends[1-end] {
			p.ends[end] = defaults[1-end]
		} else if p.ends[end] == absent {
			p.ends[end] = defaults[end]
		}
		if p.ends[end] >= len(p.Schema) && p.Format == table.JSONL {
			return infile.Errorf(p.topLine(), "the JSON has no two ids in a record; %s", asRecords)
		} else if p.ends[end] >= len(p.Schema) {
			return infile.Errorf(p.topLine(), "an edge needs two ids besides its time or weight, and the table has %s", plural.Count(p.Width, "column"))
		}
	}
	return nil
}

// defaultEnds returns the named ends, or else the first two columns after any index. It avoids times, weights and
// arrows. A column that is lacking is given as one past the last.
func (j *job) defaultEnds(p *plan) [2]int {
	var free, indexes []int
	names := p.AllNames()
	for i := range names {
		switch {
		case slices.Contains(p.measures[:], i), p.arrow != "" && i == arrowColumn:
			names[i] = ""
		case i >= p.Width:
		case p.Schema[i].Index:
			indexes = append(indexes, i)
		default:
			free = append(free, i)
		}
	}
	if len(free) < 2 { // the index has ids, as after a groupby
		free = append(indexes, free...)
	}
	free = append(free, len(names), len(names))
	switch ends, named := j.namedEnds(names); {
	case named:
		return ends
	case j.first != nil && p.Names == nil:
		return [2]int(j.first.ends)
	case table.ArrowOf(p.arrow) == table.Leftward:
		return [2]int{free[1], free[0]}
	}
	return [2]int(free)
}

package edgefile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/table"
)

// endNames pairs the usual names for the two ends of an edge, best first, as stem reduces them.
var endNames = [][2]string{
	{"source", "target"},
	{"src", "dst"},
	{"from", "to"},
	{"origin", "destination"},
	{"head", "tail"},
	{"source", "destination"},
	{"source", "dest"},
	{"source", "dst"},
	{"src", "dest"},
	{"src", "target"},
	{"src", "tgt"},
	{"src", "trg"},
	{"origin", "dest"},
	{"sender", "receiver"},
	{"sender", "recipient"},
	{"subject", "object"},
	{"citing", "cited"},
	{"user", "item"},
	{"node1", "node2"},
	{"id1", "id2"},
	{"startnode", "endnode"},
	{"startid", "endid"},
}

// weakEndNames could as well be keys, so they choose among the columns of a header but do not reveal one.
var weakEndNames = [][2]string{{"u", "v"}, {"i", "j"}, {"row", "col"}, {"row", "column"}, {"parent", "child"}}

// stem reduces "FromNodeId", "from_id" and "From" to "from".
func stem(name string) string {
	name = table.Squeeze(name)
	if strings.HasPrefix(name, "start") || strings.HasPrefix(name, "end") {
		return name // alone, these name times
	}
	for _, suffix := range []string{"id", "idx", "index", "node", "vertex"} {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

// findEnds returns the columns that have the first pair of names present.
func findEnds(names []string, pairs [][2]string) (ends [2]int, ok bool) {
	stems := make([]string, len(names))
	for i, name := range names {
		stems[i] = stem(name)
	}
	for _, pair := range pairs {
		if ends = [2]int{slices.Index(stems, pair[0]), slices.Index(stems, pair[1])}; min(ends[0], ends[1]) >= 0 {
			return ends, true
		}
	}
	return ends, false
}

// wantedNames returns those of Src, Dst, Time and Weight that are names rather than numbers.
func (o Options) wantedNames() []string {
	return slices.DeleteFunc([]string{o.Src, o.Dst, o.Time, o.Weight}, func(choice string) bool {
		_, err := strconv.Atoi(strings.TrimSpace(choice))
		return choice == "" || err == nil
	})
}

// hasWantedName reports whether a row has a column name that was asked for.
func (o Options) hasWantedName(names []string) bool {
	return slices.ContainsFunc(o.wantedNames(), func(wanted string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return table.SameName(name, wanted) })
	})
}

// knownHeader reports whether a row has a column name that was asked for, or usual names or the node types for both ends.
func (o Options) knownHeader(names []string) bool {
	_, ok := findEnds(names, endNames)
	return ok || o.hasWantedName(names) || o.namesTypes(names)
}

// chooseColumns finds the columns of an edge list.
func (o Options) chooseColumns(p *plan) error {
	flags := []string{"‹src›", "‹dst›", "‹time›", "‹weight›"}
	chosen := []int{absent, absent, absent, absent}
	for i, choice := range []string{o.Src, o.Dst, o.Time, o.Weight} {
		if choice == "" {
			continue
		}
		index, err := table.FindColumn(&p.Layout, choice)
		if err != nil {
			return fmt.Errorf("%s: %w", flags[i], err)
		}
		if other := slices.Index(chosen, index); other >= 0 {
			return fmt.Errorf("%s and %s are both column %d", flags[other], flags[i], index+1)
		}
		chosen[i] = index
	}
	p.ends, p.measures = chosen[:2], [2]int(chosen[2:])
	defaults := o.defaultEnds(p)
	for end := range p.ends {
		if p.ends[end] != absent {
			continue
		}
		if p.ends[end] = defaults[end]; p.ends[end] == p.ends[1-end] {
			p.ends[end] = defaults[1-end]
		}
		if p.ends[end] >= p.Width {
			return fmt.Errorf("an edge needs two ids besides its time or weight, and the table has %s", plural(p.Width, "column", "columns"))
		}
	}
	return nil
}

// namedEnds returns the columns that are named like the node types, or else a known pair.
func (o Options) namedEnds(names []string) (ends [2]int, ok bool) {
	if ends, ok = o.typeColumns(names); ok {
		return ends, true
	}
	return findEnds(names, slices.Concat(endNames, weakEndNames))
}

// defaultEnds returns the named ends, or else the first two columns after any index. It avoids times, weights and
// arrows.
func (o Options) defaultEnds(p *plan) [2]int {
	var free []int
	names := slices.Clone(p.Names)
	for i := range p.Width + 3 {
		if !slices.Contains(p.measures[:], i) && (p.arrow == "" || i != arrowColumn) {
			free = append(free, i)
		} else if i < len(names) {
			names[i] = ""
		}
	}
	if ends, ok := o.namedEnds(names); ok {
		return ends
	}
	if len(free) > 2 && free[0] == 0 && free[2] < min(p.Columns, len(p.Names)) && table.IsIndexName(p.Names[0]) {
		free = free[1:]
	}
	if table.ArrowOf(p.arrow) == table.Leftward {
		return [2]int{free[1], free[0]}
	}
	return [2]int(free)
}

// hasUnknownEnds reports a header whose names do not confirm the source and the destination.
func (o Options) hasUnknownEnds(p *plan) bool {
	ends, ok := o.namedEnds(p.Names)
	return p.Names != nil && (!ok || ends != [2]int(p.ends))
}

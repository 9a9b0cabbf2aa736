package edgefile

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/table"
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
	name = strings.Map(func(c rune) rune {
		if strings.ContainsRune(" _-.:\u00a0", c) {
			return -1
		}
		return c
	}, strings.ToLower(strings.TrimPrefix(name, "# ")))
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

func sameName(a, b string) bool {
	return strings.EqualFold(strings.Join(strings.Fields(a), " "), strings.Join(strings.Fields(b), " "))
}

// wantedNames returns those of Src and Dst that are names rather than numbers.
func (o Options) wantedNames() []string {
	return slices.DeleteFunc([]string{o.Src, o.Dst}, func(choice string) bool {
		_, err := strconv.Atoi(strings.TrimSpace(choice))
		return choice == "" || err == nil
	})
}

// knownHeader reports whether a row has a column name that was asked for, or usual names for both ends.
func (o Options) knownHeader(names []string) bool {
	for _, wanted := range o.wantedNames() {
		if slices.ContainsFunc(names, func(name string) bool { return sameName(name, wanted) }) {
			return true
		}
	}
	_, ok := findEnds(names, endNames)
	return ok
}

// chooseColumns returns the columns of the source and the destination.
func (o Options) chooseColumns(l *table.Layout) ([2]int, error) {
	var defaults []int
	if ends, ok := findEnds(l.Names, slices.Concat(endNames, weakEndNames)); ok {
		defaults = ends[:]
	} else if len(l.Names) > 2 && l.Columns > 2 && isIndexName(l.Names[0]) {
		defaults = []int{1, 2}
	} else {
		defaults = []int{0, 1}
	}
	ends := [2]int(defaults)
	for end, choice := range []string{o.Src, o.Dst} {
		if choice == "" {
			continue
		}
		var err error
		if ends[end], err = findColumn(l, choice); err != nil {
			return ends, fmt.Errorf("%s: %w", []string{"--src", "--dst"}[end], err)
		}
	}
	switch {
	case ends[0] != ends[1]:
	case o.Dst == "":
		ends[1] = defaults[0]
	case o.Src == "":
		ends[0] = defaults[1]
	default:
		return ends, fmt.Errorf("--src and --dst are both column %d", ends[0]+1)
	}
	return ends, nil
}

// isIndexName reports what pandas and R call a column of row numbers.
func isIndexName(name string) bool {
	return name == "" || name == "Unnamed: 0" || name == "...1" || name == "#"
}

func findColumn(l *table.Layout, choice string) (int, error) {
	number, err := strconv.Atoi(strings.TrimSpace(choice))
	isNumber := err == nil
	if isNumber && number >= 1 && number <= l.Width {
		return number - 1, nil
	}
	matches := func(name string) bool { return sameName(name, choice) }
	i := slices.IndexFunc(l.Names, matches)
	switch {
	case isNumber && (i < 0 || number == 0):
		return 0, fmt.Errorf("there is no column %d; the columns are numbered from 1 to %d", number, l.Width)
	case l.Names == nil:
		return 0, fmt.Errorf("there is no header in which to find %s; give a column number", table.Quote(choice))
	case i < 0 && !utf8.ValidString(strings.Join(l.Names, " ")):
		return 0, fmt.Errorf("there is no column %s, and the header is not UTF-8; save the file as UTF-8, or give a column number", table.Quote(choice))
	case i < 0:
		return 0, fmt.Errorf("there is no column %s among %s", table.Quote(choice), table.QuoteAll(l.Names))
	case slices.ContainsFunc(l.Names[i+1:], matches):
		return 0, fmt.Errorf("several columns are named %s; give a column number", table.Quote(choice))
	}
	return i, nil
}

// describeColumn names a column in a message.
func describeColumn(l *table.Layout, i int) string {
	if i < len(l.Names) && l.Names[i] != "" {
		return fmt.Sprintf("column %d (%s)", i+1, table.Quote(l.Names[i]))
	}
	return fmt.Sprintf("column %d", i+1)
}

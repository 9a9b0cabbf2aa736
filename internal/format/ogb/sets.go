package ogb

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
)

// A knownSet is one of OGB's own data sets. No file of a folder says whether the loader adds the reverse of each
// edge: it looks that up by name.
type knownSet struct {
	name, download string
	scheme         string // the folder of its split
	side           string // the key of a side file, where the scheme is not enough to tell the set
	undirected     bool
}

// knownSets has the sets of OGB 1.3.6 that are CSV files without types. The loader leaves the edges of all
// heterogeneous and binary sets as they are.
var knownSets = []knownSet{
	{"ogbn-products", "products", "sales_ranking", "", true},
	{"ogbn-proteins", "proteins", "species", "", true},
	{"ogbl-collab", "collab", "time", "edge_year", true},
	{"ogbl-ppa", "ppassoc", "throughput", "", true},
	{"ogbl-ddi", "ddi", "target", "", true},
	{"ogbn-arxiv", "arxiv", "time", "node_year", false},
	{"ogbl-citation2", "citation-v2", "time", "node_year", false},
	{"ogbl-wikikg2", "wikikg-v2", "time", "edge_reltype", false},
}

// A clue is a reason to take a folder for a known set.
type clue struct {
	set    knownSet
	reason string // follows "by"
}

// recognise returns the first of the best clues, and whether it names the set outright. It fails if there is no clue,
// or if the best ones disagree about the direction. names are what the folder is called.
func (f *folder) recognise(names []string) (c clue, certain bool, err error) {
	const ask = "pass ‹undirected=true› to add the reverse of each edge, or ‹undirected=false› to keep the edges as they are listed"
	clues, hints := f.clues(names)
	certain = len(clues) > 0
	if !certain {
		clues = hints
	}
	if len(clues) == 0 {
		return c, false, errs.New(errs.ErrInvalid,
			"%s: cannot tell which OGB data set this is, and some of them list an undirected edge only once; %s", f.name, ask)
	}
	c = clues[0]
	for _, other := range clues {
		if other.set.undirected != c.set.undirected {
			return c, false, errs.New(errs.ErrInvalid, "%s: this is %s by %s, but %s by %s, and only one of the two is undirected; %s",
				f.name, c.set.name, c.reason, other.set.name, other.reason, ask)
		}
	}
	return c, certain, nil
}

// clues returns the sets that the folder's name or its release note spells in full, and the hints at a set.
func (f *folder) clues(names []string) (clues, hints []clue) {
	released := f.releasedNames()
	for _, set := range knownSets {
		for _, name := range names {
			name = strings.ReplaceAll(strings.ToLower(name), "_", "-")
			switch strings.TrimSuffix(strings.TrimSuffix(name, "-pyg"), "-dgl") {
			case set.name:
				clues = append(clues, clue{set, "its name"})
			case set.download:
				hints = append(hints, clue{set, "its name"})
			}
		}
		if slices.Contains(released, set.name) {
			clues = append(clues, clue{set, "its release note"})
		}
		hasSide := set.side == "" || slices.ContainsFunc(f.sides, func(s side) bool { return s.key == set.side })
		if hasSide && slices.Contains(f.list("split"), set.scheme) {
			hints = append(hints, clue{set, strings.TrimSuffix("its split "+set.scheme+" and its "+set.side, " and its ")})
		}
	}
	return clues, hints
}

func isReleaseNote(name string) bool {
	return strings.HasPrefix(name, "RELEASE_v") && strings.HasSuffix(name, ".txt")
}

var setName = regexp.MustCompile(`ogb[nl][-_][a-z0-9]+`)

// releasedNames returns the first name of a set in each release note. A note that cannot be read gives none.
func (f *folder) releasedNames() (names []string) {
	for _, file := range f.list(".") {
		if isReleaseNote(file) && isFile(f.fsys, file) {
			text, _, _ := f.readText(file)
			names = append(names, strings.ReplaceAll(setName.FindString(strings.ToLower(string(text))), "_", "-"))
		}
	}
	return names
}

package ogb

import (
	"path"
	"slices"
	"strings"
)

// What the rows of a tensor stand for, as tensor.By spells it.
const (
	byNode  = "node"
	byEdge  = "edge"
	byGraph = "graph"
)

// labelKey is the key of the labels. Its hyphen keeps it apart from a side file called node_label.
const labelKey = "node-label"

// A side has a row for each node, or for each edge, of one type.
type side struct {
	key   string // as OGB calls it, such as "node_feat" or "edge_year"
	owner string // the node type or SRC:REL:DST; "" in a data set without types
	source
	rows int64 // or -1 if the data set does not say
}

// rowsOf returns byNode or byEdge for the key of a side, and "" for any other name.
func rowsOf(key string) string {
	switch {
	case !isName(key):
		return ""
	case key == labelKey, strings.HasPrefix(key, "node_"):
		return byNode
	case strings.HasPrefix(key, "edge_"):
		return byEdge
	}
	return ""
}

// attribute is the name of a side in OGB's data sets for PyG, below its type if it has one.
func (s side) attribute() string {
	if name, ok := map[string]string{"node_feat": "x", "edge_feat": "edge_attr", labelKey: "y"}[s.key]; ok {
		return path.Join(s.owner, name)
	}
	return path.Join(s.owner, s.key)
}

// findNodeTables finds the features, the labels and the other sides of a node type.
func (f *folder) findNodeTables(nodeType, dir, labelDir string) {
	add := func(key, dir, name string) {
		taken := slices.ContainsFunc(f.sides, func(s side) bool { return s.key == key && s.owner == nodeType })
		if taken {
			return
		}
		if file, ok := f.table(dir, name); ok {
			f.sides = append(f.sides, side{key, nodeType, source{path: file}, f.nodes[nodeType]})
		}
	}
	add("node_feat", dir, "node-feat")
	add(labelKey, labelDir, "node-label")
	// The download of ogbn-proteins has this name, until OGB's loader renames the file.
	add("node_species", dir, "species")
	for _, name := range f.tablesLike(dir, "node_") {
		add(name, dir, name)
	}
}

// findEdgeTables finds the features and the other sides of a relation.
func (f *folder) findEdgeTables(r relation, dir string) {
	features, hasFeatures := f.table(dir, "edge-feat")
	if hasFeatures {
		f.sides = append(f.sides, side{"edge_feat", r.edgeType(), source{path: features}, r.count})
	}
	for _, name := range f.tablesLike(dir, "edge_") {
		if hasFeatures && (name == "edge_feat" || name == "edge_attr") {
			continue
		}
		if file, ok := f.table(dir, name); ok {
			f.sides = append(f.sides, side{name, r.edgeType(), source{path: file}, r.count})
		}
	}
}

// tablesLike returns the names, without extensions, of the tables in dir that start with prefix.
func (f *folder) tablesLike(dir, prefix string) (names []string) {
	for _, file := range f.list(dir) {
		name, ok := strings.CutSuffix(strings.TrimSuffix(file, ".gz"), ".csv")
		if ok && strings.HasPrefix(name, prefix) && isName(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// A split is one part of a division into training, validation and test data.
type split struct {
	name string // such as "split/time/train" or "split/time/paper/train"
	path string
}

// findSplits looks in split/SCHEME, and in its folders by node type.
func (f *folder) findSplits() {
	for _, scheme := range f.list("split") {
		dir := path.Join("split", scheme)
		f.findSplitsIn(dir)
		f.table(dir, "nodetype-has-split") // the folders say the same
		for _, name := range f.list(dir) {
			if _, ok := f.nodes[name]; ok {
				f.findSplitsIn(path.Join(dir, name))
			}
		}
	}
}

func (f *folder) findSplitsIn(dir string) {
	for _, part := range []string{"train", "valid", "test", "split_dict"} {
		name := path.Join(dir, part)
		if file, ok := f.table(dir, part); ok {
			f.splits = append(f.splits, split{name, file})
		} else if isFile(f.fsys, name+".pt") {
			f.know(name + ".pt")
			f.splits = append(f.splits, split{name, name + ".pt"})
		}
	}
}

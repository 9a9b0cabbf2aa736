// Package ogb plans the import of a folder of the Open Graph Benchmark, so that it gives what OGB's own loader does. It
// reads only the small files, which list the types and the counts; the rest is for the readers of edges and of tensors.
// The command and the Python package both follow the plan that [NewPlan] makes.
//
// A data set comes as tables or as NumPy archives, and with types or without. One without types is read as one that has
// a single node type and a single relation, both called "".
//
// Each form has these files, of which a table may be .csv or .csv.gz:
//   - Tables without types: edge, num-node-list, and perhaps num-edge-list.
//   - Tables with types: triplet-type-list, num-node-dict, and edge and num-edge-list in each
//     relations/SRC___NAME___DST.
//   - An archive without types: data.npz, with edge_index and num_nodes_list.
//   - Archives with types: edge_index_dict.npz, num_nodes_dict.npz and num_edges_dict.npz.
//
// A node type that has no edges is kept.
package ogb

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/remote"
)

// MaxTypes limits the node types of a data set, and its relations.
const MaxTypes = 4096

var errManyRelations = fmt.Errorf("there are more relations than the limit of %d", MaxTypes)

// typeSeparator joins the three names of a relation in the name of a folder or an array.
const typeSeparator = "___"

// What the rows of a tensor stand for, as tensor.By spells it.
const byNode, byEdge, byGraph = "node", "edge", "graph"

// labelKey is the key of the labels. Its hyphen keeps it apart from a side file called node_label.
const labelKey = "node-label"

// A source is a table, or one array of a .npz. Its path is relative to the folder of the data set, and is empty if
// there is no such file.
type source struct{ path, array string }

// A relation is the edges of one type.
type relation struct {
	triplet []string // source type, name and destination type; nil in a data set without types
	edges   source
	count   int64 // the edges that the data set declares, or -1
}

// edgeType spells the type as Ladle does.
func (r relation) edgeType() string { return strings.Join(r.triplet, ":") }

// A side is a side file: it has a row for each node, or for each edge, of one type.
type side struct {
	key   string // as OGB calls it, such as "node_feat" or "edge_year"
	owner string // the node type or the edge type
	source
}

// by returns byNode or byEdge, or "" if the key is not that of a side file.
func (s side) by() string {
	kind, _, ok := strings.Cut(strings.Replace(s.key, labelKey, "node_", 1), "_")
	if ok && isName(s.key) && (kind == byNode || kind == byEdge) {
		return kind
	}
	return ""
}

// attribute is the name of a side file in OGB's data sets for PyG, below its type.
func (s side) attribute() string {
	if name, ok := map[string]string{"node_feat": "x", "edge_feat": "edge_attr", labelKey: "y"}[s.key]; ok {
		return path.Join(s.owner, name)
	}
	return path.Join(s.owner, s.key)
}

// A folder is a data set of one graph, and what has been found in it so far. It keeps the first error.
type folder struct {
	fsys fs.FS
	name string // the path of the root of fsys
	dir  string // where the graph's files lie: "raw" or "."
	err  error

	typed, binary bool
	nodes         map[string]int64 // the count of each node type
	edges         map[string]int64 // the count of each edge type, or -1
	relations     []relation
	sides         []side
	splits        []side // each with a key such as "split/time/train"

	known    map[string]bool // the files that have a meaning, and the folders above them
	unknown  []string        // the arrays that have none
	archives map[string]*npy.Zip
	open     []fs.File
}

var errNoDataSet = errors.New("this folder is not an OGB data set: neither it nor a folder raw inside it has " +
	"edge.csv.gz, triplet-type-list.csv.gz, data.npz or edge_index_dict.npz")

// IsDataSet reports whether path is a folder that has the files of a data set, even if those are faulty.
func IsDataSet(files *remote.Files, path string) bool {
	if info, err := files.Stat(path); err != nil || !info.IsDir() {
		return false
	}
	path, _, _ = remote.LocalPath(path) // which Stat has accepted
	f := folder{fsys: files.DirFS(path), known: map[string]bool{}}
	return f.findForm()
}

// find describes the data set in fsys, which is its folder or a copy of the raw folder. Errors start with name.
func find(fsys fs.FS, name string) (*folder, error) {
	f := &folder{
		fsys: fsys, name: name,
		nodes: map[string]int64{}, edges: map[string]int64{}, known: map[string]bool{}, archives: map[string]*npy.Zip{},
	}
	defer f.close()
	_, err := fs.Stat(fsys, ".")
	f.fail(source{path: "."}, err)
	switch {
	case !f.findForm():
		f.fail(source{path: "."}, errNoDataSet)
	case !f.binary:
		f.findTables()
	case f.typed:
		f.findTypedArchives()
	default:
		f.findArchive()
	}
	// OGB sorts the relations too.
	slices.SortFunc(f.relations, func(a, b relation) int { return slices.Compare(a.triplet, b.triplet) })
	f.findSplits()
	return f, f.err
}

// findForm reports whether there is a data set, and sets dir, typed and binary.
func (f *folder) findForm() bool {
	for _, f.dir = range []string{"raw", "."} {
		has := func(name string) bool { return f.table(f.dir, name).path != "" }
		switch {
		case has("triplet-type-list"), has("num-node-dict"):
			f.typed = true
		case has("edge"), has("num-node-list"):
		case isFile(f.fsys, path.Join(f.dir, "data.npz")):
			f.binary = true
		case isFile(f.fsys, path.Join(f.dir, "edge_index_dict.npz")):
			f.typed, f.binary = true, true
		default:
			continue
		}
		return true
	}
	return false
}

func (f *folder) nodeTypes() []string { return slices.Sorted(maps.Keys(f.nodes)) }

// addNodeType takes a type from the file that lists them.
func (f *folder) addNodeType(list source, name string, count int64) {
	if _, twice := f.nodes[name]; twice || !isName(name) {
		f.fail(list, fmt.Errorf("the node type %s is repeated, or cannot name a folder", table.Quote(name)))
	} else if len(f.nodes) == MaxTypes {
		f.fail(list, fmt.Errorf("there are more node types than the limit of %d", MaxTypes))
	} else {
		f.nodes[name] = count
	}
}

// checkTriplet refuses what is not a new relation between known types.
func (f *folder) checkTriplet(triplet []string) error {
	if len(triplet) != 3 || !isName(triplet[1]) {
		return fmt.Errorf("expected a source type, a relation and a destination type, found %s", table.QuoteAll(triplet))
	}
	for _, end := range []string{triplet[0], triplet[2]} {
		if _, ok := f.nodes[end]; !ok {
			return fmt.Errorf("the node type %s has no count of nodes", table.Quote(end))
		}
	}
	if _, twice := f.edges[strings.Join(triplet, ":")]; twice {
		return fmt.Errorf("the relation %s is listed twice", table.QuoteAll(triplet))
	}
	if len(f.edges) == MaxTypes {
		return errManyRelations
	}
	return nil
}

func (f *folder) addRelation(triplet []string, edges, count source) {
	r := relation{triplet, edges, f.count(count)}
	f.relations = append(f.relations, r)
	f.edges[r.edgeType()] = r.count
}

// rows returns how many a side file must have, or -1 if the data set does not say. It reports whether the owner exists.
func (f *folder) rows(s side) (n int64, ok bool) {
	n, ok = map[string]map[string]int64{byNode: f.nodes, byEdge: f.edges}[s.by()][s.owner]
	return n, ok
}

// findTables reads a data set of CSV files. With types, each node type and each relation has a folder of its own.
func (f *folder) findTables() {
	triplets := []row{{}}
	list := source{}
	if f.typed {
		f.readNodeTypes(f.need(f.dir, "num-node-dict"))
		list = f.need(f.dir, "triplet-type-list")
		triplets = f.readRows(list)
		if len(triplets) > MaxTypes {
			f.fail(list, errManyRelations)
		}
		f.table(f.dir, "nodetype-has-label") // the folders of labels say the same
	} else {
		f.nodes[""] = f.count(f.need(f.dir, "num-node-list"))
	}
	dirOf := func(parent, name string) string {
		if !f.typed {
			return f.dir
		}
		return path.Join(f.dir, parent, name)
	}
	for _, name := range f.nodeTypes() {
		dir := dirOf("node-feat", name)
		f.addTable("node_feat", name, dir, "node-feat")
		f.addTable(labelKey, name, dirOf("node-label", name), "node-label")
		f.addTable("node_species", name, dir, "species") // the download of ogbn-proteins has this name
		f.addOtherTables(byNode, name, dir)
	}
	for _, t := range triplets {
		if err := f.checkTriplet(t.fields); err != nil && f.typed {
			f.failAt(list, t.line, err)
			return
		}
		dir := dirOf("relations", strings.Join(t.fields, typeSeparator))
		f.addRelation(t.fields, f.need(dir, "edge"), f.table(dir, "num-edge-list"))
		f.addTable("edge_feat", strings.Join(t.fields, ":"), dir, "edge-feat")
		f.addOtherTables(byEdge, strings.Join(t.fields, ":"), dir)
	}
}

// addTable takes a table as a side file, unless it is missing or an earlier one has become the same tensor.
func (f *folder) addTable(key, owner, dir, name string) {
	s := side{key: key, owner: owner}
	if slices.ContainsFunc(f.sides, func(other side) bool { return other.owner == owner && other.attribute() == s.attribute() }) {
		return
	}
	s.source = f.table(dir, name)
	if s.path != "" {
		f.sides = append(f.sides, s)
	}
}

// addOtherTables takes the tables in dir that are called node_* or edge_*.
func (f *folder) addOtherTables(by, owner, dir string) {
	for _, file := range f.list(dir) {
		key, isTable := strings.CutSuffix(strings.TrimSuffix(file, ".gz"), ".csv")
		if isTable && strings.HasPrefix(key, by+"_") && isName(key) {
			f.addTable(key, owner, dir, key)
		}
	}
}

// findArchive reads a binary data set without types, which has all but its labels in one archive.
func (f *folder) findArchive() {
	file := path.Join(f.dir, "data.npz")
	arrays := f.arrays(file)
	for _, name := range []string{"edge_index", "num_nodes_list"} {
		if !slices.Contains(arrays, name) {
			f.fail(source{path: file}, fmt.Errorf("this is not an OGB data set: it has no array %q; to import another .npz, name the file", name))
		}
	}
	f.nodes[""] = f.count(source{file, "num_nodes_list"})
	var edgeCount source
	if slices.Contains(arrays, "num_edges_list") {
		edgeCount = source{file, "num_edges_list"}
	}
	f.addRelation(nil, source{file, "edge_index"}, edgeCount)
	for _, name := range arrays {
		if !slices.Contains([]string{"edge_index", "num_nodes_list", "num_edges_list"}, name) {
			f.addArray(side{name, "", source{file, name}})
		}
	}
	if labels := path.Join(f.dir, "node-label.npz"); isFile(f.fsys, labels) {
		for _, name := range f.arrays(labels) {
			f.addArray(side{map[string]string{"node_label": labelKey}[name], "", source{labels, name}})
		}
	}
}

// findTypedArchives reads a binary data set that has an archive for each attribute, with an array for each type.
func (f *folder) findTypedArchives() {
	nodeCounts := path.Join(f.dir, "num_nodes_dict.npz")
	edgeCounts := path.Join(f.dir, "num_edges_dict.npz")
	for _, name := range f.arrays(nodeCounts) {
		f.addNodeType(source{path: nodeCounts}, name, f.count(source{nodeCounts, name}))
	}
	edges := path.Join(f.dir, "edge_index_dict.npz")
	listed := f.arrays(edgeCounts)
	for _, name := range listed {
		triplet := strings.Split(name, typeSeparator)
		f.fail(source{path: edgeCounts}, f.checkTriplet(triplet))
		f.addRelation(triplet, source{edges, name}, source{edgeCounts, name})
	}
	if stored := f.arrays(edges); len(stored) == 0 || !slices.Equal(stored, listed) {
		f.fail(source{path: edges}, fmt.Errorf("it has the relations [%s], but num_edges_dict.npz lists [%s]", table.QuoteAll(stored), table.QuoteAll(listed)))
	}
	for _, name := range f.list(f.dir) {
		file := path.Join(f.dir, name)
		key, isArchive := strings.CutSuffix(name, ".npz")
		s := side{key: strings.Replace(key, "_feat_dict", "_feat", 1)}
		if !isArchive || f.known[file] || s.by() == "" {
			continue
		}
		for _, array := range f.arrays(file) {
			s.source, s.owner = source{file, array}, array
			if s.by() == byEdge {
				s.owner = strings.ReplaceAll(array, typeSeparator, ":")
			}
			f.addArray(s)
		}
	}
}

// addArray takes an array as a side file of its owner, or records that it has no meaning.
func (f *folder) addArray(s side) {
	if _, ok := f.rows(s); ok {
		f.sides = append(f.sides, s)
	} else {
		f.unknown = append(f.unknown, s.path+"/"+s.array)
	}
}

// findSplits looks in split/SCHEME, and in its folders by node type.
func (f *folder) findSplits() {
	for _, scheme := range f.list("split") {
		top := path.Join("split", scheme)
		f.table(top, "nodetype-has-split") // the folders say the same
		for _, nodeType := range slices.Compact(append([]string{""}, f.nodeTypes()...)) {
			for _, part := range []string{"train", "valid", "test", "split_dict"} {
				key := path.Join(top, nodeType, part)
				if file := f.firstOf(key, ".csv.gz", ".csv", ".pt"); file.path != "" {
					f.splits = append(f.splits, side{key: key, source: file})
				}
			}
		}
	}
}

// Package ogb plans the import of a folder of the Open Graph Benchmark, so that it gives what OGB's own loader does.
// It reads only the small files, which list the types and the counts; the rest is for the readers of edges and of
// tensors. The command and the Python package both follow the plan that [NewPlan] makes.
package ogb

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/table"
)

// MaxTypes limits the node types of a data set, and its relations.
const MaxTypes = 4096

// typeSeparator joins the three names of a relation in the name of a folder or an array.
const typeSeparator = "___"

// A source is a table, or one array of a .npz. Its path is relative to the folder of the data set.
type source struct{ path, array string }

// A relation is the edges of one type.
type relation struct {
	triplet []string // source type, name and destination type; nil in a data set without types
	edges   source
	count   int64 // the edges that the data set declares, or -1
}

// edgeType spells the type as Ladle does, or returns "" in a data set without types.
func (r relation) edgeType() string { return strings.Join(r.triplet, ":") }

// A folder is a data set of one graph, and what has been found in it so far.
type folder struct {
	fsys fs.FS
	name string // the path of the root of fsys
	dir  string // where the graph's files lie: "raw" or "."

	typed, binary bool
	nodes         map[string]int64 // by type, which is "" in a data set without types
	relations     []relation
	sides         []side
	splits        []split

	known   map[string]bool // the files that have a meaning, and the folders above them
	unknown []string        // the arrays that have none
	err     error           // the first failure to list a directory
}

func (f *folder) nodeTypes() []string { return slices.Sorted(maps.Keys(f.nodes)) }

// find describes the data set in fsys, which is its folder or a copy of the raw folder. Errors start with name.
func find(fsys fs.FS, name string) (*folder, error) {
	f := &folder{fsys: fsys, name: name, known: map[string]bool{}}
	if _, err := fs.Stat(fsys, "."); err != nil {
		return nil, f.fault(".", err)
	}
	for _, f.dir = range []string{"raw", "."} {
		var read func() error
		switch {
		case f.hasTable("triplet-type-list"), f.hasTable("num-node-dict"):
			read, f.typed = f.readTypedTables, true
		case f.hasTable("edge"), f.hasTable("num-node-list"):
			read = f.readTables
		case isFile(fsys, path.Join(f.dir, "data.npz")):
			read, f.binary = f.readArchive, true
		case isFile(fsys, path.Join(f.dir, "edge_index_dict.npz")):
			read, f.typed, f.binary = f.readTypedArchives, true, true
		default:
			continue
		}
		if err := read(); err != nil {
			return nil, err
		}
		// OGB sorts the relations too.
		slices.SortFunc(f.relations, func(a, b relation) int { return slices.Compare(a.triplet, b.triplet) })
		f.findSplits()
		return f, f.err
	}
	return nil, errs.New(errs.ErrInvalid, "%s: %w", name, errNoDataSet)
}

var errNoDataSet = errors.New("this folder is not an OGB data set: neither it nor a folder raw inside it has " +
	"edge.csv.gz, triplet-type-list.csv.gz, data.npz or edge_index_dict.npz")

// IsDataSet reports whether path is a folder that has the files of a data set, even if those are faulty.
func IsDataSet(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return false
	}
	_, err := find(os.DirFS(path), path)
	return !errors.Is(err, errNoDataSet)
}

// readTables reads a data set of CSV files that has no types.
func (f *folder) readTables() error {
	file, err := f.need(f.dir, "num-node-list")
	if err != nil {
		return err
	}
	count, err := f.count(file)
	if err != nil {
		return err
	}
	f.nodes = map[string]int64{"": count}
	f.findNodeTables("", f.dir, f.dir)
	return f.readRelation(f.dir, nil)
}

// readTypedTables reads a heterogeneous data set of CSV files.
func (f *folder) readTypedTables() (err error) {
	if f.nodes, err = f.nodeCounts(); err != nil {
		return err
	}
	file, err := f.need(f.dir, "triplet-type-list")
	if err != nil {
		return err
	}
	rows, err := f.rows(file, MaxTypes+1)
	if err != nil {
		return err
	}
	seen := map[[3]string]bool{}
	for _, row := range rows {
		if err := f.checkTriplet(row.Fields, seen); err != nil {
			return f.fault(file, &table.Error{Line: row.Line, Err: err})
		}
	}
	f.table(f.dir, "nodetype-has-label") // the folders of labels say the same
	for _, nodeType := range f.nodeTypes() {
		f.findNodeTables(nodeType, path.Join(f.dir, "node-feat", nodeType), path.Join(f.dir, "node-label", nodeType))
	}
	for _, row := range rows {
		if err := f.readRelation(path.Join(f.dir, "relations", strings.Join(row.Fields, typeSeparator)), row.Fields); err != nil {
			return err
		}
	}
	return nil
}

// checkTriplet refuses what is not a new relation between known types, and adds any other to seen.
func (f *folder) checkTriplet(fields []string, seen map[[3]string]bool) error {
	if len(fields) != 3 || !isName(fields[1]) {
		return fmt.Errorf("expected a source type, a relation and a destination type, found %s", table.QuoteAll(fields))
	}
	for _, end := range []string{fields[0], fields[2]} {
		if _, ok := f.nodes[end]; !ok {
			return fmt.Errorf("the node type %s has no count of nodes", table.Quote(end))
		}
	}
	if seen[[3]string(fields)] {
		return fmt.Errorf("the relation %s is listed twice", table.QuoteAll(fields))
	}
	seen[[3]string(fields)] = true
	if len(seen) > MaxTypes {
		return fmt.Errorf("there are more relations than the limit of %d", MaxTypes)
	}
	return nil
}

// readRelation finds the edges in a directory, and the tables that go with them.
func (f *folder) readRelation(dir string, triplet []string) (err error) {
	r := relation{triplet: triplet, count: -1}
	if r.edges.path, err = f.need(dir, "edge"); err != nil {
		return err
	}
	if file, ok := f.table(dir, "num-edge-list"); ok {
		if r.count, err = f.count(file); err != nil {
			return err
		}
	}
	f.relations = append(f.relations, r)
	f.findEdgeTables(r, dir)
	return nil
}

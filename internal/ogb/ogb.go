// Package ogb finds the files of an Open Graph Benchmark data set in its raw folder. It reads only the small ones,
// which list the types and the counts; the rest is for the readers of edges and of tensors.
package ogb

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/table"
)

// MaxTypes limits the node types of a data set, and its relations.
const MaxTypes = 4096

// Relation is the edges of one type.
type Relation struct {
	Src, Name, Dst string // all "" in a plain data set
	Edges          string // the path of a table without a header, or of a .npz
	Count          int64  // the edges that the data set declares, or -1
	Dir            string // where its side files lie
}

// Dataset is the one graph of a folder. Its paths are relative to that folder.
type Dataset struct {
	Nodes     map[string]int64 // by type, which is "" in a plain data set
	Relations []Relation
	Tensors   []Tensor
	Notes     []string // for the user to hear
}

// folder is the directory that holds the files of a data set.
type folder struct {
	fsys fs.FS
	name string // of the root of fsys, for messages
	dir  string // "." or "raw"
}

// Find describes the data set in fsys, which is its folder or the raw folder inside that. Errors start with name.
func Find(fsys fs.FS, name string) (Dataset, error) {
	if _, err := fs.Stat(fsys, "."); err != nil {
		return Dataset{}, folder{name: name}.fault(".", err)
	}
	for _, dir := range []string{"raw", "."} {
		f := folder{fsys, name, dir}
		switch {
		case hasTable(fsys, dir, "triplet-type-list"), hasTable(fsys, dir, "num-node-dict"):
			return f.typed()
		case hasTable(fsys, dir, "edge"), hasTable(fsys, dir, "num-node-list"):
			return f.plain()
		case isFile(fsys, path.Join(dir, archiveName)):
			return f.binary()
		case isFile(fsys, path.Join(dir, "edge_index_dict.npz")):
			return Dataset{}, f.fault(path.Join(dir, "edge_index_dict.npz"), errors.New(
				"OGB's binary form of a heterogeneous graph is not supported; save each array as .npy and import it with --type"))
		}
	}
	return Dataset{}, fmt.Errorf("%s: this folder is not an OGB data set: neither it nor a folder raw inside it has "+
		"edge.csv.gz, triplet-type-list.csv.gz or data.npz; to import an edge list, name the file", name)
}

// SideFile returns the path of the file that has a value of that name, such as "edge_year", for each edge of r. In
// the binary form that is r.Edges, and name is one of its arrays.
func SideFile(fsys fs.FS, r Relation, name string) (path string, ok bool) {
	if strings.HasSuffix(r.Edges, ".npz") {
		if names, err := arrayNames(fsys, r.Edges); err != nil || !slices.Contains(names, name) {
			return "", false
		}
		return r.Edges, true
	}
	if !isName(name) {
		return "", false
	}
	return findTable(fsys, r.Dir, strings.TrimSuffix(strings.TrimSuffix(name, ".gz"), ".csv"))
}

func (f folder) plain() (Dataset, error) {
	file, err := f.need(f.dir, "num-node-list")
	if err != nil {
		return Dataset{}, err
	}
	nodes, err := f.count(file)
	if err != nil {
		return Dataset{}, err
	}
	r, err := f.relation(f.dir)
	if err != nil {
		return Dataset{}, err
	}
	return f.complete(Dataset{Nodes: map[string]int64{"": nodes}, Relations: []Relation{r}}), nil
}

func (f folder) typed() (d Dataset, err error) {
	if d.Nodes, err = f.nodeCounts(); err != nil {
		return Dataset{}, err
	}
	file, err := f.need(f.dir, "triplet-type-list")
	if err != nil {
		return Dataset{}, err
	}
	rows, err := f.rows(file, MaxTypes+1)
	if err != nil {
		return Dataset{}, err
	}
	seen := map[[3]string]bool{}
	for _, row := range rows {
		if err := checkTriplet(row.Fields, d.Nodes, seen); err != nil {
			return Dataset{}, f.fault(file, &table.Error{Line: row.Line, Err: err})
		}
	}
	for _, row := range rows {
		r, err := f.relation(path.Join(f.dir, "relations", strings.Join(row.Fields, "___")))
		if err != nil {
			return Dataset{}, err
		}
		r.Src, r.Name, r.Dst = row.Fields[0], row.Fields[1], row.Fields[2]
		d.Relations = append(d.Relations, r)
	}
	return f.complete(d), nil
}

// checkTriplet refuses a row that is not a new relation between known types, and adds any other to seen.
func checkTriplet(fields []string, nodes map[string]int64, seen map[[3]string]bool) error {
	if len(fields) != 3 || !isName(fields[1]) {
		return fmt.Errorf("expected a source type, a relation and a destination type, found %s", table.QuoteAll(fields))
	}
	for _, end := range []string{fields[0], fields[2]} {
		if _, ok := nodes[end]; !ok {
			return fmt.Errorf("the node type %s is not in num-node-dict", table.Quote(end))
		}
	}
	if seen[[3]string(fields)] {
		return fmt.Errorf("the relation %s is listed twice", table.QuoteAll(fields))
	}
	if seen[[3]string(fields)] = true; len(seen) > MaxTypes {
		return fmt.Errorf("there are more relations than the limit of %d", MaxTypes)
	}
	return nil
}

// relation finds the edges in a directory.
func (f folder) relation(dir string) (r Relation, err error) {
	r = Relation{Count: -1, Dir: dir}
	if r.Edges, err = f.need(dir, "edge"); err != nil {
		return r, err
	}
	if file, ok := findTable(f.fsys, dir, "num-edge-list"); ok {
		r.Count, err = f.count(file)
	}
	return r, err
}

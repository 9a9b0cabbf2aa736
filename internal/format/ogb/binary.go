package ogb

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
)

const labelArchive = "node-label.npz"

// readArchive reads a binary data set that has no types.
func (f *folder) readArchive() error {
	file := path.Join(f.dir, "data.npz")
	err := f.withArchive(file, func(z *npy.NPZ) error {
		for _, name := range []string{"edge_index", "num_nodes_list"} {
			if !z.Has(name) {
				return fmt.Errorf("this is not an OGB data set: it has no array %q; to import another .npz, name the file", name)
			}
		}
		r := relation{edges: source{file, "edge_index"}, count: -1}
		nodes, err := archivedCount(z, "num_nodes_list")
		if err == nil && z.Has("num_edges_list") {
			r.count, err = archivedCount(z, "num_edges_list")
		}
		f.nodes, f.relations = map[string]int64{"": nodes}, []relation{r}
		for _, name := range z.Names() {
			if !slices.Contains([]string{"edge_index", "num_nodes_list", "num_edges_list"}, name) {
				f.addArray(name, "", source{file, name})
			}
		}
		return err
	})
	labels := path.Join(f.dir, labelArchive)
	if err != nil || !isFile(f.fsys, labels) {
		return err
	}
	return f.eachArray(labels, func(_ *npy.NPZ, name string) error {
		if name == "node_label" {
			f.addArray(labelKey, "", source{labels, name})
		} else {
			f.unknown = append(f.unknown, labels+"/"+name)
		}
		return nil
	})
}

// readTypedArchives reads a heterogeneous binary data set. It has an archive for each attribute, whose arrays are
// named after the types.
func (f *folder) readTypedArchives() error {
	f.nodes = map[string]int64{}
	err := f.eachArray(path.Join(f.dir, "num_nodes_dict.npz"), func(z *npy.NPZ, name string) (err error) {
		switch {
		case !isName(name):
			return fmt.Errorf("%s cannot name a node type", table.Quote(name))
		case len(f.nodes) == MaxTypes:
			return errManyTypes
		}
		f.nodes[name], err = archivedCount(z, name)
		return err
	})
	if err == nil {
		err = f.readArchivedRelations()
	}
	if err != nil {
		return err
	}
	for _, name := range f.list(f.dir) {
		file := path.Join(f.dir, name)
		key, isArchive := strings.CutSuffix(name, ".npz")
		if key == "node_feat_dict" || key == "edge_feat_dict" {
			key = strings.TrimSuffix(key, "_dict")
		}
		if !isArchive || f.known[file] || rowsOf(key) == "" {
			continue
		}
		err := f.eachArray(file, func(_ *npy.NPZ, array string) error {
			owner := array
			if rowsOf(key) == byEdge {
				owner = strings.ReplaceAll(array, typeSeparator, ":")
			}
			f.addArray(key, owner, source{file, array})
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (f *folder) readArchivedRelations() error {
	counts, seen := map[string]int64{}, map[[3]string]bool{}
	err := f.eachArray(path.Join(f.dir, "num_edges_dict.npz"), func(z *npy.NPZ, name string) (err error) {
		if err = f.checkTriplet(strings.Split(name, typeSeparator), seen); err == nil {
			counts[name], err = archivedCount(z, name)
		}
		return err
	})
	if err != nil {
		return err
	}
	file := path.Join(f.dir, "edge_index_dict.npz")
	return f.withArchive(file, func(z *npy.NPZ) error {
		for _, name := range z.Names() {
			count, ok := counts[name]
			if !ok {
				return fmt.Errorf("the relation %s is not in num_edges_dict.npz", table.Quote(name))
			}
			f.relations = append(f.relations, relation{strings.Split(name, typeSeparator), source{file, name}, count})
		}
		if len(f.relations) == 0 || len(f.relations) < len(counts) {
			return fmt.Errorf("it has the edges of %d relations, and num_edges_dict.npz lists %d", len(f.relations), len(counts))
		}
		return nil
	})
}

// addArray takes an array as a side of its owner, or records that it has no meaning.
func (f *folder) addArray(key, owner string, array source) {
	rows, ok := f.nodes[owner]
	if rowsOf(key) == byEdge {
		i := slices.IndexFunc(f.relations, func(r relation) bool { return r.edgeType() == owner })
		if ok = i >= 0; ok {
			rows = f.relations[i].count
		}
	}
	if !ok || rowsOf(key) == "" {
		f.unknown = append(f.unknown, array.path+"/"+array.array)
		return
	}
	f.sides = append(f.sides, side{key, owner, array, rows})
}

// eachArray calls use for the arrays of an archive, in the order of their names.
func (f *folder) eachArray(file string, use func(z *npy.NPZ, name string) error) error {
	return f.withArchive(file, func(z *npy.NPZ) error {
		for _, name := range z.Names() {
			if err := use(z, name); err != nil {
				return err
			}
		}
		return nil
	})
}

// withArchive opens an archive, records it as known, and names it in any error.
func (f *folder) withArchive(file string, use func(*npy.NPZ) error) error {
	in, err := f.fsys.Open(file)
	if errors.Is(err, fs.ErrNotExist) {
		err = errLacking
	}
	if err != nil {
		return f.fault(file, err)
	}
	defer in.Close()
	f.know(file)
	stat, err := in.Stat()
	if err != nil {
		return f.fault(file, err)
	}
	at, ok := in.(io.ReaderAt)
	if !ok {
		return f.fault(file, errors.New("the file does not allow random access; unpack the data set first"))
	}
	z, err := npy.OpenNPZ(at, stat.Size())
	if err == nil {
		err = use(z)
	}
	if err != nil {
		return f.fault(file, err)
	}
	return nil
}

// archivedCount reads an array that has a number for each graph.
func archivedCount(z *npy.NPZ, name string) (count int64, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("array %s: %w", table.Quote(name), err)
		}
	}()
	a, err := z.Open(name)
	switch {
	case err != nil:
		return 0, err
	case a.Len() == 0:
		return 0, errors.New("it is empty")
	case a.Len() > 1:
		return 0, errManyGraphs
	}
	r, err := npy.NewIntReader(a, a.DType)
	if err != nil {
		return 0, err
	}
	var value [1]int64
	if err := r.Read(value[:]); err != nil {
		return 0, err
	}
	if value[0] < 0 {
		return 0, fmt.Errorf("the count %d is negative", value[0])
	}
	return value[0], npy.ExpectEnd(a)
}

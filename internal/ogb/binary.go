package ogb

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"

	"github.com/ladle/ladle/internal/npy"
)

// archiveName is the file that holds a plain graph in the binary form.
const archiveName = "data.npz"

func (f folder) binary() (Dataset, error) {
	r := Relation{Edges: path.Join(f.dir, archiveName), Count: -1, Dir: f.dir}
	var nodes int64
	err := withArchive(f.fsys, r.Edges, func(z *npy.NPZ) (err error) {
		for _, name := range []string{"edge_index", "num_nodes_list"} {
			if !z.Has(name) {
				return fmt.Errorf("this is not an OGB data set: it has no array %q; to import another .npz, name the file", name)
			}
		}
		if nodes, err = archivedCount(z, "num_nodes_list"); err == nil && z.Has("num_edges_list") {
			r.Count, err = archivedCount(z, "num_edges_list")
		}
		return err
	})
	if err != nil {
		return Dataset{}, f.fault(r.Edges, err)
	}
	return f.complete(Dataset{Nodes: map[string]int64{"": nodes}, Relations: []Relation{r}}), nil
}

func withArchive(fsys fs.FS, file string, use func(*npy.NPZ) error) error {
	in, err := fsys.Open(file)
	if err != nil {
		return err
	}
	defer in.Close()
	stat, err := in.Stat()
	if err != nil {
		return err
	}
	at, ok := in.(io.ReaderAt)
	if !ok {
		return errors.New("the file does not allow random access; unpack the data set first")
	}
	z, err := npy.OpenNPZ(at, stat.Size())
	if err != nil {
		return err
	}
	return use(z)
}

func arrayNames(fsys fs.FS, file string) (names []string, err error) {
	err = withArchive(fsys, file, func(z *npy.NPZ) error {
		names = z.Names()
		return nil
	})
	return names, err
}

// archivedCount reads an array that has a number for each graph.
func archivedCount(z *npy.NPZ, name string) (count int64, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("array %q: %w", name, err)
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

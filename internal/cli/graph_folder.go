package cli

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/ogb"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

// readFolder replaces the one input of req with the relations of an OGB data set, and perhaps adds its tensors.
func (e *env) readFolder(req *ops.GraphImportRequest, dir string, tensors bool) (notes []string, err error) {
	if filepath.Base(dir) == "raw" { // the splits lie beside it
		dir = filepath.Dir(filepath.Clean(dir))
	}
	set, err := ogb.Find(os.DirFS(dir), dir)
	if err != nil {
		return nil, err
	}
	given := req.Relations[0]
	if _, plain := set.Nodes[""]; !plain && (given.Type != "" || given.TimeFile != nil || given.WeightFile != nil) {
		return nil, usagef("%s has edge types of its own, so --type, --time-file and --weight-file do not apply", dir)
	}
	req.Relations = nil
	used := map[string]bool{}
	for _, r := range set.Relations {
		req.Relations = append(req.Relations, e.folderRelation(dir, r, given))
		used[r.Src], used[r.Dst] = true, true
	}
	for _, column := range [...]struct {
		name string
		in   func(ops.EdgeInput) bool
	}{
		{given.Time, func(in ops.EdgeInput) bool { return in.Time != "" || in.TimeFile != nil }},
		{given.Weight, func(in ops.EdgeInput) bool { return in.Weight != "" || in.WeightFile != nil }},
	} {
		if column.name != "" && !slices.ContainsFunc(req.Relations, column.in) {
			return nil, errs.New(store.ErrNotFound, "%s has no file of edge values called %q", dir, column.name)
		}
	}
	timed := slices.ContainsFunc(slices.Collect(maps.Values(req.Nodes)), func(n ops.NodeInput) bool { return n.Times != nil })
	for flag, used := range map[string]bool{"--time ": given.Time != "", "--weight ": given.Weight != "", "--node-time ": timed} {
		set.Notes = slices.DeleteFunc(set.Notes, func(note string) bool { return used && strings.Contains(note, flag) })
	}
	for _, name := range slices.Sorted(maps.Keys(set.Nodes)) {
		if !used[name] {
			set.Notes = append(set.Notes, fmt.Sprintf("%s: the node type %q has no edges, and was left out", dir, name))
			continue
		}
		n := req.Nodes[name]
		n.Count = cmp.Or(n.Count, set.Nodes[name])
		req.Nodes[name] = n
	}
	if len(set.Tensors) > 0 && tensors && req.Append {
		return append(set.Notes, "--append leaves out the data set's features, labels and splits"), nil
	}
	for i := 0; tensors && i < len(set.Tensors); i++ {
		t := set.Tensors[i]
		req.Tensors = append(req.Tensors, ops.GraphTensor{
			Name: req.Name + "/" + t.Name, Input: *e.input(filepath.Join(dir, filepath.FromSlash(t.Path))), Key: t.Key, Rows: t.Rows, Matrix: t.Matrix,
		})
	}
	return set.Notes, nil
}

// folderRelation finds the files of one relation. The given Time and Weight name
// side files, which a relation may lack.
func (e *env) folderRelation(dir string, r ogb.Relation, given ops.EdgeInput) ops.EdgeInput {
	input := func(path string) *ops.Input { return e.input(filepath.Join(dir, filepath.FromSlash(path))) }
	in := given
	if in.Edges = *input(r.Edges); filepath.Ext(r.Edges) != ".npz" {
		in.Header = new(false)
	}
	if r.Name != "" {
		in.Type = r.Src + ":" + r.Name + ":" + r.Dst
	}
	if r.Count >= 0 {
		in.Declared = &r.Count
	}
	side := func(name string, file *ops.Input) (string, *ops.Input) {
		if name == "" || file != nil {
			return name, file
		}
		switch path, ok := ogb.SideFile(os.DirFS(dir), r, name); {
		case !ok:
			return "", nil
		case path == r.Edges:
			return name, nil
		default:
			return "", input(path)
		}
	}
	in.Time, in.TimeFile = side(given.Time, given.TimeFile)
	in.Weight, in.WeightFile = side(given.Weight, given.WeightFile)
	return in
}

package ogb

import (
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
)

// A Tensor is a file of features, labels or a split.
type Tensor struct {
	Name string // such as "x", "paper/y" or "split/time/train"
	Path string
	Key  string // the array, in a .npz
	// Rows is how many there must be, or -1. Matrix asks for two dimensions even if there is one column, as in OGB.
	Rows   int64
	Matrix bool
}

// findTensors names features and labels as PyG does.
func (f folder) findTensors(d Dataset) (found []Tensor) {
	add := func(name, dir, file string, rows int64) {
		t, key := Tensor{Name: name, Rows: rows, Matrix: true}, strings.ReplaceAll(file, "-", "_")
		var ok bool
		t.Path, ok = findTable(f.fsys, dir, file)
		for _, archive := range []string{path.Join(dir, file+".npz"), path.Join(dir, archiveName)} {
			if names, _ := arrayNames(f.fsys, archive); !ok && slices.Contains(names, key) {
				t.Path, t.Key, ok = archive, key, true
			}
		}
		if ok {
			found = append(found, t)
		}
	}
	for _, nodeType := range slices.Sorted(maps.Keys(d.Nodes)) {
		for _, side := range [][2]string{{"x", "node-feat"}, {"y", "node-label"}} {
			dir := f.dir
			if nodeType != "" {
				dir = path.Join(dir, side[1], nodeType)
			}
			add(path.Join(nodeType, side[0]), dir, side[1], d.Nodes[nodeType])
		}
	}
	for _, r := range d.Relations {
		name := "edge_attr"
		if r.Name != "" {
			name = r.Src + ":" + r.Name + ":" + r.Dst + "/" + name
		}
		add(name, r.Dir, "edge-feat", r.Count)
	}
	return append(found, f.findSplits()...)
}

// findSplits looks in split/SCHEME, and in its folders by node type.
func (f folder) findSplits() (found []Tensor) {
	for _, pattern := range []string{"split/*/*", "split/*/*/*"} {
		files, _ := fs.Glob(f.fsys, pattern) // the pattern is valid
		for _, file := range files {
			dir, base := path.Split(file)
			part, extension, _ := strings.Cut(base, ".")
			table, _ := findTable(f.fsys, dir, part)
			if slices.Contains([]string{"train", "valid", "test", "split_dict"}, part) && (file == table || extension == "pt" && table == "") {
				found = append(found, Tensor{Name: dir + part, Path: file, Rows: -1})
			}
		}
	}
	return found
}

package ogb

import (
	"fmt"
	"maps"
	"path"
	"slices"
)

// complete finds the tensors, and tells of the times and the weights that the user could ask for.
func (f folder) complete(d Dataset) Dataset {
	d.Tensors = f.findTensors(d)
	for _, side := range []struct{ name, flag string }{
		{"edge_year", "--time"}, {"edge_time", "--time"}, {"edge_weight", "--weight"},
	} {
		if slices.ContainsFunc(d.Relations, func(r Relation) bool {
			_, ok := SideFile(f.fsys, r, side.name)
			return ok
		}) {
			d.Notes = append(d.Notes, fmt.Sprintf("the data set has %s, which %s %[1]s reads", side.name, side.flag))
		}
	}
	for _, nodeType := range slices.Sorted(maps.Keys(d.Nodes)) {
		// The side files of nodes are named as those of edges are, and in a plain data set they lie together.
		place, prefix := d.Relations[0], ""
		if nodeType != "" {
			place, prefix = Relation{Dir: path.Join(f.dir, "node-feat", nodeType)}, nodeType+"="
		}
		if file, ok := SideFile(f.fsys, place, "node_year"); ok {
			d.Notes = append(d.Notes, fmt.Sprintf("the data set has node_year, which --node-time %s%s reads", prefix, f.show(file)))
		}
	}
	return d
}

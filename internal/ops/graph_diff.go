package ops

import (
	"context"
	"fmt"
	"slices"

	"github.com/ladle/ladle/graph"
)

// A GraphDiff has the totals, and the types that have changed.
type GraphDiff struct {
	Nodes     Counts         `json:"nodes"`
	Edges     Counts         `json:"edges"`
	NodeTypes ByType[Counts] `json:"node_types"`
	EdgeTypes ByType[Counts] `json:"edge_types"`
	// Relabelled lists the node types in which a node that both graphs have has another
	// key or time.
	Relabelled []string `json:"relabelled"`
}

// Counts says how many of something have come and gone.
type Counts struct {
	Added   int64 `json:"added"`
	Removed int64 `json:"removed"`
}

func (c Counts) String() string { return fmt.Sprintf("+%d -%d", c.Added, c.Removed) }

func (c *Counts) add(more Counts) { c.Added, c.Removed = c.Added+more.Added, c.Removed+more.Removed }

func diffGraphs(ctx context.Context, before, after *graph.Graph) (Detail, error) {
	diff, err := before.Diff(ctx, after)
	if err != nil || len(diff.Nodes)+len(diff.Edges) == 0 {
		return nil, err
	}
	d := &GraphDiff{Relabelled: []string{}}
	for _, n := range diff.Nodes {
		d.Nodes.add(Counts{n.Added, n.Removed})
		d.NodeTypes.add(n.Type, Counts{n.Added, n.Removed})
		if n.Relabelled {
			d.Relabelled = append(d.Relabelled, n.Type)
		}
	}
	for _, e := range diff.Edges {
		d.Edges.add(Counts{e.Added, e.Removed})
		d.EdgeTypes.add(e.Type.String(), Counts{e.Added, e.Removed})
	}
	return d, nil
}

// Summary implements Detail.
func (d *GraphDiff) Summary() string { return fmt.Sprintf("nodes %v, edges %v", d.Nodes, d.Edges) }

// Lines implements Detail.
func (d *GraphDiff) Lines() (lines []string) {
	for name, counts := range d.NodeTypes.All() {
		lines = append(lines, fmt.Sprintf("%s: nodes %v", name, counts))
		if slices.Contains(d.Relabelled, name) {
			lines[len(lines)-1] += ", and other keys or times"
		}
	}
	for name, counts := range d.EdgeTypes.All() {
		lines = append(lines, fmt.Sprintf("%s: edges %v", name, counts))
	}
	return lines
}

package graph

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A Feature has a row of one tensor for each node or edge of a set.
type Feature struct {
	Name string
	tensor.Array
}

// tensors opens the tensors that are gathered with a graph's samples, each once.
type tensors struct {
	mu     sync.Mutex
	from   store.Reader
	opened map[string]*tensor.Tensor
}

func (ts *tensors) open(name string) (t *tensor.Tensor, err error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if t = ts.opened[name]; t == nil {
		if t, err = tensor.Open(ts.from, name); err == nil {
			ts.opened[name] = t
		}
	}
	return t, err
}

// features has the tensors to gather, by the place of a node type and of a relation.
type features struct{ nodes, edges map[int][]source }

type allocator = func(bytes int64) ([]byte, error)

type source struct {
	name string
	*tensor.Tensor
	allocate allocator
}

func (g *Graph) planFeatures(o *SampleOptions, allocate allocator) (f features, err error) {
	if len(o.NodeFeatures)+len(o.EdgeFeatures) == 0 {
		return f, nil
	}
	f = features{nodes: map[int][]source{}, edges: map[int][]source{}}
	for _, name := range slices.Sorted(maps.Keys(o.NodeFeatures)) {
		t, err := g.nodeType(name)
		if err != nil {
			return f, err
		}
		rows := featureRows{by: tensor.ByNode, count: t.count, what: fmt.Sprintf("nodes of the type %q", t.Name), needKeys: t.keyed() && !o.NodeOrder}
		if err := g.addFeatures(f.nodes, t.place, o.NodeFeatures[name], rows, allocate); err != nil {
			return f, err
		}
	}
	for name, tensors := range o.EdgeFeatures {
		r, err := g.relation(name)
		if err != nil {
			return f, err
		}
		if len(tensors) > 0 && o.Subgraph == Bidirectional && r.opposite != nil && !r.sharesIDs() {
			return f, invalid("a bidirectional sample has no features for the %s edges: it adds the reverses of %s, which has ids of its own",
				r.edgeType(), r.opposite.edgeType())
		}
		rows := featureRows{by: tensor.ByEdge, count: r.IDs, what: "edge ids of the type " + r.edgeType().String()}
		if err := g.addFeatures(f.edges, r.place, tensors, rows, allocate); err != nil {
			return f, err
		}
	}
	for _, r := range g.relations {
		if _, own := f.edges[r.place]; !own && r.Reverse && r.sharesIDs() {
			f.edges[r.place] = f.edges[r.opposite.place]
		}
	}
	return f, nil
}

// featureRows describes the things that a tensor must have a row for.
type featureRows struct {
	by    tensor.By
	count int64
	what  string // for messages
	// needKeys says that the nodes have keys, so a tensor's maker cannot have known their numbers. The tensor must
	// have keys too, or say that it is in node order.
	needKeys bool
}

// addFeatures opens the tensors of one node type or relation.
func (g *Graph) addFeatures(to map[int][]source, place int, names []string, rows featureRows, allocate allocator) error {
	if _, twice := to[place]; twice {
		return invalid("the features for the %s are given both with and without its name", rows.what)
	}
	to[place] = nil
	for _, name := range names {
		t, err := g.tensors.open(name)
		switch {
		case err != nil:
			return err
		case slices.Index(names, name) < len(to[place]):
			return invalid("%s is named twice for the %s", t, rows.what)
		case t.By() != "" && t.By() != rows.by:
			return invalid("%s goes by %s, so it has no rows for the %s", t, t.By(), rows.what)
		case t.Keyed():
		case len(t.Shape()) == 0 || t.Len() < rows.count:
			return invalid("%s has the shape %v, but %s has %d %s", t, t.Shape(), g.object, rows.count, rows.what)
		case rows.needKeys && t.By() == "":
			return errs.New(ErrNodeOrder, "%s has no keys, but the %s of %s do, and are numbered as their keys first appeared; "+
				"merge the rows with their keys, as sparse ones, or say that they are in node order", t, rows.what, g.object)
		}
		to[place] = append(to[place], source{name, t, allocate})
	}
	return nil
}

func (g *Graph) gatherFeatures(ctx context.Context, out *Sample, f features) error {
	for _, t := range g.nodeTypes {
		set, tensors := &out.Nodes[t.place], f.nodes[t.place]
		keys := tensor.Keys{Ints: set.Node}
		if t.keyed() && slices.ContainsFunc(tensors, source.Keyed) {
			text, err := g.Keys(t.Name, set.Node)
			keys = tensor.Keys{Text: text}
			if err != nil {
				return err
			}
		}
		set.Features = resize(set.Features, len(tensors))
		for i, from := range tensors {
			if err := gather(ctx, &set.Features[i], from, set.Node, keys); err != nil {
				return err
			}
		}
	}
	for set, r := range g.edgeSets(out) {
		if err := set.gather(ctx, f.edges[r.place]); err != nil {
			return err
		}
	}
	return nil
}

// gather reads one feature: by keys if the tensor has keys, and otherwise by rows.
func gather(ctx context.Context, out *Feature, from source, rows []int64, keys tensor.Keys) (err error) {
	if from.allocate != nil {
		if out.Data, err = from.allocate(from.Bytes() / max(from.Len(), 1) * int64(len(rows))); err != nil {
			return err
		}
	}
	out.Name = from.name
	if from.Keyed() {
		if rows, err = from.Find(keys); err != nil {
			return err
		}
	}
	return from.Gather(ctx, &out.Array, rows)
}

func (e *EdgeSet) gather(ctx context.Context, tensors []source) error {
	e.Features = resize(e.Features, len(tensors))
	for i, from := range tensors {
		if err := gather(ctx, &e.Features[i], from, e.Edge, tensor.Keys{Ints: e.Edge}); err != nil {
			return err
		}
	}
	return nil
}

package graph

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A Feature has a row of one tensor for each node or edge of a set.
type Feature struct {
	Name string
	tensor.Array
}

// tensors opens those that lie beside a graph, each once.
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
		if err == nil {
			err = g.addFeatures(f.nodes, t.place, o.NodeFeatures[name], t.count, t, fmt.Sprintf("nodes of the type %q", t.Name), allocate)
		}
		if err != nil {
			return f, err
		}
	}
	for name, tensors := range o.EdgeFeatures {
		r, err := g.relation(name)
		if err == nil {
			err = g.addFeatures(f.edges, r.place, tensors, r.IDs, nil, "edge ids of the type "+r.edgeType().String(), allocate)
		}
		if err != nil {
			return f, err
		}
	}
	for _, r := range g.relations {
		if _, own := f.edges[r.place]; !own && r.Reverse && r.opposite != nil {
			f.edges[r.place] = f.edges[r.opposite.place]
		}
	}
	return f, nil
}

// addFeatures opens tensors that must have a row for each of count things.
func (g *Graph) addFeatures(to map[int][]source, place int, names []string, count int64, nodes *nodeType, what string, allocate allocator) error {
	if _, twice := to[place]; twice {
		return invalid("the features for the %s are given both with and without its name", what)
	}
	to[place] = nil
	for _, name := range names {
		t, err := g.tensors.open(name)
		switch {
		case err != nil:
			return err
		case slices.Index(names, name) < len(to[place]):
			return invalid("%s is named twice for the %s", t, what)
		case t.Keyed():
		case len(t.Shape()) == 0 || t.Len() < count:
			return invalid("%s has the shape %v, but %s has %d %s", t, t.Shape(), g.object, count, what)
		case nodes != nil && nodes.keyed():
			if err := g.checkUnkeyed(t, nodes, count, what); err != nil {
				return err
			}
		}
		to[place] = append(to[place], source{name, t, allocate})
	}
	return nil
}

// checkUnkeyed refuses a tensor whose rows may be numbered by the nodes' keys, as judged by some of those.
func (g *Graph) checkUnkeyed(t *tensor.Tensor, nodes *nodeType, count int64, what string) error {
	some := make([]int64, min(count, 256))
	for i := range some {
		some[i] = int64(i) * count / int64(len(some))
	}
	keys, err := g.Keys(nodes.Name, some)
	areRows, differ := true, false
	for i, key := range keys {
		row, err := strconv.ParseInt(key, 10, 64)
		areRows, differ = areRows && err == nil && row >= 0 && row < count, differ || row != some[i]
	}
	if err == nil && (t.Len() > count || areRows && differ) {
		err = invalid("%s has %d rows and no keys, but %s has %d %s, which are numbered as their keys first appeared; merge the rows with their keys, as sparse ones",
			t, t.Len(), g.object, count, what)
	}
	return err
}

func (g *Graph) gatherFeatures(ctx context.Context, out *Sample, f features) error {
	for _, t := range g.nodeTypes {
		set, tensors := &out.Nodes[t.place], f.nodes[t.place]
		keys := tensor.Keys{Ints: set.Node}
		if t.keyed() && slices.ContainsFunc(tensors, source.Keyed) {
			text, err := g.Keys(t.Name, set.Node)
			if keys = (tensor.Keys{Text: text}); err != nil {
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
	reverses := out.Edges[len(g.relations):]
	for _, r := range g.relations {
		err := out.Edges[r.place].gather(ctx, f.edges[r.place])
		if err == nil && len(reverses) > 0 && r.opposite == nil && r.src != r.dst {
			err, reverses = reverses[0].gather(ctx, f.edges[r.place]), reverses[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// gather goes by keys if the tensor has any.
func gather(ctx context.Context, out *Feature, from source, rows []int64, keys tensor.Keys) (err error) {
	if from.allocate != nil {
		if out.Data, err = from.allocate(from.Bytes() / max(from.Len(), 1) * int64(len(rows))); err != nil {
			return err
		}
	}
	if out.Name = from.name; from.Keyed() {
		if rows, err = from.Find(keys); err != nil {
			return err
		}
	}
	return from.Gather(ctx, &out.Array, rows)
}

// gather gives zeros to the edges that have no id.
func (e *EdgeSet) gather(ctx context.Context, tensors []source) error {
	e.Features = resize(e.Features, len(tensors))
	ids := e.Edge
	if len(tensors) > 0 && slices.Contains(ids, -1) {
		ids = slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id < 0 })
	}
	for i, from := range tensors {
		out := &e.Features[i]
		if err := gather(ctx, out, from, ids, tensor.Keys{Ints: ids}); err != nil {
			return err
		}
		if len(ids) == len(e.Edge) {
			continue
		}
		known := slices.Clone(out.Data)
		if err := out.Reset(out.DType, int64(len(e.Edge)), from.Shape()[1:]); err != nil {
			return err
		}
		clear(out.Data)
		for j, size := 0, len(out.Data)/len(e.Edge); j < len(e.Edge); j++ {
			if e.Edge[j] >= 0 {
				known = known[copy(out.Data[j*size:][:size], known):]
			}
		}
	}
	return nil
}

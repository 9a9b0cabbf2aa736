package graph

import (
	"context"
	"hash/maphash"
	"slices"

	"github.com/ladle/ladle/internal/engine/rng"
)

// A Diff lists the types in which two graphs differ.
type Diff struct {
	Nodes []NodeDiff
	Edges []EdgeDiff
}

// A NodeDiff counts the nodes of one type that only one of two graphs has.
type NodeDiff struct {
	Type           string
	Added, Removed int64
	// Relabelled says that a node which both have differs in its key or time.
	Relabelled bool
}

// An EdgeDiff counts the edges of one type that only one of two graphs has.
type EdgeDiff struct {
	Type           EdgeType
	Added, Removed int64
}

// Diff compares the graph with a later one. Nodes are matched by number. Two edges are
// the same if their ids, ends, times and weights are. It reads both graphs' keys and
// node times, and their edges of each type that differs.
func (g *Graph) Diff(ctx context.Context, later *Graph) (d Diff, err error) {
	if d.Nodes, err = g.diffNodes(ctx, later); err == nil {
		d.Edges, err = g.diffEdges(ctx, later)
	}
	if err != nil {
		return Diff{}, err
	}
	return d, nil
}

func (g *Graph) diffNodes(ctx context.Context, later *Graph) (diffs []NodeDiff, err error) {
	for _, t := range g.nodeTypes {
		if later.findNodeType(t.Name) == nil {
			diffs = append(diffs, NodeDiff{Type: t.Name, Removed: t.count})
		}
	}
	for _, now := range later.nodeTypes {
		then := g.findNodeType(now.Name)
		if then == nil {
			diffs = append(diffs, NodeDiff{Type: now.Name, Added: now.count})
			continue
		}
		shared := min(then.count, now.count)
		before, err := g.hashLabels(ctx, then, shared)
		if err != nil {
			return nil, err
		}
		after, err := later.hashLabels(ctx, now, shared)
		if err != nil {
			return nil, err
		}
		if then.count != now.count || before != after {
			diffs = append(diffs, NodeDiff{now.Name, now.count - shared, then.count - shared, before != after})
		}
	}
	return diffs, nil
}

// hashLabels hashes the keys and times of the first n nodes of a type.
func (g *Graph) hashLabels(ctx context.Context, t *nodeType, n int64) (hash uint64, err error) {
	var key []byte
	for first := int64(0); first < n && err == nil && (t.keyed() || t.Timed); first += scanBlock {
		err = g.read(func() error {
			for node := first; node < min(first+scanBlock, n); node++ {
				if t.keyed() {
					key = t.appendKey(key[:0], node)
					hash = rng.Derive(hash, maphash.Bytes(labelSeed, key))
				}
				if t.Timed {
					hash = rng.Derive(hash+1, uint64(t.time(node)))
				}
			}
			return ctx.Err()
		})
	}
	return hash, err
}

var labelSeed = maphash.MakeSeed()

func (g *Graph) diffEdges(ctx context.Context, later *Graph) (diffs []EdgeDiff, err error) {
	for _, r := range g.relations {
		if later.findRelation(r.edgeType()) == nil {
			diffs = append(diffs, EdgeDiff{Type: r.edgeType(), Removed: r.count})
		}
	}
	for _, now := range later.relations {
		d := EdgeDiff{Type: now.edgeType(), Added: now.count}
		then := g.findRelation(now.edgeType())
		if then != nil && then.Digest == now.Digest && then.count == now.count && then.Undirected == now.Undirected {
			continue
		}
		if then != nil {
			if d.Removed, err = countRemoved(ctx, [2]*Graph{g, later}, [2]*relation{then, now}); err != nil {
				return nil, err
			}
			d.Added -= then.count - d.Removed
		}
		diffs = append(diffs, d)
	}
	return diffs, nil
}

// countRemoved sums the hashes of each column's edges on both sides, and compares
// the edges themselves only where the sums differ.
func countRemoved(ctx context.Context, graphs [2]*Graph, sides [2]*relation) (removed int64, err error) {
	each := func(side int, nodes []int64, fn func(dst int64, hash uint64)) error {
		r := sides[side]
		nodes = nodes[:countLeading(len(nodes), func(i int) bool { return nodes[i] < r.dst.count })]
		return graphs[side].edgesInto(ctx, r, slices.Chunk(nodes, scanBlock))(func(b *block) error {
			for i, dst := range b.dst {
				fn(dst, r.hashEdge(b, i))
			}
			return nil
		})
	}
	for nodes := range allNodes(sides[0].dst) {
		sums := make([]uint64, len(nodes))
		for side, sign := range [...]uint64{1, 1<<64 - 1} {
			if err := each(side, nodes, func(dst int64, hash uint64) { sums[dst-nodes[0]] += sign * hash }); err != nil {
				return 0, err
			}
		}
		unequal := slices.DeleteFunc(slices.Clone(nodes), func(node int64) bool { return sums[node-nodes[0]] == 0 })
		var hashes [2][]uint64
		for side := range hashes {
			if err := each(side, unequal, func(_ int64, hash uint64) { hashes[side] = append(hashes[side], hash) }); err != nil {
				return 0, err
			}
			slices.Sort(hashes[side])
		}
		rest := hashes[1]
		for _, hash := range hashes[0] {
			rest = rest[countLeading(len(rest), func(i int) bool { return rest[i] < hash }):]
			if len(rest) == 0 || rest[0] != hash {
				removed++
			}
		}
	}
	return removed, nil
}

func (r *relation) hashEdge(b *block, i int) uint64 {
	id := b.id[i]
	if r.Undirected {
		id >>= 1
	}
	hash := rng.Derive(rng.Root(uint64(b.dst[i])<<32|uint64(b.src[i])), uint64(id))
	for salt, values := range [...][]int64{b.own, b.weight} {
		if len(values) > 0 {
			hash = rng.Derive(rng.Derive(hash, uint64(salt)), uint64(values[i]))
		}
	}
	return hash
}

package graph

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
)

// A world is a graph held in the plainest way. A keyed node's key is made from its
// number.
type world struct {
	nodes map[string]worldNodes
	edges map[EdgeType]worldEdges
}

type worldNodes struct {
	count int64
	keyed bool
	times []int64 // nil if it has none
}

type worldEdges struct {
	undirected, timed, weighted, mirrored bool
	next                                  int64
	list                                  []worldEdge
}

type worldEdge struct {
	src, dst, id, time int64
	weight             float32
}

func (w world) clone() world { return world{maps.Clone(w.nodes), maps.Clone(w.edges)} }

func (w world) edgeTypes() []EdgeType {
	return slices.SortedFunc(maps.Keys(w.edges), func(a, b EdgeType) int { return cmp.Compare(a.String(), b.String()) })
}

// relation spells out the reverses, of either kind.
func (w world) relation(t EdgeType) worldEdges {
	flip := func(e worldEdge) worldEdge { e.src, e.dst = e.dst, e.src; return e }
	for forward, r := range w.edges {
		var list []worldEdge
		for _, e := range r.list {
			if forward == t {
				list = append(list, e)
			}
			if forward == t && r.undirected && e.src != e.dst || forward.Reversed() == t {
				list = append(list, flip(e))
			}
		}
		if r.list = list; forward == t || forward.Reversed() == t && r.mirrored {
			return r
		}
	}
	panic("no relation " + t.String())
}

func (w world) id(nodeType string, node int64) string {
	if w.nodes[nodeType].keyed {
		return fmt.Sprint("k", node)
	}
	return fmt.Sprint(node)
}

func (w world) source(t EdgeType, list []worldEdge, timed, weighted bool) Source {
	s := FromKeys(func(yield func(string, string) bool) {
		for _, e := range list {
			if !yield(w.id(t.Src, e.src), w.id(t.Dst, e.dst)) {
				return
			}
		}
	})
	var times []int64
	var weights []float32
	for _, e := range list {
		times, weights = append(times, e.time), append(weights, e.weight)
	}
	if timed {
		s = s.WithTimes(times)
	}
	if weighted {
		s = s.WithWeights(weights)
	}
	return s
}

// A mutation makes in a file the change that was made in a world.
type mutation func(tx *store.Tx, sizes tuning) error

// randomTime gives many ties, on both sides of zero.
func randomTime(r *rand.Rand) int64 { return 3 * (r.Int64N(12) - 4) }

func chance(r *rand.Rand, oneIn int) bool { return r.IntN(oneIn) == 0 }

func pick[T any](r *rand.Rand, items ...T) T { return items[r.IntN(len(items))] }

// grow appends to a relation, which may be new, as may its nodes and their times.
func (w world) grow(t *testing.T, r *rand.Rand, mayBeTimed bool) mutation {
	build, et := Append, EdgeType{Src: pick(r, "a", "a", "b", "c"), Name: pick(r, "x", "y"), Dst: pick(r, "a", "a", "b")}
	if len(w.edges) == 0 {
		build = Create
	} else if len(w.edges) > 2 || !chance(r, 3) {
		et = pick(r, w.edgeTypes()...)
	}
	rel, exists := w.edges[et]
	opts := BuildOptions{Type: et, Nodes: map[string]NodeOptions{}, Overwrite: exists && chance(r, 20)}
	if !exists || opts.Overwrite {
		rel = worldEdges{timed: mayBeTimed && chance(r, 2), weighted: !chance(r, 3), mirrored: rel.mirrored}
		rel.undirected = et.Src == et.Dst && !rel.mirrored && chance(r, 3)
		opts.Undirected = rel.undirected
	}
	opts.Reverse = !rel.undirected && chance(r, 5)
	rel.mirrored = rel.mirrored || opts.Reverse

	before := w.clone()
	node := func(name string) int64 {
		n, ok := w.nodes[name]
		n.keyed = n.keyed || !ok && chance(r, 2)
		if n.count == 0 || chance(r, 2+int(n.count)) {
			n.count++
			w.nodes[name] = n
			return n.count - 1
		}
		return r.Int64N(1 + r.Int64N(n.count))
	}
	var added []worldEdge
	for range 1 + r.IntN(pick(r, 3, 10, 60)) {
		e := worldEdge{src: node(et.Src), dst: node(et.Dst), id: rel.next, weight: pick[float32](r, 0, 0.5, 1, 1, 3, 1e-30, 1e30)}
		if rel.timed {
			e.time = randomTime(r)
		}
		added, rel.next = append(added, e), rel.next+1
	}
	rel.list = slices.Concat(rel.list, added)
	w.edges[et] = rel

	for _, name := range slices.Compact([]string{et.Src, et.Dst}) {
		n := w.nodes[name]
		o := NodeOptions{IDs: map[bool]IDs{false: IndexIDs, true: KeyIDs}[n.keyed]}
		if before.nodes[name].times != nil || mayBeTimed && chance(r, 8) {
			for n.times = slices.Clone(n.times); int64(len(n.times)) < n.count; {
				o.Keys = append(o.Keys, w.id(name, int64(len(n.times))))
				n.times = append(n.times, randomTime(r)-6)
				o.Times = append(o.Times, n.times[len(n.times)-1])
			}
		}
		w.nodes[name], opts.Nodes[name] = n, o
	}
	edges := w.source(et, added, rel.timed, rel.weighted)
	return func(tx *store.Tx, sizes tuning) error {
		opts.tuning = sizes
		s, err := build(t.Context(), tx, "g", edges, opts)
		if err == nil && (s.FirstID != added[0].id || s.Added != int64(len(added))) {
			t.Fatalf("added %d edges from %d; want %d from %d", s.Added, s.FirstID, len(added), added[0].id)
		}
		return err
	}
}

// shrink deletes some edges, by id, by their ends, or by those and their time.
func (w world) shrink(t *testing.T, r *rand.Rand) mutation {
	et := pick(r, w.edgeTypes()...)
	rel, byID := w.edges[et], chance(r, 2)
	byTime := rel.timed && chance(r, 2)
	var named []worldEdge
	var ids []int64
	for i := r.IntN(6); i > 0 && len(rel.list) > 0; i-- {
		named = append(named, pick(r, rel.list...))
		ids = append(ids, named[len(named)-1].id)
	}
	had := len(rel.list)
	rel.list = slices.DeleteFunc(slices.Clone(rel.list), func(e worldEdge) bool {
		return slices.ContainsFunc(named, func(n worldEdge) bool {
			sameEnds := n.src == e.src && n.dst == e.dst || rel.undirected && n.src == e.dst && n.dst == e.src
			return n.id == e.id || !byID && sameEnds && (!byTime || n.time == e.time)
		})
	})
	w.edges[et] = rel
	return func(tx *store.Tx, sizes tuning) (err error) {
		var n int64
		if opts := (DeleteOptions{Type: et, tuning: sizes}); byID {
			n, err = DeleteEdgeIDs(t.Context(), tx, "g", ids, opts)
		} else {
			n, err = DeleteEdges(t.Context(), tx, "g", w.source(et, named, byTime, false), opts)
		}
		if err == nil && n != int64(had-len(rel.list)) {
			t.Fatalf("deleted %d edges; want %d", n, had-len(rel.list))
		}
		return err
	}
}

// compare checks that a graph has exactly the world's content.
func (w world) compare(t *testing.T, g *Graph) {
	t.Helper()
	for _, nt := range g.NodeTypes() {
		n := w.nodes[nt.Name]
		if want := (NodeType{Name: nt.Name, Count: n.count, Keyed: n.keyed, Timed: n.times != nil}); nt != want {
			t.Fatalf("got %+v; want %+v", nt, want)
		}
		for node := int64(0); n.keyed && node < n.count; node++ {
			equal(t, "lookup", must(g.Lookup(nt.Name, []string{w.id(nt.Name, node)})), []int64{node})
		}
	}
	relations := len(w.edges)
	for _, rel := range w.edges {
		if rel.mirrored {
			relations++
		}
	}
	equal(t, "numbers of types", []int{len(g.NodeTypes()), len(g.Relations())}, []int{len(w.nodes), relations})
	for _, r := range g.Relations() {
		var got []worldEdge
		err := g.Edges(t.Context(), ExportOptions{Type: r.Type}, func(b EdgeBlock) error {
			b.Time, b.Weight = append(b.Time, make([]int64, len(b.ID))...), append(b.Weight, make([]float32, len(b.ID))...)
			for i, id := range b.ID {
				got = append(got, worldEdge{b.Src[i], b.Dst[i], id, b.Time[i], b.Weight[i]})
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		rel := w.relation(r.Type)
		for i := 0; !rel.weighted && i < len(rel.list); i++ {
			rel.list[i].weight = 0
		}
		slices.SortStableFunc(got, func(a, b worldEdge) int { return cmp.Compare(a.id, b.id) })
		equal(t, "edges of "+r.Type.String(), got, rel.list)
	}
}

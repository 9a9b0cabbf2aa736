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
	undirected, interleaved, timed, weighted bool
	mirror                                   string // the name of the relation that has the reverses, if any does
	next                                     int64
	list                                     []worldEdge
}

type worldEdge struct {
	src, dst, id, time int64
	weight             float32
}

func (w world) clone() world { return world{maps.Clone(w.nodes), maps.Clone(w.edges)} }

func (w world) edgeTypes() []EdgeType {
	return slices.SortedFunc(maps.Keys(w.edges), func(a, b EdgeType) int { return cmp.Compare(a.String(), b.String()) })
}

func (e worldEdge) flipped() worldEdge {
	e.src, e.dst = e.dst, e.src
	return e
}

// opposite returns the other relation of a pair, or the zero type.
func (w world) opposite(t EdgeType) EdgeType {
	for forward, r := range w.edges {
		switch back := (EdgeType{Src: forward.Dst, Name: r.mirror, Dst: forward.Src}); {
		case r.mirror != "" && t == forward:
			return back
		case t == back:
			return forward
		}
	}
	return EdgeType{}
}

// relation spells out the reverses, of either kind, in order of id.
func (w world) relation(t EdgeType) worldEdges {
	r, forward := w.edges[t]
	if !forward {
		r = w.edges[w.opposite(t)]
	}
	var list []worldEdge
	for _, e := range r.list {
		if forward {
			list = append(list, e)
		}
		if !forward || r.interleaved || r.undirected && e.src != e.dst {
			list = append(list, e.flipped())
		}
	}
	r.list = list
	return r
}

// listing has a relation's edges in the order of Graph.Edges, with the weight 0 if it has none.
func (w world) listing(t EdgeType) []worldEdge {
	r := w.relation(t)
	var edges, reverses []worldEdge
	for i, e := range r.list {
		if !r.weighted {
			e.weight = 0
		}
		if i > 0 && r.list[i-1].id == e.id && !r.interleaved {
			reverses = append(reverses, e)
		} else {
			edges = append(edges, e)
		}
	}
	return append(edges, reverses...)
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
	if len(w.nodes) == 0 {
		build = Create
	} else if len(w.edges) > 2 || len(w.edges) > 0 && !chance(r, 3) {
		et = pick(r, w.edgeTypes()...)
	}
	rel, exists := w.edges[et]
	opts := BuildOptions{Type: et, Nodes: map[string]NodeOptions{}, Overwrite: exists && chance(r, 20)}
	if !exists || opts.Overwrite {
		rel = worldEdges{timed: mayBeTimed && chance(r, 2), weighted: !chance(r, 3), mirror: rel.mirror}
		rel.undirected = et.Src == et.Dst && rel.mirror == "" && chance(r, 2)
		rel.interleaved = rel.undirected && chance(r, 2)
		opts.Undirected, opts.Interleave = rel.undirected && !rel.interleaved, rel.interleaved
	}
	switch {
	case rel.undirected || !chance(r, 5):
	case chance(r, 2):
		opts.Reverse, rel.mirror = true, cmp.Or(rel.mirror, "rev_"+et.Name)
	default:
		rel.mirror = cmp.Or(rel.mirror, "back_"+et.Name)
		opts.ReverseName = rel.mirror
	}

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
	idWorld := w
	if before.nodes[et.Src].count == w.nodes[et.Src].count && before.nodes[et.Dst].count == w.nodes[et.Dst].count &&
		opts.Nodes[et.Src].Times == nil && opts.Nodes[et.Dst].Times == nil && chance(r, 2) {
		idWorld, opts.IDs, opts.Nodes = world{}, NodeIDs, nil // a world without nodes writes each as its number
	}
	edges := idWorld.source(et, added, rel.timed, rel.weighted)
	return func(tx *store.Tx, sizes tuning) error {
		opts.tuning = sizes
		s, err := build(t.Context(), tx, "g", edges, opts)
		if err == nil && (s.FirstID != added[0].id || s.Added != int64(len(added))) {
			t.Fatalf("added %d edges from %d; want %d from %d", s.Added, s.FirstID, len(added), added[0].id)
		}
		return err
	}
}

// populate adds nodes that have no edges, to a type that may be new.
func (w world) populate(t *testing.T, r *rand.Rand, mayBeTimed bool) mutation {
	nodes, isNew := NewNodes{Type: pick(r, "a", "b", "c", "d")}, len(w.nodes) == 0
	n, exists := w.nodes[nodes.Type]
	timed, first := n.times != nil || !exists && mayBeTimed && chance(r, 3), n.count
	n.keyed, n.count = n.keyed || !exists && chance(r, 2), n.count+1+r.Int64N(3)
	w.nodes[nodes.Type] = n
	var keys []string
	for node := first; node < n.count; node++ {
		if keys = append(keys, w.id(nodes.Type, node)); timed {
			nodes.Times = append(nodes.Times, randomTime(r)-6)
		}
	}
	if n.keyed {
		nodes.Keys = slices.Values(keys)
	} else {
		nodes.Count = n.count - first
	}
	n.times = slices.Concat(n.times, nodes.Times)
	w.nodes[nodes.Type] = n
	return func(tx *store.Tx, _ tuning) error {
		if isNew {
			return CreateNodes(t.Context(), tx, "g", nodes, false)
		}
		got, err := AddNodes(t.Context(), tx, "g", nodes)
		if err == nil && got != first {
			t.Fatalf("the first new node is %d; want %d", got, first)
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
		if rel.mirror != "" {
			relations++
		}
	}
	equal(t, "numbers of types", []int{len(g.NodeTypes()), len(g.Relations())}, []int{len(w.nodes), relations})
	for _, r := range g.Relations() {
		equal(t, "edges of "+r.Type.String(), listedEdges(t, g, r.Type), w.listing(r.Type))
		opposite := w.opposite(r.Type)
		if paired := opposite != (EdgeType{}); r.Opposite != opposite || r.Paired != paired || r.SharesIDs != paired || r.IDs != w.relation(r.Type).next {
			t.Fatalf("got %+v; want the opposite %v", r, opposite)
		}
	}
}

func listedEdges(t *testing.T, g *Graph, of EdgeType) (list []worldEdge) {
	t.Helper()
	err := g.Edges(t.Context(), ExportOptions{Type: of}, func(b EdgeBlock) error {
		b.Time, b.Weight = append(b.Time, make([]int64, len(b.ID))...), append(b.Weight, make([]float32, len(b.ID))...)
		for i, id := range b.ID {
			list = append(list, worldEdge{b.Src[i], b.Dst[i], id, b.Time[i], b.Weight[i]})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return list
}

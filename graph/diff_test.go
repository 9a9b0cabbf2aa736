package graph

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
)

// A countedEdge is one direction of an edge.
type countedEdge struct{ id, src, dst, time, weight int64 }

// A countedGraph is what a version must hold.
type countedGraph struct {
	nodes int64
	edges map[countedEdge]bool
}

func (c countedGraph) missingFrom(other countedGraph) (n int64) {
	for e := range c.edges {
		if !other.edges[e] {
			n++
		}
	}
	return n
}

func (c countedGraph) diff(later countedGraph) (d Diff) {
	if more := later.nodes - c.nodes; more != 0 {
		d.Nodes = []NodeDiff{{Type: defaultType.Src, Added: max(more, 0), Removed: max(-more, 0)}}
	}
	if e := (EdgeDiff{defaultType, later.missingFrom(c), c.missingFrom(later)}); e.Added+e.Removed > 0 {
		d.Edges = []EdgeDiff{e}
	}
	return d
}

// A diffHistory makes random versions of one graph.
type diffHistory struct {
	t        *testing.T
	r        *rand.Rand
	db       *store.DB
	file     FileOptions
	build    BuildOptions
	spread   int64 // between the nodes that have edges
	versions []countedGraph
}

// add draws from so few edges that another history often gives one the same id.
func (h *diffHistory) add(tx *store.Tx, to countedGraph, n int) countedGraph {
	text, write, next := "src,dst,t,w\n", Append, countedGraph{to.nodes, map[countedEdge]bool{}}
	if maps.Copy(next.edges, to.edges); to.edges == nil {
		write = Create
	}
	var edges []countedEdge
	for range n {
		e := countedEdge{src: h.r.Int64N(3) * h.spread, dst: h.r.Int64N(3) * h.spread}
		if h.file.Time != "" {
			e.time = h.r.Int64N(2)
		}
		if h.file.Weight != "" {
			e.weight = 1 + h.r.Int64N(2)
		}
		text, edges = text+fmt.Sprintf("%d,%d,%d,%d\n", e.src, e.dst, e.time, e.weight), append(edges, e)
	}
	opts := h.build
	opts.Overwrite, opts.IDs, opts.tuning.changes = to.edges == nil, IndexIDs, 12
	first := must(write(h.t.Context(), tx, "g", FromReader(strings.NewReader(text), "edges.csv", h.file), opts)).FirstID
	for i, e := range edges {
		e.id, next.nodes = first+int64(i), max(next.nodes, e.src+1, e.dst+1)
		if next.edges[e] = true; opts.Undirected {
			e.src, e.dst = e.dst, e.src
			next.edges[e] = true
		}
	}
	return next
}

func (h *diffHistory) step(i int) {
	if i%4 == 3 {
		back := h.r.IntN(len(h.versions) - 1)
		must(h.db.Rollback(h.t.Context(), store.Version(back+1), store.RollbackOptions{}))
		h.versions = append(h.versions, h.versions[back])
		return
	}
	must(h.db.Update(h.t.Context(), "", func(tx *store.Tx) (err error) {
		var next countedGraph
		switch {
		case i%10 == 0:
			next = h.add(tx, next, 20)
		case h.r.IntN(2) == 0:
			next = h.add(tx, h.versions[i-1], 1+h.r.IntN(4))
		default:
			next = countedGraph{h.versions[i-1].nodes, maps.Clone(h.versions[i-1].edges)}
			var ids []int64
			for e := range next.edges {
				ids = append(ids, e.id)
			}
			slices.Sort(ids)
			id := ids[len(ids)-1-h.r.IntN(3)]
			maps.DeleteFunc(next.edges, func(e countedEdge, _ bool) bool { return e.id == id })
			_, err = DeleteEdgeIDs(h.t.Context(), tx, "g", []int64{id}, DeleteOptions{})
		}
		h.versions = append(h.versions, next)
		return err
	}))
}

func sameDiff(t *testing.T, what string, earlier, later *Graph, want Diff) {
	t.Helper()
	if got := must(earlier.Diff(t.Context(), later)); !slices.Equal(got.Nodes, want.Nodes) || !slices.Equal(got.Edges, want.Edges) {
		t.Fatalf("%s: got %+v; want %+v", what, got, want)
	}
}

func TestDiffAgreesWithCounting(t *testing.T) {
	short.Skip(t)
	for name, h := range map[string]*diffHistory{
		"plain":      {spread: 1},
		"wide":       {spread: scanBlock/2 + 1},
		"undirected": {spread: 1, build: BuildOptions{Undirected: true}},
		"timed":      {spread: 1, file: FileOptions{Time: "t"}},
		"weighted":   {spread: 1, file: FileOptions{Weight: "w"}},
		"all":        {spread: 1, file: FileOptions{Time: "t", Weight: "w"}, build: BuildOptions{Undirected: true}},
	} {
		t.Run(name, func(t *testing.T) {
			h.t, h.r, h.db = t, rand.New(rand.NewPCG(1, uint64(len(name)))), newDB(t)
			var graphs []*Graph
			for i := range 24 {
				h.step(i)
				graphs = append(graphs, openHead(t, h.db))
			}
			for i, a := range h.versions {
				for j, b := range h.versions {
					sameDiff(t, fmt.Sprintf("from version %d to %d", i+1, j+1), graphs[i], graphs[j], a.diff(b))
				}
			}
		})
	}
}

func TestDiffOfReplacedGraphs(t *testing.T) {
	db, buys := newDB(t), EdgeType{"user", "buys", "item"}
	pairs := func(text string) Source { return fromText("src dst\n" + text) }
	keyed := create(t, db, pairs("a b\nb c\n"), BuildOptions{})
	sameDiff(t, "the same again", keyed, create(t, db, pairs("a b\nb c\n"), BuildOptions{}), Diff{})
	sameDiff(t, "another key", keyed, create(t, db, pairs("a b\nb x\n"), BuildOptions{}),
		Diff{Nodes: []NodeDiff{{Type: defaultType.Src, Relabelled: true}}})
	sameDiff(t, "undirected", keyed, create(t, db, pairs("a b\nb c\n"), BuildOptions{Undirected: true}),
		Diff{Edges: []EdgeDiff{{defaultType, 2, 0}}})
	sameDiff(t, "other types", keyed, create(t, db, pairs("a b\n"), BuildOptions{Type: buys}), Diff{
		Nodes: []NodeDiff{{Type: defaultType.Src, Removed: 3}, {Type: "user", Added: 1}, {Type: "item", Added: 1}},
		Edges: []EdgeDiff{{defaultType, 0, 2}, {buys, 1, 0}},
	})
	born := func(last int64) *Graph {
		return create(t, db, star(1), BuildOptions{Nodes: map[string]NodeOptions{"": {Times: []int64{1, last}}}})
	}
	sameDiff(t, "another node time", born(2), born(3), Diff{Nodes: []NodeDiff{{Type: defaultType.Src, Relabelled: true}}})
	with := func(opts FileOptions) *Graph {
		return create(t, db, FromReader(strings.NewReader("src,dst,x\n0,1,0\n1,0,5\n"), "edges.csv", opts), BuildOptions{})
	}
	sameDiff(t, "weights for times", with(FileOptions{Time: "x"}), with(FileOptions{Weight: "x"}), Diff{Edges: []EdgeDiff{{defaultType, 2, 2}}})
}

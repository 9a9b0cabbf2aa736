package graph

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
)

// A vector is a case whose result PyG produced. Each wanted list has the sorted
// (batch, id) pairs of one hop.
type vector struct {
	Mode      string                  `json:"mode"`
	NumNodes  map[string]int64        `json:"num_nodes"`
	Edges     map[string][][2]int64   `json:"edges"`
	NodeTime  map[string][]int64      `json:"node_time"`
	EdgeTime  map[string][]int64      `json:"edge_time"`
	SeedType  string                  `json:"seed_type"`
	Seeds     []int64                 `json:"seeds"`
	SeedTime  []int64                 `json:"seed_time"`
	Fanout    map[string][]int        `json:"fanout"`
	WantNodes map[string][][][2]int64 `json:"want_nodes"`
	WantEdges map[string][][][2]int64 `json:"want_edges"`
}

func TestVectors(t *testing.T) {
	db, ran := newDB(t), 0
	for line := range bytes.Lines(must(os.ReadFile("testdata/vectors.jsonl"))) {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		ran++
		t.Run(fmt.Sprint(ran, "_", v.Mode), func(t *testing.T) {
			tx := must(db.Begin())
			defer tx.Abort()
			v.compare(t, must(v.build(t, tx).Sample(t.Context(), Nodes{Type: v.SeedType, IDs: v.Seeds, Times: v.SeedTime}, v.options(t))))
		})
	}
	if ran != 168 {
		t.Errorf("ran %d vectors, want 168", ran)
	}
}

func (v vector) build(t *testing.T, tx *store.Tx) *Graph {
	add := Create
	for _, name := range slices.Sorted(maps.Keys(v.Edges)) {
		opts := BuildOptions{Type: must(ParseEdgeType(name)), Nodes: map[string]NodeOptions{}}
		for _, end := range []string{opts.Type.Src, opts.Type.Dst} {
			opts.Nodes[end] = NodeOptions{Count: v.NumNodes[end], Times: v.NodeTime[end]}
		}
		edges := FromSeq(func(yield func(int64, int64) bool) {
			for _, e := range v.Edges[name] {
				yield(e[0], e[1])
			}
		})
		if times, ok := v.EdgeTime[name]; ok {
			edges = edges.WithTimes(times)
		}
		must(add(t.Context(), tx, "g", edges, opts))
		add = Append
	}
	g := must(Open(tx, "g"))
	if err := g.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	return g
}

func (v vector) options(t *testing.T) SampleOptions {
	opts, ok := map[string]SampleOptions{
		"directional": {}, "disjoint": {Disjoint: true}, "induced": {Subgraph: Induced},
		"node_time": {}, "node_time_last": {Strategy: Last},
		"edge_time": {}, "edge_time_last": {Strategy: Last},
	}[v.Mode]
	if !ok {
		t.Fatal("unknown mode")
	}
	opts.Fanouts = map[EdgeType][]int{}
	for name, fanout := range v.Fanout {
		opts.Fanouts[must(ParseEdgeType(name))] = fanout
	}
	return opts
}

func (v vector) compare(t *testing.T, s *Sample) {
	if len(s.Nodes) != len(v.WantNodes) || len(s.Edges) != len(v.WantEdges) {
		t.Fatalf("%d node types and %d relations, want %d and %d", len(s.Nodes), len(s.Edges), len(v.WantNodes), len(v.WantEdges))
	}
	nodes := map[string]NodeSet{}
	for _, set := range s.Nodes {
		if v.Mode == "directional" || v.Mode == "induced" {
			set.Batch = make([]int64, len(set.Node))
		}
		nodes[set.Type] = set
		compareHops(t, set.Type, set.PerHop, v.WantNodes[set.Type], func(i int) [2]int64 { return [2]int64{set.Batch[i], set.Node[i]} })
	}
	for _, set := range s.Edges {
		name, src, dst := set.Type.String(), nodes[set.Type.Src], nodes[set.Type.Dst]
		compareHops(t, name, set.PerHop, v.WantEdges[name], func(i int) [2]int64 {
			row, col := set.Row[i], set.Col[i]
			if ends := [2]int64{src.Node[row], dst.Node[col]}; ends != v.Edges[name][set.Edge[i]] || src.Batch[row] != dst.Batch[col] {
				t.Fatalf("%s edge %d runs between %v, of the batches %d and %d", name, set.Edge[i], ends, src.Batch[row], dst.Batch[col])
			}
			return [2]int64{dst.Batch[col], set.Edge[i]}
		})
	}
}

func compareHops(t *testing.T, what string, counts []int64, want [][][2]int64, pair func(int) [2]int64) {
	t.Helper()
	if len(counts) != len(want) {
		t.Fatalf("%s: %d hops, want %d", what, len(counts), len(want))
	}
	at := 0
	for hop, n := range counts {
		var got [][2]int64
		for range n {
			got, at = append(got, pair(at)), at+1
		}
		slices.SortFunc(got, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
		equal(t, what, got, want[hop])
	}
}

package graph

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
)

// A vector is a case whose result PyG produced. Each wanted list has the sorted
// (batch, id) pairs of one hop.
type vector struct {
	Mode      string                  `json:"mode"`
	NumNodes  map[string]int64        `json:"num_nodes"`
	Edges     map[string][][2]int64   `json:"edges"`
	Seeds     []int64                 `json:"seeds"`
	Fanout    map[string][]int        `json:"fanout"`
	WantNodes map[string][][][2]int64 `json:"want_nodes"`
	WantEdges map[string][][][2]int64 `json:"want_edges"`
}

func TestVectors(t *testing.T) {
	const relation = "node:edge:node"
	db, ran := newDB(t), 0
	for line := range bytes.Lines(must(os.ReadFile("testdata/vectors.jsonl"))) {
		var v vector
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		opts, ok := map[string]SampleOptions{"directional": {}, "disjoint": {Disjoint: true}, "induced": {Subgraph: Induced}}[v.Mode]
		if !ok || len(v.Edges) > 1 {
			continue
		}
		ran++
		opts.Fanout = v.Fanout[relation]
		g := create(t, db, FromSeq(func(yield func(int64, int64) bool) {
			for _, e := range v.Edges[relation] {
				yield(e[0], e[1])
			}
		}), BuildOptions{NumNodes: v.NumNodes["node"]})
		s := must(g.Sample(t.Context(), v.Seeds, opts))

		batch := s.Batch
		if !opts.Disjoint {
			batch = make([]int64, len(s.Node))
		}
		compareHops(t, "nodes", s.NodesPerHop, v.WantNodes["node"], func(i int) [2]int64 { return [2]int64{batch[i], s.Node[i]} })
		compareHops(t, "edges", s.EdgesPerHop, v.WantEdges[relation], func(i int) [2]int64 {
			if ends := [2]int64{s.Node[s.Row[i]], s.Node[s.Col[i]]}; ends != v.Edges[relation][s.Edge[i]] {
				t.Fatalf("edge %d runs between %v", s.Edge[i], ends)
			}
			return [2]int64{batch[s.Col[i]], s.Edge[i]}
		})
	}
	if ran != 36 {
		t.Errorf("ran %d vectors, want 36", ran)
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

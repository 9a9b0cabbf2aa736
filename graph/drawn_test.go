package graph

import (
	"slices"
	"testing"
)

// wantDrawnFrom checks a plain directional sample, drawn without replacement,
// against the list of the graph's edges. Only the choice of edges is taken from s.
func wantDrawnFrom(t *testing.T, s *Sample, src, dst []int64, undirected bool, seeds []int64, fanout []int) {
	t.Helper()
	nodes := NodeSet{Type: defaultType.Src, Node: slices.Clone(seeds), PerHop: []int64{int64(len(seeds))}}
	edges := EdgeSet{Type: defaultType}
	drawn, frontier := s.Edges[0].Edge, 0
	for _, k := range fanout {
		met, before := len(nodes.Node), len(edges.Edge)
		for ; frontier < met; frontier++ {
			neighbours := map[int64]int64{} // by edge id
			for id := range src {
				if dst[id] == nodes.Node[frontier] {
					neighbours[int64(id)] = src[id]
				} else if undirected && src[id] == nodes.Node[frontier] {
					neighbours[int64(id)] = dst[id]
				}
			}
			for range min(k, len(neighbours)) {
				if len(edges.Edge) == len(drawn) {
					t.Fatalf("node %d has too few edges", nodes.Node[frontier])
				}
				id := drawn[len(edges.Edge)]
				neighbour, ok := neighbours[id]
				if !ok {
					t.Fatalf("edge %d is drawn twice for node %d, or does not point to it", id, nodes.Node[frontier])
				}
				delete(neighbours, id)
				if !slices.Contains(nodes.Node, neighbour) {
					nodes.Node = append(nodes.Node, neighbour)
				}
				edges.Row = append(edges.Row, int64(slices.Index(nodes.Node, neighbour)))
				edges.Col, edges.Edge = append(edges.Col, int64(frontier)), append(edges.Edge, id)
			}
		}
		nodes.PerHop = append(nodes.PerHop, int64(len(nodes.Node)-met))
		edges.PerHop = append(edges.PerHop, int64(len(edges.Edge)-before))
	}
	sameSample(t, "sample", s, &Sample{Nodes: []NodeSet{nodes}, Edges: []EdgeSet{edges}})
}

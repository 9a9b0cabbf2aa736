package graph

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// A model is a graph as a plain list of edges.
type model []modelEdge

type modelEdge struct{ src, dst, id int64 }

func newModel(src, dst []int64, undirected bool) (m model) {
	for i := range src {
		m = append(m, modelEdge{src[i], dst[i], int64(i)})
		if undirected && src[i] != dst[i] {
			m = append(m, modelEdge{dst[i], src[i], int64(i)})
		}
	}
	return m
}

func (m model) into(node int64) model {
	return slices.DeleteFunc(slices.Clone(m), func(e modelEdge) bool { return e.dst != node })
}

// A triple is one edge of a sample.
type triple struct{ col, row, id int64 }

func triples(s *Sample) (list []triple) {
	for i := range s.Edge {
		list = append(list, triple{s.Col[i], s.Row[i], s.Edge[i]})
	}
	return list
}

func compareTriples(a, b triple) int {
	return cmp.Or(cmp.Compare(a.col, b.col), cmp.Compare(a.row, b.row), cmp.Compare(a.id, b.id))
}

func batchOf(s *Sample, place int64) int64 {
	if len(s.Batch) == 0 {
		return 0
	}
	return s.Batch[place]
}

// replay rebuilds a directional sample from its drawn edge ids alone, checking
// that each node's draws are allowed.
func (m model) replay(t *testing.T, seeds []int64, opts SampleOptions, drawn []int64) *Sample {
	t.Helper()
	s := &Sample{NodesPerHop: []int64{int64(len(seeds))}}
	places := map[[2]int64]int64{}
	meet := func(batch, node int64, isSeed bool) int64 {
		_, met := places[[2]int64{batch, node}]
		if !met {
			places[[2]int64{batch, node}] = int64(len(s.Node))
		}
		if !met || isSeed {
			if s.Node = append(s.Node, node); opts.Disjoint {
				s.Batch = append(s.Batch, batch)
			}
		}
		return places[[2]int64{batch, node}]
	}
	for i, seed := range seeds {
		if !opts.Disjoint {
			i = 0
		}
		meet(int64(i), seed, true)
	}
	next := int64(0)
	for _, fanout := range opts.Fanout {
		nodes, edges := int64(len(s.Node)), len(s.Edge)
		for ; next < nodes; next++ {
			left := m.into(s.Node[next])
			k, replace := min(fanout, len(left)), opts.Replace && fanout != All
			if fanout == All {
				k = len(left)
			} else if replace && k > 0 {
				k = fanout
			}
			for range k {
				i := slices.IndexFunc(left, func(e modelEdge) bool { return len(s.Edge) < len(drawn) && e.id == drawn[len(s.Edge)] })
				if i < 0 {
					t.Fatalf("%+v: draw %d is not an edge that node %d had left", opts, len(s.Edge), s.Node[next])
				}
				s.Row, s.Col, s.Edge = append(s.Row, meet(batchOf(s, next), left[i].src, false)), append(s.Col, next), append(s.Edge, left[i].id)
				if !replace {
					left = slices.Delete(left, i, i+1)
				}
			}
		}
		s.NodesPerHop = append(s.NodesPerHop, int64(len(s.Node))-nodes)
		s.EdgesPerHop = append(s.EdgesPerHop, int64(len(s.Edge)-edges))
	}
	return s
}

func (m model) induced(s *Sample) (list []triple) {
	for col, node := range s.Node {
		for _, e := range m.into(node) {
			for row := range int64(len(s.Node)) {
				if s.Node[row] == e.src && batchOf(s, row) == batchOf(s, int64(col)) {
					list = append(list, triple{int64(col), row, e.id})
					break
				}
			}
		}
	}
	slices.SortFunc(list, compareTriples)
	return list
}

func bidirectional(s *Sample) []triple {
	list := triples(s)
	for _, e := range triples(s) {
		list = append(list, triple{e.row, e.col, e.id})
	}
	byPair := func(a, b triple) int { return compareTriples(triple{a.col, a.row, 0}, triple{b.col, b.row, 0}) }
	slices.SortStableFunc(list, byPair)
	return slices.CompactFunc(list, func(a, b triple) bool { return byPair(a, b) == 0 })
}

func TestSamplesAgreeWithABruteForceModel(t *testing.T) {
	db := newDB(t)
	for seed := range uint64(150) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(seed, 0))
			nodes, undirected := 1+r.IntN(40), r.IntN(3) == 0
			src, dst := skewed(r, nodes, r.IntN(200))
			m := newModel(src, dst, undirected)
			g := create(t, db, FromSlices(src, dst), BuildOptions{NumNodes: int64(nodes), Undirected: undirected, runWords: 2 + r.IntN(300)})
			g.nodes.hashed = r.IntN(2) == 0
			seeds, _ := skewed(r, nodes, r.IntN(6))
			fanout := make([]int, r.IntN(4))
			for i := range fanout {
				fanout[i] = r.IntN(7) - 1
			}
			everyMode(fanout, r.Uint64(), func(opts SampleOptions) {
				got := must(g.Sample(t.Context(), seeds, opts))
				subgraph := opts.Subgraph
				opts.Subgraph = Directional
				want := m.replay(t, seeds, opts, must(g.Sample(t.Context(), seeds, opts)).Edge)
				if subgraph == Directional {
					sameSample(t, "directional", got, want)
					return
				}
				equal(t, "nodes", got.Node, want.Node)
				equal(t, "count", got.EdgesPerHop, []int64{int64(len(got.Edge))})
				if subgraph == Bidirectional {
					equal(t, "bidirectional", triples(got), bidirectional(want))
				} else {
					equal(t, "induced", slices.SortedFunc(slices.Values(triples(got)), compareTriples), m.induced(want))
				}
			})
		})
	}
}

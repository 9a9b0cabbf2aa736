package graph

import (
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
)

// Each input here makes another sampler go wrong.

// alwaysDraws wants the same sorted edges for node 0 from every seed.
func alwaysDraws(t *testing.T, g *Graph, times []int64, opts SampleOptions, want ...int64) {
	t.Helper()
	for opts.Seed = range uint64(200) {
		s := must(g.Sample(t.Context(), Nodes{IDs: []int64{0}, Times: times}, opts))
		equal(t, "edges", slices.Sorted(slices.Values(s.Edges[0].Edge)), want)
	}
}

func TestNewNeighboursDoNotUseUpTheFanout(t *testing.T) {
	g := create(t, newDB(t), star(4), BuildOptions{Nodes: map[string]NodeOptions{"": {Times: []int64{5, 1, 2, 9, 9}}}})
	alwaysDraws(t, g, []int64{5}, SampleOptions{Fanout: []int{2}}, 0, 1)
	alwaysDraws(t, g, nil, SampleOptions{Fanout: []int{2}}, 0, 1)
}

func TestReplacementEndsWhenEveryNeighbourIsTooNew(t *testing.T) {
	db, opts := newDB(t), SampleOptions{Fanout: []int{3, 3}, Replace: true}
	alwaysDraws(t, create(t, db, star(1), BuildOptions{Nodes: map[string]NodeOptions{"": {Times: []int64{5, 9}}}}), []int64{5}, opts)
	alwaysDraws(t, create(t, db, star(1).WithTimes([]int64{9}), BuildOptions{}), []int64{5}, opts)
}

func TestUnsortedTimesLeakNoEdge(t *testing.T) {
	g := create(t, newDB(t), star(4).WithTimes([]int64{1, 9, 2, 3}), BuildOptions{})
	for _, opts := range []SampleOptions{{Fanout: []int{All}}, {Fanout: []int{3}}, {Fanout: []int{4}}, {Fanout: []int{3}, Strategy: Last}} {
		alwaysDraws(t, g, []int64{5}, opts, 0, 2, 3)
	}
}

func TestZeroWeightsDoNotFillTheFanout(t *testing.T) {
	db, opts := newDB(t), SampleOptions{Fanout: []int{2}, Weighted: true}
	alwaysDraws(t, create(t, db, star(3).WithWeights([]float32{1, 0, 0}), BuildOptions{}), nil, opts, 0)
	alwaysDraws(t, create(t, db, star(3).WithWeights([]float32{0, 0, 0}), BuildOptions{}), nil, opts)
}

func TestRelationsWhoseNamesJoinAlikeStayApart(t *testing.T) {
	db := newDB(t)
	first, second := EdgeType{Src: "a", Name: "b__c", Dst: "d"}, EdgeType{Src: "a__b", Name: "c", Dst: "d"}
	commitChange(t, db, func(tx *store.Tx) {
		must(Create(t.Context(), tx, "g", star(2), BuildOptions{Type: first}))
		must(Append(t.Context(), tx, "g", star(3), BuildOptions{Type: second}))
	})
	s := must(openHead(t, db).Sample(t.Context(), Nodes{Type: "d", IDs: []int64{0}}, SampleOptions{Fanouts: map[EdgeType][]int{first: {2}, second: {3}}}))
	sameSample(t, "edges", &Sample{Edges: s.Edges}, &Sample{Edges: []EdgeSet{
		{Type: first, Row: []int64{0, 1}, Col: []int64{0, 0}, Edge: []int64{0, 1}, PerHop: []int64{2}},
		{Type: second, Row: []int64{0, 1, 2}, Col: []int64{0, 0, 0}, Edge: []int64{0, 1, 2}, PerHop: []int64{3}},
	}})
}

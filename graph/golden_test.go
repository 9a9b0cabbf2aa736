package graph

import (
	"crypto/sha256"
	"fmt"
	"testing"
)

// The draws are a promise to users. If this fails, their batches have changed.
func TestGoldenDraws(t *testing.T) {
	const nodes = 20000
	var src, dst []int64
	for i := range int64(100000) { // node 0 is a hub
		src, dst = append(src, i*7919%nodes), append(dst, i*i%nodes*min(i%10, 1))
	}
	g := create(t, newDB(t), FromSlices(src, dst), BuildOptions{})
	s := must(g.Sample(t.Context(), Nodes{IDs: []int64{0, 1}}, SampleOptions{Fanout: []int{3}, Seed: 7}))
	equal(t, "edges", s.Edges[0].Edge, []int64{44220, 92350, 9850, 20001, 79999, 80001})

	sum := sha256.New()
	everyMode([]int{5, 3, 2}, 7, func(opts SampleOptions) {
		s := must(g.Sample(t.Context(), Nodes{IDs: []int64{0, 1, 4, 4, 9}}, opts))
		fmt.Fprintln(sum, s.Nodes[0].Node, s.Nodes[0].Batch, s.Edges[0].Row, s.Edges[0].Col, s.Edges[0].Edge, s.Nodes[0].PerHop, s.Edges[0].PerHop)
	})
	if got, want := fmt.Sprintf("%.12x", sum.Sum(nil)), "03ce950c203a19badda6bad4"; got != want {
		t.Errorf("the samples hash to %s, want %s", got, want)
	}
}

// The same promise holds for types, times, weights and links.
func TestGoldenDrawsOfEveryKind(t *testing.T) {
	g := largeShop(t, newDB(t))
	users, items, times := []int64{7, 7, 2999}, []int64{0, 5, 199}, []int64{900, 400, 650}
	untimed := Mixed{{Type: "item", IDs: items}, {Type: "user", IDs: users}}
	timed := Mixed{{Type: "item", IDs: items, Times: times}, {Type: "user", IDs: users}}
	links := func(times []int64, n Negatives) Links {
		return Links{Type: shopBuys, Src: users, Dst: items, Times: times, Negatives: n, Exclude: n.Checked}
	}
	for _, c := range []struct {
		name  string
		seeds Seeds
		opts  SampleOptions
		hash  string
	}{
		{"hetero", untimed, SampleOptions{IgnoreTime: true, Fanouts: map[EdgeType][]int{shopFollows: {1, 2}}}, "4d714073c720e765a6e91c80"},
		{"temporal", timed, SampleOptions{}, "6232a8f5428ea97f7ea0a14d"},
		{"window", timed, SampleOptions{Before: true, Window: 200}, "df34ec0d10e7b57ec44c4917"},
		{"last", timed, SampleOptions{Strategy: Last}, "53b97a6efb676be8d18083e4"},
		{"weighted", untimed, SampleOptions{IgnoreTime: true, Weighted: true}, "e8311ad509c329f55f76d012"},
		{"weighted and temporal", timed, SampleOptions{Weighted: true}, "6906eb56d92d3411f6b5f9f8"},
		{"binary links", links(nil, Negatives{Amount: 1.5}), SampleOptions{IgnoreTime: true}, "b0e2d63cab0667ff40a2737d"},
		{"checked triplets", links(nil, Negatives{Amount: 2, Triplet: true, Checked: true}), SampleOptions{IgnoreTime: true}, "aa67317ff598c1ce283bb71f"},
		{"temporal links", links(times, Negatives{Amount: 2, Checked: true}), SampleOptions{}, "39761aa87f297f2ae8916e04"},
	} {
		sum := sha256.New()
		everyMode([]int{5, 3}, 7, func(mode SampleOptions) {
			opts := c.opts
			opts.Fanout, opts.Seed, opts.EdgeTimes = mode.Fanout, mode.Seed, true
			opts.Subgraph, opts.Replace, opts.Disjoint = mode.Subgraph, mode.Replace, mode.Disjoint
			s := must(g.Sample(t.Context(), c.seeds, opts))
			for _, set := range s.Nodes {
				fmt.Fprintln(sum, set.Type, set.Node, set.Batch, set.PerHop)
			}
			for _, set := range s.Edges {
				fmt.Fprintln(sum, set.Type, set.Row, set.Col, set.Edge, set.Time, set.PerHop)
			}
			fmt.Fprintln(sum, s.Times, s.Links.Src, s.Links.Dst, s.Links.NegativeDst)
		})
		if got := fmt.Sprintf("%.12x", sum.Sum(nil)); got != c.hash {
			t.Errorf("%s: the samples hash to %s, want %s", c.name, got, c.hash)
		}
	}
}

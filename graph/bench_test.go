package graph

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// These are for profiling. "make bench" compares with the peers.

func BenchmarkSample(b *testing.B) {
	const nodes = 1_000_000
	r := rand.New(rand.NewPCG(1, 1))
	src, dst := skewed(r, nodes, 20*nodes)
	g := create(b, newDB(b), FromSlices(src, dst), BuildOptions{})
	everyMode([]int{15, 10, 5}, 0, func(opts SampleOptions) {
		b.Run(fmt.Sprintf("%v/replace=%v/disjoint=%v", opts.Subgraph, opts.Replace, opts.Disjoint), func(b *testing.B) {
			b.ReportAllocs()
			var out Sample
			for b.Loop() {
				opts.Seed++
				if err := g.SampleInto(b.Context(), &out, Nodes{IDs: src[opts.Seed*1024%nodes:][:1024]}, opts); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(out.Edges[0].Edge)), "edges/op")
		})
	})
}

func BenchmarkCreate(b *testing.B) {
	src, dst := skewed(rand.New(rand.NewPCG(1, 1)), 400_000, 10_000_000)
	db := newDB(b)
	for b.Loop() {
		must(tryCreate(b.Context(), db, FromSlices(src, dst), BuildOptions{Overwrite: true}))
	}
}

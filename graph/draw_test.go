package graph

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/engine/rng"
	"github.com/ladle/ladle/internal/testing/chisq"
)

// subsetsAreUniform tests draws of k out of n, given end to end.
func subsetsAreUniform(draws []int64, n, k int) error {
	counts, weights := map[uint]int{}, map[uint]float64{}
	for set := range uint(1) << n {
		if bits.OnesCount(set) == k {
			weights[set] = 1
		}
	}
	for draw := range slices.Chunk(draws, k) {
		var set uint
		for _, rank := range draw {
			set |= 1 << rank
		}
		counts[set]++
	}
	return chisq.Test(counts, weights)
}

func TestEverySubsetIsEquallyLikely(t *testing.T) {
	db := newDB(t)
	for _, c := range [][2]int{{2, 1}, {4, 2}, {7, 3}, {9, 8}, {12, 5}} {
		n, k := c[0], c[1]
		g := create(t, db, star(n), BuildOptions{})
		// Across the places of one batch, and across consecutive seeds.
		s := must(g.Sample(t.Context(), Nodes{IDs: make([]int64, 60000)}, SampleOptions{Fanout: []int{k}, Seed: 1}))
		var bySeed []int64
		for seed := range uint64(10000) {
			bySeed = append(bySeed, must(g.Sample(t.Context(), Nodes{IDs: []int64{0}}, SampleOptions{Fanout: []int{k}, Seed: seed})).Edges[0].Edge...)
		}
		for _, draws := range [][]int64{s.Edges[0].Edge, bySeed} {
			if err := subsetsAreUniform(draws, n, k); err != nil {
				t.Errorf("%d of %d: %v", k, n, err)
			}
		}
	}
}

// torch_sparse runs Floyd's method with a bound that is one too small.
func TestTheTestRejectsFloydOffByOne(t *testing.T) {
	for _, c := range [][2]int{{2, 1}, {4, 2}, {12, 5}} {
		for _, short := range []int{0, 1} {
			n, k, r := c[0], c[1], rand.New(rand.NewPCG(1, 1))
			var draws []int64
			for range 10000 {
				for top, first := n-k, len(draws); top < n; top++ {
					rank := int64(r.IntN(top + 1 - short))
					if slices.Contains(draws[first:], rank) {
						rank = int64(top)
					}
					draws = append(draws, rank)
				}
			}
			if err := subsetsAreUniform(draws, n, k); (err != nil) != (short == 1) {
				t.Errorf("%d of %d with a bound %d short: %v", k, n, short, err)
			}
		}
	}
}

func TestAHubIsUniformOverAllItsEdges(t *testing.T) {
	const degree = 40000
	g := create(t, newDB(t), star(degree), BuildOptions{})
	for _, replace := range []bool{false, true} {
		counts := map[int64]int{}
		for _, edge := range must(g.Sample(t.Context(), Nodes{IDs: make([]int64, 80000)}, SampleOptions{Fanout: []int{10}, Replace: replace})).Edges[0].Edge {
			counts[edge]++
		}
		if err := chisq.Test(counts, chisq.Uniform(degree)); err != nil {
			t.Errorf("replace %v: %v", replace, err)
		}
	}
}

func TestDrawsAreIndependent(t *testing.T) {
	// Nodes 0 and 1 both have the neighbours 2 to 5, and so has each of those.
	var src, dst []int64
	for i := range int64(24) {
		src, dst = append(src, 2+i%4), append(dst, i/4)
	}
	g := create(t, newDB(t), FromSlices(src, dst), BuildOptions{})
	for name, c := range map[string]struct {
		seeds []int64
		opts  SampleOptions
	}{
		"of one node, with replacement": {[]int64{0}, SampleOptions{Fanout: []int{2}, Replace: true}},
		"of two seeds":                  {[]int64{0, 1}, SampleOptions{Fanout: []int{1}}},
		"of a repeated seed":            {[]int64{0, 0}, SampleOptions{Fanout: []int{1}}},
		"of two hops":                   {[]int64{0}, SampleOptions{Fanout: []int{1, 1}}},
	} {
		counts := map[int64]int{}
		for c.opts.Seed = range uint64(8000) {
			s := must(g.Sample(t.Context(), Nodes{IDs: c.seeds}, c.opts))
			counts[s.Edges[0].Edge[0]%4*4+s.Edges[0].Edge[1]%4]++
		}
		if err := chisq.Test(counts, chisq.Uniform(16)); err != nil {
			t.Errorf("draws %s: %v", name, err)
		}
	}
}

func TestHubsDrawAsOtherNodesDo(t *testing.T) {
	var d picker
	r := rand.New(rand.NewPCG(4, 4))
	for i := range 70000 { // past the wrap of the marks
		n := 2 + r.Uint64N([]uint64{20, markedRanks - 1}[i%2])
		k, stream := 1+r.Uint64N(min(n-1, 12)), rng.Stream(r.Uint64())
		got, want := make([]int64, k), make([]int64, k)
		d.drawSubset(stream, 5, n, got)
		d.drawLargeSubset(stream, 5, n, want)
		equal(t, "ranks", got, want)
	}
}

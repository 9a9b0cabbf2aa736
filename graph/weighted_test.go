package graph

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/engine/rng"
	"github.com/ladle/ladle/internal/testing/chisq"
	"github.com/ladle/ladle/store"
)

// countPairs draws two edges for node 0 many times, and counts each ordered pair.
func countPairs(t *testing.T, g *Graph, time []int64, opts SampleOptions) map[[2]int64]int {
	const n = 30000
	opts.Fanout, opts.Seed = []int{2}, 7
	edges := must(g.Sample(t.Context(), Nodes{IDs: make([]int64, n), Times: slices.Repeat(time, n)}, opts)).Edges[0].Edge
	equal(t, "edges", []int{len(edges)}, []int{2 * n})
	counts := map[[2]int64]int{}
	for pair := range slices.Chunk(edges, 2) {
		if !opts.Weighted && !opts.Replace { // a uniform subset has no order
			slices.Sort(pair)
		}
		counts[[2]int64(pair)]++
	}
	return counts
}

// pairOdds gives the chance of each pair of successive draws.
func pairOdds(weights map[int64]float64, replace bool) map[[2]int64]float64 {
	var total float64
	for _, w := range weights {
		total += w
	}
	odds := map[[2]int64]float64{}
	for a, first := range weights {
		for b, second := range weights {
			if replace {
				odds[[2]int64{a, b}] = first * second
			} else if a != b {
				odds[[2]int64{a, b}] = first * second / (total - first)
			}
		}
	}
	return odds
}

func TestTemporalDrawsAreUniformAmongTheEligible(t *testing.T) {
	g := create(t, newDB(t), star(9).WithTimes([]int64{9, 5, 1, 5, 7, 2, 3, 6, 4}), BuildOptions{})
	for name, c := range map[string]struct {
		opts     SampleOptions
		eligible []int64
	}{
		"up to":       {SampleOptions{}, []int64{1, 2, 3, 5, 6, 8}},
		"before":      {SampleOptions{Before: true}, []int64{2, 5, 6, 8}},
		"window":      {SampleOptions{Window: 2}, []int64{1, 3, 6, 8}},
		"replacement": {SampleOptions{Replace: true}, []int64{1, 2, 3, 5, 6, 8}},
		"last":        {SampleOptions{Replace: true, Strategy: Last}, []int64{1, 3}},
	} {
		odds := map[[2]int64]float64{}
		for _, a := range c.eligible {
			for _, b := range c.eligible {
				if a < b || c.opts.Replace {
					odds[[2]int64{a, b}] = 1
				}
			}
		}
		if err := chisq.Test(countPairs(t, g, []int64{5}, c.opts), odds); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// The edges that can be drawn lie among many that have no weight or come too late.
// Some were appended, and a heavy one was deleted.
func TestWeightedDrawsAreSuccessiveAndInProportion(t *testing.T) {
	for _, degree := range []int{12, 4 * maxSmallColumn} {
		weights, times := make([]float32, degree), make([]int64, degree)
		want := map[int64]float64{int64(degree): 3}
		for i := range degree {
			if times[i] = int64(i % 3); times[i] == 2 {
				weights[i] = 50
			}
		}
		for i, w := range []float32{0.5, 1, 2, 11} {
			at := i * degree / 4
			weights[at], times[at], want[int64(at)] = w, int64(i%2), float64(w)
		}
		weights[1] = 1000
		db := newDB(t)
		create(t, db, star(degree).WithTimes(times).WithWeights(weights), BuildOptions{})
		must(db.Update(t.Context(), "", func(tx *store.Tx) error {
			must(Append(t.Context(), tx, "g", star(1).WithTimes([]int64{0}).WithWeights([]float32{3}), BuildOptions{}))
			_, err := DeleteEdgeIDs(t.Context(), tx, "g", []int64{1}, DeleteOptions{})
			return err
		}))
		for _, replace := range []bool{false, true} {
			counts := countPairs(t, openHead(t, db), []int64{1}, SampleOptions{Weighted: true, Replace: replace})
			if err := chisq.Test(counts, pairOdds(want, replace)); err != nil {
				t.Errorf("degree %d, replace %v: %v", degree, replace, err)
			}
		}
	}
}

func TestAHugeWeightHidesNoSmallOne(t *testing.T) {
	g := create(t, newDB(t), star(4).WithWeights([]float32{1e-44, math.MaxFloat32, 0, 3 * 1e-44}), BuildOptions{})
	odds := map[[2]int64]float64{{1, 0}: 1, {1, 3}: 3}
	if err := chisq.Test(countPairs(t, g, nil, SampleOptions{Weighted: true}), odds); err != nil {
		t.Error(err)
	}
}

func TestBothWaysOfWeighingPickTheSameEdges(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	weights := make([]float32, maxSmallColumn)
	for i := range weights {
		weights[i] = float32(r.IntN(4)) * float32(math.Exp(r.Float64()*8))
	}
	g := create(t, newDB(t), star(len(weights)).WithWeights(weights), BuildOptions{})
	whole := layout{runs: []run{{}, {rank: maxSmallColumn}}}
	err := g.read(func() error {
		var w weightedPicker
		edges := g.relations[0].reader()
		for seed := range rng.Stream(500) {
			lo, replace := r.Int64N(maxSmallColumn), chance(r, 3)
			hi, k := lo+1+r.Int64N(maxSmallColumn-lo), 1+r.IntN(pick(r, 10, 400))
			narrow, wide := make([]int64, k), make([]int64, k)
			if !w.scale(edges, whole, lo, hi) {
				return fmt.Errorf("the weights from %d to %d do not fit a word", lo, hi)
			}
			narrow = narrow[:w.drawSmall(seed, lo, replace, narrow)]
			w.index.set(edges, whole)
			equal(t, "ranks", wide[:w.drawLarge(seed, lo, hi, replace, wide)], narrow)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

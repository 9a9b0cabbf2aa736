package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
)

func TestLoaderResumesAfterReopeningAndOverwriting(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 7))
	src, dst := skewed(r, 500, 6000)
	nodes, sample := src[:100], SampleOptions{Fanout: []int{4, 3}}
	opts := loader.Options{BatchSize: 16, Shuffle: true, Seed: 9, Workers: 3}
	db := newDB(t)
	l := must(create(t, db, FromSlices(src, dst), BuildOptions{}).NewLoader(t.Context(), Nodes{IDs: nodes}, sample, opts))

	var want []Batch
	var saved loader.State
	for batch, err := range l.Epoch(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		for i, input := range batch.Input {
			if batch.Nodes[0].Node[i] != nodes[input] {
				t.Fatalf("seed %d is node %d, not input %d", i, batch.Nodes[0].Node[i], input)
			}
		}
		wantDrawnFrom(t, &batch.Sample, src, dst, false, batch.Nodes[0].Node[:len(batch.Input)], sample.Fanout)
		if want = append(want, Batch{Input: slices.Clone(batch.Input)}); len(want) == 3 {
			saved = l.State()
		}
		want[len(want)-1].Edges = []EdgeSet{{Edge: slices.Clone(batch.Edges[0].Edge)}}
	}
	replaced := create(t, db, FromSlices(dst, src), BuildOptions{})
	wantError(t, must(replaced.NewLoader(t.Context(), Nodes{IDs: nodes}, sample, opts)).Resume(saved), store.ErrInvalid, "belongs to version 1")
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}

	db = must(store.Open(t.Context(), db.Path(), store.Options{ReadOnly: true}))
	defer db.Close()
	opts.Workers = 1
	l = must(must(Open(must(db.SnapshotAt(saved.Version)), "g")).NewLoader(t.Context(), Nodes{IDs: nodes}, sample, opts))
	if err := l.Resume(saved); err != nil {
		t.Fatal(err)
	}
	want = want[3:]
	for batch, err := range l.Epoch(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "inputs", batch.Input, want[0].Input)
		equal(t, "edges", batch.Edges[0].Edge, want[0].Edges[0].Edge)
		want = want[1:]
	}
	if len(want) > 0 {
		t.Errorf("%d batches were not repeated", len(want))
	}
}

func TestLoaderRefusesBadRequestsAtOnce(t *testing.T) {
	g := create(t, newDB(t), star(2), BuildOptions{})
	_, err := g.NewLoader(t.Context(), Nodes{IDs: []int64{3}}, SampleOptions{}, loader.Options{})
	wantError(t, err, store.ErrNotFound, "no node 3")
	_, err = g.NewLoader(t.Context(), Nodes{}, SampleOptions{Seed: 1}, loader.Options{})
	wantError(t, err, store.ErrInvalid, "loader.Options")
	_, err = g.NewLoader(t.Context(), Nodes{}, SampleOptions{Fanout: []int{-2}}, loader.Options{})
	wantError(t, err, store.ErrInvalid, "fan-out")
}

// eachBatchOnce runs an epoch, which must hold each of n inputs once.
func eachBatchOnce(t *testing.T, l *loader.Loader[Batch], n int, fn func(*Batch)) {
	t.Helper()
	seen := make([]int, n)
	for batch, err := range l.Epoch(t.Context()) {
		if err != nil {
			t.Fatal(err)
		}
		for _, input := range batch.Input {
			seen[input]++
		}
		fn(batch)
	}
	equal(t, "uses of each input", seen, slices.Repeat([]int{1}, n))
}

var shuffledThrees = loader.Options{BatchSize: 3, Shuffle: true, Seed: 1, Workers: 2}

func TestLoaderOverMixedSeeds(t *testing.T) {
	g, opts := smallShop(t, newDB(t)), SampleOptions{Fanout: []int{All, All}}
	seeds := Mixed{{Type: "item", IDs: []int64{3, 0, 0}, Times: []int64{30, 12, 15}}, {Type: "user"}, {Type: "item", IDs: []int64{1}}}
	l := must(g.NewLoader(t.Context(), seeds, opts, shuffledThrees))
	clear(seeds[0].IDs) // the loader has its own copy
	clear(seeds[0].Times)

	types := []string{"item", "item", "item", "user", "user", "user", "user", "user", "item"}
	ids, times := []int64{3, 0, 0, 0, 1, 2, 3, 4, 1}, []int64{30, 12, 15, 1, 4, 13, 8, 9, 14}
	eachBatchOnce(t, l, len(ids), func(b *Batch) {
		var same Mixed
		for _, i := range b.Input {
			same = append(same, Nodes{Type: types[i], IDs: ids[i : i+1], Times: times[i : i+1]})
		}
		sameSample(t, "batch", &b.Sample, must(g.Sample(t.Context(), same, opts)))
	})
}

func TestLoaderOverLinks(t *testing.T) {
	g, opts := smallShop(t, newDB(t)), SampleOptions{Fanout: []int{All, All}}
	live := Links{Src: []int64{0, 2, 0, 3, 1, 4, 4}, Dst: []int64{0, 0, 1, 2, 1, 0, 3}, Times: []int64{15, 12, 30, 21, 12, 13, 26}}
	given := Links{Src: []int64{4, 1, 1, 2}, Dst: []int64{1, 0, 0, 3}, Times: []int64{50, 12, 20, 25}}
	for _, c := range []struct{ seeds, want Links }{{Links{}, live}, {given, given}} {
		c.seeds.Type, c.seeds.Exclude = shopBuys, true
		eachBatchOnce(t, must(g.NewLoader(t.Context(), c.seeds, opts, shuffledThrees)), len(c.want.Src), func(b *Batch) {
			same := Links{Type: shopBuys, Exclude: true}
			for _, i := range b.Input {
				same.Src, same.Dst, same.Times = append(same.Src, c.want.Src[i]), append(same.Dst, c.want.Dst[i]), append(same.Times, c.want.Times[i])
			}
			sameSample(t, "batch", &b.Sample, must(g.Sample(t.Context(), same, opts)))
		})
	}
}

func TestALoadersNegativesDoNotDependOnItsWorkers(t *testing.T) {
	g := smallShop(t, newDB(t))
	links := Links{Type: shopBuys, Negatives: Negatives{Amount: 1.5}}
	var epochs [2][]string
	for i := range epochs {
		opts := shuffledThrees
		opts.Workers = 1 + 2*i
		eachBatchOnce(t, must(g.NewLoader(t.Context(), links, SampleOptions{Fanout: []int{1, 1}}, opts)), 7, func(b *Batch) {
			if n := len(b.Input); b.Links.Positives != n || len(b.Links.Src) != n+(3*n+1)/2 {
				t.Errorf("%d inputs gave %+v", n, b.Links)
			}
			epochs[i] = append(epochs[i], fmt.Sprint(b.Input, b.Sample))
		})
	}
	equal(t, "batches", epochs[1], epochs[0])
}

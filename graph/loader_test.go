package graph

import (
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

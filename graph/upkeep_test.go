package graph

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestBatchesOutlastGCCompactionAndForking(t *testing.T) {
	const nodes, edges = 2000, 40_000
	ctx, db, r := t.Context(), newDB(t), rand.New(rand.NewPCG(4, 0))
	replace := func() {
		must(tryCreate(ctx, db, FromSlices(skewed(r, nodes, edges)), BuildOptions{Overwrite: true, NumNodes: nodes}))
	}
	draw := func(g *Graph, seed int) string {
		s, err := g.Sample(ctx, Nodes{IDs: []int64{0, 1, int64(seed * 100)}}, SampleOptions{Fanout: []int{10, 5}, Seed: uint64(seed)})
		return fmt.Sprintf("%+v %v", s, err)
	}
	replace()
	replace()
	must(db.Update(ctx, "", func(tx *store.Tx) error {
		must(Append(ctx, tx, "g", FromSlices(skewed(r, nodes, 500)), BuildOptions{}))
		must(DeleteEdgeIDs(ctx, tx, "g", []int64{0, 7, edges + 1}, DeleteOptions{}))
		return nil
	}))
	snap := must(db.Snapshot())
	defer snap.Close()
	g, untouched := must(Open(snap, "g")), must(Open(snap, "g"))
	want := make([]string, 16)
	for seed := range want {
		if want[seed] = draw(g, seed); !strings.HasSuffix(want[seed], "<nil>") {
			t.Fatal(want[seed])
		}
	}
	verify := func(what string, g *Graph) {
		for seed := range want {
			if got := draw(g, seed); got != want[seed] {
				t.Errorf("%s: batch %d became %.300s", what, seed, got)
			}
		}
	}

	var wg sync.WaitGroup
	drawing, stop := context.WithCancel(ctx)
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		for drawing.Err() == nil && !t.Failed() {
			verify("meanwhile", g)
		}
	})
	reused := false
	for round := range 8 {
		must(db.GC(ctx, store.GCOptions{KeepLast: 1}))
		before := must(db.Usage(ctx))
		replace()
		reused = reused || must(db.Usage(ctx)).FreeBytes < before.FreeBytes-edges
		if verify("after an import", g); round%4 == 3 {
			must(db.Compact(ctx))
			verify("opened after compacting", must(Open(snap, "g")))
		}
	}
	if !reused {
		t.Error("no import took the pages that gc had freed")
	}
	verify("first read at the end", untouched)

	path := filepath.Join(t.TempDir(), "fork.ladle")
	must(snap.Fork(ctx, path, store.BackupOptions{}))
	fork := must(store.Open(ctx, path, store.Options{ReadOnly: true}))
	defer fork.Close()
	verify("in the fork", openHead(t, fork))
}

package graph

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
)

func appendEdges(t testing.TB, db *store.DB, edges Source, opts BuildOptions) {
	t.Helper()
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		_, err := Append(t.Context(), tx, "g", edges, opts)
		return err
	}))
}

func deleteIDs(t testing.TB, db *store.DB, ids []int64, sizes tuning) {
	t.Helper()
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		_, err := DeleteEdgeIDs(t.Context(), tx, "g", ids, DeleteOptions{IgnoreMissing: true, tuning: sizes})
		return err
	}))
}

var neverFold = tuning{changes: maxChanges}

func TestVersionsShareWhatHasNotChanged(t *testing.T) {
	r, db := rand.New(rand.NewPCG(1, 1)), newDB(t)
	nodeTimes := map[string]NodeOptions{"": {Times: make([]int64, 1000)}}
	create(t, db, FromSlices(skewed(r, 1000, 5000)), BuildOptions{Undirected: true, Nodes: nodeTimes})
	appendEdges(t, db, FromSlices(skewed(r, 1000, 4*mergeUpTo)), BuildOptions{tuning: neverFold})
	open := func() *Graph {
		g := openHead(t, db)
		links := Links{Src: []int64{0}, Dst: []int64{1}, Times: []int64{0}, Negatives: Negatives{Amount: 1}}
		must(g.Sample(t.Context(), links, SampleOptions{Fanout: []int{2}, EdgePlaces: true}))
		return g
	}
	old := open()
	oldEdges := old.relations[0]
	for step := range int64(2 * foldEvery) {
		switch step % 3 {
		case 0:
			appendEdges(t, db, FromSlices([]int64{step}, []int64{0}), BuildOptions{tuning: neverFold})
		case 1:
			deleteIDs(t, db, []int64{100 * step}, neverFold)
		case 2:
			must(db.Update(t.Context(), "", func(tx *store.Tx) error {
				_, err := AddNodes(t.Context(), tx, "g", NewNodes{Count: 1, Times: []int64{step}})
				return err
			}))
		}
		if step%5 != 0 {
			continue
		}
		g := open()
		edges := g.relations[0]
		layers := edges.overlay.value.layers
		switch {
		case layers[0] != oldEdges.overlay.value.layers[0] || len(layers) > 3:
			t.Fatalf("step %d has built the large layer again, or has too many: %d", step, len(layers))
		case edges.edgeOrder.value.reverses.base == nil || edges.edgeOrder.value.reverses.base != oldEdges.edgeOrder.value.reverses.base:
			t.Fatalf("step %d has read the base's ids again", step)
		case &g.nodeTypes[0].byTime.value.parts[0].nodes[0] != &old.nodeTypes[0].byTime.value.parts[0].nodes[0]:
			t.Fatalf("step %d has sorted the old nodes again", step)
		}
	}
}

// One file keeps its changes in many layers, and another folds at every step. A hub is too large for its weights to be
// read whole, and the changes lie among its edges.
func TestLayersDrawAsABaseDoes(t *testing.T) {
	for seed := range short.Seeds(uint64(8)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			compareLayers(t, rand.New(rand.NewPCG(seed, 5)), seed%2 == 0, seed%4 < 2)
		})
	}
}

func compareLayers(t *testing.T, r *rand.Rand, timed, undirected bool) {
	nodes, ids := 30, 0
	randomEdges := func(n int) Source {
		src, dst := make([]int64, n), make([]int64, n)
		times, weights := make([]int64, n), make([]float32, n)
		for i := range n {
			src[i] = r.Int64N(int64(nodes))
			dst[i] = pick(r, 0, 0, r.Int64N(int64(nodes)))
			times[i] = pick(r, r.Int64N(2000), int64(ids))
			weights[i] = pick(r, 0, 1, r.Float32())
		}
		if timed {
			return FromSlices(src, dst).WithWeights(weights).WithTimes(times)
		}
		return FromSlices(src, dst).WithWeights(weights)
	}
	layered, folded := newDB(t), newDB(t)
	files := map[*store.DB]tuning{layered: neverFold, folded: {changes: -1}}
	first := randomEdges(3 * maxSmallColumn)
	ids = 3 * maxSmallColumn
	for db := range files {
		create(t, db, first, BuildOptions{Undirected: undirected})
	}
	checks := map[store.Version]func(*Graph){}
	deepest := 0
	for step := range 30 {
		n := 1 + r.IntN(1+400>>(step%8))
		if chance(r, 3) {
			deleted := make([]int64, n)
			for i := range deleted {
				deleted[i] = int64(ids - 1 - r.IntN(1+r.IntN(ids)))
			}
			for db, sizes := range files {
				deleteIDs(t, db, deleted, sizes)
			}
		} else {
			nodes += r.IntN(2000) // so that few of them are touched
			edges := randomEdges(n)
			ids += n
			for db, sizes := range files {
				appendEdges(t, db, edges, BuildOptions{tuning: sizes})
			}
		}
		if chance(r, 4) {
			continue
		}
		seeds := Nodes{IDs: []int64{0, r.Int64N(30), 0}}
		opts := SampleOptions{
			Fanout: []int{25, 3}, Weighted: !chance(r, 3), Replace: chance(r, 3), Seed: r.Uint64(),
			EdgeTimes: true, EdgeWeights: true, EdgePlaces: true,
		}
		if timed {
			seeds.Times = []int64{r.Int64N(4000), 4000, 4000}
			opts.Window = pick[int64](r, 0, 3000)
		}
		base := openHead(t, folded)
		want, content := fmt.Sprint(must(base.Sample(t.Context(), seeds, opts))), graphContent(t, base)
		check := func(g *Graph) {
			if got := fmt.Sprint(must(g.Sample(t.Context(), seeds, opts))); got != want || graphContent(t, g) != content {
				t.Errorf("step %d differs:\n got %.2000s\nwant %.2000s", step, got, want)
			}
		}
		g := openLayered(t, layered, []tier{{tail: 300, growth: 1}, {tail: 20}, {}})
		check(g)
		checks[g.Version()] = check
		if r := g.relations[0]; r.changes > 0 {
			deepest = max(deepest, len(r.overlay.value.layers))
		}
	}
	if deepest < 3 {
		t.Errorf("there were at most %d layers", deepest)
	}

	// Old versions are read at once, and in any order.
	var readers sync.WaitGroup
	for version, check := range checks {
		readers.Go(func() {
			snap := must(layered.SnapshotAt(version))
			defer snap.Close()
			check(must(Open(snap, "g")))
		})
	}
	readers.Wait()
}

package graph

import (
	"context"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestRepeatedSeedsInventNoEdges(t *testing.T) {
	g := create(t, newDB(t), FromSlices([]int64{1, 2}, []int64{0, 1}), BuildOptions{})
	sameSample(t, "sample", must(g.Sample(t.Context(), Nodes{IDs: []int64{0, 0}}, SampleOptions{Fanout: []int{All, All}})), &Sample{
		Nodes: []NodeSet{{Type: "node", Node: []int64{0, 0, 1, 2}, PerHop: []int64{2, 1, 1}}},
		Edges: []EdgeSet{{Type: defaultType, Row: []int64{2, 2, 3}, Col: []int64{0, 1, 2}, Edge: []int64{0, 0, 1}, PerHop: []int64{2, 1}}},
	})
}

func TestReplacementWithoutEdges(t *testing.T) {
	g := create(t, newDB(t), FromSlices(nil, nil), BuildOptions{NumNodes: 5})
	sameSample(t, "sample", must(g.Sample(t.Context(), Nodes{IDs: []int64{4, 1}}, SampleOptions{Fanout: []int{3, 3}, Replace: true})), &Sample{
		Nodes: []NodeSet{{Type: "node", Node: []int64{4, 1}, PerHop: []int64{2, 0, 0}}},
		Edges: []EdgeSet{{Type: defaultType, PerHop: []int64{0, 0}}},
	})
}

func TestBadRequests(t *testing.T) {
	g := create(t, newDB(t), star(2), BuildOptions{})
	one := []int{1}
	for _, c := range []struct {
		nodes []int64
		opts  SampleOptions
		class error
		words string
	}{
		{[]int64{0, 5}, SampleOptions{Fanout: one}, store.ErrNotFound, `graph "g" has no node 5: its nodes are 0 to 2`},
		{[]int64{-1}, SampleOptions{Fanout: one}, store.ErrNotFound, "no node -1"},
		{[]int64{0}, SampleOptions{Fanout: []int{1, -2}}, store.ErrInvalid, "hop 2 is -2"},
		{[]int64{0}, SampleOptions{Fanout: make([]int, 1025)}, store.ErrInvalid, "1025 hops"},
		{[]int64{0}, SampleOptions{Subgraph: 3}, store.ErrInvalid, "Subgraph(3)"},
		{[]int64{0}, SampleOptions{Threads: -1}, store.ErrInvalid, "threads"},
		{[]int64{0, 0, 0}, SampleOptions{Fanout: []int{math.MaxInt}, Replace: true}, store.ErrInvalid, "more than 268435456 edges"},
	} {
		out := must(g.Sample(t.Context(), Nodes{IDs: []int64{0}}, SampleOptions{Fanout: one}))
		wantError(t, g.SampleInto(t.Context(), out, Nodes{IDs: c.nodes}, c.opts), c.class, c.words)
		sameSample(t, "after an error", out, &Sample{})
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := g.Sample(ctx, Nodes{IDs: []int64{0}}, SampleOptions{Fanout: one})
	wantError(t, err, context.Canceled, "")
}

// everyMode calls fn with each combination of the options that change a sample.
func everyMode(fanout []int, seed uint64, fn func(SampleOptions)) {
	for subgraph := Directional; subgraph <= Induced; subgraph++ {
		for flags := range 4 {
			fn(SampleOptions{Fanout: fanout, Seed: seed, Subgraph: subgraph, Replace: flags&1 != 0, Disjoint: flags&2 != 0})
		}
	}
}

func TestSampleDependsOnlyOnContentRequestAndSeed(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	src, dst := skewed(r, 5000, 80000)
	seeds, _ := skewed(r, 5000, 400)
	db := newDB(t)
	plain := create(t, db, FromSlices(src, dst), BuildOptions{})
	first := db.Head()
	rebuilt := create(t, db, FromSlices(src, dst), BuildOptions{tuning: tuning{runWords: 9000, pagesPerChunk: 1}})
	hashed := openHead(t, db)
	hashed.nodeTypes[0].hashed = true
	must(db.Rollback(t.Context(), first, store.RollbackOptions{}))
	restored := openHead(t, db)

	var reused Sample
	everyMode([]int{12, 20}, 3, func(opts SampleOptions) {
		want := must(plain.Sample(t.Context(), Nodes{IDs: seeds}, opts))
		for name, g := range map[string]*Graph{"other chunks": rebuilt, "hashed labels": hashed, "rolled back": restored} {
			opts.Threads++
			if err := g.SampleInto(t.Context(), &reused, Nodes{IDs: seeds}, opts); err != nil {
				t.Fatal(err)
			}
			sameSample(t, name, &reused, want)
		}
	})
}

func TestLabelsSurviveTheirCounterWrapping(t *testing.T) {
	src, dst := skewed(rand.New(rand.NewPCG(2, 2)), 300, 3000)
	g := create(t, newDB(t), FromSlices(src, dst), BuildOptions{})
	opts := SampleOptions{Fanout: []int{4, 4}}
	s := &sampler{graph: g, ctx: t.Context(), plan: must(g.plan(t.Context(), opts)), out: new(Sample), labels: make([]labeller, 1)}
	want := must(g.Sample(t.Context(), Nodes{IDs: []int64{1, 2}}, opts))
	for _, next := range []uint32{0, math.MaxUint32 - 2*maxSampleSize, math.MaxUint32 - 3, 0} {
		s.labels[0].next = max(s.labels[0].next, next)
		s.out.reset(g)
		if err := g.object.Read(func() error { return s.run(Nodes{IDs: []int64{1, 2}}) }); err != nil {
			t.Fatal(err)
		}
		sameSample(t, "sample", s.out, want)
	}
}

func TestClosingDuringSamplesIsAnError(t *testing.T) {
	src, dst := skewed(rand.New(rand.NewPCG(3, 3)), 2000, 40000)
	db := newDB(t)
	g := create(t, db, FromSlices(src, dst), BuildOptions{})
	var started, ended sync.WaitGroup
	for range 4 {
		started.Add(1)
		ended.Go(func() {
			for i := 0; ; i++ {
				_, err := g.Sample(t.Context(), Nodes{IDs: src[:200]}, SampleOptions{Fanout: []int{All, All}, Threads: 2})
				if i == 0 {
					started.Done()
				}
				if err != nil {
					wantError(t, err, store.ErrClosed, "")
					return
				}
			}
		})
	}
	started.Wait()
	if err := db.Close(); err != nil {
		t.Error(err)
	}
	ended.Wait()
}

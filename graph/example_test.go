package graph_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{})
	check(err)
	defer db.Close()

	// Build a graph as one version.
	src, dst := []int64{1, 2, 3, 3, 0}, []int64{0, 0, 1, 2, 3}
	version, err := db.Update(ctx, "first graph", func(tx *store.Tx) error {
		_, err := graph.Create(ctx, tx, "cites", graph.FromSlices(src, dst), graph.BuildOptions{})
		return err
	})
	check(err)

	// Sample that version.
	snap, err := db.SnapshotAt(version)
	check(err)
	defer snap.Close()
	g, err := graph.Open(snap, "cites")
	check(err)
	s, err := g.Sample(ctx, graph.Nodes{IDs: []int64{0}}, graph.SampleOptions{Fanout: []int{2, 1}, Seed: 1})
	check(err)
	edges := s.Edges[0]
	fmt.Println("node", s.Nodes[0].Node, "row", edges.Row, "col", edges.Col, "edge", edges.Edge)

	// Or go through it in shuffled batches, made on all cores.
	batches, err := g.NewLoader(ctx, graph.Nodes{}, graph.SampleOptions{Fanout: []int{2, 1}}, loader.Options{BatchSize: 2, Shuffle: true, Seed: 1})
	check(err)
	for batch, err := range batches.Epoch(ctx) {
		check(err)
		next := batches.State()
		fmt.Printf("%d seeds, then batch %d of epoch %d\n", len(batch.Input), next.Batch, next.Epoch)
	}
	// Output:
	// node [0 1 2 3] row [1 2 3 3] col [0 0 1 2] edge [0 1 2 3]
	// 2 seeds, then batch 1 of epoch 0
	// 2 seeds, then batch 0 of epoch 1
}

// tempDB opens a new file, which done removes.
func tempDB(ctx context.Context) (db *store.DB, done func()) {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	db, err = store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{})
	check(err)
	return db, func() {
		check(db.Close())
		check(os.RemoveAll(dir))
	}
}

func ExampleAppend() {
	ctx := context.Background()
	db, done := tempDB(ctx)
	defer done()
	first, err := db.Update(ctx, "Monday", func(tx *store.Tx) error {
		_, err := graph.Create(ctx, tx, "follows", graph.FromSlices([]int64{1, 2}, []int64{0, 0}), graph.BuildOptions{})
		return err
	})
	check(err)

	// The new edge gets the next id, and brings a new node.
	second, err := db.Update(ctx, "Tuesday", func(tx *store.Tx) error {
		_, err := graph.Append(ctx, tx, "follows", graph.FromSlices([]int64{3}, []int64{0}), graph.BuildOptions{})
		return err
	})
	check(err)

	for _, version := range []store.Version{first, second} {
		snap, err := db.SnapshotAt(version)
		check(err)
		g, err := graph.Open(snap, "follows")
		check(err)
		s, err := g.Sample(ctx, graph.Nodes{IDs: []int64{0}}, graph.SampleOptions{Fanout: []int{graph.All}})
		check(err)
		fmt.Println("version", version, "node", s.Nodes[0].Node, "edge", s.Edges[0].Edge)
		snap.Close()
	}
	// Output:
	// version 1 node [0 1 2] edge [0 1]
	// version 2 node [0 1 2 3] edge [0 1 2]
}

func ExampleLinks() {
	ctx := context.Background()
	db, done := tempDB(ctx)
	defer done()
	_, err := db.Update(ctx, "purchases", func(tx *store.Tx) error {
		edges := graph.FromSlices([]int64{0, 0, 1, 1}, []int64{0, 1, 1, 2})
		buys := graph.EdgeType{Src: "user", Name: "buys", Dst: "item"}
		_, err := graph.Create(ctx, tx, "shop", edges, graph.BuildOptions{Type: buys, Reverse: true})
		return err
	})
	check(err)
	snap, err := db.Snapshot()
	check(err)
	defer snap.Close()
	g, err := graph.Open(snap, "shop")
	check(err)

	// User 0 bought item 1. Hide that edge, and draw an item that they did not buy.
	s, err := g.Sample(ctx, graph.Links{
		Src: []int64{0}, Dst: []int64{1}, Exclude: true,
		Negatives: graph.Negatives{Amount: 1, Triplet: true, Checked: true},
	}, graph.SampleOptions{Fanout: []int{5}, Seed: 1})
	check(err)
	users, items, link := s.Nodes[0].Node, s.Nodes[1].Node, s.Links
	fmt.Println("user", users[link.Src[0]], "bought item", items[link.Dst[0]], "but not", items[link.NegativeDst[0]])
	for _, edges := range s.Edges {
		fmt.Println(edges.Type, edges.Edge)
	}
	// Output:
	// user 0 bought item 1 but not 2
	// user:buys:item [2 3]
	// item:rev_buys:user [0]
}

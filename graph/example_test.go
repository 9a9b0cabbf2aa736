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
		fmt.Printf("%d seeds, then %+v\n", len(batch.Input), batches.State())
	}
	// Output:
	// node [0 1 2 3] row [1 2 3 3] col [0 0 1 2] edge [0 1 2 3]
	// 2 seeds, then {Version:1 Epoch:0 Batch:1}
	// 2 seeds, then {Version:1 Epoch:1 Batch:0}
}

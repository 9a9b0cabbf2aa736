package text_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "ladle"))
	defer os.RemoveAll(dir)
	db := must(store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{}))
	defer db.Close()

	records := func(yield func(text.Record, error) bool) {
		yield(text.Record{Text: "Call New York", Spans: []text.Span{{Start: 5, End: 13, Class: "PLACE"}}}, nil)
	}
	opts := text.Options{Tokenizer: must(tokenizer.Parse(must(os.ReadFile("../examples/tokenizer.json"))))}
	must(db.Update(ctx, "", func(tx *store.Tx) error {
		_, err := text.Import(ctx, tx, "notes", records, opts)
		return err
	}))

	snap := must(db.Snapshot())
	defer snap.Close()
	notes := must(text.Open(snap, "notes"))
	batches := must(notes.NewLoader(text.BatchOptions{}, loader.Options{BatchSize: 16, Shuffle: true, Seed: 1}))
	for batch, err := range batches.Epoch(ctx) {
		predicted := must(batch, err).Labels[:batch.Length] // a model's would go here
		fmt.Println(batch.InputIDs, predicted, must(notes.Spans(batch.Windows[0], predicted)))
	}
	// Output: [2 30 22 23 3] [-100 0 1 2 -100] [{5 13 PLACE New York}]
}

package tensor_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return v
}

func Example() {
	ctx, dir := context.Background(), must(os.MkdirTemp("", "ladle"))
	defer os.RemoveAll(dir)
	db := must(store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{}))
	defer db.Close()

	// One commit stores some codes, and the IDs that are made of them.
	must(db.Update(ctx, "semantic IDs", func(tx *store.Tx) error {
		codes := tensor.Of([]int32{7, 1, 4, 2, 7, 1}, 3, 2)
		if err := tensor.Create(ctx, tx, "codes", codes, tensor.Options{}); err != nil {
			return err
		}
		_, err := tensor.Dedup(ctx, tx, "ids", must(tensor.Open(tx, "codes")), tensor.DedupOptions{})
		return err
	}))

	snap := must(db.Snapshot())
	defer snap.Close()
	ids := must(tensor.Open(snap, "ids"))
	var batch tensor.Array // each gather reuses its memory
	rows, _, err := ids.Lookup(ctx, []int64{7}, 0)
	if err == nil {
		err = ids.Gather(ctx, &batch, rows)
	}
	fmt.Println(rows, batch.Shape, must(tensor.Values[int32](batch)), err)
	// Output: [0 2] [2, 3] [7 1 1 7 1 2] <nil>
}

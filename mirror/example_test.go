package mirror_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/mirror"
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
	must(db.Update(ctx, "", func(tx *store.Tx) error {
		return tensor.Create(ctx, tx, "x", tensor.Of([]float32{1, 2, 3}), tensor.Options{})
	}))

	remote := filepath.Join(dir, "remote") // or s3://bucket/prefix, once package cloud is imported
	pushed := must(mirror.Push(ctx, db, remote, mirror.PushOptions{}))
	pulled := must(mirror.Clone(ctx, remote, filepath.Join(dir, "copy.ladle"), mirror.PullOptions{}))
	fmt.Println(pushed.Number, pulled.Version)
	// Output: 1 1
}

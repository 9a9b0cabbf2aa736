package replay_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "ladle")
	check(err)
	defer os.RemoveAll(dir)
	db, err := store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{})
	check(err)
	defer db.Close()

	spec := replay.Spec{Capacity: 100, Alpha: 0.6, Epsilon: 1e-6, Fields: []replay.Field{
		{Name: "obs", DType: tensor.Float32, Shape: tensor.Shape{2}},
		{Name: "action", DType: tensor.Int64},
	}}
	_, err = db.Update(ctx, "", func(tx *store.Tx) error { return replay.Create(tx, "buf", spec, replay.CreateOptions{}) })
	check(err)
	buf, err := replay.Open(db, "buf", replay.Options{Buffered: true})
	check(err)
	defer buf.Close()

	var batch replay.Batch
	for step := range 500 {
		_, err := buf.Add(ctx, replay.Rows{Fields: map[string]tensor.Array{
			"obs": tensor.Of([]float32{float32(step), 0}), "action": tensor.Of([]int64{1}),
		}})
		check(err)
		check(buf.Sample(ctx, &batch, replay.SampleOptions{BatchSize: 4, Beta: 0.4, Seed: uint64(step)}))
		_, err = buf.Update(ctx, batch.IDs, []float64{0.5, 1, 2, 4}) // the errors of a model
		check(err)
	}
	_, err = db.Tag(ctx, "step-500", store.Newest, store.TagOptions{})
	check(err)

	rows, err := buf.Len()
	fmt.Println(rows, batch.Fields["obs"].Shape, err)
	// Output: 100 [4, 2] <nil>
}

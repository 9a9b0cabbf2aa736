package promises

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// librarySteps do what no command can.
var librarySteps = map[string]func(context.Context, *store.DB) error{
	"one commit of several kinds": func(ctx context.Context, db *store.DB) error {
		buf, err := replay.Open(db, "buf", replay.Options{})
		if err != nil {
			return err
		}
		_, err = db.Update(ctx, "", func(tx *store.Tx) error {
			d, err := mutlog.OpenDict(tx, "config")
			if err != nil {
				return err
			}
			_, added := buf.AddTx(tx, step(1))
			_, linked := graph.Append(ctx, tx, "follows", graph.FromSlices([]int64{1, 2}, []int64{3, 7}), graph.BuildOptions{})
			set := tensor.SetRows(ctx, tx, "x", []int64{3}, tensor.Of(make([]float32, 32), 1, 32))
			return errors.Join(added, linked, set, d.Set("lr", 7.0), tx.Tag("later"))
		})
		return err
	},
	"buffered writes": func(ctx context.Context, db *store.DB) error {
		buf, err := replay.Open(db, "buf", replay.Options{Buffered: true, FlushInterval: time.Hour})
		for i := 0; err == nil && i < 5; i++ {
			var added replay.Added
			if added, err = buf.Add(ctx, step(float32(i))); err == nil {
				_, err = buf.Update(ctx, []int64{added.First}, []float64{float64(i)})
			}
		}
		if err != nil {
			return err
		}
		return buf.Close()
	},
	"a commit under a retry key": func(ctx context.Context, db *store.DB) error {
		_, err := db.Update(ctx, "", func(tx *store.Tx) error {
			tx.SetRetryKey(store.RetryKey{Name: "trainer/7"})
			_, err := mutlog.CreateList(ctx, tx, "retried", []any{nil, true, []byte{1}})
			return err
		})
		return err
	},
	"the retry key is known": func(_ context.Context, db *store.DB) error {
		r, err := db.Receipt("trainer/7")
		if err == nil && r.Version == 0 {
			err = errors.New("its receipt has no version")
		}
		return err
	},
	"holds, and a graph without edges": func(ctx context.Context, db *store.DB) error {
		_, err := db.Update(ctx, "", func(tx *store.Tx) error {
			nodes := graph.NewNodes{Keys: slices.Values([]string{"a", "b"}), Times: []int64{5, 3}}
			return errors.Join(graph.CreateNodes(ctx, tx, "lonely", nodes, false), tx.Hold("firm", false), tx.Hold("weak", true))
		})
		return err
	},
	"a chunk that starts at a page, and spare pages": func(ctx context.Context, db *store.DB) error {
		for _, size := range []int{12 << 20, 129 << 10} {
			_, err := db.Update(ctx, "", func(tx *store.Tx) error {
				return tensor.Create(ctx, tx, "wide", tensor.Of(slices.Repeat([]uint8{7}, size)), tensor.Options{Overwrite: true})
			})
			if err != nil {
				return err
			}
		}
		_, err := db.Expire(ctx, "wide")
		return err
	},
	"a buffer that expires": func(ctx context.Context, db *store.DB) error {
		_, err := db.Update(ctx, "", func(tx *store.Tx) error {
			spec := replay.Spec{Capacity: 3, Fields: []replay.Field{{Name: "x", DType: tensor.Float32, Shape: tensor.Shape{2048}}}}
			return errors.Join(replay.Create(tx, "brief", spec, replay.CreateOptions{}), tx.Tag("before-expiry"))
		})
		if err != nil {
			return err
		}
		buf, err := replay.Open(db, "brief", replay.Options{})
		if err != nil {
			return err
		}
		for i := 0; err == nil && i < 60; i++ {
			_, err = buf.Add(ctx, replay.Rows{Fields: map[string]tensor.Array{"x": tensor.Of(slices.Repeat([]float32{float32(i)}, 2048), 1, 2048)}})
		}
		return errors.Join(err, buf.Close())
	},
}

func step(x float32) replay.Rows {
	return replay.Rows{Fields: map[string]tensor.Array{
		"obs": tensor.Of([]float32{x, x}, 1, 2), "next_obs": tensor.Of([]float32{x + 1, x + 1}, 1, 2),
		"reward": tensor.Of([]float32{x}), "done": tensor.Of([]bool{x == 4}),
	}}
}

func withLibrary(ctx context.Context, file string, step func(context.Context, *store.DB) error) error {
	db, err := store.Open(ctx, file, store.Options{})
	if err != nil {
		return err
	}
	return errors.Join(step(ctx, db), db.Close())
}

const colleaguePushes = "a colleague pushes"

// pushAsAColleague puts the file's remote some commits ahead of it.
func pushAsAColleague(ctx context.Context, file string) (r result) {
	for _, line := range []string{"pull REMOTE FILE", "tensor import FILE x rows.npy --append", "dict set FILE config lr 2", "tag FILE theirs", "push FILE REMOTE"} {
		if r = run(ctx, file+".colleague", strings.Replace(line, "REMOTE", remoteOf(file), 1)); r.code != 0 {
			break
		}
	}
	return r
}

// workload is the recipe, what only the library does, a push and a pull, and a tensor that is large enough to be staged.
var workload = slices.Concat(recipe, []string{
	"one commit of several kinds", "buffered writes", "holds, and a graph without edges",
	"push FILE REMOTE", colleaguePushes, "pull REMOTE FILE", "list append FILE tasks 3", "push FILE REMOTE",
	importLarge, "rm FILE large", "gc FILE --keep-last 1", "compact FILE", "list append FILE tasks 4",
})

const (
	importLarge = "tensor import FILE large large.npy"
	readLarge   = "tensor gather FILE large --rows 0,1000000,-1"
)

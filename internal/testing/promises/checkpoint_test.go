package promises

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func TestExpiringCheckpointsBoundsTheFileAndKeepsOtherHistory(t *testing.T) {
	short.Skip(t)
	const rounds, steps, keep, bytes = 200, 20, 3, 4 << 20
	ctx, random := t.Context(), rand.NewChaCha8([32]byte{})
	db := must(store.Open(ctx, filepath.Join(t.TempDir(), "f"), store.Options{}))
	defer db.Close()
	update := func(fn func(*store.Tx) error) store.Version { return must(db.Update(ctx, "", fn)) }
	update(func(tx *store.Tx) error {
		must(mutlog.CreateList(ctx, tx, "loss", nil))
		must(mutlog.CreateDict(ctx, tx, "state", nil))
		return nil
	})
	frozen, trained := make([]uint8, bytes/8), make([]uint8, bytes-bytes/8)
	must(random.Read(frozen))
	var logged, saved []store.Version
	for round := range rounds {
		for range steps {
			logged = append(logged, update(func(tx *store.Tx) error { return must(mutlog.OpenList(tx, "loss")).Append(int64(len(logged))) }))
		}
		must(random.Read(trained))
		saved = append(saved, update(func(tx *store.Tx) error {
			must(0, tx.Remove("state"))
			must(0, must(mutlog.CreateDict(ctx, tx, "state", nil)).Set("round", int64(round)))
			must(0, tx.Hold(fmt.Sprint("run/", round), true))
			members := []tensor.Member{{Name: "frozen", Source: tensor.Of(frozen)}, {Name: "trained", Source: tensor.Of(trained)}}
			return tensor.CreateGroup(ctx, tx, "model", members, tensor.GroupOptions{Overwrite: true})
		}))
		if round >= keep {
			must(db.DeleteTag(ctx, fmt.Sprint("run/", round-keep)))
		}
		must(db.Expire(ctx, "model", "state"))
	}
	size := must(os.Stat(db.Path())).Size()
	if t.Logf("the file has %.1f MiB", float64(size)/(1<<20)); size > 2*keep*bytes {
		t.Fail()
	}
	must(db.Check(ctx))
	for i, v := range logged {
		snap := must(db.SnapshotAt(v))
		if n := must(must(mutlog.OpenList(snap, "loss")).Len()); n != i+1 {
			t.Fatalf("the list has %d items at version %d, not %d", n, v, i+1)
		}
		snap.Close()
	}
	for round, v := range saved {
		snap := must(db.SnapshotAt(v))
		if _, err := tensor.OpenGroup(snap, "model"); round < rounds-keep && !errors.Is(err, store.ErrDiscarded) || round >= rounds-keep && err != nil {
			t.Errorf("round %d: %v", round, err)
		}
		snap.Close()
	}
}

package replay

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestACopyDrawsTheSameAndIsIndependent(t *testing.T) {
	for seed := range uint64(12) {
		r, ctx := rand.New(rand.NewPCG(seed, 1)), t.Context()
		spec := randomSpec(r)
		f := newFile(t, spec, patient)
		m := &model{file: f, r: r, spec: spec}
		f.update(func(tx *store.Tx) error { return Create(tx, "copy", spec, CreateOptions{}) })
		twin := must(Open(f.db, "copy", patient))
		var highest int64
		add := func(to ...*Buffer) {
			_, rows := m.randomRows()
			for _, b := range to {
				if added := must(b.Add(ctx, rows)); b == twin && added.Count > 0 {
					f.same(added.First >= highest, true)
					highest = added.First + added.Count
				}
			}
		}
		alike := func() {
			o := m.randomDraw()
			var a, b Batch
			errA, errB := f.Sample(ctx, &a, o), twin.Sample(ctx, &b, o)
			f.same(fmt.Sprint(errB == nil, spell(&b)), fmt.Sprint(errA == nil, spell(&a)))
		}
		for range 5 * seed {
			add(f.Buffer)
			add(twin) // which leaves it with ids in hand
		}
		then, envs := f.tag("then"), m.envs
		add(f.Buffer)
		snap := must(f.db.SnapshotAt(then))
		_, err := f.db.Update(ctx, "", func(tx *store.Tx) error { return errOf(Copy(ctx, tx, "copy", snap, "buf", CreateOptions{})) })
		f.expectError(err, store.ErrExists, "copy")
		f.update(func(tx *store.Tx) error {
			return errOf(Copy(ctx, tx, "copy", snap, "buf", CreateOptions{Overwrite: true}))
		})
		snap.Close()
		if stats := must(twin.Stats(0)); stats.Len > 0 {
			f.same(stats.OldestID >= highest, true)
			highest = stats.NewestID + 1
		}
		must(f.db.Rollback(ctx, then, store.RollbackOptions{Names: []string{"buf"}}))
		must(f.db.DeleteTag(ctx, "then"))

		// The open episodes go on in both, and expiry takes nothing from the other.
		m.envs = envs
		for range 8 {
			alike()
			add(f.Buffer, twin)
			must(f.db.Resolve(""))
			must(f.shared.handle.Expire(ctx, 0))
			must(f.db.Expire(ctx, "buf", "copy"))
		}
		f.update(func(tx *store.Tx) error { return tx.Remove("buf") })
		must(f.db.Expire(ctx, "buf"))
		snap = must(f.db.Snapshot())
		ok(must(OpenView(snap, "copy")).Check(ctx))
		snap.Close()
	}
}

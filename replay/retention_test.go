package replay

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func wide(capacity, bytes int64) Spec {
	return Spec{Capacity: capacity, Alpha: 0.6, Fields: []Field{{"x", tensor.Uint8, tensor.Shape{bytes}}}}
}

func blank(n, bytes int64) Rows {
	return Rows{Fields: map[string]tensor.Array{"x": tensor.Of(make([]uint8, n*bytes), n, bytes)}}
}

func (f *file) setStep(step int64) store.Version {
	return f.update(func(tx *store.Tx) error {
		if !must(tx.Exists("state")) {
			must(mutlog.CreateDict(f.Context(), tx, "state", nil))
		}
		return must(mutlog.OpenDict(tx, "state")).Set("step", step)
	})
}

func TestTheFileStaysWithinThreeTimesTheRows(t *testing.T) {
	short.Skip(t)
	for _, c := range []struct {
		capacity, bytes, each int64
		opts                  Options
	}{
		{20_000, 168, 10, patient}, {10_000, 168, 100, Options{}}, {2000, 7056, 20, Options{}}, {5000, 1000, 1000, Options{}}, {10_000, 45, 40, patient},
	} {
		f, rows := newFile(t, wide(c.capacity, c.bytes), c.opts), blank(c.each, c.bytes)
		for n := c.each; n <= 20*c.capacity; n += c.each {
			if must(f.Add(t.Context(), rows)); n%200 == 0 {
				b := f.draw(SampleOptions{BatchSize: 64, Seed: uint64(n)})
				must(f.Update(t.Context(), b.IDs, b.Probability))
			}
			if n%1000 == 0 {
				f.setStep(n)
			}
		}
		ratio := float64(must(os.Stat(f.db.Path())).Size()) / float64(c.capacity*c.bytes)
		if t.Logf("%+v: %.2f times", c, ratio); ratio > 3 {
			t.Fail()
		}
	}
}

func TestAFlushByClosingOrRollingBackExpiresToo(t *testing.T) {
	for _, rollsBack := range []bool{false, true} {
		f := newFile(t, wide(2000, 1000), patient)
		must(f.Add(t.Context(), blank(2000, 1000)))
		full := must(f.Flush(t.Context()))
		if rollsBack {
			f.tag("full")
		}
		for range 60 {
			if must(f.Add(t.Context(), blank(400, 1000))); rollsBack {
				must(f.db.Rollback(t.Context(), full, store.RollbackOptions{}))
			} else {
				f.reopen()
			}
		}
		if size := must(os.Stat(f.db.Path())).Size(); size > 3*2000*1000 {
			t.Errorf("rolling back: %v; the file has %d bytes", rollsBack, size)
		}
	}
}

func TestOldVersionsExpireUnlessTaggedOrOpen(t *testing.T) {
	f, ctx := newFile(t, wide(100, 1000), Options{}), t.Context()
	write := func(commits int) store.Version {
		for range commits {
			must(f.Add(ctx, blank(20, 1000)))
		}
		return f.db.Head()
	}
	write(1)
	shared, plain, tagged := f.setStep(1), write(3), write(3)
	f.tag("kept")
	write(3)
	open := must(f.db.Snapshot())
	defer open.Close()
	head := write(200)
	ok(must(OpenView(open, "buf")).Check(ctx))
	for _, at := range []any{"kept", head - 2} {
		f.view(fmt.Sprint(at), func(v *View) { ok(v.Check(ctx)) })
	}
	expired := func() {
		for _, v := range []store.Version{shared, plain} {
			snap := must(f.db.SnapshotAt(v))
			for _, err := range []error{
				errOf(OpenView(snap, "buf")), errOf(f.db.Tag(ctx, "late", v, store.TagOptions{})), errOf(f.db.Rollback(ctx, v, store.RollbackOptions{})),
				errOf(snap.Fork(ctx, filepath.Join(t.TempDir(), "fork"), store.BackupOptions{})),
			} {
				f.expectError(err, store.ErrDiscarded, fmt.Sprintf(`replay "buf" in %s has expired at version %d`, f.db.Path(), v))
			}
			list := must(snap.List(ctx))
			f.same([]any{list[0].Expired, list[1].Expired, must(must(mutlog.OpenDict(snap, "state")).Len())}, "[true false 1]")
			snap.Close()
		}
	}
	expired()
	newest := must(f.db.Snapshot())
	var all, own []store.Version
	for name, to := range map[string]*[]store.Version{"": &all, "buf": &own} {
		for _, c := range must(newest.Log(ctx, store.LogOptions{Name: name})) {
			*to = append(*to, c.Version)
		}
	}
	newest.Close()
	if f.same(all[len(all)-4:], []store.Version{open.Version(), tagged, shared, 1}); len(all) > 40 {
		t.Errorf("the log has %d commits", len(all))
	}
	f.same(own, all[:len(all)-2])
	must(f.db.Compact(ctx))
	expired()
	must(f.db.Rollback(ctx, plain, store.RollbackOptions{Names: []string{"state"}}))

	// gc spares a version in the middle of a run that has one row.
	within := must(f.db.SnapshotAt(plain - 1))
	defer within.Close()
	must(f.db.GC(ctx, store.GCOptions{KeepLast: 100}))
	f.same(len(must(within.List(ctx))), 2)
	must(f.db.Check(ctx))
	must(f.db.Compact(ctx))
	must(f.db.Rollback(ctx, tagged, store.RollbackOptions{}))
	f.same([]any{must(f.Stats(0)).Added, must(f.Add(ctx, blank(1, 1000))).First}, "[140 4200]")
}

func TestDerivedFramesAreStoredOnce(t *testing.T) {
	const steps, frame = 500, 1000
	shape := tensor.Shape{4, frame}
	f := newFile(t, Spec{
		Capacity: steps, Fields: []Field{{"obs", tensor.Uint8, shape}, {"next", tensor.Uint8, shape}},
		Episodes: &Episodes{Next: map[string]string{"next": "obs"}, DeriveNext: true, Stacked: []string{"obs"}},
	}, patient)
	film := make([]uint8, (steps+4)*frame)
	for i := range film {
		film[i] = uint8(i / frame)
	}
	stack := func(i int) tensor.Array { return tensor.Of(film[i*frame:][:4*frame], shape...) }
	for i := range steps {
		must(f.Add(t.Context(), Rows{Fields: map[string]tensor.Array{"obs": stack(i), "next": stack(i + 1)}}))
	}
	_, err := f.Add(t.Context(), Rows{Fields: map[string]tensor.Array{"obs": stack(0), "next": stack(2)}})
	f.expectError(err, store.ErrInvalid, "moved on by one frame")
	f.reopen()
	if stored := must(f.db.Check(t.Context())).ChunkBytes; stored > 1.1*steps*frame {
		t.Errorf("%d frames take %d bytes", steps, stored)
	}
}

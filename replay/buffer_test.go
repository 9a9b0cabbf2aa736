package replay

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

var patient = Options{Buffered: true, FlushInterval: time.Hour}

// durable is the number of rows at the head, which it does not flush.
func (f *file) durable() (n int64) {
	f.view(fmt.Sprint(f.db.Head()), func(v *View) { n = v.Len() })
	return n
}

func TestBufferedWritesAreVisibleAtOnceAndDurableWhenPromised(t *testing.T) {
	f, ctx := newFile(t, numbered(100, 1), patient), t.Context()
	for name, event := range map[string]func(){
		"flush":    func() { must(f.Flush(ctx)) },
		"snapshot": func() { must(f.db.Snapshot()).Close() },
		"begin":    func() { must(f.db.Begin()).Abort() },
		"tag":      func() { f.tag("t") },
		"reopen":   f.reopen,
		"compact":  func() { must(f.db.Compact(ctx)) },
		"backup":   func() { must(f.db.Backup(ctx, filepath.Join(t.TempDir(), "copy"), store.BackupOptions{})) },
		"close": func() {
			ok(f.Close())
			f.expectError(errOf(f.Len()), store.ErrClosed, "")
			f.Buffer = must(Open(f.db, "buf", patient))
		},
		"a durable write": func() {
			other := must(Open(f.db, "buf", Options{}))
			must(other.Update(t.Context(), []int64{must(other.Stats(0)).NewestID}, []float64{2}))
			ok(other.Close())
		},
	} {
		before := f.durable()
		f.same([]any{f.put(count(0, 1)).Version, f.draw(SampleOptions{BatchSize: 1}).Version, must(f.Len()), f.durable()}, []any{0, 0, before + 1, before})
		event()
		if b := f.draw(SampleOptions{BatchSize: 1}); f.durable() != before+1 || b.Version == 0 {
			t.Errorf("%s did not flush", name)
		}
	}
	tx := must(f.db.Begin())
	ok(tx.Tag("checkpoint"))
	ok(Create(tx, "other", numbered(1, 0), CreateOptions{}))
	f.put(count(0, 1))
	must(tx.Commit(ctx, ""))
	f.view("checkpoint", func(v *View) { f.same(v.Len(), must(f.Len())) })

	f.put(count(0, 1))
	must(must(Open(f.db, "buf", Options{Buffered: true, FlushInterval: time.Millisecond})).Add(ctx, xs(count(0, 1))))
	for f.durable() < must(f.Len()) {
		time.Sleep(time.Millisecond)
	}
}

func TestADrawNamesAVersionThatIsKept(t *testing.T) {
	f := newFile(t, numbered(4, 1), Options{})
	f.put(count(0, 1))
	newest := f.setStep(1)
	must(f.db.GC(t.Context(), store.GCOptions{KeepLast: 1}))
	f.same([]any{f.draw(SampleOptions{BatchSize: 1}).Version, must(f.Flush(t.Context()))}, []any{newest, newest})
}

func TestNewEpisodesDoNotGoOnWithOpenOnes(t *testing.T) {
	spec := numbered(9, 1)
	spec.Episodes = &Episodes{}
	f, rows := newFile(t, spec, Options{}), xs(count(100, 2))
	f.put(count(0, 2))
	rows.NewEpisodes = true
	must(f.Add(t.Context(), rows))
	f.same(f.drawn(SampleOptions{Length: 2}), []int{0, 100})
}

func TestAHandleFollowsItsName(t *testing.T) {
	f := newFile(t, numbered(4, 1), patient)
	tx := must(f.db.Begin())
	ok(tx.Remove("buf"))
	f.put(count(0, 3))
	f.expectError(errOf(tx.Commit(t.Context(), "")), store.ErrConflict, "buf")
	tx = must(f.db.Begin())
	must(f.AddTx(tx, xs(count(0, 1))))
	f.update(func(tx *store.Tx) error { return Create(tx, "buf", numbered(9, 1), CreateOptions{Overwrite: true}) })
	f.expectError(errOf(tx.Commit(t.Context(), "")), store.ErrConflict, "buf")
	f.same([]any{must(f.Spec()).Capacity, must(f.Len()), f.put(count(0, 1)).First}, "[9 0 3]")
	f.update(func(tx *store.Tx) error { return tx.Remove("buf") })
	f.expectError(errOf(f.Len()), store.ErrNotFound, "buf")
	must(f.db.Rollback(t.Context(), 2, store.RollbackOptions{}))
	f.same(must(f.Len()), 3)
}

func TestAFailedFlushIsReportedAndLosesOnlyWhatWasUnflushed(t *testing.T) {
	f := newFile(t, numbered(1<<20, 1), patient)
	f.put(count(0, 5))
	ok(f.db.Close())
	f.db = must(store.Open(t.Context(), f.db.Path(), store.Options{MaxSize: 1 << 20}))
	f.Buffer = must(Open(f.db, "buf", patient))
	f.put(count(0, 200_000))
	must(f.db.Snapshot()).Close()
	for _, err := range []error{
		errOf(f.Len()), errOf(f.Len()), errOf(f.db.Begin()), errOf(f.db.Tag(t.Context(), "t", store.Newest, store.TagOptions{})), errOf(f.Flush(t.Context())),
	} {
		f.expectError(err, store.ErrInvalid, "were lost")
	}
	f.put(count(0, 1))
	f.same([]any{must(f.Flush(t.Context())), f.durable()}, "[3 6]")
	f.expectError(errOf(must(Open(f.db, "buf", Options{})).Add(t.Context(), xs(count(0, 200_000)))), store.ErrInvalid, "cannot grow")
	f.same(f.durable(), 6)
	f.put(count(0, 200_000))
	must(f.db.Snapshot()).Close()
	f.expectError(f.db.Close(), store.ErrInvalid, "were lost")
	f.reopen()
}

func TestTheLimiterKeepsAddsAndDrawsInStep(t *testing.T) {
	spec := numbered(1000, 1)
	spec.MinSize, spec.SamplesPerInsert, spec.Slack = 10, 4, 8
	f, out := newFile(t, spec, patient), new(Batch)
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	four := SampleOptions{BatchSize: 4}
	f.expectError(f.Sample(ended, out, four), context.Canceled, "")
	adds, draws := 0, 0
	for errOf(f.Add(ended, xs(count(0, 1)))) == nil {
		adds++
	}
	for f.Sample(ended, out, four) == nil {
		draws++
	}
	f.same([]int{adds, draws}, []int{13, 6})
	var actors sync.WaitGroup
	for range 3 {
		actors.Go(func() {
			for range 100 {
				f.put(count(0, 1))
			}
		})
	}
	for drawn := int64(draws); drawn < 303; drawn++ {
		if ahead := must(f.Len()) - 10 - drawn; ahead < -3 || ahead > 3 {
			t.Fatalf("the adds are %d ahead", ahead)
		}
		f.draw(four)
	}
	actors.Wait()
}

func TestADrawThatWaitsLetsAddsGoOn(t *testing.T) {
	spec := numbered(100, 1)
	spec.SamplesPerInsert, spec.Episodes = 1, &Episodes{}
	f := newFile(t, spec, patient)
	var actor sync.WaitGroup
	actor.Go(func() {
		for i := range 20 {
			f.put(count(i, 1))
		}
	})
	f.same(ints(f.draw(SampleOptions{BatchSize: 1, Length: 20}).Fields["x"]), count(0, 20))
	actor.Wait()
	actor.Go(func() {
		f.expectError(f.Sample(t.Context(), new(Batch), SampleOptions{BatchSize: 1, Length: 50}), store.ErrClosed, "")
	})
	ok(f.db.Close())
	actor.Wait()
	f.reopen()
}

func TestManyCallersBesideUpkeep(t *testing.T) {
	spec := numbered(300, 0.6)
	spec.Fields = append(spec.Fields, Field{"copies", tensor.Int64, tensor.Shape{100}})
	f, ctx := newFile(t, spec, Options{}), t.Context()
	rows := func(x int64) Rows {
		r := xs([]int64{x})
		r.Fields["copies"] = tensor.Of(slices.Repeat([]int64{x}, 100))
		return r
	}
	var all sync.WaitGroup
	for k := range int64(6) {
		all.Go(func() {
			b, out := must(Open(f.db, "buf", Options{Buffered: k%2 == 0})), new(Batch)
			for i := range int64(200) {
				if i%10 == 0 {
					f.update(func(tx *store.Tx) error { return errOf(b.AddTx(tx, rows(k*1000+i))) })
				} else {
					must(b.Add(ctx, rows(k*1000+i)))
				}
				ok(b.Sample(ctx, out, SampleOptions{BatchSize: 8, Seed: uint64(i)}))
				for j, x := range ints(out.Fields["x"]) {
					if copies := ints(out.Fields["copies"]); copies[100*j] != x || copies[100*j+99] != x {
						t.Errorf("the row of %d has %d", x, copies[100*j])
					}
				}
				must(b.Update(t.Context(), out.IDs, out.Probability))
			}
			ok(b.Close())
		})
	}
	for range 4 {
		f.tag("t")
		must(f.db.Compact(ctx))
		f.view("t", func(v *View) { ok(v.Check(ctx)) })
		must(f.db.GC(ctx, store.GCOptions{KeepLast: 50}))
		must(f.db.Check(ctx))
		time.Sleep(20 * time.Millisecond)
	}
	all.Wait()
	f.reopen()
	f.same(must(f.Stats(0)).Added, 1200)
}

// A hookedContext calls a function whenever it is asked whether it has ended.
type hookedContext struct {
	context.Context
	hook func()
}

func (c hookedContext) Err() error {
	c.hook()
	return nil
}

func TestABufferGoesOnThroughACompaction(t *testing.T) {
	spec, opts := numbered(100_000, 1), SampleOptions{BatchSize: 64, Seed: 1}
	f, twin := newFile(t, spec, patient), newFile(t, spec, patient)
	steps := 0
	step := func() {
		var drawn [2]string
		for i, f := range []*file{f, twin} {
			f.put(count(steps*10_000, 10_000))
			batch := f.draw(opts)
			must(f.Update(t.Context(), batch.IDs, batch.Probability))
			if drawn[i] = spell(batch); steps%3 == 0 {
				must(f.Flush(t.Context()))
			}
		}
		f.same(drawn[0], drawn[1])
		steps++
	}
	for range 8 {
		step()
	}
	before := f.shared.state
	must(f.db.Compact(hookedContext{t.Context(), step}))
	f.same([]bool{steps > 10, f.shared.state == before}, []bool{true, true})
	step() // the old file is no longer mapped
	f.reopen()
	step()
}

func TestAnImportMayPassTheCapacityAndTheMemoryOfOneStep(t *testing.T) {
	f := newFile(t, numbered(700_000, 1), Options{})
	f.put(count(0, 5))
	f.update(func(tx *store.Tx) error {
		return errOf(f.Import(tx, Streams{Fields: map[string]tensor.Source{"x": tensor.Of(count(5, 2_000_000))}}))
	})
	b := f.draw(SampleOptions{BatchSize: 99})
	f.same(ints(b.Fields["x"]), b.IDs)
	f.view("", func(v *View) {
		f.same(slices.Equal(ints(must(v.Field(t.Context(), "x"))), count(1_300_005, 700_000)), true)
	})
}

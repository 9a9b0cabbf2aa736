package replay

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ok(err error) { must(0, err) }

func errOf[T any](_ T, err error) error { return err }

// A file has one buffer, called "buf", and is checked when its test ends.
type file struct {
	testing.TB
	*Buffer
	db   *store.DB
	opts Options
}

func newFile(t testing.TB, spec Spec, opts Options) *file {
	f := &file{TB: t, opts: opts, db: must(store.Open(t.Context(), filepath.Join(t.TempDir(), "test.ladle"), store.Options{}))}
	t.Cleanup(func() {
		if _, err := f.db.Check(context.Background()); err != nil {
			t.Error(err)
		}
		ok(f.db.Close())
	})
	f.update(func(tx *store.Tx) error { return Create(tx, "buf", spec, CreateOptions{}) })
	f.Buffer = must(Open(f.db, "buf", opts))
	return f
}

func (f *file) update(fn func(*store.Tx) error) store.Version {
	return must(f.db.Update(f.Context(), "", fn))
}

func (f *file) reopen() {
	ok(f.db.Close())
	f.db = must(store.Open(f.Context(), f.db.Path(), store.Options{}))
	f.Buffer = must(Open(f.db, "buf", f.opts))
}

func (f *file) tag(name string) store.Version {
	return must(f.db.Tag(f.Context(), name, store.Newest, store.TagOptions{Move: true})).Version
}

// view passes the buffer at a version or tag to fn.
func (f *file) view(at string, fn func(*View)) {
	snap := must(f.db.SnapshotAt(must(f.db.Resolve(at))))
	defer snap.Close()
	fn(must(OpenView(snap, "buf")))
}

func (f *file) draw(opts SampleOptions) *Batch {
	b := new(Batch)
	return must(b, f.Sample(f.Context(), b, opts))
}

func (f *file) same(got, want any) {
	f.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		f.Fatalf("got  %.600s\nwant %.600s", g, w)
	}
}

func (f *file) expectError(err, class error, words string) {
	f.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		f.Errorf("got %v, want %v with %q", err, class, words)
	}
}

// numbered has one field, x.
func numbered(capacity int64, alpha float64) Spec {
	return Spec{Capacity: capacity, Alpha: alpha, Fields: []Field{{Name: "x", DType: tensor.Int64}}}
}

func count(first, n int) (values []int64) {
	for i := range n {
		values = append(values, int64(first+i))
	}
	return values
}

func xs(values []int64, priorities ...float64) Rows {
	return Rows{Fields: map[string]tensor.Array{"x": tensor.Of(values)}, Priorities: priorities}
}

func (f *file) put(values []int64, priorities ...float64) Added {
	return must(f.Add(f.Context(), xs(values, priorities...)))
}

func ints(a tensor.Source) []int64 { return must(tensor.Values[int64](must(tensor.ReadAll(a)))) }

// spell gives all that a batch has, but for its ids and version.
func spell(b *Batch) string {
	return fmt.Sprint(b.Probability, b.Weight, b.Fields, b.Steps, b.Discount)
}

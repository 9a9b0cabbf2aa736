package mirror

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/remote"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

var ctx = context.Background()

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func same(t *testing.T, got, want any) {
	t.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		t.Fatalf("got %.300v, want %.300v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantErr(t *testing.T, err, class error, words string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want %v with %q", err, class, words)
	}
}

func open(t testing.TB, path string) *store.DB {
	db := must(store.Open(ctx, path, store.Options{}))
	t.Cleanup(func() { _ = db.Close() })
	return db
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "run.ladle") }

func clone(t *testing.T, url string, opts PullOptions) *store.DB {
	path := newPath(t)
	must(Clone(ctx, url, path, opts))
	return open(t, path)
}

// putNoise stores a tensor of about so many bytes, which the seed decides.
func putNoise(db *store.DB, name string, seed uint64, size int) {
	r, values := rand.New(rand.NewPCG(seed, 0)), make([]int64, size/8)
	for i := range values {
		values[i] = r.Int64()
	}
	must(db.Update(ctx, "", func(tx *store.Tx) error {
		if _, err := tx.Stat(name); err == nil {
			must(0, tx.Remove(name))
		}
		return tensor.Create(ctx, tx, name, tensor.Of(values), tensor.Options{})
	}))
}

func setKey(db *store.DB, value int) {
	must(db.Update(ctx, "", func(tx *store.Tx) error {
		d, err := mutlog.OpenDict(tx, "state")
		if err != nil {
			d = must(mutlog.CreateDict(ctx, tx, "state", nil))
		}
		return d.Set("step", value)
	}))
}

func tag(db *store.DB, name string, v store.Version) {
	must(db.Tag(ctx, name, v, store.TagOptions{Move: true}))
}

func tagsOf(db *store.DB) (tags []string) {
	for _, tag := range must(db.Tags()) {
		tags = append(tags, fmt.Sprint(tag.Name, "=", tag.Version))
	}
	return tags
}

// contentAt reads every object of a version.
func contentAt(db *store.DB, v store.Version) map[string]any {
	snap := must(db.SnapshotAt(v))
	defer snap.Close()
	all := map[string]any{}
	for _, info := range must(snap.List(ctx)) {
		if info.Name == "state" {
			all[info.Name] = fmt.Sprint(must(mutlog.OpenDict(snap, "state")).Get("step"))
			continue
		}
		var a tensor.Array
		x := must(tensor.Open(snap, info.Name))
		must(0, x.Gather(ctx, &a, []int64{0, x.Shape()[0] / 2, x.Shape()[0] - 1}))
		all[info.Name] = must(tensor.Values[int64](a))
	}
	return all
}

func wantEqual(t *testing.T, got, want *store.DB) {
	t.Helper()
	must(got.Check(ctx))
	same(t, got.Head(), want.Head())
	same(t, tagsOf(got), tagsOf(want))
	if a, b := contentAt(got, got.Head()), contentAt(want, want.Head()); !reflect.DeepEqual(a, b) {
		t.Fatalf("got %v, want %v", a, b)
	}
}

// A meddler is a folder whose puts go through a function first.
type meddler struct {
	remote.Bucket
	before          func(key string) error
	after           func(key string) error
	ignoreCondition bool
}

func (m *meddler) put(key string, put func() error) (err error) {
	if m.before != nil {
		err = m.before(key)
	}
	if err == nil {
		err = put()
	}
	if err == nil && m.after != nil {
		err = m.after(key)
	}
	return err
}

func (m *meddler) Put(ctx context.Context, key string, data []byte) error {
	return m.put(key, func() error { return m.Bucket.Put(ctx, key, data) })
}

func (m *meddler) PutNew(ctx context.Context, key string, data []byte) error {
	if m.ignoreCondition {
		return m.Put(ctx, key, data)
	}
	return m.put(key, func() error { return m.Bucket.PutNew(ctx, key, data) })
}

// meddled returns the URL of a folder behind a meddler.
func meddled(t *testing.T, dir string, m meddler) string {
	m.Bucket = must(remote.OpenBucket(ctx, dir))
	remote.Schemes["test"] = func(context.Context, string) (remote.Bucket, error) { return &m, nil }
	t.Cleanup(func() { delete(remote.Schemes, "test") })
	return "test://" + dir
}

func isRecord(key string) bool { return strings.HasPrefix(key, "pushes/") }

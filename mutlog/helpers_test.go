package mutlog

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// newDB returns an empty file, which must pass its check when the test ends.
func newDB(t testing.TB) *store.DB {
	db := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "test.ladle"), store.Options{}))
	t.Cleanup(func() {
		if _, err := db.Check(context.Background()); err != nil && !errors.Is(err, store.ErrClosed) {
			t.Error(err)
		}
		check(t, db.Close())
	})
	return db
}

func update(t testing.TB, db *store.DB, fn func(*store.Tx)) store.Version {
	return must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		fn(tx)
		return nil
	}))
}

func editDict(t testing.TB, db *store.DB, name string, fn func(*Dict)) store.Version {
	return update(t, db, func(tx *store.Tx) { fn(must(OpenDict(tx, name))) })
}

func head(t testing.TB, db *store.DB) *store.Snapshot {
	snap := must(db.Snapshot())
	t.Cleanup(snap.Close)
	return snap
}

func asJSON(v any) string { return string(must(AppendJSON(nil, v))) }

func same[T comparable](t testing.TB, what string, got, want T) {
	if got != want {
		t.Helper()
		t.Fatalf("%s:\n got %.2000v\nwant %.2000v", what, got, want)
	}
}

func wantError(t testing.TB, err, class error, words string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want %v with %q", err, class, words)
	}
}

package mutlog

import (
	"context"
	"errors"
	"fmt"
	"iter"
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
		t.Fatalf("%s:\n got %.2000s\nwant %.2000s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func wantError(t testing.TB, err, class error, words string) {
	t.Helper()
	if !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want %v with %q", err, class, words)
	}
}

func editList(t testing.TB, db *store.DB, name string, fn func(*List)) store.Version {
	return update(t, db, func(tx *store.Tx) { fn(must(OpenList(tx, name))) })
}

func parse(text string) any { return must(ParseJSON([]byte(text))) }

// A logged is what a Dict and a List both offer.
type logged interface {
	Len() (int, error)
	Revision() (int64, error)
	Changed() (bool, error)
	Base() (*Base, error)
	Rollback(revision int64) error
	Records(ctx context.Context, from int64) iter.Seq2[Record, error]
	Summary(ctx context.Context) (string, error)
	Check(ctx context.Context) error
}

func openAs(from store.Reader, kind store.Kind, name string) (logged, error) {
	if kind == DictKind {
		return OpenDict(from, name)
	}
	return OpenList(from, name)
}

// createFrom makes a dict of a Map, and a list of a []any.
func createFrom(tx *store.Tx, name string, content any) logged {
	if m, ok := content.(Map); ok {
		return must(CreateDict(context.Background(), tx, name, m))
	}
	return must(CreateList(context.Background(), tx, name, content.([]any)))
}

func deriveFrom(tx *store.Tx, name string, base logged) (logged, error) {
	if d, ok := base.(*Dict); ok {
		return DeriveDict(context.Background(), tx, name, d)
	}
	return DeriveList(context.Background(), tx, name, base.(*List))
}

func reproduced(o logged, revision int64) (logged, error) {
	if d, ok := o.(*Dict); ok {
		return d.Reproduce(revision)
	}
	return o.(*List).Reproduce(revision)
}

func contentOf(o logged) any {
	if d, ok := o.(*Dict); ok {
		return must(d.Content(context.Background()))
	}
	return must(o.(*List).Content(context.Background()))
}

func errorOf[T any](_ T, err error) error { return err }

// newPair returns a file with the dict "d" and the list "l".
func newPair(t testing.TB, dict, list any) *store.DB {
	db := newDB(t)
	update(t, db, func(tx *store.Tx) {
		createFrom(tx, "d", dict)
		createFrom(tx, "l", list)
	})
	return db
}

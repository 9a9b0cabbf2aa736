package graph

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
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

// newDB returns an empty file, which must pass its check when the test ends.
func newDB(t testing.TB) *store.DB {
	t.Helper()
	db := must(store.Open(t.Context(), filepath.Join(t.TempDir(), "test.ladle"), store.Options{}))
	t.Cleanup(func() {
		if _, err := db.Check(context.Background()); err != nil && !errors.Is(err, store.ErrClosed) {
			t.Error(err)
		}
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

func tryCreate(ctx context.Context, db *store.DB, edges Source, opts BuildOptions) (summary Summary, err error) {
	_, err = db.Update(ctx, "", func(tx *store.Tx) error {
		summary, err = Create(ctx, tx, "g", edges, opts)
		return err
	})
	return summary, err
}

// openHead opens and checks the graph "g".
func openHead(t testing.TB, db *store.DB) *Graph {
	t.Helper()
	return openLayered(t, db, tiers)
}

// openLayered is openHead with other rules for the layers that no earlier version has built.
func openLayered(t testing.TB, db *store.DB, tiers []tier) *Graph {
	t.Helper()
	snap := must(db.Snapshot())
	t.Cleanup(snap.Close)
	g := must(Open(snap, "g"))
	for _, r := range g.relations {
		r.tiers = tiers
	}
	if err := g.Check(t.Context()); err != nil {
		t.Fatal(err)
	}
	return g
}

// create builds the graph "g", replacing any other.
func create(t testing.TB, db *store.DB, edges Source, opts BuildOptions) *Graph {
	t.Helper()
	opts.Overwrite = true
	if _, err := tryCreate(t.Context(), db, edges, opts); err != nil {
		t.Fatal(err)
	}
	return openHead(t, db)
}

func fromText(text string) Source {
	return FromReader(strings.NewReader(text), "edges.txt", FileOptions{})
}

// star has the edges i+1 -> 0, so that edge i leads to neighbour i+1.
func star(degree int) Source {
	src := make([]int64, degree)
	for i := range src {
		src[i] = int64(i + 1)
	}
	return FromSlices(src, make([]int64, degree))
}

// skewed returns random edges with hubs, self-loops and parallel edges.
func skewed(r *rand.Rand, nodes, edges int) (src, dst []int64) {
	for range edges {
		src = append(src, int64(r.IntN(nodes)))
		dst = append(dst, int64(r.IntN(1+r.IntN(1+r.IntN(nodes)))))
	}
	return src, dst
}

func allEdges(t testing.TB, g *Graph) (src, dst []int64) {
	t.Helper()
	err := g.Edges(t.Context(), ExportOptions{}, func(b EdgeBlock) error {
		src, dst = append(src, b.Src...), append(dst, b.Dst...)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return src, dst
}

func equal[T comparable](t testing.TB, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %v\nwant %v", what, got[:min(len(got), 200)], want[:min(len(want), 200)])
	}
}

func sameSample(t testing.TB, what string, got, want *Sample) {
	t.Helper()
	if got, want := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); got != want {
		t.Fatalf("%s:\n got %.3000s\nwant %.3000s", what, got, want)
	}
}

func wantError(t testing.TB, err, class error, words string) {
	t.Helper()
	if err == nil || class != nil && !errors.Is(err, class) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want %v with %q", err, class, words)
	}
}

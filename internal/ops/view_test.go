package ops

import (
	"errors"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestTheCacheKeepsFewVersionsOfAnObject(t *testing.T) {
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "test.ladle"), store.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	call := &Call{DB: db, Cache: new(Cache)}
	defer call.Cache.Clear()
	replace := func() string {
		version, err := db.Update(t.Context(), "", func(tx *store.Tx) error {
			if err := tx.Remove("a"); err != nil && !errors.Is(err, store.ErrNotFound) {
				return err
			}
			return tx.Create("a", "thing", store.Entry{})
		})
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(uint64(version))
	}
	isCached := func(at string) bool {
		cached := true
		o, err := openNamed(call, at, "a", func(store.Reader, string) (int, error) {
			cached = false
			return 0, nil
		})
		if err != nil {
			t.Fatal(err)
		}
		o.release()
		return cached
	}
	pinned := replace()
	isCached(pinned)
	for _, named := range []bool{false, true} {
		for range 3 * maxCachedVersions {
			at := replace()
			if !named {
				at = ""
			}
			if isCached(at) || !isCached(at) || !isCached(pinned) {
				t.Fatalf("at %q, a version that is in use is not cached, or a new one is", at)
			}
		}
		if want := map[bool]int{false: 2, true: maxCachedVersions}[named]; len(call.Cache.entries) != want {
			t.Errorf("the cache has %d entries; want %d", len(call.Cache.entries), want)
		}
	}
}

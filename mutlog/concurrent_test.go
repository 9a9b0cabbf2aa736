package mutlog

import (
	"errors"
	"fmt"
	"sync"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestBlindWritesNeverConflictAndLoseNothing(t *testing.T) {
	const writers, commits, each = 8, 20, 50
	db := newPair(t, Map{}, []any{})
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for c := range commits {
				_, err := db.Update(t.Context(), "", func(tx *store.Tx) (err error) {
					d, l := must(OpenDict(tx, "d")), must(OpenList(tx, "l"))
					for i := c * each; i < (c+1)*each; i++ {
						err = errors.Join(err, d.Set(fmt.Sprint(w, "/", i), []int{w, i}), l.Append([]int{w, i}))
					}
					return err
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
	wg.Wait()
	snap := head(t, db)
	d, l := must(OpenDict(snap, "d")), must(OpenList(snap, "l"))
	dict, list, records := must(d.Content(t.Context())), must(l.Content(t.Context())), must(collect(l.Records(t.Context(), 0)))
	same(t, "lengths", [...]int{len(dict), len(list), len(records)}, [...]int{writers * commits * each, len(dict), len(dict)})
	var next [writers]int64
	for i, item := range list {
		w := item.([]any)[0].(int64)
		same(t, "a writer's order", item.([]any)[1].(int64), next[w])
		same(t, "key", dict[i].Key, fmt.Sprint(w, "/", next[w]))
		same(t, "index", records[i].Index, i)
		next[w]++
	}
	for _, name := range []string{"d", "l"} {
		if n := must(snap.Inspect(t.Context(), name)).LogLength; n == len(list) {
			t.Errorf("none of the %d records of %s was folded", n, name)
		}
	}
}

func TestAFoldThatOthersOutdatedLosesNothing(t *testing.T) {
	db := newPair(t, Map{}, []any{})
	want := []any{"first"}
	editList(t, db, "l", func(l *List) {
		for i := range foldEvery + 5 {
			want = append(want, i)
			check(t, l.Append(i))
		}
		editList(t, db, "l", func(other *List) { check(t, other.Append("first")) })
	})
	same(t, "content", asJSON(contentOf(must(OpenList(head(t, db), "l")))), asJSON(want))
}

func TestAReadThenAWriteConflicts(t *testing.T) {
	db := newPair(t, parse(`{"a":1}`), parse(`[1]`))
	for name, read := range map[string]func(*Dict, *List) error{
		"Get":       func(d *Dict, _ *List) error { return errorOf(d.Get("a")) },
		"Has":       func(d *Dict, _ *List) error { return errorOf(d.Has("missing")) },
		"Delete":    func(d *Dict, _ *List) error { return d.Delete("a") },
		"Revision":  func(d *Dict, _ *List) error { return errorOf(d.Revision()) },
		"Reproduce": func(d *Dict, _ *List) error { return errorOf(d.Reproduce(0)) },
		"Summary":   func(d *Dict, _ *List) error { return errorOf(d.Summary(t.Context())) },
		"Rollback":  func(d *Dict, _ *List) error { return d.Rollback(0) },
		"Len":       func(_ *Dict, l *List) error { return errorOf(l.Len()) },
		"Insert":    func(_ *Dict, l *List) error { return l.Insert(0, 1) },
		"Set":       func(_ *Dict, l *List) error { return l.Set(0, 1) },
	} {
		_, err := db.Update(t.Context(), "", func(tx *store.Tx) error {
			d, l := must(OpenDict(tx, "d")), must(OpenList(tx, "l"))
			check(t, read(d, l))
			editDict(t, db, "d", func(d *Dict) { check(t, d.Set("a", 2)) })
			editList(t, db, "l", func(l *List) { check(t, l.Append(2)) })
			return d.Set("b", 3)
		})
		if !errors.Is(err, store.ErrConflict) {
			t.Errorf("%s: got %v; want a conflict", name, err)
		}
	}
}

func TestReadersShareAHandle(t *testing.T) {
	dict, list := numbered(5000)
	db := newPair(t, dict, list)
	editDict(t, db, "d", func(d *Dict) { check(t, d.Set(dict[7].Key, dict[7].Value)) })
	editList(t, db, "l", func(l *List) { check(t, l.Set(7, list[7])) })
	d, l := must(OpenDict(head(t, db), "d")), must(OpenList(head(t, db), "l"))
	var wg sync.WaitGroup
	for first := range 4 {
		wg.Go(func() {
			for i := first; i < len(list); i += 101 {
				if must(d.Get(dict[i].Key)) != dict[i].Value || must(l.Get(i)) != list[i] || must(d.Len()) != len(dict) {
					t.Errorf("item %d is wrong", i)
				}
			}
			if err := errors.Join(d.Check(t.Context()), l.Check(t.Context())); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
}

package mutlog

import (
	"math"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestRefusedWritesRecordNothing(t *testing.T) {
	db := newPair(t, parse(`{"a":1}`), parse(`[1,2,3]`))
	version := update(t, db, func(tx *store.Tx) {
		d, l := must(OpenDict(tx, "d")), must(OpenList(tx, "l"))
		for _, index := range []int{-4, 3, 9, math.MinInt, math.MaxInt} {
			for _, err := range []error{l.Delete(index), l.Set(index, 0), errorOf(l.Get(index))} {
				wantError(t, err, store.ErrNotFound, "its length is 3")
			}
		}
		for words, order := range map[string][]int{
			"2 indexes": {0, 0}, "0 indexes": nil, "index 5": {5, 0, 1}, "index -4": {-4, 0, 1}, "item 2 twice": {2, -1, 0},
		} {
			wantError(t, l.Permute(order), store.ErrInvalid, words)
		}
		wantError(t, d.Delete("b"), store.ErrNotFound, `no key "b"`)
		wantError(t, d.Set("\xff", 1), store.ErrInvalid, "not UTF-8")
		wantError(t, d.Set(strings.Repeat("k", maxKeyBytes+1), 1), store.ErrInvalid, "the limit is 4096")
		for _, o := range []logged{d, l} {
			for _, revision := range []int64{-1, 1, 99} {
				wantError(t, errorOf(reproduced(o, revision)), store.ErrNotFound, "revision")
				wantError(t, o.Rollback(revision), store.ErrNotFound, "revision")
			}
		}
		var loop any
		loop = &loop
		for _, c := range []struct {
			value any
			words string
		}{
			{struct{}{}, "cannot be stored"}, {1i, "cannot be stored"}, {map[int]int{}, "cannot be stored"},
			{[]any{0, Map{{"k", "\xff"}}}, `at [1]["k"], the text`}, {Map{{"\xff", 1}}, "not UTF-8"}, {Map{{"k", 1}, {"k", 2}}, "twice"},
			{nested(maxDepth+1, nil), "deep"}, {loop, "deep"}, {make([]byte, maxValueBytes), "more than"},
		} {
			for _, err := range []error{
				d.Set("a", c.value), l.Set(0, c.value), l.Insert(0, c.value), l.Append(c.value),
				errorOf(CreateDict(t.Context(), tx, "new", Map{{"a", c.value}})), errorOf(CreateList(t.Context(), tx, "new", []any{c.value})),
			} {
				wantError(t, err, store.ErrInvalid, c.words)
			}
		}
		wantError(t, errorOf(CreateDict(t.Context(), tx, "new", Map{{"a", nil}, {"a", 2}})), store.ErrInvalid, "twice")
		wantError(t, errorOf(CreateList(t.Context(), tx, "d", nil)), store.ErrExists, `"d"`)
		wantError(t, errorOf(DeriveDict(t.Context(), tx, "l", d)), store.ErrExists, `"l"`)
		foreign := must(OpenDict(head(t, newPair(t, Map{}, []any{})), "d"))
		wantError(t, errorOf(DeriveDict(t.Context(), tx, "new", foreign)), store.ErrInvalid, "does not come from")
		same(t, "content", asJSON(contentOf(d))+asJSON(contentOf(l)), `{"a":1}[1,2,3]`)
	})
	same(t, "version", version, 1)
}

func TestOnlyAnOpenTransactionWrites(t *testing.T) {
	db := newPair(t, parse(`{"a":1}`), parse(`[1]`))
	writes := func(d *Dict, l *List) []error {
		return []error{d.Set("a", 1), d.Delete("a"), d.Rollback(0), l.Set(0, 1), l.Delete(0), l.Insert(0, 1), l.Append(1), l.Permute([]int{0}), l.Rollback(0)}
	}
	snap, tx := head(t, db), must(db.Begin())
	readDict, readList := must(OpenDict(snap, "d")), must(OpenList(snap, "l"))
	d, l := must(OpenDict(tx, "d")), must(OpenList(tx, "l"))
	for _, err := range append(writes(readDict, readList), writes(must(d.Reproduce(0)), must(l.Reproduce(0)))...) {
		wantError(t, err, store.ErrReadOnly, "opened from a transaction")
	}
	tx.Abort()
	snap.Close()
	for _, err := range append(writes(d, l), errorOf(d.Get("a")), errorOf(l.Len()), errorOf(readDict.Get("a")), errorOf(readList.Get(0))) {
		wantError(t, err, store.ErrClosed, "")
	}
}

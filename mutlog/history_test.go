package mutlog

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestCallersCannotChangeHistory(t *testing.T) {
	const want = `[{"$bytes":"AQ=="},{"k":1}]`
	newRun := func() any { return parse(want) }
	spoil := func(v any) { v.([]any)[0].([]byte)[0], v.([]any)[1].(Map)[0].Value = 9, 9 }
	first, second, order := newRun(), newRun(), []int{-1, 0}
	db := newPair(t, Map{{"a", first}}, []any{first, 2})
	spoil(first)
	update(t, db, func(tx *store.Tx) {
		d, l := must(OpenDict(tx, "d")), must(OpenList(tx, "l"))
		check(t, d.Set("b", second))
		check(t, l.Permute(order))
		same(t, "the caller's order", order[0], -1)
		order[0] = 0
		for _, v := range []any{second, must(d.Get("a")), must(d.Get("b")), must(l.Get(1)), must(collect(d.Records(t.Context(), 0)))[0].Value} {
			spoil(v)
		}
		same(t, "in the transaction", asJSON(contentOf(d))+asJSON(contentOf(l)), `{"a":`+want+`,"b":`+want+`}[2,`+want+`]`)
	})
	d := must(OpenDict(head(t, db), "d"))
	spoil(must(d.Get("a")))
	same(t, "revision 0", asJSON(contentOf(must(d.Reproduce(0)))), `{"a":`+want+`}`)
	same(t, "revision 1", asJSON(must(d.Get("b"))), want)
}

func TestNoNumberIsIssuedTwice(t *testing.T) {
	db := newPair(t, Map{}, []any{})
	set := func(d *Dict) { check(t, d.Set("a", 1)) }
	editDict(t, db, "d", set)
	editDict(t, db, "d", func(d *Dict) { check(t, d.Rollback(0)) })
	editDict(t, db, "d", set)
	must(db.Rollback(t.Context(), 1, store.RollbackOptions{}))
	editDict(t, db, "d", set)
	got := ""
	for _, r := range must(collect(must(OpenDict(head(t, db), "d")).History(t.Context(), "a"))) {
		got += fmt.Sprintf("%s %d@%d, ", r.Op, r.Revision, r.Version)
	}
	same(t, "records", got, "New 1@2, Rollback 2@3, New 3@4, Rollback 4@5, New 5@6, ")
}

func TestGCSparesATagAndFreesTheRest(t *testing.T) {
	const size = 100_000
	content := func(b byte) Map { return Map{{"data", bytes.Repeat([]byte{b}, size)}} }
	db := newPair(t, content(0), []any{})
	must(db.Tag(t.Context(), "old", 1, store.TagOptions{}))
	for b := range byte(4) {
		update(t, db, func(tx *store.Tx) {
			check(t, tx.Remove("d"))
			createFrom(tx, "d", content(1+b))
		})
	}
	same(t, "versions discarded", must(db.GC(t.Context(), store.GCOptions{KeepLast: 1})).Versions, 3)
	same(t, "values kept", must(db.Check(t.Context())).ChunkBytes/size, 2)
	snap := must(db.SnapshotAt(must(db.Resolve("old"))))
	defer snap.Close()
	same(t, "tagged", asJSON(contentOf(must(OpenDict(snap, "d")))), asJSON(content(0)))
	wantError(t, errorOf(db.SnapshotAt(2)), store.ErrDiscarded, "nearest")
}

func TestALoopSeesTheContentThatItStartedWith(t *testing.T) {
	dict, list := numbered(3000)
	update(t, newPair(t, dict, list), func(tx *store.Tx) {
		d, l := must(OpenDict(tx, "d")), must(OpenList(tx, "l"))
		check(t, l.Set(-1, list[len(list)-1]))
		seenDict, seenList := Map{}, []any{}
		for item, err := range d.All(t.Context()) {
			check(t, err)
			seenDict = append(seenDict, item)
			check(t, d.Delete(dict[len(dict)-len(seenDict)].Key))
		}
		for item, err := range l.All(t.Context()) {
			check(t, err)
			seenList = append(seenList, item)
			check(t, l.Delete(-1))
		}
		same(t, "seen", asJSON(seenDict)+asJSON(seenList), asJSON(dict)+asJSON(list))
		same(t, "left", asJSON(contentOf(d))+asJSON(contentOf(l)), "{}[]")
	})
}

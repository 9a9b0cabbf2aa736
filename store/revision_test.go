package store

import (
	"errors"
	"testing"
)

func TestALaterFoldDoesNotChangeAnOpenObject(t *testing.T) {
	update(t, fresh(t, "a"), func(tx *Tx) error {
		ok(t, add(tx, "a", one))
		o := must(tx.Object("a", kindCounters))
		ok(t, foldCounters(tx, "a", 0))
		same(t, must(countersOf(must(o.At(1)))), counters{"n": 1})
		wantErr(t, errOf(o.At(2)), ErrNotFound)
		return nil
	})
}

func TestExpect(t *testing.T) {
	db := fresh(t, "a", "b")
	must(bump(db, "a", one))
	tx := must(db.Begin())
	wantErr(t, tx.Expect("a", 1), ErrConflict)
	wantErr(t, tx.Expect("a", 3), ErrNotFound)
	ok(t, errors.Join(tx.Expect("b", 1), add(tx, "a", one)))
	must(bump(db, "b", one))
	wantErr(t, errOf(tx.Commit(ctx, "")), ErrConflict)

	update(t, db, func(tx *Tx) error { return tx.Remove("b") })
	must(bump(db, "a", one))
	must(db.GC(ctx, keepOne))
	wantErr(t, must(db.Begin()).Expect("b", 1), ErrDiscarded)
}

func TestPeekAndMarkAreNotReads(t *testing.T) {
	db := fresh(t, "a")
	tx := must(db.Begin())
	_, before, err := tx.Mark("a", kindCounters)
	ok(t, errors.Join(err, add(tx, "a", one)))
	seq, after, err := tx.Mark("a", kindCounters)
	same(t, []any{seq, after != before, err, must(tx.Peek("a", kindCounters)).Seq()}, []any{1, true, nil, 1})
	ok(t, tx.Fold("a", kindCounters, Entry{Chunks: []Chunk{must(tx.Put(ctx, []byte(`{"n":1}`)))}}))
	must(bump(db, "a", one))
	must(tx.Commit(ctx, ""))
	wantHead(t, db, world{"a": {"n": 2}})
}

func TestOneTransactionIsToldToFold(t *testing.T) {
	db := fresh(t, "a")
	for range 3 {
		must(bump(db, "a", one))
	}
	should := func(tx *Tx, records int) bool { return must(tx.ShouldFold("a", kindCounters, records)) }
	for range 2 { // with and without a cached head
		first, second := must(db.Begin()), must(db.Begin())
		same(t, []bool{should(first, 4), should(first, 3), should(second, 3)}, []bool{false, true, false})
		first.Abort()
		same(t, should(second, 3), true)
		db = reopen(t, db)
	}
	update(t, db, func(tx *Tx) error { return foldCounters(tx, "a", 0) })
	same(t, should(must(db.Begin()), 1), false)
}

package store

import (
	"errors"
	"strings"
	"testing"
)

func TestTxReadsItsSnapshotAndItsOwnWrites(t *testing.T) {
	db := fresh(t, "a", "b")
	tx := must(db.Begin())
	defer tx.Abort()
	must(bump(db, "b", one))
	bulky := delta{Key: "n", Bulk: 3 * blockBytes}
	ok(t, errors.Join(add(tx, "a", bulky), foldCounters(tx, "a", 0), add(tx, "a", one)))

	a, o, err := readCounters(tx, "a")
	ok(t, err)
	same(t, []any{a, o.Seq(), len(o.Log())}, []any{counters{"n": bulky.amount() + 1}, 2, 1})
	same(t, must(tx.Object("b", kindCounters)).Seq(), 0)
	ok(t, tx.Remove("a"))
	same(t, must(tx.Exists("a")), false)
	wantHead(t, db, world{"a": {}, "b": {"n": 1}})
}

func TestConflicts(t *testing.T) {
	type step = func(*Tx) error
	var (
		read    = func(tx *Tx) error { return errOf(tx.Object("a", kindCounters)) }
		appendA = func(tx *Tx) error { return add(tx, "a", one) }
		remove  = func(tx *Tx) error { return tx.Remove("a") }
		replace = func(tx *Tx) error { return errors.Join(tx.Remove("a"), createCounters(tx, "a")) }
		fold    = func(tx *Tx) error { return foldCounters(tx, "a", 0) }
		create  = func(tx *Tx) error { return createCounters(tx, "new") }
		miss    = func(tx *Tx) error { return errOf(tx.Exists("new")) }
	)
	for name, c := range map[string]struct {
		mine, theirs step
		want         error
	}{
		"read, append":    {read, appendA, ErrConflict},
		"read, remove":    {read, remove, ErrConflict},
		"remove, append":  {remove, appendA, ErrConflict},
		"append, remove":  {appendA, remove, ErrConflict},
		"append, replace": {appendA, replace, ErrConflict},
		"create, create":  {create, create, ErrConflict},
		"miss, create":    {miss, create, ErrConflict},
		"append, append":  {appendA, appendA, nil},
		"read, fold":      {read, fold, nil},
		"read, create":    {read, create, nil},
	} {
		t.Run(name, func(t *testing.T) {
			db := fresh(t, "a", "witness")
			must(bump(db, "a", one))
			tx := must(db.Begin())
			ok(t, errors.Join(c.mine(tx), add(tx, "witness", one)))
			update(t, db, c.theirs)
			wantErr(t, errOf(tx.Commit(ctx, "")), c.want)
			same(t, must(readWorld(db, db.Head()))["witness"]["n"] == 1, c.want == nil)
		})
	}
}

func TestUpdateAbortsOnPanic(t *testing.T) {
	db := fresh(t, "a")
	defer func() {
		same(t, []any{recover(), db.Head(), len(db.snapshots)}, []any{"stop", 1, 0})
	}()
	update(t, db, func(tx *Tx) error {
		ok(t, add(tx, "a", one))
		panic("stop")
	})
}

func TestForeignChunksAreRefused(t *testing.T) {
	db, other := fresh(t, "a"), fresh(t, "a")
	firstChunk := func(db *DB, key string) (*Object, Chunk) {
		must(bump(db, "a", delta{Key: key, Bulk: 100}))
		o := must(must(db.Snapshot()).Object("a", kindCounters))
		return o, o.Log()[0].Chunks[0]
	}
	o, own := firstChunk(db, "n")
	_, twin := firstChunk(other, "m")
	same(t, []any{twin.id, twin.size}, []any{own.id, own.size})

	rival := must(db.Begin())
	defer rival.Abort()
	staged := must(rival.Put(ctx, make([]byte, stageBytes)))
	ok(t, rival.chunks.wait())
	unwritten := must(rival.Put(ctx, []byte("x")))

	list := func(c Chunk) error {
		return errOf(db.Update(ctx, "", func(tx *Tx) error { return tx.Create("b", "blob", Entry{Chunks: []Chunk{c}}) }))
	}
	for _, c := range []Chunk{{}, twin, staged, unwritten} {
		wantErr(t, list(c), ErrInvalid)
	}
	wantErr(t, errOf(o.ReadChunk(twin)), ErrInvalid)
	ok(t, list(own))
}

func TestLimits(t *testing.T) {
	db := fresh(t, "a")
	tx := must(db.Begin())
	defer tx.Abort()
	longest := strings.Repeat("n", maxNameBytes)
	for _, bad := range []string{"", longest + "n", "a\x00b", "a\nb", "\xff"} {
		wantErr(t, createCounters(tx, bad), ErrInvalid)
		wantErr(t, tx.Create("b", Kind(bad), Entry{}), ErrInvalid)
		wantErr(t, tx.Tag(bad), ErrInvalid)
		wantErr(t, errOf(db.Rollback(ctx, 0, RollbackOptions{Names: []string{bad}})), ErrInvalid)
	}
	huge := make([]byte, maxChunkBytes+1)
	wantErr(t, tx.Tag("007"), ErrInvalid)
	wantErr(t, errOf(tx.Put(ctx, nil)), ErrInvalid)
	wantErr(t, errOf(tx.Put(ctx, huge)), ErrInvalid)
	wantErr(t, tx.Append("a", kindCounters, Entry{Data: huge}), ErrInvalid)
	wantErr(t, tx.Append("a", "other", Entry{}), ErrInvalid)
	wantErr(t, createCounters(tx, "a"), ErrExists)
	wantErr(t, tx.Remove("b"), ErrNotFound)
	message := strings.Repeat("m", maxMessageBytes)
	for _, bad := range []string{message + "m", "\xff"} {
		wantErr(t, errOf(must(db.Begin()).Commit(ctx, bad)), ErrInvalid)
	}

	tx.bytes = maxTxBytes - entryOverhead
	ok(t, createCounters(tx, longest))
	wantErr(t, add(tx, "a", one), ErrInvalid)
	ok(t, errOf(tx.Commit(ctx, message)))
	wantHead(t, db, world{"a": {}, longest: {}})
}

func TestEntriesAndChunksAreCopied(t *testing.T) {
	db := fresh(t)
	update(t, db, func(tx *Tx) error {
		data := []byte("kept")
		defer clear(data)
		return tx.Create("a", "blob", Entry{Data: data, Chunks: []Chunk{must(tx.Put(ctx, data))}})
	})
	o := must(must(db.Snapshot()).Object("a", "blob"))
	same(t, string(o.Manifest().Data)+string(must(o.ReadChunk(o.Manifest().Chunks[0]))), "keptkept")
}

func TestOnlyReplacingAnObjectChangesItsNumber(t *testing.T) {
	db := fresh(t, "a")
	number := func() uint64 {
		s := must(db.Snapshot())
		defer s.Close()
		return must(s.Stat("a")).Object
	}
	first := number()
	changed := must(bump(db, "a", one))
	update(t, db, func(tx *Tx) error { return foldCounters(tx, "a", 0) })
	same(t, number(), first)

	update(t, db, func(tx *Tx) error {
		ok(t, errors.Join(tx.Remove("a"), createCounters(tx, "a")))
		same(t, []any{must(tx.Original("a", kindCounters)).Seq(), must(tx.Object("a", kindCounters)).Seq()}, []any{1, 0})
		return nil
	})
	second := number()
	must(db.Rollback(ctx, changed, RollbackOptions{}))
	same(t, number(), first)

	update(t, db, func(tx *Tx) error { return tx.Remove("a") })
	must(db.GC(ctx, GCOptions{KeepLast: 1}))
	must(db.Compact(ctx))
	update(t, db, func(tx *Tx) error { return createCounters(tx, "a") })
	if third := number(); second == first || third == first || third == second {
		t.Errorf("three objects had the numbers %d, %d and %d", first, second, third)
	}
}

package store

import (
	"errors"
	"sync"
	"testing"
)

func TestUseAfterCloseIsAnError(t *testing.T) {
	db := fresh(t, "a")
	must(bump(db, "a", delta{Key: "n", Bulk: pageSize}))
	s, tx, ended := must(db.Snapshot()), must(db.Begin()), must(db.Begin())
	o := must(s.Object("a", kindCounters))
	chunk := o.Log()[0].Chunks[0]
	must(o.ReadChunk(chunk))
	ok(t, add(tx, "a", one))
	ended.Abort()
	closed := must(db.Snapshot())
	closed.Close()

	errs := []error{
		errOf(closed.List(ctx)), errOf(ended.Put(ctx, []byte("x"))), ended.Tag("t"), ended.Remove("a"),
		createCounters(ended, "b"), errOf(ended.Object("a", kindCounters)), errOf(ended.Commit(ctx, "")),
	}
	ok(t, db.Close())
	errs = append(errs,
		errOf(o.ReadChunk(chunk)), errOf(s.List(ctx)), errOf(s.Stat("a")), errOf(s.Log(ctx, LogOptions{})),
		errOf(s.Inspect(ctx, "a")), errOf(tx.Commit(ctx, "")), errOf(db.Begin()), errOf(db.Snapshot()),
		errOf(db.Tags()), errOf(db.Resolve("t")), errOf(db.Check(ctx)), errOf(db.Usage(ctx)),
		errOf(db.Tag(ctx, "t", 1, TagOptions{})), errOf(db.Rollback(ctx, 0, RollbackOptions{})),
	)
	for i, err := range errs {
		if !errors.Is(err, ErrClosed) {
			t.Errorf("call %d: got %v, want ErrClosed", i, err)
		}
	}
}

func TestCloseRacesWithReadersAndWriters(t *testing.T) {
	db := fresh(t, "a", "b")
	must(bump(db, "a", delta{Key: "n", Bulk: 4 * blockBytes}))
	for range 10 {
		var started, ended sync.WaitGroup
		acknowledged := db.Head()
		for _, call := range []func() error{
			func() error { return errOf(readWorld(db, 2)) },
			func() error { return errOf(db.Check(ctx)) },
			func() error {
				v, err := bump(db, "b", one)
				acknowledged = max(acknowledged, v)
				return err
			},
		} {
			started.Add(1)
			ended.Go(func() {
				err := call()
				for started.Done(); err == nil; {
					err = call()
				}
				if !errors.Is(err, ErrClosed) {
					t.Errorf("got %v, want ErrClosed", err)
				}
			})
		}
		started.Wait()
		ok(t, db.Close())
		ended.Wait()
		db = reopen(t, db)
		same(t, db.Head(), acknowledged)
	}
}

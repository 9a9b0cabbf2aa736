package store

import (
	"context"
	"testing"
)

var large = delta{Key: "n", Bulk: stageBytes}

// stage begins a transaction that has written a chunk of "a" to the file.
func stage(t *testing.T, db *DB) *Tx {
	tx := must(db.Begin())
	ok(t, add(tx, "a", large))
	ok(t, tx.chunks.wait())
	same(t, must(db.Usage(ctx)).StagedBytes, stageBytes)
	return tx
}

func TestStagingHoldsUpNoOtherWriter(t *testing.T) {
	db := fresh(t, "a")
	tx := stage(t, db)
	must(tx.Put(ctx, make([]byte, pageSize))) // listed by nothing
	must(bump(db, "a", one))
	wantHead(t, db, world{"a": {"n": 1}})
	same(t, must(db.Check(ctx)).Chunks, 0)

	same(t, must(tx.Commit(ctx, "")), 3)
	wantHead(t, db, world{"a": {"n": 1 + large.amount()}})
	same(t, []any{must(db.Check(ctx)).Chunks, must(db.Usage(ctx)).StagedBytes}, []any{1, 0})
}

func TestUnpublishedChunksAreFreed(t *testing.T) {
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	for name, end := range map[string]func(*testing.T, *DB, *Tx) *DB{
		"abort": func(_ *testing.T, db *DB, tx *Tx) *DB {
			tx.Abort()
			return db
		},
		"cancel": func(t *testing.T, db *DB, tx *Tx) *DB {
			wantErr(t, errOf(tx.Put(cancelled, []byte("x"))), context.Canceled)
			wantErr(t, errOf(tx.Commit(cancelled, "")), context.Canceled)
			return db
		},
		"conflict": func(t *testing.T, db *DB, tx *Tx) *DB {
			must(bump(db, "a", delta{Key: "n"}))
			wantErr(t, errOf(tx.Commit(ctx, "")), ErrConflict)
			return db
		},
		"never ended": func(t *testing.T, db *DB, _ *Tx) *DB { return reopen(t, db) },
	} {
		t.Run(name, func(t *testing.T) {
			db := fresh(t, "a")
			tx := stage(t, db)
			o := must(tx.Object("a", kindCounters))
			chunk := o.Log()[0].Chunks[0]
			same(t, len(must(o.ReadChunk(chunk))), stageBytes)

			db = end(t, db, tx)
			wantErr(t, errOf(o.ReadChunk(chunk)), ErrClosed)
			u := must(db.Usage(ctx))
			same(t, []any{u.StagedBytes, u.FreeBytes >= stageBytes, len(db.mappedChunks)}, []any{0, true, 0})
			same(t, must(readWorld(db, db.Head()))["a"]["n"], 0)
		})
	}
}

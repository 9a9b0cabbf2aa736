package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	bolt "go.etcd.io/bbolt"
)

var keepOne = GCOptions{KeepLast: 1}

// A hookedContext asks a function whether it has ended.
type hookedContext struct {
	context.Context
	err func() error
}

func (c hookedContext) Err() error { return c.err() }

// cancelAfter returns a context that ends once db has had n more writes.
func cancelAfter(db *DB, n uint64) context.Context {
	last := boltCommits(db) + n
	return hookedContext{ctx, func() error {
		if boltCommits(db) >= last {
			return context.Canceled
		}
		return nil
	}}
}

func countRows(db *DB) map[table]int {
	rows := map[table]int{}
	for _, t := range tables {
		must(0, db.scan(ctx, t, nil, func(*bolt.Tx, []byte, []byte) error {
			rows[t]++
			return nil
		}))
	}
	return rows
}

func countWaiting(db *DB) (n int) {
	must(0, db.view(func(tx *bolt.Tx) error { return eachWaiting(tx, func(waitingRow) { n++ }) }))
	return n
}

// wantNothingUnneeded checks a file that keeps one version. It may have only the chunks
// of that version, and of the revisions that its commit made or built on.
func wantNothingUnneeded(t testing.TB, db *DB) {
	t.Helper()
	s := must(db.Snapshot())
	defer s.Close()
	chunks, objects := map[uint64]bool{}, must(s.List(ctx))
	for _, info := range objects {
		o := must(s.Object(info.Name, kindCounters))
		need := func(seq uint64) { must(o.At(seq)).content.eachChunk(func(c Chunk) { chunks[c.id] = true }) }
		need(o.Seq())
		for r, err := range o.Records(ctx, 0) {
			if ok(t, err); r.Version == s.Version() {
				need(r.Seq)
				need(r.Parent)
				content{log: runOf(db, o, r.Seq).records}.eachChunk(func(c Chunk) { chunks[c.id] = true })
			}
		}
	}
	rows := countRows(db)
	same(t, []int{rows[tableChunks] + rows[tableSmallChunks], rows[tableVersions], rows[tableRetired]}, []int{len(chunks), 1, 0})
	same(t, len(must(db.storedObjects(ctx))), len(objects))
}

func runOf(db *DB, o *Object, seq uint64) (run logRun) {
	must(0, db.view(func(tx *bolt.Tx) (err error) {
		run, err = findRun(tx, o.history.object, seq)
		return err
	}))
	return run
}

func bulk(n int64) delta { return delta{Key: "n", N: n, Bulk: 2 * pageSize} }

func replace(tx *Tx, name string, d delta) error {
	return errors.Join(tx.Remove(name), createCounters(tx, name), add(tx, name, d))
}

func TestGCNeedsAScopeAndAWriter(t *testing.T) {
	db := fresh(t, "a")
	must(bump(db, "a", one))
	for _, opts := range []GCOptions{{}, {KeepLast: -1}, {DryRun: true}} {
		wantErr(t, errOf(db.GC(ctx, opts)), ErrInvalid)
	}
	ok(t, db.Close())
	untouched(t, db.Path(), func() {
		db := open(t, db.Path(), Options{ReadOnly: true})
		wantErr(t, errOf(db.GC(ctx, keepOne)), ErrReadOnly)
		wantErr(t, errOf(db.Compact(ctx)), ErrReadOnly)
		same(t, must(db.GC(ctx, GCOptions{KeepLast: 1, DryRun: true})).Versions, 1)
	})
}

func TestATagKeepsItsDataAndNoOther(t *testing.T) {
	db := fresh(t, "a")
	must(db.Tag(ctx, "old", must(bump(db, "a", bulk(1))), TagOptions{}))
	must(bump(db, "a", bulk(2)))
	for n := range int64(3) {
		update(t, db, func(tx *Tx) error { return replace(tx, "a", bulk(3+n)) })
	}
	report := must(db.GC(ctx, keepOne))
	same(t, []any{report.Versions, report.Spared, report.Chunks, must(db.Check(ctx)).Chunks}, []any{4, []int{2}, 3, 2})
	same(t, must(readWorld(db, 2)), world{"a": {"n": bulk(1).amount()}})
	must(db.DeleteTag(ctx, "old"))
	same(t, must(db.GC(ctx, keepOne)).Chunks, 1)
	wantNothingUnneeded(t, db)
}

func TestAFoldAfterALoadFreesNothingUntilTheSnapshotEnds(t *testing.T) {
	db := fresh(t, "a", "b")
	must(bump(db, "a", bulk(1)))
	must(bump(db, "b", one))
	s := must(db.Snapshot())
	want, o, err := readCounters(s, "a")
	ok(t, err)
	update(t, db, func(tx *Tx) error { return foldCounters(tx, "a", 0) })
	same(t, must(db.GC(ctx, keepOne)).Chunks, 0)
	same(t, must(countersOf(o)), want)
	s.Close()
	same(t, must(db.GC(ctx, keepOne)).Chunks, 1)
	same(t, len(must(must(db.Snapshot()).Inspect(ctx, "a")).Chunks), 1)
	wantNothingUnneeded(t, db)
}

func TestBorrowKeepsChunksFromGC(t *testing.T) {
	db := fresh(t, "a", "b")
	must(bump(db, "a", bulk(1)))
	s := must(db.Snapshot())
	o := must(s.Object("a", kindCounters))
	update(t, db, func(tx *Tx) error { return tx.Remove("a") })
	update(t, db, func(tx *Tx) error {
		ok(t, tx.Borrow(o))
		s.Close()
		must(db.GC(ctx, keepOne))
		return tx.Append("b", kindCounters, o.Log()[0])
	})
	must(db.GC(ctx, keepOne))
	wantHead(t, db, world{"b": {"n": bulk(1).amount()}})
}

// The commit lists a chunk that gc has already found to be unneeded.
func TestACommitDuringGCSparesAChunkOnlyIfItSucceeds(t *testing.T) {
	for _, conflict := range []bool{false, true} {
		for writes := uint64(1); writes <= 5; writes++ {
			db := fresh(t, "a", "b", "c")
			must(bump(db, "a", bulk(1)))
			s := must(db.Snapshot())
			record := must(s.Object("a", kindCounters)).Log()[0]
			s.Close()
			update(t, db, func(tx *Tx) error { return tx.Remove("a") })
			tx := must(db.Begin())
			ok(t, errors.Join(tx.Append("b", kindCounters, record), tx.Expect("c", 1)))
			if conflict {
				must(bump(db, "c", one))
			}
			due, want := cancelAfter(db, writes), int64(0)
			must(db.GC(hookedContext{ctx, func() error {
				if due.Err() != nil && errOf(tx.Commit(ctx, "")) == nil {
					want = bulk(1).amount()
				}
				return nil
			}}, keepOne))
			ok(t, errOf(db.Check(ctx)))
			same(t, must(readWorld(db, db.Head()))["b"]["n"], want)
		}
	}
}

func TestInterruptedGC(t *testing.T) {
	db := fresh(t, "a", "b", "forgotten", "tail")
	must(bump(db, "forgotten", bulk(0)))
	update(t, db, func(tx *Tx) error { return tx.Remove("forgotten") })
	tagged := must(db.Tag(ctx, "t", must(bump(db, "tail", bulk(1))), TagOptions{})).Version
	for n := range int64(4) {
		update(t, db, func(tx *Tx) error {
			return errors.Join(add(tx, "tail", bulk(n)), replace(tx, "b", bulk(n)), add(tx, "a", bulk(n)), foldCounters(tx, "a", 0))
		})
	}
	update(t, db, func(tx *Tx) error { return tx.Remove("tail") })
	head := must(bump(db, "a", one))
	want := map[Version]world{tagged: must(readWorld(db, tagged)), head: must(readWorld(db, head))}
	verify := func(db *DB) {
		ok(t, errOf(db.Check(ctx)))
		for v, w := range want {
			same(t, must(readWorld(db, v)), w)
		}
	}
	image, before := readFile(db.Path()), boltCommits(db)
	must(db.GC(ctx, keepOne))
	for n := range boltCommits(db) - before {
		path, backup := tempPath(t), tempPath(t)
		ok(t, os.WriteFile(path, image, 0o600))
		cut := open(t, path, Options{})
		wantErr(t, errOf(cut.GC(cancelAfter(cut, n), keepOne)), context.Canceled)
		must(cut.Backup(ctx, backup, BackupOptions{}))
		for _, cut := range []*DB{reopen(t, cut), open(t, backup, Options{})} {
			verify(cut)
			must(cut.GC(ctx, keepOne))
			verify(cut)
			same(t, countRows(cut), countRows(db))
		}
	}
}

func TestANameThatCompactionForgetsCanBeUsedAgain(t *testing.T) {
	db := fresh(t, "a", "b")
	update(t, db, func(tx *Tx) error { return tx.Remove("a") })
	must(bump(db, "b", one))
	wantErr(t, errOf(db.GC(cancelAfter(db, 1), keepOne)), context.Canceled)
	must(db.Compact(ctx))
	update(t, db, func(tx *Tx) error { return createCounters(tx, "a") })
	wantHead(t, reopen(t, db), world{"a": {}, "b": {"n": 1}})
}

func TestAGroupMayForgetEveryNameAndUseAnother(t *testing.T) {
	var names []string
	for i := range 100 {
		names = append(names, fmt.Sprintf("%0100d", i))
	}
	db := fresh(t, names...)
	must(db.Rollback(ctx, 0, RollbackOptions{}))
	must(db.Rollback(ctx, 0, RollbackOptions{}))
	wantErr(t, errOf(db.GC(cancelAfter(db, 2), keepOne)), context.Canceled)
	var writes []func() error
	ok(t, db.eachName(ctx, db.Head(), func(name string, rows []catalogRange) error {
		writes = append(writes, func() error { return db.write(ctx, 0, func(w *writer) error { return deleteName(w, name, rows) }) })
		return nil
	}))
	same(t, len(writes), len(names))
	ok(t, errors.Join(oneGroup(db, append(writes, func() error {
		return errOf(db.Update(ctx, "", func(tx *Tx) error { return createCounters(tx, "new") }))
	})...)...))
	same(t, must(db.Usage(ctx)).Names, []string{"new"})
}

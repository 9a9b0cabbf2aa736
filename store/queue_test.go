package store

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func bumper(db *DB, name string, d delta) func() error {
	return func() error { return errOf(bump(db, name, d)) }
}

func TestWaitingWritersShareOneBoltTransaction(t *testing.T) {
	db := fresh(t, "a")
	before := boltCommits(db)
	for _, err := range oneGroup(db, slices.Repeat([]func() error{bumper(db, "a", one)}, 50)...) {
		ok(t, err)
	}
	same(t, []any{boltCommits(db) - before, db.Head()}, []any{1, 51})
	for v := range Version(50) {
		same(t, must(readWorld(db, v+2)), world{"a": {"n": int64(v + 1)}})
	}
}

func TestAnErrorFailsOnlyItsCaller(t *testing.T) {
	db := fresh(t, "a", "b")
	loser := func() error {
		return errOf(db.Update(ctx, "", func(tx *Tx) error {
			must(tx.Object("b", kindCounters))
			return add(tx, "a", delta{Key: "lost", Bulk: pageSize})
		}))
	}
	badTag := func() error { return errOf(db.Tag(ctx, "lost", 99, TagOptions{})) }
	errs := oneGroup(db, bumper(db, "b", one), loser, badTag, bumper(db, "a", one))
	for i, want := range []error{nil, ErrConflict, ErrNotFound, nil} {
		wantErr(t, errs[i], want)
	}
	wantHead(t, db, world{"a": {"n": 1}, "b": {"n": 1}})
	same(t, []any{db.Head(), len(must(db.Tags()))}, []any{3, 0})
}

// bbolt's cursors can loop for ever over pages that one transaction has emptied.
func TestAGroupMayDeleteEveryTagAndSetAnother(t *testing.T) {
	db := fresh(t)
	var writes []func() error
	for i := range 20 {
		tag := fmt.Sprint("t", i)
		ok(t, errOf(db.Tag(ctx, tag, 0, TagOptions{Message: strings.Repeat("m", 1000)})))
		writes = append(writes, func() error { return errOf(db.DeleteTag(ctx, tag)) })
	}
	for _, err := range oneGroup(db, append(writes, func() error { return errOf(db.Tag(ctx, "new", 0, TagOptions{})) })...) {
		ok(t, err)
	}
	same(t, must(db.Tags()), []Tag{{Name: "new"}})
}

func TestBlindAppendsRaceWithFoldsAndChecks(t *testing.T) {
	const writers, each = 8, 100
	db := fresh(t, "a")
	var wg sync.WaitGroup
	repeat := func(n int, fn func() error) {
		wg.Go(func() {
			for range n {
				if err := fn(); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for range writers {
		repeat(each, bumper(db, "a", one))
	}
	repeat(50, func() error {
		return errOf(db.Update(ctx, "", func(tx *Tx) error { return foldCounters(tx, "a", pageSize) }))
	})
	repeat(10, func() error { return errOf(db.Check(ctx)) })
	wg.Wait()
	same(t, db.Head(), 1+writers*each)
	for v := Version(2); v <= db.Head(); v += 7 {
		same(t, must(readWorld(db, v)), world{"a": {"n": int64(v - 1)}})
	}
}

func TestMaxSizeFailsOnlyTheWriteThatPassesIt(t *testing.T) {
	db := fresh(t, "a")
	ok(t, db.Close())
	wantErr(t, errOf(Open(ctx, db.Path(), Options{MaxSize: 64 << 10})), ErrInvalid)
	db = open(t, db.Path(), Options{MaxSize: 1 << 20})
	big := delta{Key: "n", Bulk: 1 << 20}
	errs := oneGroup(db, bumper(db, "a", one), bumper(db, "a", big), bumper(db, "a", one))
	for i, want := range []error{nil, ErrInvalid, nil} {
		wantErr(t, errs[i], want)
	}
	wantWords(t, errs[1], "cannot grow past 1048576 bytes")

	db = reopen(t, db)
	must(bump(db, "a", big))
	wantHead(t, db, world{"a": {"n": 2 + big.amount()}})
}

func wantWords(t testing.TB, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got error %v, want one with %q", err, words)
	}
}

func TestWritesAreRefusedAfterAnIOError(t *testing.T) {
	// The null device takes writes if it is open for them, but no sync.
	for name, flag := range map[string]int{"write": os.O_RDONLY, "sync": os.O_WRONLY} {
		t.Run(name, func(t *testing.T) {
			db := fresh(t, "a")
			for range 5 { // after which a commit fits in freed pages
				must(bump(db, "a", one))
			}
			fd := int(db.file.Fd())
			saved, null := must(unix.Dup(fd)), must(os.OpenFile(os.DevNull, flag, 0))
			defer null.Close()
			ok(t, unix.Dup2(int(null.Fd()), fd))
			_, failure := bump(db, "a", one)
			ok(t, unix.Dup2(saved, fd))
			ok(t, unix.Close(saved))

			wantWords(t, failure, "refused until it is reopened")
			wantErr(t, errOf(bump(db, "a", one)), failure)
			wantErr(t, errOf(db.Tag(ctx, "t", 1, TagOptions{})), failure)
			wantHead(t, db, world{"a": {"n": 5}})
			same(t, must(bump(reopen(t, db), "a", one)), 7)
		})
	}
}

package store

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// during repeats each of the calls, on its own goroutine, until fn has returned. Each
// has run once before fn starts. It stops at an error, which must be of the class
// allowed.
func during(t *testing.T, allowed error, fn func(), calls ...func() error) {
	var started, ended sync.WaitGroup
	var stop atomic.Bool
	defer ended.Wait()
	defer stop.Store(true)
	for i, call := range calls {
		started.Add(1)
		ended.Go(func() {
			err := call()
			for started.Done(); err == nil && !stop.Load(); runtime.Gosched() {
				err = call()
			}
			if err != nil && !errors.Is(err, allowed) {
				t.Errorf("call %d: %v", i, err)
			}
		})
	}
	started.Wait()
	fn()
}

func unless(err error, classes ...error) error {
	for _, class := range classes {
		if errors.Is(err, class) {
			return nil
		}
	}
	return err
}

// mapRecord returns a function that compares the mapped chunk of "a" with what its
// record says, through pointers that it keeps.
func mapRecord(s *Snapshot) (func() error, error) {
	o, err := s.Object("a", kindCounters)
	if err != nil {
		return nil, err
	}
	record := o.Log()[0]
	d := delta{Bulk: int(record.Chunks[0].Size())}
	must(fmt.Sscan(string(record.Data), &d.Key, &d.N))
	array, want := mapped.NewArray(int64(d.Bulk), 1), d.chunk()
	return func() error {
		return o.Read(func() error {
			if !bytes.Equal(array.Append(nil, 0, uint64(d.Bulk)), want) {
				return fmt.Errorf("the bytes of version %d have changed", s.Version())
			}
			return nil
		})
	}, o.Map(array, record.Chunks)
}

func TestMappedBytesOutlastGCReuseAndCompaction(t *testing.T) {
	db := fresh(t, "a")
	rewrite := func(n int64) {
		update(t, db, func(tx *Tx) error { return replace(tx, "a", delta{Key: "n", N: n, Bulk: 2 * blockBytes}) })
	}
	rewrite(0)
	brief := func() error {
		s := must(db.Snapshot())
		defer s.Close()
		compare, err := mapRecord(s)
		for i := 0; i < 20 && err == nil; i++ {
			err = compare()
			runtime.Gosched()
		}
		return err
	}
	during(t, nil, func() {
		var freed int64
		for n := range int64(40) {
			rewrite(n + 1)
			if freed += must(db.GC(ctx, keepOne)).Chunks; n%10 == 9 {
				must(db.Compact(ctx))
			}
		}
		same(t, freed > 0, true)
	}, must(mapRecord(must(db.Snapshot()))), brief, brief)
}

func TestBackupsAmongWritersAreConsistent(t *testing.T) {
	db := fresh(t, "a", "b")
	both := func() error {
		return errOf(db.Update(ctx, "", func(tx *Tx) error {
			return errors.Join(add(tx, "a", delta{Key: "n", N: 1, Bulk: 10}), add(tx, "b", one), tx.Tag("latest"))
		}))
	}
	fold := func() error {
		return errOf(db.Update(ctx, "", func(tx *Tx) error { return foldCounters(tx, "a", 0) }))
	}
	during(t, nil, func() {
		for range 8 {
			path, acknowledged := tempPath(t), db.Head()
			head := must(db.Backup(ctx, path, BackupOptions{})).Head
			backup, n := open(t, path, Options{ReadOnly: true}), int64(head-1)
			same(t, []any{head >= acknowledged, must(backup.Resolve("latest"))}, []any{true, head})
			wantHead(t, backup, world{"a": {"n": n * delta{Key: "n", N: 1, Bulk: 10}.amount()}, "b": {"n": n}})
			must(db.GC(ctx, GCOptions{KeepLast: 5}))
		}
	}, both, both, fold)
}

// historyUsers returns calls that reach into the recent history of "a". Each must get
// the content that it asked for, or ErrDiscarded.
func historyUsers(db *DB) []func() error {
	var seen sync.Map // content by sequence number
	agree := func(o *Object) error {
		c, err := countersOf(o)
		if err != nil {
			return err
		}
		if first, _ := seen.LoadOrStore(o.Seq(), c["n"]); first != c["n"] {
			return fmt.Errorf("revision %d was %d, and is %d", o.Seq(), first, c["n"])
		}
		return nil
	}
	read := func(v Version) error {
		s, err := db.SnapshotAt(v)
		if err != nil {
			return err
		}
		defer s.Close()
		o, err := s.Object("a", kindCounters)
		if err == nil {
			err = errors.Join(agree(o), errOf(s.Log(ctx, LogOptions{Name: "a", Limit: 3})))
		}
		if errors.Is(err, ErrDiscarded) {
			return fmt.Errorf("an open snapshot lost its data: %s", err.Error())
		}
		return err
	}
	recent := func(r *rand.Rand) Version { return max(db.Head(), 4) - Version(r.IntN(4)) }
	var calls []func() error
	for i, call := range []func(*rand.Rand) error{
		func(r *rand.Rand) error { return errOf(bump(db, "a", bulk(r.Int64N(1000)))) },
		func(*rand.Rand) error {
			return errOf(db.Update(ctx, "", func(tx *Tx) error { return foldCounters(tx, "a", pageSize) }))
		},
		func(r *rand.Rand) error { return read(min(recent(r), db.Head())) },
		func(r *rand.Rand) error { return errOf(db.Rollback(ctx, min(recent(r), db.Head()), RollbackOptions{})) },
		func(r *rand.Rand) error {
			tag, err := db.Tag(ctx, "t", min(recent(r), db.Head()), TagOptions{Move: true})
			if err != nil {
				return err
			}
			if err = read(tag.Version); errors.Is(err, ErrDiscarded) {
				return fmt.Errorf("a tagged version is lost: %s", err.Error())
			}
			return err
		},
		func(r *rand.Rand) error {
			return errOf(db.Update(ctx, "", func(tx *Tx) error {
				seq, _, err := tx.Mark("a", kindCounters)
				if err != nil {
					return err
				}
				return tx.Restore("a", kindCounters, seq-min(seq, r.Uint64N(6)))
			}))
		},
	} {
		r := rand.New(rand.NewPCG(uint64(i), 0))
		calls = append(calls, func() error { return unless(call(r), ErrDiscarded, ErrConflict) })
	}
	return calls
}

func TestUsersOfTheHistoryRaceWithGC(t *testing.T) {
	db := fresh(t, "a")
	during(t, nil, func() {
		for i := range 40 {
			must(db.GC(ctx, GCOptions{KeepLast: 1 + i%3}))
			if i%5 == 4 {
				ok(t, errOf(db.Check(ctx)))
				must(db.Compact(ctx))
			}
		}
	}, historyUsers(db)...)
}

func TestCloseRacesWithMaintenance(t *testing.T) {
	db, path := fresh(t, "a"), tempPath(t)
	jobs := []func() error{
		func() error { return errOf(db.GC(ctx, keepOne)) },
		func() error { return errOf(db.Compact(ctx)) },
		func() error { return errOf(db.Backup(ctx, path, BackupOptions{Overwrite: true})) },
		func() error {
			s, err := db.Snapshot()
			if err != nil {
				return err
			}
			defer s.Close()
			return errOf(s.Fork(ctx, path, BackupOptions{Overwrite: true}))
		},
	}
	for i := range 3 * len(jobs) {
		during(t, ErrClosed, func() { ok(t, db.Close()) }, append(historyUsers(db), jobs[i%len(jobs)])...)
		acknowledged := db.Head()
		db = reopen(t, db)
		same(t, must(db.Check(ctx)).Version, acknowledged)
	}
	ok(t, errOf(open(t, path, Options{ReadOnly: true}).Check(ctx)))
}

package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func TestLog(t *testing.T) {
	db := fresh(t, "a", "b")
	must(db.Update(ctx, "why", func(tx *Tx) error { return add(tx, "a", one) }))
	update(t, db, func(tx *Tx) error { return errors.Join(tx.Remove("b"), createCounters(tx, "b")) })
	update(t, db, func(tx *Tx) error { return tx.Remove("a") })
	same(t, *must(db.Rollback(ctx, 2, RollbackOptions{Names: []string{"a"}})).RolledBackTo, 2)

	log := func(at Version, opts LogOptions) (lines []string) {
		for _, c := range must(must(db.SnapshotAt(at)).Log(ctx, opts)) {
			lines = append(lines, fmt.Sprint(c.Version, c.Message, c.Changes))
		}
		return lines
	}
	all := []string{
		"5[{a counters restored}]", "4[{a counters removed}]", "3[{b counters replaced}]",
		"2why[{a counters changed}]", "1[{a counters created} {b counters created}]",
	}
	same(t, log(5, LogOptions{}), all)
	same(t, log(4, LogOptions{Limit: 2}), all[1:3])
	same(t, log(5, LogOptions{Name: "b"}), []string{all[2], all[4]})
	s := must(db.Snapshot())
	wantErr(t, errOf(s.Log(ctx, LogOptions{Name: "c"})), ErrNotFound)
	wantErr(t, errOf(s.Log(ctx, LogOptions{Limit: -1})), ErrInvalid)
}

func TestResolve(t *testing.T) {
	db := fresh(t, "a")
	ok(t, errOf(db.Tag(ctx, "empty", 0, TagOptions{})))
	for ref, want := range map[string]Version{"": 1, "0": 0, "01": 1, "empty": 0} {
		same(t, must(db.Resolve(ref)), want)
	}
	for _, ref := range []string{"2", "-1", "other", "99999999999999999999999"} {
		wantErr(t, errOf(db.Resolve(ref)), ErrNotFound)
	}
	wantErr(t, errOf(db.SnapshotAt(2)), ErrNotFound)
	wantErr(t, errOf(db.Rollback(ctx, 2, RollbackOptions{})), ErrNotFound)
}

func TestInspectSaysWhatKeepsEachChunk(t *testing.T) {
	db := fresh(t, "a", "gone")
	ok(t, errOf(db.Tag(ctx, "first", must(bump(db, "a", delta{Key: "n", Bulk: 10})), TagOptions{})))
	must(bump(db, "a", delta{Key: "n", Bulk: 20}))
	defer must(db.Snapshot()).Close()
	must(db.Rollback(ctx, 2, RollbackOptions{}))
	update(t, db, func(tx *Tx) error { return tx.Remove("gone") })

	s := must(db.Snapshot())
	same(t, must(s.Inspect(ctx, "a")), Usage{
		Info: Info{Name: "a", Kind: kindCounters, Object: 1, Changed: 4}, Seq: 3, LogLength: 1, EntryBytes: 3,
		Chunks: []ChunkUsage{
			{ID: 1, Size: 10, Used: true, Head: true, Tags: []string{"first"}, Snapshots: []Version{3}},
			{ID: 2, Size: 20, Snapshots: []Version{3}},
		},
	})
	same(t, must(s.Inspect(ctx, "gone")).Info, Info{Name: "gone", Changed: 5})
	wantErr(t, errOf(s.Inspect(ctx, "never")), ErrNotFound)
	same(t, must(db.Usage(ctx)).Names, []string{"a", "gone"})
	same(t, must(db.Check(ctx)), Report{Version: 5, Chunks: 2, ChunkBytes: 30})
}

func TestAFoldShortensTheLogAndMakesNoVersion(t *testing.T) {
	db := fresh(t, "a")
	update(t, db, func(tx *Tx) (err error) {
		for range 1000 { // several rows
			err = errors.Join(err, add(tx, "a", one))
		}
		return err
	})
	tx := must(db.Begin())
	ok(t, foldCounters(tx, "a", 0))
	must(bump(db, "a", one))
	must(tx.Commit(ctx, ""))
	c, o, err := readCounters(must(reopen(t, db).Snapshot()), "a")
	ok(t, err)
	same(t, []any{c, o.Version(), o.Seq(), len(o.Log())}, []any{counters{"n": 1001}, 3, 1001, 1})
}

// Check would take a skipped row of the catalog for damage.
func TestScanSeesARowPutBetweenItsSteps(t *testing.T) {
	db := fresh(t, "a")
	db.bolt.NoSync = true
	for range 511 {
		must(bump(db, "a", one))
	}
	rows := 0
	ok(t, db.scan(ctx, tableCatalog, nil, func(*bolt.Tx, []byte, []byte) error {
		if rows++; rows == 512 {
			must(bump(db, "a", one))
		}
		return nil
	}))
	same(t, rows, 514)
}

func TestARepeatedRollbackRestoresNothing(t *testing.T) {
	db := fresh(t, "a")
	must(bump(db, "a", one))
	for _, c := range []struct{ to, changes int }{{1, 1}, {1, 0}, {2, 1}, {2, 0}, {5, 0}, {3, 1}, {1, 0}} {
		same(t, len(must(db.Rollback(ctx, Version(c.to), RollbackOptions{})).Changes), c.changes)
	}
}

func TestSettingATagAgainKeepsItsMessage(t *testing.T) {
	db := fresh(t, "a")
	ok(t, errOf(db.Tag(ctx, "best", 1, TagOptions{Message: "kept"})))
	ok(t, errOf(db.Tag(ctx, "best", 1, TagOptions{})))
	same(t, must(db.Tags()), []Tag{{Name: "best", Version: 1, Message: "kept"}})
	ok(t, errOf(db.Tag(ctx, "best", 0, TagOptions{Move: true})))
	same(t, must(db.Tags()), []Tag{{Name: "best"}})
}

func TestALargeRowIsNotWrittenAgainWithItsNeighbours(t *testing.T) {
	db, large := fresh(t, "a", "b"), delta{Key: strings.Repeat("k", 1<<20), N: 1}
	must(db.Update(ctx, strings.Repeat("m", maxMessageBytes), func(tx *Tx) error {
		return errors.Join(add(tx, "b", large), tx.Create("c", kindCounters, Entry{Data: make([]byte, 1<<20)}))
	}))
	update(t, db, func(tx *Tx) error { return errors.Join(add(tx, "a", one), foldCounters(tx, "b", 0)) })
	ok(t, db.view(func(tx *bolt.Tx) error {
		for _, table := range []table{tableLogs, tableManifests, tableVersions} {
			ok(t, table.in(tx).ForEach(func(_, v []byte) error {
				same(t, len(v) <= pageSize, true)
				return nil
			}))
		}
		return nil
	}))
	db = reopen(t, db)
	same(t, must(readWorld(db, 2)).equal(world{"a": {}, "b": {large.Key: 1}, "c": {}}), true)
	s := must(db.SnapshotAt(2))
	same(t, len(must(s.Log(ctx, LogOptions{}))[0].Message), maxMessageBytes)
	same(t, must(s.Inspect(ctx, "c")).EntryBytes, 1<<20)
}

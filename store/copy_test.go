package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"
	"time"
)

// waiterChild commits once it has the lock, and says when it has begun to wait.
func waiterChild(args []string) {
	old := must(os.Open(args[0]))
	fmt.Println(errors.Is(errOf(Open(ctx, args[0], Options{LockTimeout: -1})), ErrLocked))
	db := must(Open(ctx, args[0], Options{LockTimeout: time.Minute}))
	fmt.Println(must(bump(db, "a", one)), os.SameFile(must(old.Stat()), must(db.file.Stat())))
}

func TestCompactThroughALinkWhileAnotherProcessWaits(t *testing.T) {
	path, link := tempPath(t), tempPath(t)
	ok(t, must(Open(ctx, path, Options{})).Close())
	ok(t, errors.Join(os.Chmod(path, 0o640), os.Symlink(path, link)))
	db := open(t, link, Options{})
	update(t, db, func(tx *Tx) error {
		return errors.Join(createCounters(tx, "a"), add(tx, "a", delta{Key: "n", Bulk: 1 << 20}))
	})
	update(t, db, func(tx *Tx) error { return replace(tx, "a", one) })
	must(db.GC(ctx, keepOne))

	cmd := child(t, nil, "waiter", link)
	cmd.Stderr = os.Stderr
	out := bufio.NewReader(must(cmd.StdoutPipe()))
	ok(t, cmd.Start())
	same(t, must(out.ReadString('\n')), "true\n")
	s := must(db.Snapshot()) // keeps the old file and its lock
	report := must(db.Compact(ctx))
	info := must(os.Lstat(path))
	same(t, []any{info.Mode(), info.Size(), report.After < report.Before/4}, []any{os.FileMode(0o640), report.After, true})
	same(t, []any{must(os.Readlink(link)), filesBeside(path)}, []any{path, 1})
	wantErr(t, errOf(Open(ctx, path, Options{LockTimeout: -1})), ErrLocked)
	must(bump(db, "a", one))
	s.Close()
	same(t, oldMapsInUse(db), 0)
	must(bump(db, "a", one))
	ok(t, db.Close())

	same(t, string(must(io.ReadAll(out))), "5 false\n")
	ok(t, cmd.Wait())
	wantHead(t, open(t, path, Options{}), world{"a": {"n": 4}})
}

func TestCompactKeepsAStagedTransaction(t *testing.T) {
	db := fresh(t, "a")
	kept, dropped := must(db.Begin()), must(db.Begin())
	for _, tx := range []*Tx{kept, dropped} {
		ok(t, add(tx, "a", bulk(1)))
		tx.chunks.writeAhead(ctx)
	}
	want, o, err := readCounters(kept, "a")
	ok(t, err)
	must(db.GC(ctx, keepOne))
	must(db.Compact(ctx))
	same(t, must(countersOf(o)), want)
	dropped.Abort()
	must(kept.Commit(ctx, ""))
	wantHead(t, db, world{"a": want})
	same(t, []any{must(db.Usage(ctx)).StagedBytes, must(db.Check(ctx)).Chunks}, []any{0, 1})
}

func TestCompactRefusesAFileThatWasMoved(t *testing.T) {
	db, moved := fresh(t, "a"), tempPath(t)
	ok(t, os.Rename(db.Path(), moved))
	wantWords(t, errOf(db.Compact(ctx)), "moved or deleted")
	same(t, filesBeside(db.Path()), 0)
	ok(t, os.Rename(moved, db.Path()))
}

func TestBackupTargets(t *testing.T) {
	t.Parallel() // it waits for a lock
	db, other, overwrite := fresh(t, "a"), fresh(t, "b"), BackupOptions{Overwrite: true}
	symbolic, hard := tempPath(t), tempPath(t)
	ok(t, errors.Join(os.Symlink(db.Path(), symbolic), os.Link(db.Path(), hard)))
	untouched(t, db.Path(), func() {
		for _, path := range []string{db.Path(), symbolic, hard, t.TempDir()} {
			wantErr(t, errOf(db.Backup(ctx, path, overwrite)), ErrInvalid)
		}
	})
	untouched(t, other.Path(), func() {
		wantErr(t, errOf(db.Backup(ctx, other.Path(), BackupOptions{})), ErrExists)
		wantErr(t, errOf(db.Backup(ctx, other.Path(), overwrite)), ErrLocked)
	})
	ok(t, other.Close())
	link := tempPath(t)
	ok(t, os.Symlink(other.Path(), link))
	same(t, must(db.Backup(ctx, link, overwrite)).Bytes, must(os.Stat(other.Path())).Size())
	wantHead(t, open(t, other.Path(), Options{}), world{"a": {}})
}

func TestBackupSparesAFileOpenedMeanwhile(t *testing.T) {
	t.Parallel() // it waits for a lock
	db, path := fresh(t, "a"), tempPath(t)
	var other *DB
	_, err := db.Backup(hookedContext{ctx, func() error {
		if other == nil {
			other = open(t, path, Options{})
		}
		return nil
	}}, path, BackupOptions{Overwrite: true})
	wantErr(t, err, ErrLocked)
	same(t, os.SameFile(must(os.Stat(path)), must(other.file.Stat())), true)
}

func TestACancelledCopyLeavesNothing(t *testing.T) {
	db := fresh(t, "a")
	untouched(t, db.Path(), func() {
		wantErr(t, errOf(db.Backup(cancelAfter(db, 0), db.Path()+"2", BackupOptions{})), context.Canceled)
		wantErr(t, errOf(db.Compact(cancelAfter(db, 0))), context.Canceled)
	})
}

func TestAForkKeepsTheGapsOfItsVersion(t *testing.T) {
	db, path := fresh(t, "a"), tempPath(t)
	v := update(t, db, func(tx *Tx) error {
		return errors.Join(add(tx, "a", bulk(1)), add(tx, "a", bulk(2)), foldCounters(tx, "a", 0), tx.Tag("t"))
	})
	must(bump(db, "a", one))
	must(db.GC(ctx, keepOne))
	must(must(db.SnapshotAt(v)).Fork(ctx, path, BackupOptions{}))
	fork := open(t, path, Options{})
	wantHead(t, fork, must(readWorld(db, v)))
	wantErr(t, errOf(must(must(fork.Snapshot()).Object("a", kindCounters)).At(1)), ErrDiscarded)
}

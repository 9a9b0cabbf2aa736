package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// beforeWrites has fn precede each of bbolt's writes, and the fence's check of it.
func beforeWrites(db *DB, fn func(offset int64) error) {
	writeAt := mapped.PrivateField[func([]byte, int64) (int, error)](db.bolt, "ops", "writeAt")
	write := *writeAt
	*writeAt = func(page []byte, offset int64) (int, error) {
		if err := fn(offset); err != nil {
			return 0, err
		}
		return write(page, offset)
	}
}

// unchecked opens a new file with counters, which need not be in place when the test ends.
func unchecked(t *testing.T) *DB {
	db := must(Open(ctx, tempPath(t), Options{}))
	t.Cleanup(func() { ok(t, db.Close()) })
	update(t, db, func(tx *Tx) error { return createCounters(tx, "a") })
	return db
}

func TestNoWriteIsAcknowledgedIntoAFileThatHasGone(t *testing.T) {
	for words, remove := range map[string]func(db *DB) error{
		"moved or deleted": func(db *DB) error { return os.Remove(db.Path()) },
		"replaced": func(db *DB) error {
			must(db.Backup(ctx, db.Path()+".copy", BackupOptions{}))
			return os.Rename(db.Path()+".copy", db.Path())
		},
	} {
		db := unchecked(t)
		ok(t, remove(db))
		_, err := bump(db, "a", one)
		wantErr(t, err, ErrGone)
		wantWords(t, err, words)
	}
}

func TestACopyOverAnOpenFileIsLeftWhole(t *testing.T) {
	for name, when := range map[string]func(offset int64) bool{
		"before the pages":     func(int64) bool { return true },
		"before the meta page": func(offset int64) bool { return offset < 2*pageSize },
	} {
		t.Run(name, func(t *testing.T) {
			db, backup := unchecked(t), tempPath(t)
			must(db.Backup(ctx, backup, BackupOptions{}))
			image := must(os.ReadFile(backup))
			beforeWrites(db, func(offset int64) error {
				if when(offset) {
					return os.WriteFile(db.Path(), image, 0o600)
				}
				return nil
			})
			_, err := bump(db, "a", one)
			wantErr(t, err, ErrGone)
			wantWords(t, err, "overwritten")
			wantErr(t, errOf(readWorld(db, 1)), ErrGone)
			ok(t, db.Close())
			if !bytes.Equal(image, must(os.ReadFile(db.Path()))) {
				t.Fatal("the copy was written to")
			}
		})
	}
}

func TestAWriterThatHasLostItsClaimWritesNothing(t *testing.T) {
	db := unchecked(t)
	claim := must(filepath.Glob(filepath.Dir(db.Path()) + "/.ladle-*.lock"))[0]
	ok(t, os.Remove(claim))
	must(bump(db, "a", one)) // one that was only deleted is written again
	ok(t, errors.Join(os.WriteFile(claim+"2", nil, 0o600), os.Rename(claim+"2", claim)))
	untouched(t, db.Path(), func() {
		wantWords(t, errOf(bump(db, "a", one)), "taken over")
		ok(t, db.Close())
	})
	must(os.Stat(claim))
}

func TestWritesGoOnWhenAFullDiskHasRoomAgain(t *testing.T) {
	db := fresh(t, "a")
	room, failures := 0, 0
	beforeWrites(db, func(int64) error {
		if room--; room < 0 {
			return syscall.ENOSPC
		}
		return nil
	})
	// Each try gets one write further, until the meta page has failed too.
	for ; ; failures++ {
		room = failures
		_, err := bump(db, "a", delta{Key: "n", N: 1, Bulk: 1 << 16})
		if err == nil {
			break
		}
		wantErr(t, err, syscall.ENOSPC)
		ok(t, db.Failure())
	}
	room = 1 << 30
	same(t, []any{failures > 2, must(bump(db, "a", one))}, []any{true, 3})
}

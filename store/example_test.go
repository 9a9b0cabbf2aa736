package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// This example keeps a list of notes, and undoes a commit.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{})
	check(err)
	defer db.Close()

	_, err = db.Update(ctx, "start", func(tx *store.Tx) error {
		if _, err := mutlog.CreateList(ctx, tx, "notes", nil); err != nil {
			return err
		}
		return tx.Tag("blank")
	})
	check(err)
	_, err = db.Update(ctx, "add a note", func(tx *store.Tx) error {
		notes, err := mutlog.OpenList(tx, "notes")
		if err != nil {
			return err
		}
		return notes.Append("lr=0.1")
	})
	check(err)

	blank, err := db.Resolve("blank")
	check(err)
	_, err = db.Rollback(ctx, blank, store.RollbackOptions{})
	check(err)

	for v := blank; v <= db.Head(); v++ {
		snap, err := db.SnapshotAt(v)
		check(err)
		notes, err := mutlog.OpenList(snap, "notes")
		check(err)
		count, err := notes.Len()
		check(err)
		fmt.Println("version", v, "notes", count)
		snap.Close()
	}
	// Output:
	// version 1 notes 0
	// version 2 notes 1
	// version 3 notes 0
}

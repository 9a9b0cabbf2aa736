package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/store"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// This example keeps a list of notes in an object's log, and undoes a commit.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{})
	check(err)
	defer db.Close()

	_, err = db.Update(ctx, "start", func(tx *store.Tx) error {
		if err := tx.Create("notes", "list", store.Entry{}); err != nil {
			return err
		}
		return tx.Tag("blank")
	})
	check(err)
	_, err = db.Update(ctx, "add a note", func(tx *store.Tx) error {
		return tx.Append("notes", "list", store.Entry{Data: []byte("lr=0.1")})
	})
	check(err)

	blank, err := db.Resolve("blank")
	check(err)
	_, err = db.Rollback(ctx, blank, store.RollbackOptions{})
	check(err)

	for v := blank; v <= db.Head(); v++ {
		snap, err := db.SnapshotAt(v)
		check(err)
		notes, err := snap.Object("notes", "list")
		check(err)
		fmt.Println("version", v, "notes", len(notes.Log()))
		snap.Close()
	}
	// Output:
	// version 1 notes 0
	// version 2 notes 1
	// version 3 notes 0
}

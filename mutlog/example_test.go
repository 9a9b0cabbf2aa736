package mutlog_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	db, err := store.Open(ctx, filepath.Join(dir, "run.ladle"), store.Options{})
	check(err)
	defer db.Close()

	// One version holds a shared configuration, and a run's overrides of it.
	_, err = db.Update(ctx, "first run", func(tx *store.Tx) error {
		shared, err := mutlog.CreateDict(ctx, tx, "config", mutlog.Map{{Key: "lr", Value: 0.1}, {Key: "dropout", Value: 0.5}})
		if err != nil {
			return err
		}
		run, err := mutlog.DeriveDict(ctx, tx, "run", shared)
		if err != nil {
			return err
		}
		return errors.Join(run.Set("lr", 0.01), run.Set("seed", 7), run.Delete("dropout"))
	})
	check(err)

	snap, err := db.Snapshot()
	check(err)
	defer snap.Close()
	run, err := mutlog.OpenDict(snap, "run")
	check(err)
	content, err := run.Content(ctx)
	check(err)
	summary, err := run.Summary(ctx)
	check(err)
	fmt.Println(content, summary)

	// Any revision can be read again.
	first, err := run.Reproduce(0)
	check(err)
	lr, err := first.Get("lr")
	check(err)
	fmt.Println(lr)
	// Output:
	// [{lr 0.01} {seed 7}] SND
	// 0.1
}

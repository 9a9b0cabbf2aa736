package tensor

import (
	"context"
	"fmt"
	"math"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// PublishOptions are the settings of Publish.
type PublishOptions struct {
	// Number is what readers get from Group.Number, such as the learner's step. It need not rise, since a learner
	// may go back to a checkpoint. If it is nil, the first publication is 0 and each later one adds 1.
	Number *int64
	// Metadata is kept with the group, as a safetensors file does.
	Metadata map[string]string
}

// Publish replaces a group, and frees its earlier states except those of tags, holds and open snapshots. So a
// learner can call it at every step without the file growing. It returns the publication's number.
//
// A reader calls store.DB.WaitForChange, and then opens the group in a snapshot, which keeps it whole.
//
// An object of that name that was not published is store.ErrExists, since its history would be lost. The freeing
// is store.DB.Expire, which waits for a gc, a backup or a check that is running.
func Publish(ctx context.Context, db *store.DB, name string, members []Member, opts PublishOptions) (number int64, err error) {
	_, err = db.Update(ctx, "", func(tx *store.Tx) (err error) {
		number, err = PublishTx(ctx, tx, name, members, opts)
		return err
	})
	if err != nil {
		return 0, err
	}
	return number, ExpirePublished(ctx, db, name)
}

// PublishTx is the first half of Publish, as part of a transaction. The earlier states stay until ExpirePublished or
// the next Publish.
func PublishTx(ctx context.Context, tx *store.Tx, name string, members []Member, opts PublishOptions) (number int64, err error) {
	last, err := lastNumber(tx, name)
	switch {
	case err != nil:
		return 0, err
	case opts.Number != nil && *opts.Number < 0:
		return 0, invalid("‹number› is %d; it cannot be negative", *opts.Number)
	case opts.Number != nil:
		number = *opts.Number
	case last == math.MaxInt64:
		return 0, invalid("%q in %s has the largest number there is; give a smaller ‹number›", name, tx.Path())
	default:
		number = last + 1
	}
	return number, createGroup(ctx, tx, name, members, GroupOptions{Overwrite: true, Metadata: opts.Metadata}, &number)
}

// ExpirePublished is the second half of Publish, which follows the commit.
func ExpirePublished(ctx context.Context, db *store.DB, name string) error {
	if _, err := db.Expire(ctx, name); err != nil {
		return fmt.Errorf("%q is published, but its earlier states have not been freed: %w", name, err)
	}
	return nil
}

// lastNumber returns the number of the publication called name, or -1 if the name is free.
func lastNumber(tx *store.Tx, name string) (int64, error) {
	kind, err := tx.Kind(name)
	if err != nil || kind == "" {
		return -1, err
	}
	if kind == GroupKind {
		g, err := OpenGroup(tx, name)
		if err != nil {
			return 0, err
		}
		if number, published := g.Number(); published {
			return number, nil
		}
	}
	return 0, errs.New(store.ErrExists, "%q in %s is a %s that was not published, and publishing would discard its old versions; "+
		"choose another name, or remove it first", name, tx.Path(), kind)
}

// Package ops has every operation that a front end offers, each as a function
// from one typed request to one typed reply. The JSON keys of a reply are part
// of the interface: add to them, and never rename or remove one.
//
// An operation never opens a path. Its front end passes streams.
package ops

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// Progress is told how far one phase of a long operation has come. total is 0 if it is unknown.
type Progress func(phase string, done, total int64)

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

// about puts the name of the user's file in front of an ErrInvalid, unless the message already starts with it.
func about(file string, err error) error {
	if errors.Is(err, store.ErrInvalid) && !strings.HasPrefix(err.Error(), file) {
		return fmt.Errorf("%s: %w", file, err)
	}
	return err
}

// mustBeFree refuses a name that is taken.
func mustBeFree(tx *store.Tx, name string) error {
	exists, err := tx.Exists(name)
	if err == nil && exists {
		err = errs.New(store.ErrExists, "%s already has an object named %q", tx.Path(), name)
	}
	return err
}

// snapshot opens the version or tag at, or the newest if it is empty.
func snapshot(db *store.DB, at string) (*store.Snapshot, error) {
	if at == "" { // in one step, or the version could expire before it is opened
		return db.Snapshot()
	}
	v, err := db.Resolve(at)
	if err != nil {
		return nil, err
	}
	return db.SnapshotAt(v)
}

// orEmpty makes a missing list encode as [] rather than null.
func orEmpty[T any](s []T) []T {
	if s == nil {
		return []T{}
	}
	return s
}

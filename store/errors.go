package store

import (
	"errors"
	"fmt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// The classes of error, for errors.Is. The kinds use them too.
var (
	// ErrNotFound is a missing file, object, version, tag or item.
	ErrNotFound = errs.ErrNotFound
	// ErrDiscarded is a version or revision that gc has discarded, or a state that
	// has expired. It is an ErrNotFound too.
	ErrDiscarded = errs.New(ErrNotFound, "discarded")
	// ErrExists is a name that is taken.
	ErrExists = errs.ErrExists
	// ErrInvalid is an argument that is malformed or past a limit.
	ErrInvalid = errs.ErrInvalid
	// ErrConflict is a commit refused because something it read has changed.
	// Nothing was written, and the transaction may be run again.
	ErrConflict = errors.New("conflict")
	// ErrLocked is a file that another process holds.
	ErrLocked = errs.ErrLocked
	// ErrFormat is a file that is not Ladle's, or is of a newer format.
	ErrFormat = errs.ErrFormat
	// ErrDamaged is stored data that fails its checksum or contradicts itself.
	ErrDamaged = errors.New("file is damaged")
	// ErrReadOnly is a write to a file that was opened read-only.
	ErrReadOnly = errors.New("file is open read-only")
	// ErrGone is a file that was moved, deleted, replaced or overwritten while open, or that
	// another writer has taken over. A write that fails with it may be in the old file, whole.
	// A renamed file has all that was acknowledged or buffered. Once a file has been overwritten
	// in place, reads fail too, and nothing more is written, even in the middle of a commit.
	ErrGone = errors.New("file is gone")
	// ErrClosed is the use of a file, snapshot or transaction that has ended.
	ErrClosed = errors.New("file, snapshot or transaction is closed")
)

// inconsistent returns an error that describes damage. asDamage later adds the file's name and the class.
func inconsistent(format string, args ...any) error {
	return mapped.Inconsistent(fmt.Sprintf(format, args...))
}

// asDamage turns an error from inconsistent into an ErrDamaged that names the file, and where if that is not empty.
// It returns any other error as it is.
func asDamage(err error, path, where string) error {
	var cause mapped.Inconsistent
	if !errors.As(err, &cause) || errors.Is(err, ErrDamaged) {
		return err
	}
	if where != "" {
		where += ": "
	}
	return errs.New(ErrDamaged, "%s is damaged: %s%w", path, where, cause)
}

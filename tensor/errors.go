package tensor

import (
	"fmt"

	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/store"
)

// Errors of Merge that an option avoids. Each is a store.ErrInvalid too.
var (
	ErrDuplicateKey = errs.New(store.ErrInvalid, "duplicate key")
	ErrMissingKey   = errs.New(store.ErrInvalid, "missing key")
)

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

func notFound(format string, args ...any) error { return errs.New(store.ErrNotFound, format, args...) }

// inconsistent abandons a read that has met stored values which cannot be right.
func inconsistent(format string, args ...any) {
	mapped.Fail(mapped.Inconsistent(fmt.Sprintf(format, args...)))
}

package tensor

import (
	"fmt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// These are for errors.Is, so that a front end can name the setting that helps. Each is a
// store.ErrInvalid too.
var (
	// ErrDType is rows whose dtype differs from that of the others.
	ErrDType = invalid("wrong dtype")
	// ErrDuplicateKey and ErrMissingKey come from Merge.
	ErrDuplicateKey = invalid("duplicate key")
	ErrMissingKey   = invalid("missing key")
)

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

func notFound(format string, args ...any) error { return errs.New(store.ErrNotFound, format, args...) }

// inconsistent abandons a read that has met stored values which cannot be right.
func inconsistent(format string, args ...any) {
	mapped.Fail(mapped.Inconsistent(fmt.Sprintf(format, args...)))
}

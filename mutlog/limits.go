package mutlog

import (
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// Limits. Past one, a call fails with store.ErrInvalid and records nothing.
const (
	maxKeyBytes   = 4096
	maxValueBytes = 32 << 20 // as encoded
	maxDepth      = 100
	maxItems      = 10_000_000 // of a list, so that any permutation fits a record
)

// About how much memory an item of an array and a key of a map take besides their text once they are parsed, and a
// key while it is checked for repeats.
const (
	parsedItemBytes, parsedKeyBytes = 24, 64
	seenKeyBytes                    = 64
)

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

func notFound(format string, args ...any) error { return errs.New(store.ErrNotFound, format, args...) }

func checkKey(key string) error {
	switch {
	case len(key) > maxKeyBytes:
		return invalid("the key %.40q... has %d bytes; the limit is %d", key, len(key), maxKeyBytes)
	case !utf8.ValidString(key):
		return invalid("the key %.40q is not UTF-8", key)
	}
	return nil
}

// Package retrykey says which retry keys take the place of which. store.RetryKey describes the keys.
package retrykey

import (
	"cmp"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
)

// ErrSuperseded is a key whose place a later one has taken. It is an errs.ErrInvalid too.
var ErrSuperseded = errs.New(errs.ErrInvalid, "superseded")

// IsNumbered reports whether a key ends in a slash and a number.
func IsNumbered(key string) bool {
	i := strings.LastIndexByte(key, '/') + 1
	return i > 0 && i < len(key) && strings.Trim(key[i:], "0123456789") == ""
}

// Slot is what a key has in common with those whose place it takes.
func Slot(key string) string {
	if IsNumbered(key) {
		return key[:strings.LastIndexByte(key, '/')+1] + "0"
	}
	return key
}

// CheckOrder refuses a key whose place a later one has taken, since nothing says any more whether its write was made.
func CheckOrder(key, kept string) error {
	number := func(key string) string { return strings.TrimLeft(key[strings.LastIndexByte(key, '/')+1:], "0") }
	if a, b := number(key), number(kept); cmp.Or(len(a)-len(b), strings.Compare(a, b)) < 0 && Slot(key) == Slot(kept) {
		return errs.New(ErrSuperseded, "the retry key %q is out of order: %q has taken its place", key, kept)
	}
	return nil
}

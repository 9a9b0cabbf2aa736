// Package retrykey says which retry keys take the place of which. store.RetryKey describes the keys.
package retrykey

import (
	"cmp"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
)

// ErrSuperseded reports a key that a later key of the same client has replaced. It is an errs.ErrInvalid too.
var ErrSuperseded = errs.New(errs.ErrInvalid, "superseded")

// IsNumbered reports whether a key ends in a slash and a number.
func IsNumbered(key string) bool {
	i := strings.LastIndexByte(key, '/') + 1
	return i > 0 && i < len(key) && strings.Trim(key[i:], "0123456789") == ""
}

// Slot returns the name under which a key's receipt is stored. All the numbered keys of one client share a slot.
func Slot(key string) string {
	if IsNumbered(key) {
		return key[:strings.LastIndexByte(key, '/')+1] + "0"
	}
	return key
}

// CheckOrder returns ErrSuperseded if kept is a later key of the same slot. There is then no record of whether
// key's write was made.
func CheckOrder(key, kept string) error {
	number := func(key string) string { return strings.TrimLeft(key[strings.LastIndexByte(key, '/')+1:], "0") }
	if a, b := number(key), number(kept); cmp.Or(len(a)-len(b), strings.Compare(a, b)) < 0 && Slot(key) == Slot(kept) {
		return errs.New(ErrSuperseded, "the retry key %q is out of order: %q has taken its place", key, kept)
	}
	return nil
}

// Package retrykey carries a write's retry key in a context, and says which keys take
// the place of which. store.WithRetryKey describes the keys.
package retrykey

import (
	"cmp"
	"context"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
)

// ErrSuperseded is a key whose place a later one has taken. It is an errs.ErrInvalid too.
var ErrSuperseded = errs.New(errs.ErrInvalid, "superseded")

// Arguments are those of the write that has a key.
type Arguments interface {
	// Digest is asked for once the write has read all its inputs.
	Digest() uint64
}

type contextKey struct{}

type keyed struct {
	key       string
	arguments Arguments
}

// With returns a context that has a key. The arguments may be nil.
func With(ctx context.Context, key string, arguments Arguments) context.Context {
	return context.WithValue(ctx, contextKey{}, keyed{key, arguments})
}

// Of returns the key of a context, or "", and the digest of its arguments, or 0.
func Of(ctx context.Context) (key string, digest uint64) {
	k, _ := ctx.Value(contextKey{}).(keyed)
	if k.arguments != nil {
		digest = k.arguments.Digest()
	}
	return k.key, digest
}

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

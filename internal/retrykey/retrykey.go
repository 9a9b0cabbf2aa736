// Package retrykey carries a write's retry key in a context, and says which keys take
// the place of which. store.WithRetryKey describes the keys.
package retrykey

import (
	"cmp"
	"context"
	"strings"

	"github.com/ladle/ladle/internal/errs"
)

type contextKey struct{}

// With returns a context that has a key.
func With(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, contextKey{}, key)
}

// Of returns the key of a context, or "".
func Of(ctx context.Context) string {
	key, _ := ctx.Value(contextKey{}).(string)
	return key
}

// Slot is what a key has in common with those whose place it takes.
func Slot(key string) string {
	if i := strings.LastIndexByte(key, '/') + 1; i > 0 && i < len(key) && strings.Trim(key[i:], "0123456789") == "" {
		return key[:i] + "0"
	}
	return key
}

// CheckOrder refuses a key whose place a later one has taken, since nothing says any more whether its write was made.
func CheckOrder(key, kept string) error {
	number := func(key string) string { return strings.TrimLeft(key[strings.LastIndexByte(key, '/')+1:], "0") }
	if a, b := number(key), number(kept); Slot(key) == Slot(kept) && cmp.Or(len(a)-len(b), strings.Compare(a, b)) < 0 {
		return errs.New(errs.ErrInvalid, "the retry key %q is out of order: %q has taken its place", key, kept)
	}
	return nil
}

// Package chunking has what the kinds share about the size of their chunks. A test of several kinds
// can choose that size, which must change no result.
package chunking

import (
	"context"

	"github.com/ladle/ladle/store"
)

type key struct{}

// WithChunkBytes has graphs, tensors and text written in chunks of about n bytes.
func WithChunkBytes(ctx context.Context, n int) context.Context {
	return context.WithValue(ctx, key{}, n)
}

// ChunkBytes is that size, or 0 for the usual one.
func ChunkBytes(ctx context.Context) int {
	n, _ := ctx.Value(key{}).(int)
	return n
}

// Size is that of some chunks together.
func Size(chunks []store.Chunk) (n int64) {
	for _, c := range chunks {
		n += c.Size()
	}
	return n
}

// Package chunking lets a test of several kinds choose the size of their chunks, which must change no result.
package chunking

import "context"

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

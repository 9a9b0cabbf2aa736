// Package chunking has helpers for lists of chunks, which several kinds use.
package chunking

import "github.com/ladle/ladle/store"

// Size is the total size of some chunks.
func Size(chunks []store.Chunk) (n int64) {
	for _, c := range chunks {
		n += c.Size()
	}
	return n
}

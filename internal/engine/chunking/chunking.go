// Package chunking has what the kinds share about their chunks.
package chunking

import "github.com/ladle/ladle/store"

// Size is that of some chunks together.
func Size(chunks []store.Chunk) (n int64) {
	for _, c := range chunks {
		n += c.Size()
	}
	return n
}

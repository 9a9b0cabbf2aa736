package ops

import (
	"bufio"
	"errors"
	"io"
	"iter"
)

// A list of keys is how a client sends keys that must arrive byte for byte. Each key is followed
// by the byte 0xFF, which UTF-8 never has, so nothing is quoted, trimmed or guessed.
const (
	keyEnd       = 0xFF
	maxListedKey = 64 << 10 // bytes, which is the most that any kind takes
)

// listedKeys yields the keys of a list. If the list is broken, it sets failure and stops.
func listedKeys(r io.Reader, name string, failure *error) iter.Seq[string] {
	return func(yield func(string) bool) {
		in := bufio.NewReaderSize(r, maxListedKey+1)
		for n := 0; ; n++ {
			key, err := in.ReadSlice(keyEnd)
			switch {
			case errors.Is(err, io.EOF) && len(key) == 0:
			case errors.Is(err, io.EOF):
				*failure = invalid("%s is cut short, in key %d", name, n)
			case errors.Is(err, bufio.ErrBufferFull):
				*failure = invalid("%s: key %d has more than %d bytes", name, n, maxListedKey)
			case err != nil:
				*failure = err
			case yield(string(key[:len(key)-1])):
				continue
			}
			return
		}
	}
}

// keyPairs is listedKeys for a list that has the source and the destination of each edge in turn.
func keyPairs(r io.Reader, name string, failure *error) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		src, waiting := "", false
		for key := range listedKeys(r, name, failure) {
			if waiting && !yield(src, key) {
				return
			}
			src, waiting = key, !waiting
		}
		if waiting && *failure == nil {
			*failure = invalid("%s ends in a source that has no destination", name)
		}
	}
}

package strided

import (
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// rearrange fills dst, in row-major order, from a strided array in memory.
func rearrange(dst, src []byte, size int, shape, strides []int64) {
	shape = slices.Clone(shape)
	switch size {
	case 8:
		rearrangeWords[uint64](dst, src, shape, strides)
	case 4:
		rearrangeWords[uint32](dst, src, shape, strides)
	case 2:
		rearrangeWords[uint16](dst, src, shape, strides)
	default:
		rearrangeWords[uint8](dst, src, shape, strides)
	}
}

func rearrangeWords[T mapped.Word](dst, src []byte, shape, strides []int64) {
	to, _ := mapped.Words[T](dst) // the allocator aligns a buffer of whole words
	from, _ := mapped.Words[T](src)
	split(to, from, shape, RowMajor(shape), strides)
}

// split halves the longest side until a block fits the first-level cache.
func split[T any](dst, src []T, shape, to, from []int64) {
	longest, sides := 0, shape
	if last := len(shape) - 1; last > 0 && from[last] == 1 {
		sides = shape[:last] // a run is copied whole
	}
	for d, n := range sides {
		if n > shape[longest] {
			longest = d
		}
	}
	n := shape[longest]
	if n == 1 || product(shape) <= 1024 {
		block(dst, src, shape, to, from)
		return
	}
	shape[longest] = n / 2
	split(dst, src, shape, to, from)
	shape[longest] = n - n/2
	split(dst[n/2*to[longest]:], src[n/2*from[longest]:], shape, to, from)
	shape[longest] = n
}

func block[T any](dst, src []T, shape, to, from []int64) {
	if len(shape) > 2 {
		for i := range shape[0] {
			block(dst[i*to[0]:], src[i*from[0]:], shape[1:], to[1:], from[1:])
		}
		return
	}
	rows := product(shape[:len(shape)-1])
	n := shape[len(shape)-1]
	step := from[len(shape)-1]
	for i := range rows {
		out, in := dst[i*to[0]:][:n], src[i*from[0]:]
		if step == 1 && n > 8 {
			copy(out, in)
			continue
		}
		for j := range out {
			out[j] = in[int64(j)*step]
		}
	}
}

package tensor

import (
	"math/bits"
	"strconv"
	"strings"
)

// Limits. Past one, a call fails with store.ErrInvalid and changes nothing.
const (
	maxDims = 64
	// maxBytes bounds a tensor, and the product of its sizes that are not zero.
	maxBytes = 1 << 41
	// maxResultBytes bounds what one call returns in memory.
	maxResultBytes = 1 << 35
	maxKeyBytes    = 1 << 16 // a text key
	maxMembers     = 1 << 18 // of a group
)

// A Shape has the size of each dimension. That of a scalar is empty.
type Shape []int64

func (s Shape) String() string {
	sizes := make([]string, len(s))
	for i, n := range s {
		sizes[i] = strconv.FormatInt(n, 10)
	}
	return "[" + strings.Join(sizes, ", ") + "]"
}

// Bytes is the size of the elements together. It fails on a shape that no tensor
// can have.
func (s Shape) Bytes(d DType) (int64, error) {
	if !d.valid() {
		return 0, invalid("unknown dtype %v", d)
	}
	if len(s) > maxDims {
		return 0, invalid("the shape has %d dimensions; the limit is %d", len(s), maxDims)
	}
	total := uint64(d.Size())
	for _, n := range s {
		if n < 0 {
			return 0, invalid("the shape %v has a negative size", s)
		}
		var high uint64
		if high, total = bits.Mul64(total, uint64(max(n, 1))); high != 0 || total > maxBytes {
			return 0, invalid("the shape %v of %v is too large; the limit is %d TiB", s, d, maxBytes>>40)
		}
	}
	return s.elements() * int64(d.Size()), nil
}

// elements is the number of elements. The shape must have passed Bytes.
func (s Shape) elements() int64 {
	n := int64(1)
	for _, size := range s {
		n *= size
	}
	return n
}

// rows is the number of rows. A scalar counts as one.
func (s Shape) rows() int64 {
	if len(s) == 0 {
		return 1
	}
	return s[0]
}

// row is the shape of a row.
func (s Shape) row() Shape { return s[min(1, len(s)):] }

// withRows is the shape of n rows that have the shape s.
func (s Shape) withRows(n int64) Shape { return append(Shape{n}, s...) }

// indexesOf returns the indexes of the element at a position in row-major order.
func (s Shape) indexesOf(position int64) Shape {
	at := make(Shape, len(s))
	for i := len(s) - 1; i > 0; i-- {
		at[i] = position % max(s[i], 1)
		position /= max(s[i], 1)
	}
	if len(s) > 0 {
		at[0] = position
	}
	return at
}

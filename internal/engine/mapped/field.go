package mapped

import "math/bits"

// A Field is an unsigned little-endian integer within a record.
type Field struct{ offset, mask uint64 }

// NewField describes width bytes (1 to 8) at offset.
func NewField(offset, width int) Field {
	return Field{offset: uint64(offset), mask: ^uint64(0) >> (64 - 8*width)}
}

// Width is the least number of bytes, at least one, that holds largest.
func Width(largest uint64) int { return max(1, (bits.Len64(largest)+7)/8) }

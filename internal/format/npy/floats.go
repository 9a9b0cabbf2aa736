package npy

import (
	"fmt"
	"io"
	"slices"
)

// FloatReader converts a stream of elements to float64. It never reads ahead.
type FloatReader struct {
	bits  IntReader
	block []int64
}

// NewFloatReader reads elements of a bool, integer or float type of up to 64 bits from r.
func NewFloatReader(r io.Reader, d DType) (*FloatReader, error) {
	if !d.valid() || d.Size > 8 || d.Kind != Bool && d.Kind != Int && d.Kind != Uint && d.Kind != Float {
		return nil, fmt.Errorf("the array has dtype %s, and real numbers of up to 64 bits are needed", d)
	}
	return &FloatReader{IntReader{r: r, dtype: d, buf: make([]byte, blockLen*d.Size)}, make([]int64, blockLen)}, nil
}

// Read fills dst. It fails with [ErrTruncated] if the stream ends first.
func (r *FloatReader) Read(dst []float64) error {
	d := r.bits.dtype
	shift := uint(64-8*d.Size) & 63
	for values := range slices.Chunk(dst, blockLen) {
		block := r.block[:len(values)]
		if err := r.bits.load(block); err != nil {
			return err
		}
		for i, bits := range block {
			switch d.Kind {
			case Float:
				values[i], _ = float(uint64(bits), d.Size)
			case Int:
				values[i] = float64(bits << shift >> shift)
			default:
				values[i] = float64(uint64(bits))
			}
		}
	}
	return nil
}

// ExactBelow returns the size from which a float type rounds distinct integers together.
func (d DType) ExactBelow() float64 {
	_, bound := float(0, d.Size)
	return bound
}

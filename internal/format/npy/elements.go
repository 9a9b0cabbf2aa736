package npy

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/tensor"
)

// blockLen is how many elements are converted at a time, few enough to stay in cache.
const blockLen = 8192

// A Reader converts a stream of elements to one type. It never reads ahead.
type Reader[T int64 | float64] struct {
	r     io.Reader
	dtype DType
	raw   []byte
	done  int64
	// check, unless nil, looks for an element that T cannot hold exactly.
	check func(raw []byte) *ValueError
}

// An IntReader gives int64 values.
type IntReader = Reader[int64]

// A FloatReader gives float64 values.
type FloatReader = Reader[float64]

// ValueError reports an element that is not exactly an int64.
type ValueError struct {
	Index  int64 // among the elements that the IntReader has read, from 0
	Value  string
	Reason string
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("element %d is %s, which %s", e.Index, e.Value, e.Reason)
}

// NewFloatReader reads elements of a bool, integer or float type of up to 64 bits from r.
func NewFloatReader(r io.Reader, d DType) (*FloatReader, error) {
	if !d.isOneOf("biuf") {
		return nil, fmt.Errorf("the array has dtype %s, and real numbers of up to 64 bits are needed", d)
	}
	return &FloatReader{r: r, dtype: d, raw: make([]byte, blockLen*d.Size)}, nil
}

// NewIntReader reads elements of an integer type, or of a float type of up to 64 bits, from r. Its Read fails with a
// [*ValueError] at a fraction, at an integer beyond int64, or at a float so large that it may stand for several integers.
func NewIntReader(r io.Reader, d DType) (*IntReader, error) {
	if !d.isOneOf("iuf") {
		return nil, fmt.Errorf("the array has dtype %s, and integers are needed", d)
	}
	ints := &IntReader{r: r, dtype: d, raw: make([]byte, blockLen*d.Size)}
	if d.Kind == Float {
		floats := make([]float64, blockLen)
		ints.check = func(raw []byte) *ValueError { return checkWhole(floats[:len(raw)/d.Size], raw, d) }
	} else if d.Kind == Uint && d.Size == 8 {
		ints.check = checkUnsigned
	}
	return ints, nil
}

func (d DType) isOneOf(kinds string) bool {
	return d.valid() && d.Size <= 8 && strings.IndexByte(kinds, byte(d.Kind)) >= 0
}

// Read fills dst. It fails with [ErrTruncated] if the stream ends first.
func (r *Reader[T]) Read(dst []T) error {
	for block := range slices.Chunk(dst, blockLen) {
		raw := r.raw[:len(block)*r.dtype.Size]
		if _, err := io.ReadFull(r.r, raw); err != nil {
			return Truncated(err)
		}
		if r.dtype.BigEndian {
			SwapBytes(raw, r.dtype.Size)
		}
		if r.check != nil {
			if err := r.check(raw); err != nil {
				err.Index += r.done
				return err
			}
		}
		convert(block, raw, r.dtype)
		r.done += int64(len(block))
	}
	return nil
}

// SwapBytes changes the byte order of elements of the given size.
func SwapBytes(raw []byte, size int) {
	for element := range slices.Chunk(raw, size) {
		slices.Reverse(element)
	}
}

// convert fills dst from little-endian elements.
func convert[T int64 | float64](dst []T, raw []byte, d DType) {
	switch (DType{Kind: d.Kind, Size: d.Size}) {
	case DType{Kind: Int, Size: 1}:
		convertFrom[int8](dst, raw)
	case DType{Kind: Int, Size: 2}:
		convertFrom[int16](dst, raw)
	case DType{Kind: Int, Size: 4}:
		convertFrom[int32](dst, raw)
	case DType{Kind: Int, Size: 8}:
		convertFrom[int64](dst, raw)
	case DType{Kind: Uint, Size: 2}:
		convertFrom[uint16](dst, raw)
	case DType{Kind: Uint, Size: 4}:
		convertFrom[uint32](dst, raw)
	case DType{Kind: Uint, Size: 8}:
		convertFrom[uint64](dst, raw)
	case DType{Kind: Float, Size: 2}:
		wide, _ := tensor.Array{DType: tensor.Float16, Shape: tensor.Shape{int64(len(dst))}, Data: raw}.Cast(tensor.Float32) // every value fits
		convertFrom[float32](dst, wide.Data)
	case DType{Kind: Float, Size: 4}:
		convertFrom[float32](dst, raw)
	case DType{Kind: Float, Size: 8}:
		convertFrom[float64](dst, raw)
	default:
		convertFrom[uint8](dst, raw)
	}
}

func convertFrom[S int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64 | float32 | float64, T int64 | float64](dst []T, raw []byte) {
	src, _ := mapped.Words[S](raw) // raw starts an allocation, so it is aligned
	if same, ok := any(src).([]T); ok {
		copy(dst, same)
		return
	}
	for i, v := range src[:len(dst)] {
		dst[i] = T(v)
	}
}

func checkUnsigned(raw []byte) *ValueError {
	values, _ := mapped.Words[uint64](raw)
	if i := slices.IndexFunc(values, func(v uint64) bool { return v > math.MaxInt64 }); i >= 0 {
		return &ValueError{int64(i), fmt.Sprint(values[i]), "does not fit in int64"}
	}
	return nil
}

func checkWhole(values []float64, raw []byte, d DType) *ValueError {
	convert(values, raw, d)
	limit := d.ExactBelow()
	for i, v := range values {
		if v != math.Trunc(v) {
			return &ValueError{int64(i), fmt.Sprint(v), "is not a whole number"}
		}
		if math.Abs(v) >= limit {
			return &ValueError{int64(i), fmt.Sprint(v), fmt.Sprintf("is too large for %s to hold exactly", d)}
		}
	}
	return nil
}

// AppendInt64s appends v to dst as elements of type [Int64].
func AppendInt64s(dst []byte, v []int64) []byte { return append(dst, mapped.Bytes(v)...) }

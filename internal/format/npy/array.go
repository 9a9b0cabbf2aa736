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

// maxTextBytes limits one string of an array, at four bytes a character.
const maxTextBytes = 4 << 16

// An Array is a header and the elements that are still to be read. It never reads ahead, and need not be closed.
type Array struct {
	Header
	io.Reader

	raw    []byte
	floats []float64
	done   int64 // the elements that Ints has given
}

// Open reads a header from r. The last element comes only if r ends there, and so after any checksum has been verified.
func Open(r io.Reader) (*Array, error) {
	h, err := ReadHeader(r)
	a := &Array{Header: h, Reader: Exactly(r, h.DataBytes())}
	if err == nil && h.DataBytes() == 0 {
		_, err = io.ReadAll(a)
	}
	return a, err
}

// ValueError reports an element that is not exactly an int64.
type ValueError struct {
	Index  int64 // from 0
	Value  any
	Reason string
}

func (e *ValueError) Error() string {
	return fmt.Sprintf("element %d is %v, which %s", e.Index, e.Value, e.Reason)
}

// Floats fills dst with the next elements, which are bools, integers or floats.
func (a *Array) Floats(dst []float64) error {
	if a.DType.Size > 8 || !slices.Contains([]Kind{Bool, Int, Uint, Float}, a.DType.Kind) {
		return fmt.Errorf("the array has dtype %s, and real numbers of up to 64 bits are needed", a.DType)
	}
	err := a.readRaw(len(dst), a.DType.Size)
	convert(dst, a.raw, a.DType)
	return err
}

// Ints fills dst with the next elements, which are integers or floats. It fails with a [*ValueError] at a fraction, at
// an integer beyond int64, or at a float so large that it may stand for several integers.
func (a *Array) Ints(dst []int64) error {
	d, first := a.DType, a.done
	if d.Size > 8 || !slices.Contains([]Kind{Int, Uint, Float}, d.Kind) {
		return fmt.Errorf("the array has dtype %s, and integers are needed", d)
	}
	if err := a.readRaw(len(dst), d.Size); err != nil {
		return err
	}
	convert(dst, a.raw, d)
	a.done += int64(len(dst))
	switch {
	case d.Kind == Float:
		a.floats = slices.Grow(a.floats[:0], len(dst))[:len(dst)]
		convert(a.floats, a.raw, d)
		limit := ExactBelow(d.Size)
		for i, v := range a.floats {
			if v != math.Trunc(v) {
				return &ValueError{first + int64(i), v, "is not a whole number"}
			}
			if math.Abs(v) >= limit {
				return &ValueError{first + int64(i), v, fmt.Sprintf("is too large for %s to hold exactly", d)}
			}
		}
	case d.Kind == Uint && d.Size == 8:
		if i := slices.IndexFunc(dst, func(v int64) bool { return v < 0 }); i >= 0 {
			return &ValueError{first + int64(i), uint64(dst[i]), "does not fit in int64"}
		}
	}
	return nil
}

// Texts reads the next n elements, which are strings.
func (a *Array) Texts(n int64) (texts []string, err error) {
	d := a.DType
	characterSize := map[Kind]int{Bytes: 1, Unicode: 4}[d.Kind]
	if characterSize == 0 || d.Size == 0 || d.Size > maxTextBytes {
		return nil, fmt.Errorf("the array has dtype %s, and strings of 1 to %d characters are needed", d, maxTextBytes/4)
	}
	for range n {
		if err := a.readRaw(1, characterSize); err != nil {
			return nil, err
		}
		text := string(a.raw)
		if d.Kind == Unicode {
			runes, _ := mapped.Words[rune](a.raw) // raw starts an allocation, so it is aligned
			text = string(runes)
		}
		texts = append(texts, strings.TrimRight(text, "\x00"))
	}
	return texts, nil
}

// readRaw reads n elements into raw, and makes each word of the given size little-endian.
func (a *Array) readRaw(n, wordSize int) error {
	a.raw = slices.Grow(a.raw[:0], n*a.DType.Size)[:n*a.DType.Size]
	_, err := io.ReadFull(a, a.raw)
	if a.DType.BigEndian {
		SwapBytes(a.raw, wordSize)
	}
	return Truncated(err)
}

// SwapBytes changes the byte order of words of the given size, and returns raw.
func SwapBytes(raw []byte, size int) []byte {
	for word := range slices.Chunk(raw, size) {
		slices.Reverse(word)
	}
	return raw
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

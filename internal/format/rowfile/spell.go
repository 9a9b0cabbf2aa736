package rowfile

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/ladle/ladle/tensor"
)

// AppendElement spells element i of an array as Python does. A float is the shortest that reads back the same, and
// has a point or an exponent.
func AppendElement(dst []byte, a tensor.Array, i int) []byte {
	size := a.DType.Size()
	var raw [8]byte
	copy(raw[:], a.Data[i*size:][:size])
	bits := binary.LittleEndian.Uint64(raw[:])
	switch d := a.DType; {
	case d == tensor.Bool:
		return strconv.AppendBool(dst, bits != 0)
	case isSigned(d):
		return strconv.AppendInt(dst, int64(bits<<(64-8*size))>>(64-8*size), 10)
	case d == tensor.Float64:
		return appendFloat(dst, math.Float64frombits(bits), 64)
	case d == tensor.Float32:
		return appendFloat(dst, float64(math.Float32frombits(uint32(bits))), 32)
	case d.IsFloat():
		v, _ := tensor.Values[float64](tensor.Array{DType: d, Data: a.Data[i*size:][:size]}) // widening cannot fail
		return appendFloat(dst, v[0], 32)
	}
	return strconv.AppendUint(dst, bits, 10)
}

func appendFloat(dst []byte, v float64, precision int) []byte {
	switch size := math.Abs(v); {
	case v != v:
		return append(dst, "nan"...)
	case math.IsInf(v, 1):
		return append(dst, "inf"...)
	case math.IsInf(v, -1):
		return append(dst, "-inf"...)
	case size != 0 && (size < 1e-4 || size >= 1e16):
		return strconv.AppendFloat(dst, v, 'e', -1, precision)
	}
	start := len(dst)
	if dst = strconv.AppendFloat(dst, v, 'f', -1, precision); bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

// AppendJSON spells an array as nested lists. JSON has no NaN or infinity, so those are strings.
func AppendJSON(dst []byte, a tensor.Array) []byte {
	dst, _ = appendNested(dst, a, a.Shape, 0)
	return dst
}

// appendNested spells a part of the given shape from element i on, and returns the next i.
func appendNested(dst []byte, a tensor.Array, shape tensor.Shape, i int) ([]byte, int) {
	if len(shape) == 0 {
		start := len(dst)
		switch dst = AppendElement(dst, a, i); string(dst[start:]) {
		case "nan":
			dst = append(dst[:start], `"NaN"`...)
		case "inf":
			dst = append(dst[:start], `"Infinity"`...)
		case "-inf":
			dst = append(dst[:start], `"-Infinity"`...)
		}
		return dst, i + 1
	}
	dst = append(dst, '[')
	for item := range shape[0] {
		if item > 0 {
			dst = append(dst, ',')
		}
		dst, i = appendNested(dst, a, shape[1:], i)
	}
	return append(dst, ']'), i
}

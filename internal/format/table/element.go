package table

import (
	"bytes"
	"encoding/binary"
	"math"
	"strconv"

	"github.com/ladle/ladle/tensor"
)

// AppendElement formats element i of an array as Python does. A float is the shortest that reads back the same, and
// has a point or an exponent.
func AppendElement(dst []byte, a tensor.Array, i int) []byte {
	size := a.DType.Size()
	var raw [8]byte
	copy(raw[:], a.Data[i*size:][:size])
	bits := binary.LittleEndian.Uint64(raw[:])
	switch d := a.DType; {
	case d == tensor.Bool:
		return strconv.AppendBool(dst, bits != 0)
	case d.IsSigned():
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
	dst = strconv.AppendFloat(dst, v, 'f', -1, precision)
	if bytes.IndexByte(dst[start:], '.') < 0 {
		dst = append(dst, ".0"...)
	}
	return dst
}

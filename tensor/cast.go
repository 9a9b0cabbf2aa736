package tensor

import (
	"encoding/binary"
	"math"
	"strconv"
)

// Cast converts the elements to another dtype. A float is rounded to the nearest, but never
// to an infinity. An integer or a bool must hold the value exactly. If the dtype is the
// array's own, the result shares its memory.
func (a Array) Cast(to DType) (Array, error) {
	if err := a.Check(); err != nil || to == a.DType {
		return a, err
	}
	var out Array
	if err := out.Reset(to, a.Shape.elements(), nil); err != nil {
		return Array{}, err
	}
	if err := convert(out.Data, to, a, 0); err != nil {
		return Array{}, err
	}
	out.Shape = append(out.Shape[:0], a.Shape...)
	return out, nil
}

// convert fills dst with part's elements, converted to another dtype. part.Data starts at the given position within
// part.Shape, which errors use to name an element.
func convert(dst []byte, to DType, part Array, position int64) error {
	from := part.DType
	for i := range len(dst) / to.Size() {
		in := from.load(part.Data, i)
		out, fits := to.fromBits(in, from)
		if !fits {
			return invalid("the value %s at %v does not fit %v", from.format(in), part.Shape.indexesOf(position+int64(i)), to)
		}
		to.store(dst, i, out)
	}
	return nil
}

// load returns the bits of element i, sign-extended if it is a signed integer.
func (d DType) load(data []byte, i int) uint64 {
	switch d {
	case Bool:
		return uint64(min(data[i], 1))
	case Int8:
		return uint64(int8(data[i]))
	case Uint8:
		return uint64(data[i])
	case Int16:
		return uint64(int16(binary.LittleEndian.Uint16(data[2*i:])))
	case Uint16, Float16, BFloat16:
		return uint64(binary.LittleEndian.Uint16(data[2*i:]))
	case Int32:
		return uint64(int32(binary.LittleEndian.Uint32(data[4*i:])))
	case Uint32, Float32:
		return uint64(binary.LittleEndian.Uint32(data[4*i:]))
	}
	return binary.LittleEndian.Uint64(data[8*i:])
}

func (d DType) store(data []byte, i int, bits uint64) {
	switch dtypes[d].size {
	case 1:
		data[i] = byte(bits)
	case 2:
		binary.LittleEndian.PutUint16(data[2*i:], uint16(bits))
	case 4:
		binary.LittleEndian.PutUint32(data[4*i:], uint32(bits))
	default:
		binary.LittleEndian.PutUint64(data[8*i:], bits)
	}
}

// format returns an element as text, given its bits from load.
func (d DType) format(bits uint64) string {
	switch {
	case d.IsFloat():
		return strconv.FormatFloat(d.float(bits), 'g', -1, max(32, 8*d.Size()))
	case d.IsSigned():
		return strconv.FormatInt(int64(bits), 10)
	}
	return strconv.FormatUint(bits, 10)
}

// fromBits converts an element of the dtype from, given its bits from load, to d.
func (d DType) fromBits(bits uint64, from DType) (out uint64, fits bool) {
	negative := from.IsSigned() && int64(bits) < 0
	switch {
	case from.IsFloat():
		return d.fromFloat(from.float(bits))
	case d.IsFloat() && negative:
		return d.fromFloat(-d.roundable(-bits))
	case d.IsFloat():
		return d.fromFloat(d.roundable(bits))
	case negative:
		return bits, d.IsSigned() && ^bits <= d.largest()
	}
	return bits, bits <= d.largest()
}

// roundable returns a float64 that rounds to the same value of d as n does.
func (d DType) roundable(n uint64) float64 {
	if d != Float64 && n >= 1<<53 && n&0x7ff != 0 {
		n = n&^0x7ff | 0x800 // keep a sticky bit, so that rounding twice equals rounding once
	}
	return float64(n)
}

func (d DType) float(bits uint64) float64 {
	switch d {
	case Float16:
		return float16Format.decode(uint16(bits))
	case BFloat16:
		return bfloat16Format.decode(uint16(bits))
	case Float32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

func (d DType) fromFloat(v float64) (out uint64, fits bool) {
	switch d {
	case Float16:
		out = uint64(float16Format.encode(v))
	case BFloat16:
		out = uint64(bfloat16Format.encode(v))
	case Float32:
		out = uint64(math.Float32bits(float32(v)))
	case Float64:
		out = math.Float64bits(v)
	default:
		if v != math.Trunc(v) || v < -1<<63 || v >= 1<<64 {
			return 0, false
		}
		if v < 0 {
			return d.fromBits(uint64(int64(v)), Int64)
		}
		return d.fromBits(uint64(v), Uint64)
	}
	return out, math.Abs(v) <= 65504 || math.IsInf(v, 0) || !math.IsInf(d.float(out), 0)
}

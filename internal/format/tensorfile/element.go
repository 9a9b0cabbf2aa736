package tensorfile

import (
	"math"

	"github.com/ladle/ladle/tensor"
)

// An element is a type that the values of an array have in a file.
type element struct {
	name  string       // as PyTorch or NumPy has it
	dtype tensor.DType // of the tensor that it becomes, or 0 if there is none
	// decode gives the value of an 8-bit float. It is nil for any other type.
	decode func(byte) float64
}

// elementNamed takes a name such as "float32" or "float8_e4m3fn".
func elementNamed(name string) element {
	if e, ok := float8s[name]; ok {
		e.name = name
		return e
	}
	dtype, _ := tensor.ParseDType(name) // 0 for any other name
	return element{name: name, dtype: dtype}
}

// stored returns a dtype of the size that the element has in the file.
func (e element) stored() tensor.DType {
	if e.decode != nil {
		return tensor.Uint8
	}
	return e.dtype
}

func (e element) size() int64 { return int64(e.stored().Size()) }

// float8s has the 8-bit floats, each with a dtype that holds all of its values exactly.
var float8s = map[string]element{
	"float8_e4m3fn":   signedFloat8(3, 7, map[byte]float64{0x7f: math.NaN(), 0xff: math.NaN()}),
	"float8_e4m3fnuz": signedFloat8(3, 8, map[byte]float64{0x80: math.NaN()}),
	"float8_e5m2fnuz": signedFloat8(2, 16, map[byte]float64{0x80: math.NaN()}),
	// This one is the upper byte of a float16.
	"float8_e5m2": {dtype: tensor.Float16, decode: func(b byte) float64 {
		values, _ := tensor.Values[float64](tensor.Array{DType: tensor.Float16, Data: []byte{0, b}}) // it cannot fail
		return values[0]
	}},
	// This one is only an exponent, whose range needs float32.
	"float8_e8m0fnu": {dtype: tensor.Float32, decode: func(b byte) float64 {
		if b == 0xff {
			return math.NaN()
		}
		return math.Ldexp(1, int(b)-127)
	}},
}

func signedFloat8(fractionBits, bias int, special map[byte]float64) element {
	return element{dtype: tensor.Float16, decode: func(b byte) float64 {
		if v, ok := special[b]; ok {
			return v
		}
		exponent := int(b&0x7f) >> fractionBits
		significand := int(b) & (1<<fractionBits - 1)
		if exponent > 0 {
			significand += 1 << fractionBits
		}
		return math.Copysign(math.Ldexp(float64(significand), max(exponent, 1)-bias-fractionBits), float64(int8(b)))
	}}
}

// widener returns a function that converts 8-bit floats to the dtype. What that gives lasts until its next call.
func (e element) widener() func(block []byte) []byte {
	values := make([]float64, 256)
	for b := range values {
		values[b] = e.decode(byte(b))
	}
	all, _ := tensor.Of(values).Cast(e.dtype) // every value fits
	size := e.dtype.Size()
	var wide []byte
	return func(block []byte) []byte {
		wide = wide[:0]
		for _, b := range block {
			wide = append(wide, all.Data[int(b)*size:][:size]...)
		}
		return wide
	}
}

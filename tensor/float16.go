package tensor

import "math"

// A smallFloat is a 16-bit floating-point format, identified by its number of fraction bits.
type smallFloat uint

const (
	float16Format  smallFloat = 10
	bfloat16Format smallFloat = 7
)

func (f smallFloat) bias() int { return 1<<(14-f) - 1 }

func (f smallFloat) infinity() uint16 { return 0x7fff >> f << f }

func (f smallFloat) decode(bits uint16) (v float64) {
	exponent, fraction := int(bits&0x7fff>>f), uint64(bits&(1<<f-1))
	switch {
	case bits&f.infinity() == f.infinity():
		v = math.Float64frombits(0x7ff<<52 | fraction<<(52-f))
	case exponent == 0:
		v = math.Ldexp(float64(fraction), 1-f.bias()-int(f))
	default:
		v = math.Float64frombits(uint64(exponent-f.bias()+1023)<<52 | fraction<<(52-f))
	}
	return math.Float64frombits(math.Float64bits(v) | uint64(bits>>15)<<63)
}

// encode rounds to the nearest value, and a tie to the even one.
func (f smallFloat) encode(v float64) uint16 {
	sign := uint16(math.Float64bits(v) >> 63 << 15)
	if v != v {
		return sign | f.infinity() | 1<<(f-1)
	}
	exponent := max(int(math.Float64bits(v)>>52&0x7ff)-1023, 1-f.bias())
	if exponent > f.bias() {
		return sign | f.infinity()
	}
	// The leading one, and any carry, add to the exponent's field.
	significand := math.RoundToEven(math.Ldexp(math.Abs(v), int(f)-exponent))
	return sign | (uint16(exponent+f.bias()-1)<<f + uint16(significand))
}

package graph

import "math/bits"

// A wide is a sum of float32 weights, held exactly as a multiple of the smallest,
// 2^-149. A weight needs 277 bits, which leaves room to add 2^42 of them. The
// first word is the least significant. Arithmetic wraps.
type wide [5]uint64

// sumEvery is how many edges lie between two stored sums.
const sumEvery = 32

// splitWeight gives a float32 that is not negative as mantissa<<shift times 2^-149.
func splitWeight(weight int64) (mantissa uint64, shift uint) {
	exponent := uint(weight>>23) & 0xff
	normal := min(exponent, 1)
	return uint64(weight)&(1<<23-1) | uint64(normal)<<23, exponent - normal
}

func (w *wide) addWeight(weight int64) {
	mantissa, shift := splitWeight(weight)
	i, shift := shift/64, shift%64
	var carry uint64
	w[i], carry = bits.Add64(w[i], mantissa<<shift, 0)
	w[i+1], carry = bits.Add64(w[i+1], mantissa>>(64-shift), carry)
	for i += 2; carry != 0 && i < uint(len(w)); i++ {
		w[i], carry = bits.Add64(w[i], 0, carry)
	}
}

func (w wide) plus(v wide) wide {
	var carry uint64
	for i := range w {
		w[i], carry = bits.Add64(w[i], v[i], carry)
	}
	return w
}

func (w wide) minus(v wide) wide {
	var borrow uint64
	for i := range w {
		w[i], borrow = bits.Sub64(w[i], v[i], borrow)
	}
	return w
}

func (w *wide) above(v *wide) bool {
	for i := len(w) - 1; i >= 0; i-- {
		if w[i] != v[i] {
			return w[i] > v[i]
		}
	}
	return false
}

// share is w times fraction/2^64, rounded down.
func (w wide) share(fraction uint64) (out wide) {
	carry, _ := bits.Mul64(w[0], fraction)
	for i := 1; i < len(w); i++ {
		hi, lo := bits.Mul64(w[i], fraction)
		out[i-1], carry = bits.Add64(lo, carry, 0)
		carry += hi
	}
	out[len(w)-1] = carry
	return out
}

// A sumBuilder computes the prefix sums that are stored beside weights, except the first, which is zero.
type sumBuilder struct {
	total wide
	count int64
}

// add appends the sums that fall among the next weights to dst.
func (s *sumBuilder) add(dst []wide, weights []int64) []wide {
	for _, weight := range weights {
		s.total.addWeight(weight)
		s.count++
		if s.count%sumEvery == 0 {
			dst = append(dst, s.total)
		}
	}
	return dst
}

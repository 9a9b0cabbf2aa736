// Package rng gives random streams that are addressed by a logical position,
// so that a draw does not depend on which thread makes it or on what was drawn
// elsewhere. Its output is part of the promise that batches repeat: any change
// here changes every user's batches.
package rng

import "math/bits"

// Derive returns the seed of the child at position pos below seed. For one
// seed, different positions give different children.
func Derive(seed, pos uint64) uint64 {
	return Mix(seed + (pos+1)*0x9e3779b97f4a7c15)
}

// Root turns a user's seed into one to derive from, so that related seeds do
// not share children.
func Root(seed uint64) uint64 { return Mix(seed ^ 0x6c61646c65) }

// Mix is the SplitMix64 finalizer, a bijection with full avalanche.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// Stream is the state of a wyrand generator. It is passed by value so that hot
// loops keep it in a register.
type Stream uint64

// Next returns the following state and 64 random bits.
func (s Stream) Next() (Stream, uint64) {
	s += 0xa0761d6478bd642f
	hi, lo := bits.Mul64(uint64(s), uint64(s)^0xe7037ed1a0b428db)
	return s, hi ^ lo
}

// Below returns the following state and a number that is exactly uniform in
// [0, n), by Lemire's multiply-and-reject method. n must be positive.
func (s Stream) Below(n uint64) (Stream, uint64) {
	for {
		var x uint64
		s, x = s.Next()
		if hi, lo := bits.Mul64(x, n); lo >= n || lo >= -n%n {
			return s, hi
		}
	}
}

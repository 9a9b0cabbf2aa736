package loader

import (
	"math/bits"
	"slices"

	"github.com/ladle/ladle/internal/engine/rng"
)

// shuffle replaces places in an epoch's order with the items at those places. Each item stays in its stratum.
func shuffle(places []int64, items, strata int64, seed uint64) {
	if strata == 1 {
		newPermutation(uint64(items), seed).apply(places)
		return
	}
	for len(places) > 0 {
		// Take the leading places that share a stratum.
		stratum, n := places[0]%strata, 0
		for ; n < len(places) && places[n]%strata == stratum; n++ {
			places[n] /= strata
		}
		size := (items-stratum-1)/strata + 1
		newPermutation(uint64(size), rng.Derive(^seed, uint64(stratum))).apply(places[:n])
		for i := range places[:n] {
			places[i] = places[i]*strata + stratum
		}
		places = places[n:]
	}
}

// A permutation of 0 to n-1 is a Feistel network over the next power of four,
// applied again while its result is out of range.
type permutation struct {
	n    uint64
	half uint // bits
	keys [rounds]uint64
}

const rounds = 8

func newPermutation(n, seed uint64) permutation {
	// Halves of fewer than four bits mix too little.
	p := permutation{n: n, half: max(4, uint(bits.Len64(n-1)+1)/2)}
	for round := range p.keys {
		p.keys[round] = rng.Derive(seed, uint64(round))
	}
	return p
}

// lanes is how many numbers go through the network together. Each round of a number waits for the one before, so
// one number alone would leave the CPU mostly idle.
const lanes = 128

// apply replaces each number with its image.
func (p permutation) apply(numbers []int64) {
	half := p.half & 63
	mask := uint64(1)<<half - 1
	var tables *roundTables
	if half <= 8 && len(numbers) > int(mask) { // then each entry serves a number or more
		tables = p.tabulate()
	}
	var left, right [lanes]uint64
	var origin [lanes]uint8 // where in the group each lane's number belongs
	for group := range slices.Chunk(numbers, lanes) {
		for i, number := range group {
			left[i], right[i] = uint64(number)>>half, uint64(number)&mask
			origin[i] = uint8(i)
		}
		for busy := len(group); busy > 0; {
			if tables != nil {
				tables.runRounds(left[:busy], right[:busy], uint8(mask))
			} else {
				p.runRounds(left[:busy], right[:busy], mask)
			}

			// Store every result, and keep the lanes of those that are out of range.
			kept := 0
			for i := range busy {
				image := left[i]<<half | right[i]
				group[origin[i]] = int64(image)
				left[kept], right[kept], origin[kept] = left[i], right[i], origin[i]
				if image >= p.n {
					kept++
				}
			}
			busy = kept
		}
	}
}

// runRounds takes the halves of some numbers through the network.
func (p *permutation) runRounds(left, right []uint64, mask uint64) {
	for round := 0; round < rounds; round += 2 {
		feistelRound(left, right, p.keys[round], mask)
		feistelRound(right, left, p.keys[round+1], mask)
	}
}

// feistelRound adds a hash of one half of each number to its other half. Inlined, it runs out of registers.
//
//go:noinline
func feistelRound(to, from []uint64, key, mask uint64) {
	for i, half := range from[:len(to)] {
		to[i] = (to[i] + rng.Mix(key^half)) & mask
	}
}

// roundTables has each round's hash of every half, for a network whose halves fit a byte.
type roundTables [rounds][256]uint8

func (p *permutation) tabulate() *roundTables {
	tables := new(roundTables)
	for round, key := range p.keys {
		for half := range uint64(1) << p.half {
			tables[round][half] = uint8(rng.Mix(key ^ half))
		}
	}
	return tables
}

// runRounds does what the permutation's does.
func (t *roundTables) runRounds(left, right []uint64, mask uint8) {
	for i := range right[:len(left)] {
		l, r := uint8(left[i]), uint8(right[i])
		l = (l + t[0][r]) & mask
		r = (r + t[1][l]) & mask
		l = (l + t[2][r]) & mask
		r = (r + t[3][l]) & mask
		l = (l + t[4][r]) & mask
		r = (r + t[5][l]) & mask
		l = (l + t[6][r]) & mask
		r = (r + t[7][l]) & mask
		left[i], right[i] = uint64(l), uint64(r)
	}
}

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
const lanes = 256

// apply replaces each number with its image.
func (p permutation) apply(numbers []int64) {
	var tables *roundTables
	if p.half <= 8 && len(numbers) >= 1<<p.half { // then each entry serves a number or more
		tables = p.tabulate()
	}
	var busy [lanes]int64
	var origin [lanes]uint8 // where in the group each lane's number belongs
	for group := range slices.Chunk(numbers, lanes) {
		n := copy(busy[:], group)
		for i := range n {
			origin[i] = uint8(i)
		}
		for n > 0 {
			if tables != nil {
				tables.runRounds(busy[:n], p.half)
			} else {
				p.runRounds(busy[:n])
			}

			// Store every result, and keep the lanes of those that are out of range.
			kept := 0
			for i, image := range busy[:n] {
				place := origin[i]
				group[place] = image
				busy[kept], origin[kept] = image, place
				if uint64(image) >= p.n {
					kept++
				}
			}
			n = kept
		}
	}
}

// runRounds takes some numbers through the network once.
func (p *permutation) runRounds(numbers []int64) {
	half := p.half & 63
	mask := uint64(1)<<half - 1
	for _, key := range p.keys {
		for i, number := range numbers {
			left, right := uint64(number)>>half, uint64(number)&mask
			numbers[i] = int64(right<<half | (left+rng.Mix(key^right))&mask)
		}
	}
}

// roundTables has each round's hash of every half, for a network whose halves fit a byte. The bits of an index above
// the half do not matter, so the halves need masking only after the last round.
type roundTables [rounds][256]uint8

func (p *permutation) tabulate() *roundTables {
	tables, size := new(roundTables), 1<<p.half
	for round, key := range p.keys {
		table := tables[round][:]
		for half := range table[:size] {
			table[half] = uint8(rng.Mix(key ^ uint64(half)))
		}
		for at := size; at < len(table); at += size {
			copy(table[at:], table[:size])
		}
	}
	return tables
}

// runRounds does what the permutation's does.
func (t *roundTables) runRounds(numbers []int64, half uint) {
	half &= 63
	mask := uint8(1<<half - 1)
	for i, number := range numbers {
		l, r := uint8(number>>half), uint8(number)
		l += t[0][r]
		r += t[1][l]
		l += t[2][r]
		r += t[3][l]
		l += t[4][r]
		r += t[5][l]
		l += t[6][r]
		r += t[7][l]
		numbers[i] = int64(l&mask)<<half | int64(r&mask)
	}
}

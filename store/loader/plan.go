package loader

import (
	"math/bits"

	"github.com/ladle/ladle/internal/rng"
)

// A plan says which items each batch of one rank has. The rank's shard is every
// Ranks-th place of the epoch's order, starting at Rank.
type plan struct {
	Options
	items   int64 // in all shards
	shard   int64 // in this one
	batches int64
}

func newPlan(items int64, opts Options) plan {
	size, ranks := int64(opts.BatchSize), int64(opts.Ranks)
	p := plan{Options: opts, items: items, shard: items / ranks}
	if opts.DropLast || size == 1 {
		p.batches = p.shard / size
		p.shard = p.batches * size
		return p
	}
	longest := p.shard + min(items%ranks, 1)
	p.batches = longest/size + min(longest%size, 1)
	if int64(opts.Rank) < items%ranks {
		p.shard++
	}
	return p
}

// batch appends the items of a batch to dst, and returns the seed of its draws.
func (p *plan) batch(dst []int64, epoch, batch int64) ([]int64, uint64) {
	// A short shard would run out one batch early, so every batch leaves at
	// least one item for each that follows.
	start := func(batch int64) int64 { return min(batch*int64(p.BatchSize), p.shard-(p.batches-batch)) }
	epochSeed := rng.Derive(rng.Root(p.Seed), uint64(epoch))
	order := newPermutation(uint64(p.items), rng.Derive(epochSeed, 0))
	for i, end := start(batch), start(batch+1); i < end; i++ {
		item := i*int64(p.Ranks) + int64(p.Rank)
		if p.Shuffle {
			item = int64(order.at(uint64(item)))
		}
		dst = append(dst, item)
	}
	return dst, rng.Derive(rng.Derive(epochSeed, 1), uint64(batch*int64(p.Ranks)+int64(p.Rank)))
}

// A permutation of 0 to n-1 is a Feistel network over the next power of four,
// applied again while its result is out of range.
type permutation struct {
	n    uint64
	half uint // bits
	keys [8]uint64
}

func newPermutation(n, seed uint64) permutation {
	// Halves of fewer than four bits mix too little.
	p := permutation{n: n, half: max(4, uint(bits.Len64(n-1)+1)/2)}
	for round := range p.keys {
		p.keys[round] = rng.Derive(seed, uint64(round))
	}
	return p
}

func (p *permutation) at(i uint64) uint64 {
	mask := uint64(1)<<p.half - 1
	for {
		left, right := i>>p.half, i&mask
		for _, key := range p.keys {
			left, right = right, (left+rng.Mix(key^right))&mask
		}
		if i = left<<p.half | right; i < p.n {
			return i
		}
	}
}

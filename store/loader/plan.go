package loader

import "github.com/ladle/ladle/internal/engine/rng"

// A plan says which items each batch of one rank has. The rank's shard is every
// Ranks-th place of the epoch's order, starting at skipped + Rank.
type plan struct {
	Options
	items   int64 // in the epoch
	skipped int64 // places that were handed out on another number of ranks
	batches int64
	// The first longer ranks have shard + 1 places, and the others have shard.
	shard, longer int64
}

func newPlan(items, skipped int64, opts Options) plan {
	size := int64(opts.BatchSize)
	ranks := int64(opts.Ranks)
	left := items - skipped
	p := plan{Options: opts, items: items, skipped: skipped, shard: left / ranks}
	if opts.DropLast || size == 1 && skipped == 0 {
		p.batches = p.shard / size
		p.shard = p.batches * size
		return p
	}
	p.longer = left % ranks
	longest := p.shard + min(p.longer, 1)
	p.batches = longest/size + min(longest%size, 1)
	return p
}

func (p *plan) check(epoch, batch int64) error {
	if epoch < 0 || batch < 0 || batch >= p.batches {
		return invalid("there is no batch %d of epoch %d; an epoch has %d", batch, epoch, p.batches)
	}
	return nil
}

// start is how many places of a shard come before a batch. A short shard would run
// out one batch early, so every batch leaves at least one for each that follows.
func (p *plan) start(shard, batch int64) int64 {
	return max(0, min(batch*int64(p.BatchSize), shard-(p.batches-batch)))
}

// done counts the places that all ranks have had before a batch. Those are always the
// first of the epoch's order, because only the first ranks can be a place ahead.
func (p *plan) done(batch int64) int64 {
	return p.skipped + p.longer*p.start(p.shard+1, batch) + (int64(p.Ranks)-p.longer)*p.start(p.shard, batch)
}

// fingerprint hashes what a resumed loader must have in common with the one before. It is never zero.
func (p *plan) fingerprint() uint64 {
	hash := rng.Derive(rng.Derive(rng.Derive(rng.Root(p.Seed), uint64(p.items)), uint64(p.BatchSize)), uint64(max(p.Strata, 1)))
	for _, flag := range [...]bool{p.Shuffle, p.DropLast} {
		hash = rng.Mix(hash)
		if flag {
			hash++
		}
	}
	return rng.Mix(hash) | 1
}

// batch appends the items of a batch to dst, and returns the seed of its draws.
func (p *plan) batch(dst []int64, epoch, batch int64) ([]int64, uint64) {
	ranks := int64(p.Ranks)
	rank := int64(p.Rank)
	shard := p.shard
	if rank < p.longer {
		shard++
	}
	epochSeed := rng.Derive(rng.Root(p.Seed), uint64(epoch))
	first := len(dst)
	for i, end := p.start(shard, batch), p.start(shard, batch+1); i < end; i++ {
		dst = append(dst, p.skipped+i*ranks+rank)
	}
	if p.Shuffle {
		shuffle(dst[first:], p.items, int64(max(p.Strata, 1)), rng.Derive(epochSeed, 0))
	}
	return dst, rng.Derive(rng.Derive(epochSeed, 1), uint64(p.skipped+batch*ranks+rank))
}

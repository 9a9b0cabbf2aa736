package graph

import (
	"context"
	"maps"
	"slices"

	"github.com/ladle/ladle/store/loader"
)

// A Batch is one sample from a loader.
type Batch struct {
	Sample
	// Input has, for each seed or link, its place among the loader's. Mixed seeds
	// are counted on from one Nodes to the next.
	Input []int64

	nodes Mixed
	links Links
}

// NewLoader returns a loader that samples around batches of the seeds. The
// loader's own seed decides the draws, so sample.Seed must be zero. The context
// bounds this call alone.
func (g *Graph) NewLoader(ctx context.Context, seeds Seeds, sample SampleOptions, opts loader.Options) (*loader.Loader[Batch], error) {
	if sample.Seed != 0 {
		return nil, invalid("a loader takes its seed from loader.Options, not from SampleOptions")
	}
	if seeds == nil {
		return nil, errNoSeeds
	}
	sample.Fanout = slices.Clone(sample.Fanout)
	sample.Fanouts = maps.Clone(sample.Fanouts)
	for t, own := range sample.Fanouts {
		sample.Fanouts[t] = slices.Clone(own)
	}
	p, err := g.plan(ctx, sample)
	if err == nil {
		seeds, err = seeds.clone(ctx, g, p.temporal)
	}
	if err == nil {
		err = seeds.check(g, p.temporal)
	}
	if err != nil {
		return nil, err
	}
	return loader.New(loader.Source[Batch]{
		Version: g.Version(), Len: seeds.count(g),
		Load: func(ctx context.Context, items []int64, seed uint64, out *Batch) error {
			p := p
			p.Seed, out.Input = seed, out.Input[:0]
			return g.sample(ctx, &out.Sample, seeds.pick(g, items, out), p)
		},
	}, opts)
}

package graph

import (
	"context"
	"slices"

	"github.com/ladle/ladle/store/loader"
)

// A Batch is one sample from a loader.
type Batch struct {
	Sample
	// Input has, for each seed, its place among the loader's nodes.
	Input []int64

	seeds []int64
}

// NewLoader returns a loader that samples around nodes, or around every node of
// the graph if nodes is nil. The loader's own seed decides the draws, so
// sample.Seed must be zero.
func (g *Graph) NewLoader(nodes []int64, sample SampleOptions, opts loader.Options) (*loader.Loader[Batch], error) {
	if err := sample.validate(); err != nil {
		return nil, err
	}
	if sample.Seed != 0 {
		return nil, invalid("a loader takes its seed from loader.Options, not from SampleOptions")
	}
	if err := g.checkNodes(nodes); err != nil {
		return nil, err
	}
	nodes, sample.Fanout = slices.Clone(nodes), slices.Clone(sample.Fanout)
	source := loader.Source[Batch]{Version: g.Version(), Len: int64(len(nodes))}
	if nodes == nil {
		source.Len = g.NumNodes()
	}
	source.Load = func(ctx context.Context, items []int64, seed uint64, out *Batch) error {
		out.Input = append(out.Input[:0], items...)
		out.seeds = append(out.seeds[:0], items...)
		if nodes != nil {
			for i, item := range items {
				out.seeds[i] = nodes[item]
			}
		}
		sample := sample
		sample.Seed = seed
		return g.SampleInto(ctx, &out.Sample, out.seeds, sample)
	}
	return loader.New(source, opts)
}

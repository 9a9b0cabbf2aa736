package ops

import (
	"context"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
)

// LoaderPlanRequest asks which of Items things Count batches of a loader have, from Batch of Epoch on.
type LoaderPlanRequest struct {
	Items             int64
	BatchSize         int
	Shuffle, DropLast bool
	Seed              uint64
	Rank, Ranks       int
	Epoch, Batch      int64
	Count             int64 // it stops at the epoch's end
}

// LoaderPlanReply has the items of those batches end to end, and for each its size and the seed of its draws.
type LoaderPlanReply struct {
	Batches int64    `json:"batches"` // in an epoch
	Items   []int64  `json:"items"`
	Sizes   []int64  `json:"sizes"`
	Seeds   []uint64 `json:"seeds"`
}

// LoaderPlan lets a client make the batches that a loader of the library would. It reads nothing.
func LoaderPlan(ctx context.Context, _ *store.DB, req LoaderPlanRequest) (*LoaderPlanReply, error) {
	if req.Epoch < 0 || req.Batch < 0 || req.Count < 0 {
		return nil, invalid("the epoch, the batch and the count cannot be negative")
	}
	l, err := loader.New(loader.Source[LoaderPlanReply]{
		Len: req.Items,
		Load: func(ctx context.Context, items []int64, seed uint64, r *LoaderPlanReply) error {
			r.Items, r.Sizes, r.Seeds = append(r.Items, items...), append(r.Sizes, int64(len(items))), append(r.Seeds, seed)
			return ctx.Err()
		},
	}, loader.Options{BatchSize: req.BatchSize, Shuffle: req.Shuffle, DropLast: req.DropLast, Seed: req.Seed, Rank: req.Rank, Ranks: req.Ranks})
	if err != nil {
		return nil, err
	}
	reply, count := &LoaderPlanReply{l.Len(), []int64{}, []int64{}, []uint64{}}, max(0, min(req.Count, l.Len()-req.Batch))
	err = reserve(ctx, 32*float64(count)*(2+float64(min(int64(req.BatchSize), req.Items))))
	for i := int64(0); err == nil && i < count; i++ {
		err = l.Load(ctx, req.Epoch, req.Batch+i, reply)
	}
	if err != nil {
		return nil, err
	}
	return reply, nil
}

package ops

import (
	"cmp"
	"context"

	"github.com/ladle/ladle/store/loader"
)

// LoaderPlanRequest asks for the items of Count batches, starting at Batch of Epoch, of a loader over Items items.
type LoaderPlanRequest struct {
	Items               int64
	BatchSize           int
	Shuffle, DropLast   bool
	Seed                uint64
	Rank, Ranks, Strata int
	// Skipped counts the items that were handed out on another number of ranks: the Done of the last batch that
	// was used. Batch counts from there.
	Skipped      int64
	Epoch, Batch int64
	Count        int64 // it stops at the epoch's end
}

// LoaderPlanReply has the items of those batches end to end, and for each its size, the seed of its draws,
// and how many items all the ranks have had after it.
type LoaderPlanReply struct {
	Batches int64    `json:"batches"` // in an epoch, or in what is left of one
	Items   []int64  `json:"items"`
	Sizes   []int64  `json:"sizes"`
	Seeds   []uint64 `json:"seeds"`
	Done    []int64  `json:"done"`
}

// LoaderPlan lets a client make the batches that a loader of the library would. It reads nothing.
func LoaderPlan(ctx context.Context, call *Call, req LoaderPlanRequest) (*LoaderPlanReply, error) {
	if req.Epoch < 0 || req.Batch < 0 || req.Count < 0 {
		return nil, invalid("the epoch, the batch and the count cannot be negative")
	}
	l, err := loader.New(loader.Source[struct{}]{Len: req.Items, Load: func(context.Context, []int64, uint64, *struct{}) error { return nil }},
		loader.Options{BatchSize: req.BatchSize, Shuffle: req.Shuffle, DropLast: req.DropLast, Seed: req.Seed, Rank: req.Rank, Ranks: req.Ranks, Strata: req.Strata})
	state := loader.State{Epoch: req.Epoch, Done: req.Skipped, Skipped: req.Skipped}
	if err == nil {
		err = l.Resume(state)
	}
	if err != nil {
		return nil, err
	}
	reply := &LoaderPlanReply{Batches: l.Left(), Items: []int64{}, Sizes: []int64{}, Seeds: []uint64{}, Done: []int64{}}
	count := min(req.Count, reply.Batches-req.Batch)
	if count <= 0 {
		return reply, nil
	}
	state.Batch = req.Batch
	if err := cmp.Or(l.Resume(state), call.reserve(32*float64(count)*(2+float64(min(int64(req.BatchSize), req.Items))))); err != nil {
		return nil, err
	}
	for step := range l.Steps(count) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		reply.Items = append(reply.Items, step.Items...)
		reply.Sizes = append(reply.Sizes, int64(len(step.Items)))
		reply.Seeds = append(reply.Seeds, step.Seed)
		reply.Done = append(reply.Done, step.Done)
	}
	return reply, nil
}

package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// ReplaySampleRequest draws one batch.
type ReplaySampleRequest struct {
	ReplayRef
	BatchSize        int
	Seed             *uint64 // nil to have one chosen
	Beta             float64
	NormalizeByBatch bool
	Uniform          bool
	Stratified       bool
	Steps            int
	Gamma            *float64 // nil for DefaultGamma
	StepRewards      bool
	Length           int
	Partial          bool
	ByEpisode        bool
	Goal             string
	GoalFields       []string
	// Wait waits for rows that can be drawn. Unpaced reads the newest version instead, flushing first, and so never waits.
	Wait, Unpaced bool
}

// SetDefaults implements wire.Defaulter.
func (r *ReplaySampleRequest) SetDefaults() { r.Beta = 0.4 }

// ReplaySampleReply is a batch.
type ReplaySampleReply struct {
	Version     store.Version `json:"version,omitzero"`
	Seed        uint64        `json:"seed"`
	IDs         []int64       `json:"ids"`
	Probability []float64     `json:"probability,omitempty"`
	Weight      []float64     `json:"weight,omitempty"`
	Priority    []float64     `json:"priority,omitempty"`
	Steps       []int64       `json:"steps,omitempty"`
	Discount    []float64     `json:"discount,omitempty"`
	StepRewards *Array        `json:"step_rewards,omitempty"`
	StepIDs     []int64       `json:"step_ids,omitempty"`
	Fields      ByType[Array] `json:"fields,omitzero"`
	Goal        ByType[Array] `json:"goal,omitzero"`
}

// MayWait reports whether the call can be held up until another client adds.
func (r *ReplaySampleRequest) MayWait() bool { return !r.Unpaced }

// DefaultGamma discounts n-step returns.
const DefaultGamma = 0.99

// ReplaySample draws one batch.
func ReplaySample(ctx context.Context, call *Call, req ReplaySampleRequest) (reply *ReplaySampleReply, err error) {
	opts := replay.SampleOptions{
		BatchSize: req.BatchSize, Seed: chooseSeed(req.Seed), Beta: req.Beta, NormalizeByBatch: req.NormalizeByBatch,
		Uniform: req.Uniform, Stratified: req.Stratified, Steps: req.Steps, Length: req.Length, Wait: req.Wait,
		StepRewards: req.StepRewards, Partial: req.Partial, ByEpisode: req.ByEpisode, Goal: replay.Goal(req.Goal), GoalFields: req.GoalFields,
	}
	if req.Gamma != nil {
		opts.Gamma = *req.Gamma
	} else if req.Steps > 0 {
		opts.Gamma = DefaultGamma
	}
	draw := func(from replayReader, spec replay.Spec, version store.Version) (err error) {
		b := newBatch(call)
		switch from := from.(type) {
		case *replay.Buffer:
			err = from.Sample(ctx, b, opts)
		case *replay.View:
			err = from.Sample(b, opts)
		}
		if err == nil {
			reply = describeBatch(spec, b, version)
			reply.Seed = opts.Seed
			if req.StepRewards {
				reply.StepRewards = &Array{b.StepRewards}
			}
		}
		return err
	}
	if req.Unpaced {
		err = req.view(call, func(v *replay.View, version store.Version) error { return draw(v, v.Spec(), version) })
	} else {
		err = req.read(call, draw)
	}
	return reply, err
}

var batches sync.Pool

// newBatch returns a batch whose memory counts as the call's, and is used again once the reply has been sent.
func newBatch(call *Call) *replay.Batch {
	b, ok := batches.Get().(*replay.Batch)
	if !ok {
		b = new(replay.Batch)
	}
	b.Reserve = func(bytes int64) error { return call.reserve(float64(bytes)) }
	call.Sent = append(call.Sent, func() {
		b.Reserve = nil
		batches.Put(b)
	})
	return b
}

// describeBatch makes a reply of a batch. The version, unless it is 0, replaces the batch's.
func describeBatch(spec replay.Spec, b *replay.Batch, version store.Version) *ReplaySampleReply {
	return &ReplaySampleReply{
		Version: cmp.Or(version, b.Version), IDs: orEmpty(b.IDs), Probability: b.Probability, Weight: b.Weight, Priority: b.Priority,
		Steps: b.Steps, Discount: b.Discount, StepIDs: b.StepIDs, Fields: inFieldOrder(spec, b.Fields), Goal: inFieldOrder(spec, b.Goal),
	}
}

// inFieldOrder empties a map of arrays into a list in the order of a buffer's fields.
func inFieldOrder(spec replay.Spec, arrays map[string]tensor.Array) (out ByType[Array]) {
	for _, f := range spec.Fields {
		if a, ok := arrays[f.Name]; ok {
			out.add(f.Name, Array{a})
			delete(arrays, f.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(arrays)) { // the buffer was replaced meanwhile
		out.add(name, Array{arrays[name]})
	}
	return out
}

// Write writes the batch's arrays under their JSON keys, and each field as fields.NAME.
func (r *ReplaySampleReply) Write(ctx context.Context, o TensorOutput) error {
	c := tensorfile.Content{Grouped: true}
	add := func(name string, a tensor.Array) { c.Members = append(c.Members, tensor.Member{Name: name, Source: a}) }
	scalar := func(a tensor.Array) tensor.Array { return tensor.Array{DType: a.DType, Data: a.Data} }
	add("version", scalar(tensor.Of([]int64{int64(r.Version)})))
	add("seed", scalar(tensor.Of([]uint64{r.Seed})))
	add(idsArray, tensor.Of(r.IDs))
	add("probability", tensor.Of(r.Probability))
	add("weight", tensor.Of(r.Weight))
	if len(r.Steps) > 0 {
		add("steps", tensor.Of(r.Steps))
		add("discount", tensor.Of(r.Discount))
	}
	for name, a := range r.Fields.All() {
		add("fields."+name, a.Array)
	}
	return o.writeNamed(ctx, c)
}

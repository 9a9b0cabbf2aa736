package ops

import (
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
	Length           int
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
	Probability []float64     `json:"probability"`
	Weight      []float64     `json:"weight"`
	Steps       []int64       `json:"steps,omitempty"`
	Discount    []float64     `json:"discount,omitempty"`
	Fields      ByType[Array] `json:"fields,omitzero"`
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
	}
	if req.Gamma != nil {
		opts.Gamma = *req.Gamma
	} else if req.Steps > 0 {
		opts.Gamma = DefaultGamma
	}
	draw := func(spec replay.Spec, sample func(*replay.Batch) error) error {
		rowBytes := 40.0
		for _, f := range spec.Fields {
			size, _ := f.Shape.Bytes(f.DType) // the buffer has this field
			rowBytes += float64(size)
		}
		b := newBatch()
		call.Sent = append(call.Sent, func() { batches.Put(b) })
		if err := call.reserve(rowBytes * float64(max(req.BatchSize, 0)) * float64(max(req.Length, 1))); err != nil {
			return err
		}
		if err := sample(b); err != nil {
			return err
		}
		reply = &ReplaySampleReply{Version: b.Version, Seed: opts.Seed, IDs: b.IDs, Probability: b.Probability, Weight: b.Weight, Steps: b.Steps, Discount: b.Discount}
		for _, name := range slices.Concat(namesOf(spec), slices.Sorted(maps.Keys(b.Fields))) { // it may have been replaced meanwhile
			if a, ok := b.Fields[name]; ok {
				reply.Fields.add(name, Array{a})
				delete(b.Fields, name)
			}
		}
		return nil
	}
	var buf *replay.Buffer
	if !req.Unpaced {
		buf, err = req.live(call)
	}
	if buf != nil {
		var spec replay.Spec
		if spec, err = buf.Spec(); err == nil {
			err = draw(spec, func(b *replay.Batch) error { return buf.Sample(ctx, b, opts) })
		}
	} else if err == nil {
		err = req.view(call, func(v *replay.View, version store.Version) error {
			return draw(v.Spec(), func(b *replay.Batch) error {
				defer func() { b.Version = version }()
				return v.Sample(b, opts)
			})
		})
	}
	return reply, err
}

var batches sync.Pool

func newBatch() *replay.Batch {
	if b, ok := batches.Get().(*replay.Batch); ok {
		return b
	}
	return new(replay.Batch)
}

func namesOf(spec replay.Spec) (names []string) {
	for _, f := range spec.Fields {
		names = append(names, f.Name)
	}
	return names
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

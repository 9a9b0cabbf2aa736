package ops

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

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
	Distinct         bool // draw without replacement
	Groups           bool
	AtLeast          map[string]int64
	MaxTokens        int64
	TokenFields      []string
	Peek             bool // draw from a buffer that has max_draws without counting
	Uncounted        []int64
	// Wait waits for rows that can be drawn. Unpaced reads the newest version instead, flushing first, and so never waits.
	Wait, Unpaced bool
	Timeout       *float64 // the most seconds to wait
}

// SetDefaults implements wire.Defaulter.
func (req *ReplaySampleRequest) SetDefaults() { req.Beta = 0.4 }

// ReplaySampleReply is a batch, as replay.Batch describes it. A field of any length has its values in Fields and its
// row boundaries in Offsets. A text field is in Texts.
type ReplaySampleReply struct {
	Version     store.Version    `json:"version,omitzero"`
	Seed        uint64           `json:"seed"`
	IDs         []int64          `json:"ids"`
	Probability []float64        `json:"probability,omitempty"`
	Weight      []float64        `json:"weight,omitempty"`
	Priority    []float64        `json:"priority,omitempty"`
	Steps       []int64          `json:"steps,omitempty"`
	Discount    []float64        `json:"discount,omitempty"`
	StepRewards *Array           `json:"step_rewards,omitempty"`
	StepIDs     []int64          `json:"step_ids,omitempty"`
	Fields      ByType[Array]    `json:"fields,omitzero"`
	Offsets     ByType[[]int64]  `json:"offsets,omitzero"`
	Texts       ByType[[]string] `json:"texts,omitzero"`
	Lengths     ByType[[]int64]  `json:"lengths,omitzero"`
	Filled      ByType[Array]    `json:"filled,omitzero"`
	Goal        ByType[Array]    `json:"goal,omitzero"`
}

// MayWait reports whether the call can be held up until another client adds.
func (req *ReplaySampleRequest) MayWait() bool { return !req.Unpaced }

// DefaultGamma discounts n-step returns.
const DefaultGamma = 0.99

func (req *ReplaySampleRequest) options() replay.SampleOptions {
	opts := replay.SampleOptions{
		BatchSize: req.BatchSize, Seed: chooseSeed(req.Seed), Beta: req.Beta, NormalizeByBatch: req.NormalizeByBatch,
		Uniform: req.Uniform, Stratified: req.Stratified, Steps: req.Steps, Length: req.Length, Wait: req.Wait,
		StepRewards: req.StepRewards, Partial: req.Partial, ByEpisode: req.ByEpisode, Goal: replay.Goal(req.Goal), GoalFields: req.GoalFields,
		Distinct: req.Distinct, Groups: req.Groups, AtLeast: req.AtLeast, MaxTokens: req.MaxTokens, TokenFields: req.TokenFields, Peek: req.Peek,
		Uncounted: req.Uncounted,
	}
	if req.Gamma != nil {
		opts.Gamma = *req.Gamma
	} else if req.Steps > 0 {
		opts.Gamma = DefaultGamma
	}
	return opts
}

// ReplaySample draws one batch, and changes nothing.
func ReplaySample(ctx context.Context, call *Call, req ReplaySampleRequest) (*ReplaySampleReply, error) {
	return req.draw(ctx, call, false)
}

// ReplayTakeRequest draws one batch from the newest state, and counts the draw.
type ReplayTakeRequest struct{ ReplaySampleRequest }

// A ReplayTakeReply is a batch whose draw has been counted. A draw at its version gives it again.
type ReplayTakeReply struct{ ReplaySampleReply }

// ForRetry returns what the service keeps to answer a retry with, since the batch's memory is used again.
func (r *ReplayTakeReply) ForRetry() any { return &RepeatedReply{Version: r.Version, Repeated: true} }

// ReplayTake draws one batch, and durably counts that towards the buffer's max_draws.
func ReplayTake(ctx context.Context, call *Call, req ReplayTakeRequest) (*ReplayTakeReply, error) {
	if req.At != "" || req.Unpaced || req.Peek {
		return nil, invalid("a counted draw is from the newest state")
	}
	reply, err := req.draw(ctx, call, true)
	if err != nil {
		return nil, err
	}
	return &ReplayTakeReply{*reply}, nil
}

func (req *ReplaySampleRequest) draw(ctx context.Context, call *Call, counted bool) (reply *ReplaySampleReply, err error) {
	opts := req.options()
	if req.Timeout != nil {
		if !(*req.Timeout >= 0) {
			return nil, invalid("the timeout must be 0 seconds or more, not %g", *req.Timeout)
		}
		opts.Deadline = time.Now().Add(time.Duration(min(*req.Timeout, 1e9) * float64(time.Second)))
	}
	draw := func(from replayReader, spec replay.Spec, version store.Version) (err error) {
		b := newBatch(call)
		switch from := from.(type) {
		case *replay.Buffer:
			if limited := spec.Rollouts != nil && spec.Rollouts.MaxDraws > 0; limited && !counted && !req.Peek {
				return invalid("replay %q has max_draws, so draw from it with replay/take, or set peek to look at it", req.Name)
			}
			err = from.SampleKeyed(ctx, b, opts, call.Retry)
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
	switch {
	case counted:
		var buf *replay.Buffer
		if buf, err = replay.Open(call.DB, req.Name, replay.Options{}); err == nil {
			err = readLive(buf, draw)
		}
	case req.Unpaced:
		err = req.view(call, func(v *replay.View, version store.Version) error { return draw(v, v.Spec(), version) })
	default:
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
	b.Allocate = call.Budget.Allocate
	call.Sent = append(call.Sent, func() {
		b.Reserve, b.Allocate = nil, nil
		batches.Put(b)
	})
	return b
}

// describeBatch makes a reply of a batch. The version, unless it is 0, replaces the batch's.
func describeBatch(spec replay.Spec, b *replay.Batch, version store.Version) *ReplaySampleReply {
	reply := &ReplaySampleReply{
		Version: cmp.Or(version, b.Version), IDs: orEmpty(b.IDs), Probability: b.Probability, Weight: b.Weight, Priority: b.Priority,
		Steps: b.Steps, Discount: b.Discount, StepIDs: b.StepIDs, Goal: inFieldOrder(spec, b.Goal),
	}
	for _, f := range spec.Fields {
		if filled, ok := b.Filled[f.Name]; ok {
			reply.Filled.add(f.Name, Array{tensor.Of(filled)})
		}
		switch offsets, ok := b.Offsets[f.Name]; {
		case ok && f.IsText():
			reply.Texts.add(f.Name, splitText(b.Fields[f.Name].Data, offsets))
			delete(b.Fields, f.Name)
		case ok:
			reply.Offsets.add(f.Name, offsets)
		}
	}
	reply.Fields = inFieldOrder(spec, b.Fields)
	return reply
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
	for _, m := range []struct {
		name  string
		array tensor.Array
	}{
		{"probability", tensor.Of(r.Probability)}, {"weight", tensor.Of(r.Weight)}, {priorityArray, tensor.Of(r.Priority)},
		{"steps", tensor.Of(r.Steps)}, {"discount", tensor.Of(r.Discount)}, {"step_ids", tensor.Of(r.StepIDs)},
	} {
		if len(m.array.Data) > 0 {
			add(m.name, m.array)
		}
	}
	if r.StepRewards != nil {
		add("step_rewards", r.StepRewards.Array)
	}
	for name, a := range r.Goal.All() {
		add("goal."+name, a.Array)
	}
	for name, offsets := range r.Offsets.All() {
		add("offsets."+name, tensor.Of(offsets))
	}
	for name, texts := range r.Texts.All() {
		bytes, offsets := joinTexts(texts)
		add("fields."+name, bytes)
		add("offsets."+name, tensor.Of(offsets))
	}
	for name, a := range r.Filled.All() {
		add("filled."+name, a.Array)
	}
	for name, a := range r.Fields.All() {
		add("fields."+name, a.Array)
	}
	return o.writeNamed(ctx, c)
}

// DropFields leaves only what describes the items, once their values have been written elsewhere.
func (r *ReplaySampleReply) DropFields() {
	r.Fields, r.Goal, r.Filled = ByType[Array]{}, ByType[Array]{}, ByType[Array]{}
	r.Offsets, r.Texts, r.StepRewards = ByType[[]int64]{}, ByType[[]string]{}, nil
}

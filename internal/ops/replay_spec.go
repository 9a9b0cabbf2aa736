package ops

import (
	"context"
	"fmt"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A ReplaySpec is a replay.Spec, with the names that it has in JSON.
type ReplaySpec struct {
	Capacity         int64           `json:"capacity"`
	Fields           []ReplayField   `json:"fields"`
	Alpha            float64         `json:"alpha"`
	Epsilon          float64         `json:"epsilon"`
	LargestHeld      bool            `json:"largest_held"`
	Episodes         *ReplayEpisodes `json:"episodes"`
	MinSize          int64           `json:"min_size"`
	SamplesPerInsert float64         `json:"samples_per_insert"`
	Slack            float64         `json:"slack"`
}

// A ReplayField is a replay.Field.
type ReplayField struct {
	Name  string       `json:"name"`
	DType tensor.DType `json:"dtype"`
	Shape tensor.Shape `json:"shape"`
}

// ReplayEpisodes is a replay.Episodes.
type ReplayEpisodes struct {
	Stream     string            `json:"stream,omitempty"`
	Episode    string            `json:"episode,omitempty"`
	Terminated string            `json:"terminated,omitempty"`
	Truncated  string            `json:"truncated,omitempty"`
	Reward     string            `json:"reward,omitempty"`
	Next       map[string]string `json:"next,omitempty"`
	DeriveNext bool              `json:"derive_next,omitempty"`
	Stacked    []string          `json:"stacked,omitempty"`
}

func (s ReplaySpec) spec() replay.Spec {
	out := replay.Spec{
		Capacity: s.Capacity, Alpha: s.Alpha, Epsilon: s.Epsilon, LargestHeld: s.LargestHeld, Episodes: (*replay.Episodes)(s.Episodes),
		MinSize: s.MinSize, SamplesPerInsert: s.SamplesPerInsert, Slack: s.Slack,
	}
	for _, f := range s.Fields {
		out.Fields = append(out.Fields, replay.Field(f))
	}
	return out
}

func describeSpec(s replay.Spec) ReplaySpec {
	out := ReplaySpec{
		Capacity: s.Capacity, Alpha: s.Alpha, Epsilon: s.Epsilon, LargestHeld: s.LargestHeld, Episodes: (*ReplayEpisodes)(s.Episodes),
		MinSize: s.MinSize, SamplesPerInsert: s.SamplesPerInsert, Slack: s.Slack,
	}
	for _, f := range s.Fields {
		out.Fields = append(out.Fields, ReplayField{f.Name, f.DType, orEmpty(f.Shape)})
	}
	return out
}

func summarizeReplay(v *replay.View) (string, error) {
	return fmt.Sprintf("%d of %s", v.Len(), plural.Count(v.Spec().Capacity, "row")), nil
}

// ReplayCreateRequest stores an empty buffer.
type ReplayCreateRequest struct {
	Name string
	ReplaySpec
	Overwrite bool
	Write
}

// SetDefaults implements wire.Defaulter.
func (r *ReplayCreateRequest) SetDefaults() { r.Alpha, r.Epsilon = 0.6, 1e-6 }

// ReplayCreateReply describes the new buffer.
type ReplayCreateReply struct {
	Version store.Version `json:"version"`
	Name    string        `json:"name"`
	ReplaySpec
}

// ReplayCreate stores an empty buffer in one commit.
func ReplayCreate(ctx context.Context, call *Call, req ReplayCreateRequest) (*ReplayCreateReply, error) {
	version, err := req.update(ctx, call, func(tx *store.Tx) error {
		return replay.Create(tx, req.Name, req.spec(), replay.CreateOptions{Overwrite: req.Overwrite})
	}, req.Name)
	if err != nil {
		return nil, err
	}
	return &ReplayCreateReply{version, req.Name, describeSpec(req.spec())}, nil
}

// ReplayCopyRequest stores a copy of a buffer, from any kept version.
type ReplayCopyRequest struct {
	Name      string
	From      ReplaySource
	Overwrite bool
	Write
}

// A ReplaySource is a buffer at a version or tag, or at the newest if At is empty.
type ReplaySource struct{ Name, At string }

// ReplayCopyReply has the copy's number of rows.
type ReplayCopyReply struct {
	Version store.Version `json:"version"`
	Name    string        `json:"name"`
	Size    int64         `json:"size"`
}

// ReplayCopy copies a buffer in one commit.
func ReplayCopy(ctx context.Context, call *Call, req ReplayCopyRequest) (*ReplayCopyReply, error) {
	from, err := openView(call, req.From.At)
	if err != nil {
		return nil, err
	}
	defer from.Close()
	reply := &ReplayCopyReply{Name: req.Name}
	reply.Version, err = req.update(ctx, call, func(tx *store.Tx) (err error) {
		reply.Size, err = replay.Copy(ctx, tx, req.Name, from, req.From.Name, replay.CreateOptions{Overwrite: req.Overwrite})
		return err
	}, req.Name)
	if err != nil {
		return nil, err
	}
	return reply, nil
}

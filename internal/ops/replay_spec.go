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
	Rollouts         *ReplayRollouts `json:"rollouts"`
	MinSize          int64           `json:"min_size"`
	SamplesPerInsert float64         `json:"samples_per_insert"`
	Slack            float64         `json:"slack"`
}

// A ReplayField is a replay.Field. A null in its shape stands for any length.
type ReplayField struct {
	Name  string    `json:"name"`
	DType FieldType `json:"dtype"`
	Shape []*int64  `json:"shape"`
}

// A FieldType is a dtype, or "str" for text.
type FieldType struct {
	DType tensor.DType
	Text  bool
}

// MarshalText implements encoding.TextMarshaler.
func (t FieldType) MarshalText() ([]byte, error) {
	if t.Text {
		return []byte("str"), nil
	}
	return t.DType.MarshalText()
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (t *FieldType) UnmarshalText(name []byte) error {
	if string(name) == "str" {
		*t = FieldType{Text: true}
		return nil
	}
	*t = FieldType{}
	return t.DType.UnmarshalText(name)
}

// Field returns the field as the library has it.
func (f ReplayField) Field() (replay.Field, error) {
	if f.DType.Text && len(f.Shape) > 0 {
		return replay.Field{}, invalid("the field %q is text, which has no shape", f.Name)
	} else if f.DType.Text {
		return replay.Text(f.Name), nil
	}
	out := replay.Field{Name: f.Name, DType: f.DType.DType}
	for _, size := range f.Shape {
		switch {
		case size == nil:
			out.Shape = append(out.Shape, replay.AnyLength)
		case *size < 0:
			return out, invalid("the field %q cannot have the size %d; leave a size open with null, or in Python with None", f.Name, *size)
		default:
			out.Shape = append(out.Shape, *size)
		}
	}
	return out, nil
}

func describeField(f replay.Field) ReplayField {
	out := ReplayField{f.Name, FieldType{f.DType, f.IsText()}, []*int64{}}
	for _, size := range f.Shape {
		if size >= 0 {
			out.Shape = append(out.Shape, &size)
		} else if !f.IsText() {
			out.Shape = append(out.Shape, nil)
		}
	}
	return out
}

// ReplayRollouts is a replay.Rollouts.
type ReplayRollouts struct {
	Group      string     `json:"group,omitempty"`
	GroupSize  int        `json:"group_size,omitempty"`
	MaxDraws   int        `json:"max_draws,omitempty"`
	Later      []string   `json:"later,omitempty"`
	SameLength [][]string `json:"same_length,omitempty"`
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

func (s ReplaySpec) spec() (replay.Spec, error) {
	out := replay.Spec{
		Capacity: s.Capacity, Alpha: s.Alpha, Epsilon: s.Epsilon, LargestHeld: s.LargestHeld, Episodes: (*replay.Episodes)(s.Episodes),
		MinSize: s.MinSize, SamplesPerInsert: s.SamplesPerInsert, Slack: s.Slack, Rollouts: (*replay.Rollouts)(s.Rollouts),
	}
	for _, given := range s.Fields {
		f, err := given.Field()
		if err != nil {
			return out, err
		}
		out.Fields = append(out.Fields, f)
	}
	return out, nil
}

func describeSpec(s replay.Spec) ReplaySpec {
	out := ReplaySpec{
		Capacity: s.Capacity, Alpha: s.Alpha, Epsilon: s.Epsilon, LargestHeld: s.LargestHeld, Episodes: (*ReplayEpisodes)(s.Episodes),
		MinSize: s.MinSize, SamplesPerInsert: s.SamplesPerInsert, Slack: s.Slack, Rollouts: (*ReplayRollouts)(s.Rollouts),
	}
	for _, f := range s.Fields {
		out.Fields = append(out.Fields, describeField(f))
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
	spec, err := req.spec()
	if err != nil {
		return nil, err
	}
	version, err := req.update(ctx, call, func(tx *store.Tx) error {
		return replay.Create(tx, req.Name, spec, replay.CreateOptions{Overwrite: req.Overwrite})
	}, req.Name)
	if err != nil {
		return nil, err
	}
	return &ReplayCreateReply{version, req.Name, describeSpec(spec)}, nil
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

package replay

import (
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/tensor"
)

// pageSlots is how many slots' priorities and links share a chunk.
const pageSlots = 32 << 10

// A record takes a buffer from one state to another, and a manifest is one that starts from
// nothing. docs/internals/replay-format.md describes it.
type record struct {
	Spec  *storedSpec `msgpack:"spec,omitempty"`
	Rows  int64       `msgpack:"rows,omitempty"`
	Tails int64       `msgpack:"tails,omitempty"`
	// FirstTail is the number of the oldest live tail.
	FirstTail int64 `msgpack:"first_tail,omitempty"`
	// Values and FirstValue are the same for the bytes of the queue of values.
	Values     int64 `msgpack:"values,omitempty"`
	FirstValue int64 `msgpack:"first_value,omitempty"`
	// First is the position of the oldest row, if rows have gone before their slots were needed.
	First int64 `msgpack:"first,omitempty"`
	// Slots is the size of the ring, unless that is the capacity.
	Slots int64   `msgpack:"slots,omitempty"`
	Seen  float64 `msgpack:"seen,omitempty"`
	IDs   []int64 `msgpack:"ids,omitempty"` // position, id, position, id, ...
	// If Pages is set, the priorities and links are in those pages, and not in the body.
	Pages   []int64 `msgpack:"pages,omitempty"`
	Updates int64   `msgpack:"updates,omitempty"`
	Streams int64   `msgpack:"streams,omitempty"`
	Body    []byte  `msgpack:"body,omitempty"` // unless it is in the last chunks
}

type storedSpec struct {
	Capacity         int64           `msgpack:"capacity"`
	Fields           []storedField   `msgpack:"fields"`
	Alpha            float64         `msgpack:"alpha,omitempty"`
	Epsilon          float64         `msgpack:"epsilon,omitempty"`
	LargestHeld      bool            `msgpack:"largest_held,omitempty"`
	Episodes         *storedEpisodes `msgpack:"episodes,omitempty"`
	Rollouts         *storedRollouts `msgpack:"rollouts,omitempty"`
	MinSize          int64           `msgpack:"min_size,omitempty"`
	SamplesPerInsert float64         `msgpack:"samples_per_insert,omitempty"`
	Slack            float64         `msgpack:"slack,omitempty"`
	RowShift         uint64          `msgpack:"row_shift,omitempty"`
	TailShift        uint64          `msgpack:"tail_shift,omitempty"`
	ValueShift       uint64          `msgpack:"value_shift,omitempty"` // 0 if there is no queue of values
}

type storedField struct {
	Name  string  `msgpack:"name"`
	DType string  `msgpack:"dtype"`
	Shape []int64 `msgpack:"shape,omitempty"`
}

type storedEpisodes struct {
	// Roles has the stream, the episode, terminated, truncated and the reward.
	Roles      [5]string `msgpack:"roles"`
	Next       []string  `msgpack:"next,omitempty"` // a field and the one it follows, and so on
	DeriveNext bool      `msgpack:"derive_next,omitempty"`
	Stacked    []string  `msgpack:"stacked,omitempty"`
}

type storedRollouts struct {
	Group      string     `msgpack:"group,omitempty"`
	GroupSize  int        `msgpack:"group_size,omitempty"`
	MaxDraws   int        `msgpack:"max_draws,omitempty"`
	Later      []string   `msgpack:"later,omitempty"`
	SameLength [][]string `msgpack:"same_length,omitempty"`
}

func (s *state) storedSpec() *storedSpec {
	out := &storedSpec{
		Capacity: s.Capacity, Alpha: s.Alpha, Epsilon: s.Epsilon, LargestHeld: s.LargestHeld, MinSize: s.MinSize,
		SamplesPerInsert: s.SamplesPerInsert, Slack: s.Slack, RowShift: uint64(s.rows.shift), TailShift: uint64(s.tails.shift),
		ValueShift: uint64(s.values.shift), Rollouts: (*storedRollouts)(s.Rollouts),
	}
	for _, f := range s.Fields {
		out.Fields = append(out.Fields, storedField{f.Name, f.DType.String(), f.Shape})
	}
	if e := s.Episodes; e != nil {
		out.Episodes = &storedEpisodes{
			Roles: [...]string{e.Stream, e.Episode, e.Terminated, e.Truncated, e.Reward}, DeriveNext: e.DeriveNext, Stacked: e.Stacked,
		}
		for _, name := range slices.Sorted(maps.Keys(e.Next)) {
			out.Episodes.Next = append(out.Episodes.Next, name, e.Next[name])
		}
	}
	return out
}

func (in *storedSpec) spec() Spec {
	s := Spec{
		Capacity: in.Capacity, Alpha: in.Alpha, Epsilon: in.Epsilon, LargestHeld: in.LargestHeld, MinSize: in.MinSize,
		SamplesPerInsert: in.SamplesPerInsert, Slack: in.Slack, Rollouts: (*Rollouts)(in.Rollouts),
	}
	for _, f := range in.Fields {
		d, _ := tensor.ParseDType(f.DType) // a layout refuses the zero
		s.Fields = append(s.Fields, Field{f.Name, d, f.Shape})
	}
	if e := in.Episodes; e != nil {
		s.Episodes = &Episodes{
			Stream: e.Roles[0], Episode: e.Roles[1], Terminated: e.Roles[2], Truncated: e.Roles[3], Reward: e.Roles[4],
			DeriveNext: e.DeriveNext, Stacked: e.Stacked,
		}
		for i := 1; i < len(e.Next); i += 2 {
			if i == 1 {
				s.Episodes.Next = map[string]string{}
			}
			s.Episodes.Next[e.Next[i-1]] = e.Next[i]
		}
	}
	return s
}

// slotBytes is what a slot takes in a page.
func (l *layout) slotBytes() int64 {
	size := int64(8)
	if l.Episodes != nil {
		size += 4
	}
	if len(l.images) > 0 {
		size += 8
	}
	if l.loose {
		size += markBytes
	}
	return size
}

// updateBytes is what an update takes in a body: a slot, a priority and any mark.
func (l *layout) updateBytes() int64 {
	if l.loose {
		return 12 + markBytes
	}
	return 12
}

// streamBytes is what an open stream takes in a body.
func (l *layout) streamBytes() int64 { return 24 + l.tailBytes }

// eachSlotRange visits the slots of the newest n rows, oldest first, as at most two ranges.
func (s *state) eachSlotRange(n int64, fn func(lo, hi int64)) {
	for position := s.rows.count - n; position < s.rows.count; {
		lo := position % s.ring
		hi := min(lo+s.rows.count-position, s.ring)
		fn(lo, hi)
		position += hi - lo
	}
}

// slotParts is how many arrays are stored by slot.
const slotParts = 3

// slotData returns the memory of the priorities of a range of slots, and of any links, floors and marks.
func (s *state) slotData(lo, hi int64) (parts [slotParts][]byte) {
	parts[0] = mapped.Bytes(s.priorities[lo:hi])
	if s.Episodes != nil {
		parts[1] = mapped.Bytes(s.links[lo:hi])
	}
	if len(s.images) > 0 {
		parts[2] = mapped.Bytes(s.floors[lo:hi])
	}
	if s.loose {
		parts[2] = mapped.StructBytes(s.marks[lo:hi])
	}
	return parts
}

func (s *state) pageData(number int64) [slotParts][]byte {
	return s.slotData(number*pageSlots, min((number+1)*pageSlots, s.slotsInUse()))
}

package replay

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// Kind is what the store calls a buffer.
const Kind store.Kind = "replay"

// Limits. Past one, a call fails with store.ErrInvalid and changes nothing.
const (
	maxCapacity   = 1<<30 - 1
	maxFields     = 1024
	maxNameBytes  = 255
	maxRowBytes   = 64 << 20
	maxAlpha      = 10
	maxLater      = 64
	maxBatchRows  = 1 << 24 // the items of a batch, times their steps
	maxBatchBytes = 16 << 30
)

// A Field is one named part of every row.
type Field struct {
	Name  string
	DType tensor.DType
	// Shape is that of one row's value, and empty for a single number. Its first size may be AnyLength.
	Shape tensor.Shape
}

// AnyLength is the first size of a field's shape if each row's value has a length of its own.
const AnyLength = -1

// textLength is AnyLength for the bytes of a text.
const textLength = -2

// Text returns a field that holds UTF-8. In Rows and in a Batch it is uint8 of any length.
func Text(name string) Field { return Field{name, tensor.Uint8, tensor.Shape{textLength}} }

// IsText reports whether the field was made by Text.
func (f Field) IsText() bool {
	return f.DType == tensor.Uint8 && len(f.Shape) == 1 && f.Shape[0] == textLength
}

// IsRagged reports whether the field is text or has AnyLength.
func (f Field) IsRagged() bool { return f.IsText() || len(f.Shape) > 0 && f.Shape[0] == AnyLength }

func (f Field) String() string { return fmt.Sprintf("%q, %s", f.Name, f.Type()) }

// Type gives the dtype and the shape, as in "int32 [any]".
func (f Field) Type() string {
	if f.IsText() {
		return "str"
	}
	return fmt.Sprintf("%v %s", f.DType, f.shapeText())
}

func (f Field) shapeText() string {
	if f.IsText() {
		return "[any]"
	}
	return strings.Replace(f.Shape.String(), "[-1", "[any", 1)
}

// A Spec is what is fixed when a buffer is created.
type Spec struct {
	// Capacity is the number of rows beyond which the oldest are dropped.
	Capacity int64
	Fields   []Field

	// An item is drawn in proportion to (priority + Epsilon)^Alpha. With an Alpha of zero all items are equally
	// likely. With any other, an item whose sum is zero is never drawn.
	Alpha, Epsilon float64
	// LargestHeld gives a new item the largest priority now in the buffer, instead of the
	// largest that it has ever had.
	LargestHeld bool

	// Episodes is nil if the rows are unrelated.
	Episodes *Episodes
	// Rollouts has the rules of a buffer of whole rollouts, and may be nil. It does not go with Episodes, nor do
	// fields of any length.
	Rollouts *Rollouts

	// MinSize is the number of rows below which nothing is drawn.
	MinSize int64
	// SamplesPerInsert, unless zero, makes a Buffer's adds and draws wait for each other, so
	// that this many items are drawn for each row added beyond MinSize. Either side may get
	// ahead by Slack items, and then by one more call.
	SamplesPerInsert, Slack float64
}

// Episodes says that rows are steps, and names the fields that tell how they join. Any may be
// left out. A row follows the last one of its stream, unless that ended its episode.
type Episodes struct {
	// Stream is an integer that tells environments or actors apart.
	Stream string
	// Episode is an integer whose change starts an episode.
	Episode string
	// Terminated and Truncated end an episode if they are not zero. Only a terminated one is not
	// bootstrapped.
	Terminated, Truncated string
	// Reward is a float32 or float64 field, which an n-step draw sums.
	Reward string
	// Next maps a field such as next_obs to the one, such as obs, whose next value it has. A row whose obs is not
	// the next_obs of its stream's last row starts an episode.
	Next map[string]string
	// DeriveNext stores those values only where no row follows.
	DeriveNext bool
	// Stacked lists fields whose first dimension has the latest frames, oldest first. Each frame is stored once. A
	// row whose frames do not continue those of its stream's last row starts an episode.
	Stacked []string
}

// Rollouts has the rules of a buffer whose rows are whole rollouts, such as a language model's completions. Any may be
// left out.
type Rollouts struct {
	// Group is a field whose value is common to GroupSize rows that are drawn together. A new row joins the oldest
	// group with its value that has room. GroupSize consecutive rows of one add form a group by themselves.
	Group     string
	GroupSize int
	// MaxDraws, unless zero, is the number of draws after which a row is deleted.
	MaxDraws int
	// Later lists fields that an add may leave out. A row is not drawn until Set has given it all of them. NaN is
	// refused for them, since it is what a missing value reads as.
	Later []string
	// SameLength lists sets of fields of any length that must be equally long in each row.
	SameLength [][]string
}

func (s Spec) clone() Spec {
	s.Fields = slices.Clone(s.Fields)
	for i := range s.Fields {
		s.Fields[i].Shape = append(tensor.Shape{}, s.Fields[i].Shape...)
	}
	if s.Episodes != nil {
		e := *s.Episodes
		e.Next, e.Stacked = maps.Clone(e.Next), slices.Clone(e.Stacked)
		s.Episodes = &e
	}
	if s.Rollouts != nil {
		r := *s.Rollouts
		r.Later, r.SameLength = slices.Clone(r.Later), slices.Clone(r.SameLength)
		for i, names := range r.SameLength {
			r.SameLength[i] = slices.Clone(names)
		}
		s.Rollouts = &r
	}
	return s
}

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

func within(v, lo, hi float64) bool { return v >= lo && v <= hi }

func (s Spec) check() error {
	switch {
	case s.Capacity < 1 || s.Capacity > maxCapacity:
		return invalid("the capacity must be from 1 to %d, not %d", maxCapacity, s.Capacity)
	case len(s.Fields) == 0 || len(s.Fields) > maxFields:
		return invalid("a buffer has 1 to %d fields, not %d", maxFields, len(s.Fields))
	case !within(s.Alpha, 0, maxAlpha):
		return invalid("alpha must be from 0 to %d, not %g", maxAlpha, s.Alpha)
	case !within(s.Epsilon, 0, 1e9):
		return invalid("epsilon must be from 0 to 1e9, not %g", s.Epsilon)
	case s.MinSize < 0 || s.MinSize > s.Capacity:
		return invalid("the minimum size must be from 0 to the capacity, %d, not %d", s.Capacity, s.MinSize)
	case !within(s.SamplesPerInsert, 0, math.MaxInt32) || !within(s.Slack, 0, math.MaxInt64):
		return invalid("the samples per insert, %g, and their slack, %g, must be finite and not negative", s.SamplesPerInsert, s.Slack)
	case s.Slack > 0 && s.SamplesPerInsert == 0:
		return invalid("a slack needs a number of samples per insert")
	}
	for i, f := range s.Fields {
		switch {
		case f.Name == "" || len(f.Name) > maxNameBytes || !utf8.ValidString(f.Name) || strings.ContainsFunc(f.Name, unicode.IsControl):
			return invalid("a field's name must be 1 to %d bytes of UTF-8 without control characters, not %.40q", maxNameBytes, f.Name)
		case f.Name == "priority" || f.Name == "ids":
			return invalid("a field cannot be called %q: a buffer's files use that name", f.Name)
		case slices.ContainsFunc(s.Fields[:i], func(other Field) bool { return other.Name == f.Name }):
			return invalid("there are two fields called %q", f.Name)
		case slices.Contains(f.Shape, 0):
			return invalid("the field %v has no elements", f)
		case len(f.Shape) > 1 && slices.Contains(f.Shape[1:], AnyLength):
			return invalid("the field %q can have any length only in its first dimension", f.Name)
		}
	}
	return nil
}

// maxPriority keeps every leaf, and so every sum, finite.
func (s Spec) maxPriority() float64 { return min(1e290, pow(1e290, 1/max(s.Alpha, 1))) }

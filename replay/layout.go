package replay

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// A layout is a checked Spec, and where each field lies in a stored row.
type layout struct {
	Spec
	fields  []placedField
	windows []*window
	joints  []joint
	shifts  []joint        // within one row: the frames of a stack that its derived next value repeats
	images  []*placedField // the fields that are stored as frames
	// These are the sizes of a stored row and of a tail. A tail holds the frames of each window after the first,
	// for a row that no other row follows.
	rowBytes, tailBytes int64
	valueBytes          int64 // of all fields together
	priorityLimit       float64
	looseLayout

	stream, episode, terminated, truncated, reward *placedField // nil if there is none
}

// A placedField is a field with its place in a stored row.
type placedField struct {
	Field
	index       int
	size        int64 // of a value, or of one element of a ragged field
	ragged      bool
	laterBit    uint64  // its bit in a mark's unfilled; 0 if every add must give it
	offset      int64   // in a row, unless it has a window
	window      *window // the window that it is part of, or nil
	frames      int64   // how many frames an image has; 0 for another field
	frame       int64   // the index in the window of its first frame
	fromLastRow bool    // an n-step draw takes it from the last step
}

// A window is the sequence of frames that a field spans, together with its next value if that is derived. A row
// stores only the first frame. The others are read from the rows that follow it.
type window struct {
	of, next     *placedField // next may be nil
	frames, size int64        // size is that of a frame
	offset, tail int64        // in a row, and in a tail
}

// A joint is some bytes of a step that the next step repeats, and that no window covers.
type joint struct {
	from, to     *placedField // in the earlier step, and in the later
	offset, size int64        // offset is where they begin in from; in to they come first
}

// newLayout checks a spec and places its fields. With framed, images are stored as frames.
func newLayout(spec Spec, framed bool) (*layout, error) {
	if err := spec.check(); err != nil {
		return nil, err
	}
	l := &layout{Spec: spec.clone(), priorityLimit: spec.maxPriority()}
	l.loose = l.Rollouts != nil || slices.ContainsFunc(l.Fields, Field.IsRagged)
	for i, f := range l.Fields {
		size, err := f.elementShape().Bytes(f.DType)
		if err != nil {
			return nil, fmt.Errorf("the field %q: %w", f.Name, err)
		}
		l.valueBytes += size
		if l.valueBytes > maxRowBytes {
			return nil, invalid("with the field %v, a row passes the limit of %d MiB", f, maxRowBytes>>20)
		}
		l.fields = append(l.fields, placedField{Field: f, index: i, size: size, ragged: f.IsRagged()})
		if framed && !l.loose {
			l.fields[i].frames = countFrames(f, size)
		}
	}
	if l.loose {
		return l, l.placeLoosely()
	}
	if l.Episodes != nil {
		if err := l.assignRoles(); err != nil {
			return nil, err
		}
	}
	for i := range l.fields {
		if f := &l.fields[i]; f.frames > 0 {
			f.offset, l.rowBytes = l.rowBytes, l.rowBytes+f.frames*spanBytes
			l.images = append(l.images, f)
		} else if f.window == nil {
			f.offset, l.rowBytes = l.rowBytes, l.rowBytes+f.size
		} else if w := f.window; w.of == f {
			w.offset, l.rowBytes = l.rowBytes, l.rowBytes+w.size
			w.tail = l.tailBytes
			l.tailBytes += (w.frames - 1) * w.size
			l.windows = append(l.windows, w)
		}
	}
	return l, nil
}

// elementShape is the shape of a field without any size that varies.
func (f Field) elementShape() tensor.Shape {
	if f.IsRagged() {
		return f.Shape[1:]
	}
	return f.Shape
}

func (l *layout) field(name string) (*placedField, error) {
	if i := slices.IndexFunc(l.Fields, func(f Field) bool { return f.Name == name }); i >= 0 {
		return &l.fields[i], nil
	}
	var names []string
	for _, f := range l.Fields {
		names = append(names, f.Name)
	}
	return nil, invalid("there is no field %.80q; the fields are %s", name, table.QuoteAll(names))
}

func (l *layout) assignRoles() (err error) {
	e, taken := l.Episodes, map[string]string{}
	claim := func(name, role, need string, fits func(*placedField) bool) (f *placedField) {
		if err != nil {
			return nil
		}
		switch f, err = l.field(name); {
		case err != nil:
		case taken[name] != "" && (taken[name] != "stacked" || role != "followed"):
			err = invalid("the field %q cannot be both %s and %s", name, taken[name], role)
		case !fits(f):
			err = invalid("the field %v, cannot be %s: it must be %s", f, role, need)
		}
		taken[name] = role
		return f
	}
	single := func(f *placedField) bool { return f.size == int64(f.DType.Size()) }
	integer := (*placedField).isOneInteger
	float := func(f *placedField) bool { return f.DType == tensor.Float32 || f.DType == tensor.Float64 }
	for _, r := range []struct {
		to               **placedField
		name, role, need string
		fits             func(*placedField) bool
	}{
		{&l.stream, e.Stream, "the stream", "one integer", integer},
		{&l.episode, e.Episode, "the episode", "one integer", integer},
		{&l.terminated, e.Terminated, "the terminated flag", "one number or bool", single},
		{&l.truncated, e.Truncated, "the truncated flag", "one number or bool", single},
		{&l.reward, e.Reward, "the reward", "float32 or float64", float},
	} {
		if r.name != "" {
			*r.to = claim(r.name, r.role, r.need, r.fits)
		}
	}
	for _, name := range e.Stacked {
		f := claim(name, "stacked", "two frames or more", func(f *placedField) bool { return len(f.Shape) > 0 && f.Shape[0] > 1 })
		switch {
		case err != nil:
		case f.frames > 0:
			l.joints = append(l.joints, joint{from: f, to: f, offset: f.size / f.Shape[0], size: f.size - f.size/f.Shape[0]})
		default:
			f.window = &window{of: f, frames: f.Shape[0], size: f.size / f.Shape[0]}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Next)) {
		of := claim(e.Next[name], "followed", "", func(*placedField) bool { return true })
		next := claim(name, "a next value", fmt.Sprint("like ", of), func(f *placedField) bool { return f.DType == of.DType && slices.Equal(f.Shape, of.Shape) })
		if err != nil {
			return err
		}
		next.fromLastRow = true
		if e.DeriveNext && slices.Contains(e.Stacked, of.Name) {
			l.shifts = append(l.shifts, joint{from: of, to: next, offset: of.size / of.Shape[0], size: of.size - of.size/of.Shape[0]})
			l.joints = slices.DeleteFunc(l.joints, func(j joint) bool { return j.from == of })
		}
		if e.DeriveNext && of.frames == 0 {
			if of.window == nil {
				of.window = &window{of: of, frames: 1, size: of.size}
			}
			of.window.frames++
			next.window, next.frame, of.window.next = of.window, 1, next
		} else {
			l.joints = append(l.joints, joint{from: next, to: of, size: of.size})
		}
	}
	if err == nil && e.DeriveNext && len(e.Next) == 0 {
		err = invalid("no field is named as a next value, so none can be derived")
	}
	for _, f := range []*placedField{l.terminated, l.truncated} {
		if f != nil {
			f.fromLastRow = true
		}
	}
	return err
}

// segmentLen chooses how many records of a size share a chunk. It is a power of two. Segments are small enough that
// the partly dropped and partly filled ones waste little, and large enough that the manifest stays small.
func (l *layout) segmentLen(size int64) int64 {
	if size == 0 {
		return 1
	}
	bytes := min(max(l.Capacity*l.rowBytes/256, 16<<10), max(1<<20, min(16*size, 16<<20)))
	return 1 << (bits.Len64(uint64(min(max(bytes/size, 1), l.Capacity))) - 1)
}

// valueSegmentLen chooses how many bytes of the queue of values share a chunk, in the same way. It guesses that an
// image shrinks to a thirtieth, as the stacks of a game do, and that a rollout has 4 KiB.
func (l *layout) valueSegmentLen() int64 {
	each := l.valueBytes / 32
	if l.loose {
		each = l.rowBytes + 4<<10
	}
	bytes := min(max(l.Capacity*each/256, 32<<10), 1<<20)
	return 1 << (bits.Len64(uint64(bytes)) - 1)
}

// integer reads a field of one integer. Only its equality with others matters.
func integer(value []byte) (n uint64) {
	for i, b := range value {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func (f *placedField) isOneInteger() bool {
	return !f.ragged && f.size == int64(f.DType.Size()) && f.DType.IsInteger()
}

// isSet reads a field of one number as a flag.
func (f *placedField) isSet(value []byte) bool {
	n := integer(value)
	if f.DType.IsFloat() {
		return n<<(65-8*len(value)) != 0 // without the sign
	}
	return integer(value) != 0
}

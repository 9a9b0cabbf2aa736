package replay

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A View reads one version of a buffer, until its snapshot or transaction ends. It is safe for
// concurrent use.
type View struct {
	mu    sync.Mutex // guards the indexes, the scratch and the segments' maps
	state *state
}

// OpenView opens the buffer called name. One that has expired at that version is store.ErrDiscarded.
func OpenView(from store.Reader, name string) (*View, error) {
	o, err := from.Object(name, Kind)
	if err != nil {
		return nil, err
	}
	s, err := load(o)
	if err != nil {
		return nil, err
	}
	return &View{state: s}, nil
}

// String names the buffer, for messages.
func (v *View) String() string { return v.state.object.String() }

// Version is the version of the file that the view was opened at.
func (v *View) Version() store.Version { return v.state.object.Version() }

// Spec returns what the buffer was created with.
func (v *View) Spec() Spec { return v.state.clone() }

// Len is the number of rows.
func (v *View) Len() int64 { return v.state.len() }

// Sample draws a batch into out, whose memory it reuses. It never waits.
func (v *View) Sample(out *Batch, opts SampleOptions) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.state
	c, err := s.checkOptions(opts)
	if err != nil {
		return s.explain(err)
	}
	x, err := s.ready(c)
	if err == nil {
		err = s.sample(out, x, opts)
	}
	if err != nil {
		return s.explain(err)
	}
	out.Version = v.Version()
	return nil
}

// Stats describes the buffer, with the top items of highest priority.
func (v *View) Stats(top int) (Stats, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	stats, err := v.state.stats(top)
	stats.Version = v.Version()
	return stats, v.state.explain(err)
}

// IDs returns the ids of all rows, oldest first.
func (v *View) IDs() []int64 {
	s := v.state
	ids := make([]int64, s.len())
	for i := range ids {
		ids[i] = s.idOf(s.rows.first + int64(i))
	}
	return ids
}

// Priorities returns the priorities of all rows as they were given, oldest first.
func (v *View) Priorities() []float64 {
	s := v.state
	all := make([]float64, 0, s.len())
	s.eachSlotRange(s.len(), func(lo, hi int64) { all = append(all, s.priorities[lo:hi]...) })
	return all
}

// Field reads one field of all rows, oldest first, in bounded memory.
func (v *View) Field(ctx context.Context, name string) (tensor.Stream, error) {
	f, err := v.state.field(name)
	if err != nil {
		return tensor.Stream{}, v.state.explain(err)
	}
	r := &fieldReader{ctx: ctx, view: v, field: f, next: v.state.rows.first, arrays: make([]tensor.Array, len(v.state.fields))}
	return tensor.Stream{DType: f.DType, Shape: append(tensor.Shape{v.Len()}, f.Shape...), Reader: r}, nil
}

type fieldReader struct {
	ctx       context.Context
	view      *View
	field     *placedField
	next      int64
	positions []int64
	arrays    []tensor.Array
	ready     []byte
}

func (r *fieldReader) Read(p []byte) (int, error) {
	if len(r.ready) == 0 {
		if err := r.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func (r *fieldReader) fill() error {
	s, to := r.view.state, &r.arrays[r.field.index]
	n := min(s.rows.count-r.next, max(1, 1<<20/(r.field.size+32)))
	if n == 0 {
		return io.EOF
	}
	r.positions = sized(r.positions, int(n))
	for i := range r.positions {
		r.positions[i] = r.next + int64(i)
	}
	if err := cmp.Or(r.ctx.Err(), to.Reset(r.field.DType, n, r.field.Shape)); err != nil {
		return err
	}
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	return s.object.Read(func() error {
		s.copyFields(r.arrays, r.positions, func(f *placedField) bool { return f == r.field })
		r.next, r.ready = r.next+n, to.Data
		return nil
	})
}

// Check verifies that every row can be read, and that the rows agree with their episodes.
func (v *View) Check(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.state
	return s.object.Read(func() error {
		for position := s.rows.first; position < s.rows.count; position++ {
			if position%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			s.checkFrames(position)
			if row := s.row(position); s.Episodes != nil && !s.fitsEpisode(position, row) {
				return mapped.Inconsistent(fmt.Sprintf("the row with the id %d does not fit its episode", s.idOf(position)))
			}
		}
		return nil
	})
}

func (s *state) fitsEpisode(position int64, row []byte) bool {
	flag := func(f *placedField) bool { return f != nil && f.isSet(row[f.offset:][:f.size]) }
	same := func(f *placedField, other []byte) bool {
		return f == nil || bytes.Equal(row[f.offset:][:f.size], other[f.offset:][:f.size])
	}
	if ended := s.links[s.slot(position)]&endsEpisode != 0; ended != (flag(s.terminated) || flag(s.truncated)) {
		return false
	}
	next, ok := s.next(position)
	if !ok {
		return s.tailBytes == 0 || int64(len(s.tailOf(position))) == s.tailBytes
	}
	return same(s.stream, s.row(next)) && same(s.episode, s.row(next))
}

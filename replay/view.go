package replay

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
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
	var positions []int64
	x, err := s.ready(c, opts)
	if err == nil {
		positions, err = s.pick(out, x, opts)
	}
	if err == nil {
		err = s.readBatch(out, positions, opts)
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
	ids := s.positions()
	for i, position := range ids {
		ids[i] = s.idOf(position)
	}
	return ids
}

// Priorities returns the priorities of all rows as they were given, oldest first.
func (v *View) Priorities() []float64 {
	s := v.state
	all := make([]float64, 0, s.len())
	for position := range s.livePositions {
		all = append(all, s.priorities[s.slot(position)])
	}
	return all
}

// Offsets returns, for a field of any length, where each row's value starts in Field and where the last ends. For
// another field it returns nil.
func (v *View) Offsets(name string) (offsets []int64, err error) {
	s := v.state
	f, err := s.field(name)
	if err != nil || !f.ragged {
		return nil, s.explain(err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	offsets = make([]int64, 1, s.len()+1)
	err = s.object.Read(func() error {
		for position := range s.livePositions {
			offsets = append(offsets, offsets[len(offsets)-1]+f.lengthIn(s.looseRow(position)))
		}
		return nil
	})
	return offsets, err
}

// Filled says which rows have a field that is filled in later. It returns nil if all have it.
func (v *View) Filled(name string) (filled []bool, err error) {
	s := v.state
	f, err := s.field(name)
	if err != nil || f.laterBit == 0 {
		return nil, s.explain(err)
	}
	filled = s.filled(f, s.positions())
	if !slices.Contains(filled, false) {
		return nil, nil
	}
	return filled, nil
}

// Field reads one field of all rows, oldest first, in bounded memory.
func (v *View) Field(ctx context.Context, name string) (tensor.Stream, error) {
	offsets, err := v.Offsets(name)
	if err != nil {
		return tensor.Stream{}, err
	}
	f, _ := v.state.field(name) // Offsets has found it
	count := v.Len()
	if f.ragged {
		count = offsets[count]
	}
	r := &fieldReader{ctx: ctx, view: v, field: f, next: v.state.rows.first}
	return tensor.Stream{DType: f.DType, Shape: append(tensor.Shape{count}, f.elementShape()...), Reader: r}, nil
}

type fieldReader struct {
	ctx       context.Context
	view      *View
	field     *placedField
	next      int64
	positions []int64
	batch     Batch
	ready     []byte
}

func (r *fieldReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if err := r.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

// fill reads about a MiB.
func (r *fieldReader) fill() error {
	s := r.view.state
	r.positions = r.positions[:0]
	for bytes := int64(0); bytes < 1<<20 && r.next < s.rows.count; r.next++ {
		if !s.isLive(r.next) {
			continue
		}
		r.positions = append(r.positions, r.next)
		bytes += r.field.size + drawBytes
		if s.loose {
			bytes += int64(s.marks[s.slot(r.next)].size)
		}
	}
	if len(r.positions) == 0 {
		return io.EOF
	}
	r.view.mu.Lock()
	defer r.view.mu.Unlock()
	if err := cmp.Or(r.ctx.Err(), s.read(&r.batch, r.positions, func(f *placedField) bool { return f == r.field })); err != nil {
		return err
	}
	r.ready = r.batch.Fields[r.field.Name].Data
	return nil
}

// Check verifies that every row can be read, and that the rows agree with their episodes.
func (v *View) Check(ctx context.Context) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	s := v.state
	return s.object.Read(func() error {
		for position := range s.livePositions {
			if position%4096 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
			if s.loose {
				s.checkLoose(position)
				continue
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

package replay

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// join makes the commit of tx run change on the newest state, and write the result.
func (b *Buffer) join(tx *store.Tx, change func(context.Context, *state) (changed bool, err error), committed func(store.Version)) error {
	sb := b.shared
	return sb.handle.Join(tx, func(ctx context.Context) error {
		s, err := sb.load()
		if err != nil {
			return err
		}
		if changed, err := change(ctx, s); err != nil || !changed {
			return s.explain(err)
		}
		// If the commit fails, the state is dropped.
		s.sweep(false)
		d := s.takeDraft()
		if err := d.write(ctx, tx, sb.name); err != nil {
			return err
		}
		d.useChunks()
		sb.wrote(d)
		return nil
	}, func(v store.Version) {
		if sb.state != nil {
			sb.state.releaseStaged()
		}
		committed(v)
	})
}

// AddTx is Add as part of a transaction. It copies the rows, and adds them at the commit, after any that others
// have added by then. It does not wait for SamplesPerInsert, and the transaction's own reads do not see the rows.
// The result is filled in once the transaction has committed. During that commit the buffer's other callers wait.
func (b *Buffer) AddTx(tx *store.Tx, rows Rows) (*Added, error) {
	err := b.withState(func(s *state) (err error) {
		if rows, err = s.withoutStarts(rows); err != nil {
			return err
		}
		in := make(columns, len(s.fields))
		n, err := s.arrange(in, rows, false)
		if err == nil {
			err = s.checkOneStream(in, n, rows)
		}
		if err == nil {
			s.noteAdd(n, rows)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	rows = rows.clone()
	own := Streams{Fields: map[string]tensor.Source{}, Offsets: rows.Offsets, Filled: rows.Filled, NewEpisodes: rows.NewEpisodes, inMemory: true}
	for name, a := range rows.Fields {
		own.Fields[name] = a
	}
	if rows.Priorities != nil {
		own.Priorities = tensor.Of(rows.Priorities)
	}
	return b.Import(tx, own)
}

// Streams are Rows that need not fit in memory. All are read together.
type Streams struct {
	Fields  map[string]tensor.Source
	Offsets map[string][]int64
	Filled  map[string][]bool
	// Groups, unless nil, has a number for each row, as View.Groups gives them.
	Groups []int64
	// Priorities may be nil, and of any dtype.
	Priorities  tensor.Source
	NewEpisodes bool

	inMemory bool // they fit in memory, so no segment need be written ahead
}

// Import is AddTx for rows that are read, in bounded memory, while the transaction commits. The
// buffer's other callers wait meanwhile.
func (b *Buffer) Import(tx *store.Tx, rows Streams) (*Added, error) {
	if err := b.withState(func(*state) error { return nil }); err != nil {
		return nil, err
	}
	sb, result := b.shared, new(Added)
	var added Added
	var into *state
	err := b.join(tx, func(ctx context.Context, s *state) (_ bool, err error) {
		into = s
		in, err := openStreams(s.layout, rows)
		if err == nil {
			err = s.checkAdd(in.rows)
		}
		if err != nil {
			return false, err
		}
		added.Count = in.rows
		if added.First, err = sb.takeIDs(ctx, in.rows); err == nil {
			err = in.addTo(ctx, tx, sb, added.First, s.cutBefore(rows.NewEpisodes))
		}
		return in.rows > 0, err
	}, func(v store.Version) {
		*result, result.Version = added, v
		sb.limiter.added(into, added.Count)
	})
	if err != nil {
		return nil, err
	}
	return result, nil
}

// An importStreams is Streams that have been opened and checked.
type importStreams struct {
	rows       int64
	fields     []tensor.Stream
	columns    columns // without data
	priorities *tensor.Stream
	inMemory   bool
}

func openStreams(l *layout, rows Streams) (in importStreams, err error) {
	in = importStreams{fields: make([]tensor.Stream, len(l.fields)), columns: make(columns, len(l.fields)), inMemory: rows.inMemory}
	describe := func(f *placedField, src tensor.Source) (tensor.DType, tensor.Shape) {
		if src != nil {
			in.fields[f.index] = src.Stream()
		}
		return in.fields[f.index].DType, in.fields[f.index].Shape
	}
	in.rows, err = given[tensor.Source]{rows.Fields, rows.Offsets, rows.Filled, false, describe}.count(l, in.columns)
	if err == nil {
		err = l.checkRowSizes(in.columns, in.rows, 0)
	}
	if err == nil && l.group != nil && rows.Groups != nil {
		in.columns[l.group.index].groups = rows.Groups
		if int64(len(rows.Groups)) != in.rows {
			err = invalid("there are %d numbers of groups for %d rows", len(rows.Groups), in.rows)
		}
	}
	if err != nil || rows.Priorities == nil {
		return in, err
	}
	p := rows.Priorities.Stream()
	if !slices.Equal(p.Shape, tensor.Shape{in.rows}) && !slices.Equal(p.Shape, tensor.Shape{in.rows, 1}) && (in.rows != 1 || len(p.Shape) > 0) {
		return in, invalid("the priorities have the shape %v, but there are %d rows", p.Shape, in.rows)
	}
	in.priorities = new(p.Cast(tensor.Float64))
	return in, nil
}

// stepFrom returns how many rows to read at once from one on. They are whole groups, if a file's groups are in order.
func (in importStreams) stepFrom(l *layout, first int64) int64 {
	n := min(in.rows-first, max(1, flushBytes/(l.valueBytes+8)))
	for n > 1 && l.raggedBytes(in.columns, first, first+n) > flushBytes {
		n /= 2
	}
	if l.group != nil {
		size := int64(l.Rollouts.GroupSize)
		n = min(in.rows-first, (n+size-1)/size*size)
	}
	return n
}

func (in importStreams) addTo(ctx context.Context, tx *store.Tx, sb *sharedBuffer, id, cutBefore int64) (err error) {
	s := sb.state
	s.byLabel = map[int64]*group{}
	defer clear(s.byLabel)
	arrays := make([]tensor.Array, len(in.fields)+1)
	values := make(columns, len(in.fields))
	for first, n := int64(0), int64(0); first < in.rows; first += n {
		n = in.stepFrom(s.layout, first)
		read := func(to *tensor.Array, from tensor.Stream, count int64, each tensor.Shape) error {
			from.Shape = append(tensor.Shape{count}, each...)
			size, _ := from.Shape.Bytes(from.DType)
			if first+n < in.rows { // the last read is not limited, so that it reaches any checksum at the file's end
				from.Reader = io.LimitReader(from.Reader, size)
			}
			return to.Load(from)
		}
		for i, f := range s.Fields {
			c, count := in.columns[i], n
			if c.offsets != nil {
				c.offsets = c.offsets[first:][:n+1]
				count = c.offsets[n] - c.offsets[0]
			}
			if c.filled != nil {
				c.filled = c.filled[first:]
			}
			if c.groups != nil {
				c.groups = c.groups[first:]
			}
			if !c.absent {
				if err := read(&arrays[i], in.fields[i], count, f.elementShape()); err != nil {
					return fmt.Errorf("the field %q: %w", f.Name, err)
				}
			}
			c.data = arrays[i].Data
			values[i] = c
		}
		var priorities []float64
		last := &arrays[len(in.fields)]
		if in.priorities != nil {
			if err = read(last, *in.priorities, n, nil); err == nil {
				priorities, err = tensor.Values[float64](*last)
			}
		}
		if err = cmp.Or(err, ctx.Err(), s.checkValues(values, n, priorities, first), s.checkAdd(n)); err != nil {
			return err
		}
		s.add(values, n, priorities, id+first, cutBefore)
		if in.inMemory {
			continue
		}
		put := func(data []byte) (store.Chunk, error) {
			if in.rows-first-n >= s.Capacity && s.values.size == 0 { // the rest will push these rows out
				return store.Chunk{}, nil
			}
			sb.written += int64(len(data))
			return tx.Put(ctx, data)
		}
		if err := s.storeFull(put); err != nil {
			return err
		}
	}
	return nil
}

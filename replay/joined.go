package replay

import (
	"bytes"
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
		// Nothing reads the new chunks before the commit, and if that fails the state is dropped.
		d := s.takeDraft()
		if err := d.write(ctx, tx, sb.name); err != nil {
			return err
		}
		d.useChunks()
		sb.wrote(d)
		return nil
	}, committed)
}

// AddTx is Add as part of a transaction. It copies the rows, and adds them at the commit, after any that others
// have added by then. It does not wait for SamplesPerInsert, and the transaction's own reads do not see the rows.
// The result is filled in once the transaction has committed.
func (b *Buffer) AddTx(tx *store.Tx, rows Rows) (*Added, error) {
	own := Streams{Fields: map[string]tensor.Source{}, NewEpisodes: rows.NewEpisodes}
	err := b.withState(func(s *state) error {
		in := make(columns, len(s.fields))
		n, err := s.arrange(in, rows)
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
	for name, a := range rows.Fields {
		own.Fields[name] = tensor.Array{DType: a.DType, Shape: slices.Clone(a.Shape), Data: bytes.Clone(a.Data)}
	}
	if rows.Priorities != nil {
		own.Priorities = tensor.Of(slices.Clone(rows.Priorities))
	}
	return b.Import(tx, own)
}

// Streams are Rows that need not fit in memory. All are read together.
type Streams struct {
	Fields map[string]tensor.Source
	// Priorities may be nil, and of any dtype.
	Priorities  tensor.Source
	NewEpisodes bool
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

// UpdateTx is Update as part of a transaction, in the way of AddTx.
func (b *Buffer) UpdateTx(tx *store.Tx, ids []int64, priorities []float64) (*Updated, error) {
	if err := b.withState(func(s *state) error { return s.checkUpdate(ids, priorities) }); err != nil {
		return nil, err
	}
	ids = slices.Clone(ids)
	priorities = slices.Clone(priorities)
	result, applied := new(Updated), 0
	err := b.join(tx, func(_ context.Context, s *state) (bool, error) {
		if err := s.checkUpdate(ids, priorities); err != nil { // the buffer may have been replaced since the first check
			return false, err
		}
		applied = b.shared.resent.update(s, ids, priorities)
		return applied > 0, nil
	}, func(v store.Version) { *result = Updated{applied, len(ids) - applied, v} })
	if err != nil {
		return nil, err
	}
	return result, nil
}

// An importStreams is Streams that have been opened and checked.
type importStreams struct {
	rows       int64
	fields     []tensor.Stream
	priorities *tensor.Stream
}

func openStreams(l *layout, rows Streams) (in importStreams, err error) {
	in.fields = make([]tensor.Stream, len(l.fields))
	in.rows, err = countRows(l, rows.Fields, func(f *placedField, src tensor.Source) (tensor.DType, tensor.Shape) {
		if src != nil {
			in.fields[f.index] = src.Stream()
		}
		return in.fields[f.index].DType, in.fields[f.index].Shape
	})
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

func (in importStreams) addTo(ctx context.Context, tx *store.Tx, sb *sharedBuffer, id, cutBefore int64) (err error) {
	s := sb.state
	arrays := make([]tensor.Array, len(in.fields)+1)
	values := make(columns, len(in.fields))
	for first, n := int64(0), int64(0); first < in.rows; first += n {
		n = min(in.rows-first, max(1, flushBytes/(s.valueBytes+8)))
		read := func(to *tensor.Array, from tensor.Stream, row tensor.Shape) error {
			from.Shape = append(tensor.Shape{n}, row...)
			size, _ := from.Shape.Bytes(from.DType)
			if first+n < in.rows { // the last read is not limited, so that it reaches any checksum at the file's end
				from.Reader = io.LimitReader(from.Reader, size)
			}
			return to.Load(from)
		}
		for i, f := range s.Fields {
			if err := read(&arrays[i], in.fields[i], f.Shape); err != nil {
				return fmt.Errorf("the field %q: %w", f.Name, err)
			}
			values[i] = arrays[i].Data
		}
		var priorities []float64
		last := &arrays[len(in.fields)]
		if in.priorities != nil {
			if err = read(last, *in.priorities, nil); err == nil {
				priorities, err = tensor.Values[float64](*last)
			}
		}
		if err = cmp.Or(err, ctx.Err(), s.checkValues(values, n, priorities, first), s.checkAdd(n)); err != nil {
			return err
		}
		s.add(values, n, priorities, id+first, cutBefore)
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

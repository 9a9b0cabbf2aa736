package tensor

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/base/spread"
)

// A profile reads at most so many elements, from rows that span at most so many bytes. Of very long rows it reads a
// part of profileRows.
const (
	profileElements = 1 << 22
	profileBytes    = 32 << 20
	profileRows     = 1 << 10
)

const (
	maxProfileColumns = 1 << 10
	largestGroups     = 10
)

// Statistics describe the values that were read. All but the counts are of the finite ones.
type Statistics struct {
	Read, NaN, Infinite, Zero int64
	// FirstNaN and FirstInfinite are the places of the first such that were read, among all the tensor's elements in
	// row-major order. Each is 0 if its count is.
	FirstNaN, FirstInfinite int64
	// Min and Max are scalars of the tensor's dtype. They are the zero Array if no value is finite.
	Min, Max Array
	// Std is that of the population. Either may have overflowed.
	Mean, Std float64
}

// Profile describes all the elements together, at a bounded cost. Of a large tensor it reads 1,024 runs that are spread
// over it, and the same ones each time.
func (t *Tensor) Profile(ctx context.Context) (Statistics, error) {
	all, err := t.statistics(ctx, window{rows: t.shape.elements(), width: 1, columns: 1})
	if err != nil {
		return Statistics{}, err
	}
	return all[0], nil
}

// ProfileColumns is like Profile for each of up to n columns from first on. The columns are the elements of a row, in
// row-major order.
func (t *Tensor) ProfileColumns(ctx context.Context, first, n int64) ([]Statistics, error) {
	if first < 0 || n < 0 || n > maxProfileColumns {
		return nil, invalid("a profile has up to %d columns, from one that is not negative, not %d from %d", maxProfileColumns, n, first)
	}
	width := t.shape.row().elements()
	if n = min(n, width-first); n <= 0 || len(t.shape) == 0 {
		return nil, nil
	}
	return t.statistics(ctx, window{rows: t.Len(), width: width, first: first, columns: n})
}

// A window is some columns of the elements, which are taken as rows of a width.
type window struct{ rows, width, first, columns int64 }

// eachRun passes the window's elements to fn, with the row that they start in. It reads all the rows, or as many as
// a profile may.
func (t *Tensor) eachRun(ctx context.Context, w window, fn func(row int64, data []byte) error) error {
	size := int64(t.dtype.Size())
	stride, kept := w.width*size, w.columns*size
	var buf []byte
	for _, run := range spread.Runs(w.rows, min(profileElements/w.columns, max(profileBytes/stride, profileRows))) {
		// A run of long rows is read a row at a time, which skips the other columns.
		step := run.Len
		if stride > profileBytes/profileRows {
			step = 1
		}
		for row := run.First; row < run.First+run.Len; row += step {
			span := int((step-1)*stride + kept)
			buf = slices.Grow(buf[:0], span)[:span]
			if _, err := t.ReadAt(buf, row*stride+w.first*size); err != nil {
				return err
			}
			for i := int64(1); i < step && kept < stride; i++ {
				copy(buf[i*kept:], buf[i*stride:][:kept])
			}
			if err := cmp.Or(fn(row, buf[:step*kept]), ctx.Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// A tally gathers the Statistics of one column, by Welford's method.
type tally struct {
	Statistics
	finite, squares, least, most float64
}

func (t *Tensor) statistics(ctx context.Context, w window) ([]Statistics, error) {
	tallies := make([]tally, w.columns)
	err := t.eachRun(ctx, w, func(row int64, data []byte) error {
		values, err := Values[float64](Array{DType: t.dtype, Shape: Shape{int64(len(data) / t.dtype.Size())}, Data: data})
		for first := 0; first < len(values); first += len(tallies) {
			for c := range tallies {
				tallies[c].add(values[first+c], t.dtype, data, first+c, row*w.width+w.first+int64(c))
			}
			row++
		}
		return err
	})
	all := make([]Statistics, len(tallies))
	for c, one := range tallies {
		all[c] = one.Statistics
		all[c].Std = math.Sqrt(one.squares / max(one.finite, 1))
	}
	return all, err
}

// add counts v, which is element i of data and has the given place in the tensor.
func (s *tally) add(v float64, d DType, data []byte, i int, place int64) {
	s.Read++
	switch {
	case math.IsNaN(v):
		if s.NaN == 0 {
			s.FirstNaN = place
		}
		s.NaN++
		return
	case math.IsInf(v, 0):
		if s.Infinite == 0 {
			s.FirstInfinite = place
		}
		s.Infinite++
		return
	case v == 0:
		s.Zero++
	}
	s.finite++
	delta := v - s.Mean
	s.Mean += delta / s.finite
	s.squares += delta * (v - s.Mean)

	// Large integers that differ can be the same float.
	rounded := math.Abs(v) >= 1<<53 && d.IsInteger()
	order := func(a Array) int { return cmp.Compare(d.load(data, i)^d.signFlip(), d.load(a.Data, 0)^d.signFlip()) }
	keep := func(a *Array) {
		*a = Array{DType: d, Shape: Shape{}, Data: append(a.Data[:0], data[i*d.Size():][:d.Size()]...)}
	}
	if s.finite == 1 || v < s.least || rounded && order(s.Min) < 0 {
		s.least = v
		keep(&s.Min)
	}
	if s.finite == 1 || v > s.most || rounded && order(s.Max) > 0 {
		s.most = v
		keep(&s.Max)
	}
}

// A CollisionProfile describes the equal codes among IDs, as the column that Dedup added shows them.
type CollisionProfile struct {
	RowsRead int64
	// Groups counts the sets of equal codes, and Rows the rows in them. Unless every row was read, they are the
	// shares of those that were, and estimate the totals when scaled up.
	Groups, Rows int64
	// Largest has the largest sets that were met, the largest first.
	Largest []CollisionGroup
}

// A CollisionGroup is some codes, and the exact number of rows that have them.
type CollisionGroup struct {
	Codes Array
	Rows  int64
}

// ProfileCollisions describes a tensor of IDs at a bounded cost.
func (t *Tensor) ProfileCollisions(ctx context.Context) (CollisionProfile, error) {
	if err := t.needIDs(); err != nil {
		return CollisionProfile{}, err
	}
	var p CollisionProfile
	width := t.shape[1]
	err := t.eachRun(ctx, window{rows: t.Len(), width: width, columns: width}, func(_ int64, data []byte) error {
		for id := range slices.Chunk(data, int(t.stride)) {
			p.RowsRead++
			suffix := int64(t.dtype.load(id, int(width-1)))
			if suffix == 1 {
				p.Groups++
			}
			if suffix > 0 {
				p.Rows++
				p.meet(id[:len(id)-t.dtype.Size()], suffix)
			}
		}
		return nil
	})
	if err != nil {
		return CollisionProfile{}, err
	}
	if numbering, _ := t.Numbering(); numbering == Arrival {
		p.Rows += p.Groups // the first row of each has no suffix
	}

	// The index gives each set's true size.
	for i := range p.Largest {
		group := &p.Largest[i]
		group.Codes.DType, group.Codes.Shape = t.dtype, Shape{width - 1}
		prefix := make([]int64, width-1)
		for c := range prefix {
			prefix[c] = int64(t.dtype.load(group.Codes.Data, c))
		}
		if _, group.Rows, err = t.Lookup(ctx, prefix, 1); err != nil {
			return CollisionProfile{}, err
		}
	}
	slices.SortStableFunc(p.Largest, largerFirst)
	return p, nil
}

func largerFirst(a, b CollisionGroup) int { return cmp.Compare(b.Rows, a.Rows) }

// meet keeps the codes that have the highest suffixes. Until all have been met, a group's Rows is that suffix.
func (p *CollisionProfile) meet(codes []byte, suffix int64) {
	if len(p.Largest) == largestGroups && suffix <= p.Largest[largestGroups-1].Rows {
		return
	}
	i := slices.IndexFunc(p.Largest, func(g CollisionGroup) bool { return bytes.Equal(g.Codes.Data, codes) })
	if i < 0 {
		i = min(len(p.Largest), largestGroups-1)
		p.Largest = append(p.Largest[:i], CollisionGroup{Codes: Array{Data: bytes.Clone(codes)}})
	}
	p.Largest[i].Rows = max(p.Largest[i].Rows, suffix)
	slices.SortStableFunc(p.Largest[:i+1], largerFirst)
}

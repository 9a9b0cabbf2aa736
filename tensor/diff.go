package tensor

import (
	"bytes"
	"context"
	"math"
	"slices"
)

// A Difference says how the rows that two tensors both have differ.
type Difference struct {
	// Unlike says that their dtypes or the shapes of their rows differ, so nothing was compared.
	Unlike bool
	// Rows counts the rows whose bits differ, and First has the numbers of up to ten of them.
	Rows  int64
	First []int64
	// Keys says that the key of some row differs.
	Keys bool
	// NaN and Infinite count the floats that have become so.
	NaN, Infinite int64
	// LargestChange is the greatest distance between floats that are finite on both sides, up to math.MaxFloat64.
	LargestChange float64
}

// Diff compares two tensors. It does not read the chunks that they share.
func Diff(ctx context.Context, a, b *Tensor) (d Difference, err error) {
	if unlike := a.checkRows(b.dtype, b.shape) != nil; unlike {
		return Difference{Unlike: true}, nil //nolint:nilerr // a refusal to append is the answer
	}
	rows := min(a.Len(), b.Len())
	c := comparison{a: a, b: b, last: -1}
	var off, offB int64
	for chunks, chunksB := a.stored.data, b.stored.data; off < rows*a.stride; off, chunks = off+chunks[0].Size(), chunks[1:] {
		for ; offB < off; chunksB = chunksB[1:] {
			offB += chunksB[0].Size()
		}
		shared := offB == off && chunksB[0] == chunks[0]
		if err := c.compare(off, min(chunks[0].Size(), rows*a.stride-off), shared); err != nil {
			return d, err
		}
		if err := ctx.Err(); err != nil {
			return d, err
		}
	}
	c.Keys, err = keysDiffer(ctx, a, b, rows)
	return c.Difference, err
}

type comparison struct {
	Difference
	a, b *Tensor
	bufs [2][]byte
	last int64 // the row last counted, which may lie in two chunks
}

func (c *comparison) compare(off, size int64, shared bool) error {
	stride := c.a.stride
	for _, t := range [...]*Tensor{c.a, c.b} {
		if err := t.read(func() { shared = shared && !t.overlay.touches(off, size) }); err != nil {
			return err
		}
	}
	if shared {
		return nil
	}
	for i, t := range [...]*Tensor{c.a, c.b} {
		c.bufs[i] = slices.Grow(c.bufs[i][:0], int(size))[:size]
		if _, err := t.ReadAt(c.bufs[i], off); err != nil {
			return err
		}
	}
	if bytes.Equal(c.bufs[0], c.bufs[1]) {
		return nil
	}
	if c.a.dtype.IsFloat() {
		c.compareFloats()
	}
	for row := off / stride; row*stride < off+size; row++ {
		from, to := max(row*stride-off, 0), min((row+1)*stride-off, size)
		if row != c.last && !bytes.Equal(c.bufs[0][from:to], c.bufs[1][from:to]) {
			c.Rows, c.last = c.Rows+1, row
			if len(c.First) < 10 {
				c.First = append(c.First, row)
			}
		}
	}
	return nil
}

// compareFloats measures the changes between the two buffers. They hold whole elements, as every chunk does.
func (c *comparison) compareFloats() {
	d := c.a.dtype
	for i := range len(c.bufs[0]) / d.Size() {
		oldBits, newBits := d.load(c.bufs[0], i), d.load(c.bufs[1], i)
		if oldBits == newBits {
			continue
		}
		was, now := d.float(oldBits), d.float(newBits)
		switch {
		case math.IsNaN(now):
			if !math.IsNaN(was) {
				c.NaN++
			}
		case math.IsInf(now, 0):
			if !math.IsInf(was, 0) {
				c.Infinite++
			}
		case math.Abs(now-was) > c.LargestChange && !math.IsInf(was, 0):
			c.LargestChange = min(math.Abs(now-was), math.MaxFloat64)
		}
	}
}

func keysDiffer(ctx context.Context, a, b *Tensor, rows int64) (bool, error) {
	if a.keys.kind != b.keys.kind || slices.Equal(a.stored.keys, b.stored.keys) && slices.Equal(a.stored.keyText, b.stored.keyText) {
		return a.keys.kind != b.keys.kind, nil
	}
	var some []int64
	for row := range rows {
		some = append(some, row)
		if len(some) < 1024 && row < rows-1 {
			continue
		}
		ours, err := a.Keys(some)
		if err != nil {
			return false, err
		}
		theirs, err := b.Keys(some)
		if err != nil {
			return false, err
		}
		if differ := !slices.Equal(ours.Ints, theirs.Ints) || !slices.Equal(ours.Text, theirs.Text); differ || ctx.Err() != nil {
			return differ, ctx.Err()
		}
		some = some[:0]
	}
	return false, nil
}

package strided

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/base/wholefile"
)

// boxes walks the boxes of a layout in row-major order.
type boxes struct {
	layout
	ctx     context.Context
	src     io.ReaderAt
	box     []int64
	next    []int64 // the corner of the next box; nil after the last
	in, out []byte
	ready   []byte // the part of out that Read has not given yet
}

func newBoxes(ctx context.Context, src io.ReaderAt, l layout, box []int64) *boxes {
	return &boxes{layout: l, ctx: ctx, src: src, box: box, next: make([]int64, len(box))}
}

func dot(a, b []int64) (sum int64) {
	for i := range a {
		sum += a[i] * b[i]
	}
	return sum
}

func resized(b []byte, n int64) []byte { return slices.Grow(b[:0], int(n))[:n] }

// each calls fn with the offset of every index of some dimensions, the last fastest.
func each(sizes, strides []int64, offset int64, fn func(offset int64) error) error {
	if len(sizes) == 0 {
		return fn(offset)
	}
	for i := range sizes[0] {
		if err := each(sizes[1:], strides[1:], offset+i*strides[0], fn); err != nil {
			return err
		}
	}
	return nil
}

// load puts the next box in out, and returns its corner and its sizes.
func (b *boxes) load() (corner, box []int64, err error) {
	if err := b.ctx.Err(); err != nil {
		return nil, nil, err
	}
	corner = slices.Clone(b.next)
	box = make([]int64, len(b.box))
	for d := range box {
		box[d] = min(b.box[d], b.shape[d]-corner[d])
	}
	inner, span, calls := b.readPlan(box)
	var sizes, strides []int64      // of the dimensions that take a call for each index
	held := slices.Clone(b.strides) // the strides within b.in
	for i, step := inner, span; i < len(box); i++ {
		d := b.byStride[i]
		held[d], step = step, step*box[d]
		sizes = slices.Insert(sizes, 0, box[d])
		strides = slices.Insert(strides, 0, b.strides[d])
	}
	b.in, b.out = resized(b.in, span*calls*b.size), resized(b.out, product(box)*b.size)
	rest := b.in
	err = each(sizes, strides, dot(corner, b.strides), func(offset int64) error {
		n, err := b.src.ReadAt(rest[:span*b.size], offset*b.size)
		rest = rest[n:]
		if int64(n) == span*b.size {
			return nil
		}
		if err == io.EOF {
			return io.ErrUnexpectedEOF
		}
		return err
	})
	if err == nil {
		rearrange(b.out, b.in, int(b.size), box, held)
		b.advance()
	}
	return corner, box, err
}

func (b *boxes) advance() {
	for d := len(b.next) - 1; d >= 0; d-- {
		b.next[d] += b.box[d]
		if b.next[d] < b.shape[d] {
			return
		}
		b.next[d] = 0
	}
	b.next = nil
}

// Read returns the boxes one after another. It is used only when they follow each other in the result.
func (b *boxes) Read(p []byte) (int, error) {
	if len(b.ready) == 0 {
		if b.next == nil {
			return 0, io.EOF
		}
		if _, _, err := b.load(); err != nil {
			return 0, err
		}
		b.ready = b.out
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	return n, nil
}

// writeTo writes each box's runs at their offsets in the result.
func (b *boxes) writeTo(w io.WriterAt) error {
	for strides := RowMajor(b.shape); b.next != nil; {
		corner, box, err := b.load()
		if err != nil {
			return err
		}
		outer := b.outer(box)
		rest, run := b.out, product(box[outer:])*b.size
		err = each(box[:outer], strides, dot(corner, strides), func(offset int64) error {
			_, err := w.WriteAt(rest[:run], offset*b.size)
			rest = rest[run:]
			return err
		})
		if err != nil {
			return fmt.Errorf("cannot write a temporary file: %w", wholefile.Cause(err))
		}
	}
	return nil
}

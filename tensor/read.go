package tensor

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/engine/strided"
)

// ReadAt implements io.ReaderAt over the elements, in row-major order and little-endian.
func (t *Tensor) ReadAt(p []byte, off int64) (int, error) {
	if off < 0 {
		return 0, invalid("the offset %d is negative", off)
	}
	n := int(max(0, min(int64(len(p)), t.Bytes()-off)))
	if err := t.read(func() { t.readAt(p[:n], off) }); err != nil {
		return 0, err
	}
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (t *Tensor) readAt(dst []byte, off int64) {
	t.data.ReadAt(dst, off)
	t.overlay.readAt(dst, off)
}

// Stream reads the whole tensor. Pass it, or the tensor itself, to ReadAll for an Array.
func (t *Tensor) Stream() Stream {
	return Stream{DType: t.dtype, Shape: t.Shape(), Reader: io.NewSectionReader(t, 0, t.Bytes())}
}

// A Range is the indexes from Start up to End, as in Python: a negative one counts from the
// end, and one past either end stands for that end.
type Range struct{ Start, End int64 }

// End is the end of any dimension, in a Range.
const End = math.MaxInt64

// Slice reads a range of each of the first dimensions, and all of the others. The context
// bounds the reading.
func (t *Tensor) Slice(ctx context.Context, ranges ...Range) (Stream, error) {
	if len(ranges) > len(t.shape) {
		return Stream{}, invalid("there are more ranges than dimensions: %s has the shape %v", t, t.shape)
	}
	view, first := t.view(), int64(0)
	for d, r := range ranges {
		clamp := func(i int64) int64 {
			if i < 0 {
				i += t.shape[d]
			}
			return min(max(i, 0), t.shape[d])
		}
		view.Shape[d] = max(0, clamp(r.End)-clamp(r.Start))
		first += clamp(r.Start) * view.Strides[d] * int64(view.Size)
	}
	reader := strided.NewReader(ctx, io.NewSectionReader(t, first, max(0, t.Bytes()-first)), view, strided.Options{})
	return Stream{DType: t.dtype, Shape: slices.Clone(view.Shape), Reader: reader}, nil
}

func (t *Tensor) view() strided.View {
	return strided.View{Size: t.dtype.Size(), Shape: t.Shape(), Strides: strided.RowMajor(t.shape)}
}

// Gather copies some rows to out, whose memory it reuses if that is large enough. A negative
// row counts from the end, and one out of range is store.ErrNotFound. After an error out
// is empty.
func (t *Tensor) Gather(ctx context.Context, out *Array, rows []int64) error {
	rows, err := t.resolve(rows)
	if err == nil {
		err = out.Reset(t.dtype, int64(len(rows)), t.shape.row())
	}
	if err == nil {
		err = t.read(func() { t.gather(ctx, out.Data, rows) })
	}
	if err != nil {
		out.clear()
	}
	return err
}

func (t *Tensor) gather(ctx context.Context, dst []byte, rows []int64) {
	if t.overlay.empty() {
		t.data.GatherContext(ctx, dst, rows)
	} else {
		t.overlay.gather(ctx, dst, rows, t.data)
	}
}

// resolve checks that rows are in range. If any is negative, it returns a copy in which they count from the start.
func (t *Tensor) resolve(rows []int64) (_ []int64, err error) {
	var largest uint64
	for _, row := range rows {
		largest = max(largest, uint64(row))
	}
	if err := t.needRows(); err != nil || largest < uint64(t.Len()) {
		return rows, err
	}
	rows = slices.Clone(rows)
	for i := 0; err == nil && i < len(rows); i++ {
		rows[i], err = t.index(rows[i], 0)
	}
	return rows, err
}

// GatherAt is Gather by locations: an integer array of shape [L, D], whose first dims columns
// are indexes into the first dims dimensions. Zero dims means D. The result has a row for
// each location, shaped like the remaining dimensions.
func (t *Tensor) GatherAt(ctx context.Context, out *Array, locations Array, dims int) error {
	err := t.gatherAt(ctx, out, locations, dims)
	if err != nil {
		out.clear()
	}
	return err
}

func (t *Tensor) gatherAt(ctx context.Context, out *Array, locations Array, dims int) error {
	if !locations.DType.IsInteger() || len(locations.Shape) != 2 || locations.Shape[1] == 0 {
		return invalid("the locations must be integers of shape [L, D], not %v %v", locations.DType, locations.Shape)
	}
	all, err := Values[int64](locations)
	if err != nil {
		return fmt.Errorf("the locations: %w", err)
	}
	width := int(locations.Shape[1])
	if dims == 0 {
		dims = width
	}
	switch {
	case dims < 0 || dims > width:
		return invalid("cannot use %d columns of locations that have %d", dims, width)
	case dims > len(t.shape):
		return invalid("cannot index %d dimensions: %s has the shape %v", dims, t, t.shape)
	}
	places := make([]int64, locations.Shape[0]) // among the parts that are gathered
	for l := range places {
		for d, i := range all[l*width:][:dims] {
			if i, err = t.index(i, d); err != nil {
				return fmt.Errorf("location %d: %w", l, err)
			}
			places[l] = places[l]*t.shape[d] + i
		}
	}
	if dims == 1 {
		return t.Gather(ctx, out, places)
	}
	if err := out.Reset(t.dtype, int64(len(places)), t.shape[dims:]); err != nil {
		return err
	}
	size := t.shape[dims:].elements() * int64(t.dtype.Size())
	return t.readErr(func() error {
		for l, place := range places {
			t.readAt(out.Data[int64(l)*size:][:size], place*size)
			if l%256 == 0 && ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	})
}

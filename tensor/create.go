package tensor

import (
	"context"
	"io"

	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/store"
)

// Create stores a tensor, in bounded memory.
func Create(ctx context.Context, tx *store.Tx, name string, src Source, opts Options) error {
	e, err := editNew(ctx, tx, name, opts)
	if err == nil {
		err = e.write(src)
	}
	if err != nil {
		return err
	}
	return e.create()
}

// Append adds rows of the tensor's own dtype and shape, and returns the number of the first.
// A tensor that has keys takes rows through Merge. One that Dedup made in the Arrival
// numbering takes codes, and gives each its last column.
func Append(ctx context.Context, tx *store.Tx, name string, rows Source) (first int64, err error) {
	e, err := editOld(ctx, tx, name, Options{})
	if err != nil {
		return 0, err
	}
	if e.old.Keyed() {
		return 0, invalid("%s has keys, so new rows need them too: add them by merging", e.old)
	}
	s, err := open(rows)
	if err == nil {
		err = e.old.checkAppend(s.DType, s.Shape)
	}
	if err != nil {
		return 0, err
	}
	err = e.addRows(s.DType, func(w io.Writer) (int64, error) {
		size, err := io.Copy(w, s.Reader)
		if err != nil {
			return 0, err
		}
		shape, err := s.shapeOf(size)
		return shape.rows(), err
	})
	if err != nil {
		return 0, err
	}
	return e.old.Len(), e.commit()
}

// Transpose stores a tensor with two of its dimensions swapped, in bounded memory. A negative
// dimension counts from the end. The rows keep their keys unless the first dimension moves.
func Transpose(ctx context.Context, tx *store.Tx, name string, from *Tensor, dim0, dim1 int, opts Options) error {
	view, dims := from.view(), [2]int{dim0, dim1}
	for i, d := range dims {
		n := len(from.shape)
		if d < -n || d >= n {
			return invalid("there is no dimension %d: %s has the shape %v", d, from, from.shape)
		}
		dims[i] = (d + n) % n
	}
	e, err := editNew(ctx, tx, name, opts)
	if err != nil {
		return err
	}
	for _, s := range [...][]int64{view.Shape, view.Strides} {
		s[dims[0]], s[dims[1]] = s[dims[1]], s[dims[0]]
	}
	r := strided.NewReader(ctx, from, view, strided.Options{Dir: e.opts.TempDir, Buffer: e.bufferBytes / 2})
	defer r.Close()
	if err = e.write(Stream{DType: from.dtype, Shape: view.Shape, Reader: r}); err == nil && (dims[0] == 0) == (dims[1] == 0) {
		err = e.shareKeys(from)
	}
	if err != nil {
		return err
	}
	return e.create()
}

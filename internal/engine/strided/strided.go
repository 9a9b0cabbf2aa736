// Package strided puts the elements of an array with any strides in row-major order,
// in bounded memory. It serves transposition, Fortran order and PyTorch's views.
//
// The array is cut into boxes that fit a buffer. If boxes that follow each other in the
// result can be read cheaply, they are handed out as they are made. Otherwise each is
// written to its places in a scratch file, which is then read in order.
package strided

import (
	"context"
	"io"
	"os"

	"github.com/ladle/ladle/internal/base/wholefile"
)

// A View says where the elements of an array lie. The caller has checked that they all lie
// within the source, and that the array's size fits an int64.
type View struct {
	Size    int // of an element, in bytes
	Shape   []int64
	Strides []int64 // in elements, none negative
}

// RowMajor returns the strides of a contiguous array.
func RowMajor(shape []int64) []int64 {
	strides := make([]int64, len(shape))
	for i, step := len(shape)-1, int64(1); i >= 0; i-- {
		strides[i], step = step, step*max(shape[i], 1)
	}
	return strides
}

// Options are the settings of a Reader.
type Options struct {
	Dir string // for the scratch file
	// Buffer is the size of each of two buffers. Zero means 16 MiB.
	Buffer int64
}

// A Reader gives the elements of a view. It reads and allocates nothing before its first
// Read, and lets go of everything after its last.
type Reader struct {
	ctx  context.Context
	src  io.ReaderAt
	view View
	opts Options

	rest    io.Reader
	scratch *os.File
}

// NewReader reads a view whose first element is at the start of src.
func NewReader(ctx context.Context, src io.ReaderAt, view View, opts Options) *Reader {
	if opts.Buffer == 0 {
		opts.Buffer = 16 << 20
	}
	return &Reader{ctx: ctx, src: src, view: view, opts: opts}
}

func (r *Reader) Read(p []byte) (n int, err error) {
	if r.rest == nil {
		r.rest, err = r.start()
	}
	if err == nil {
		n, err = r.rest.Read(p)
	}
	if err != nil {
		r.Close()
		r.rest = errReader{err}
	}
	return n, err
}

// Close frees the scratch file of a reader that was not read to its end.
func (r *Reader) Close() {
	if r.scratch != nil {
		_ = r.scratch.Close() // it has no name, and nothing in it is wanted
	}
	r.scratch, r.rest = nil, errReader{os.ErrClosed}
}

type errReader struct{ err error }

func (e errReader) Read([]byte) (int, error) { return 0, e.err }

func (r *Reader) start() (_ io.Reader, err error) {
	l := simplify(r.view)
	if total := l.size * product(l.shape); total == 0 || len(l.shape) == 1 && l.strides[0] == 1 {
		return io.NewSectionReader(r.src, 0, total), nil
	}
	boxes := newBoxes(r.ctx, r.src, l, l.chooseBox(max(r.opts.Buffer, l.size)))
	if l.inOrder(boxes.box) {
		return boxes, nil
	}
	if r.scratch, err = wholefile.Scratch(r.opts.Dir); err != nil {
		return nil, err
	}
	return r.scratch, boxes.writeTo(r.scratch)
}

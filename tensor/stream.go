package tensor

import (
	"bytes"
	"io"

	"github.com/ladle/ladle/internal/engine/memory"
)

// A Source is something to store: an Array, a Stream or a *Tensor.
type Source interface{ Stream() Stream }

// A Stream is a tensor that is read once, in order, so it may be larger than memory.
type Stream struct {
	DType DType
	// Shape may start with UnknownRows.
	Shape Shape
	// Reader gives the elements in row-major order, little-endian, and then io.EOF.
	Reader io.Reader
}

// UnknownRows stands for as many rows as there are, as the first size of a Stream.
const UnknownRows = -1

// Stream returns s.
func (s Stream) Stream() Stream { return s }

// A Member is one tensor of a group.
type Member struct {
	Name string
	Source
}

func (s Stream) unknown() bool { return len(s.Shape) > 0 && s.Shape[0] == UnknownRows }

// shapeOf returns the stream's shape, given that it held size bytes.
func (s Stream) shapeOf(size int64) (Shape, error) {
	shape := append(Shape{}, s.Shape...)
	if s.unknown() {
		shape[0] = size / max(1, shape.row().elements()*int64(s.DType.Size()))
	}
	want, err := shape.Bytes(s.DType)
	switch {
	case err != nil || want == size:
		return shape, err
	case s.unknown():
		return nil, invalid("the data ends within row %d", shape[0])
	case size < want:
		return nil, invalid("the data ends after %d bytes, but %v %v takes %d", size, s.DType, shape, want)
	}
	return nil, invalid("the data is longer than the %d bytes that %v %v takes", want, s.DType, shape)
}

// open checks a source, and returns it with a reader that stops just past its size.
func open(src Source) (Stream, error) {
	if src == nil {
		return Stream{}, invalid("there is no data")
	}
	s := src.Stream()
	shape := s.Shape
	if s.unknown() {
		shape = shape.row().withRows(0)
	}
	size, err := shape.Bytes(s.DType)
	if s.unknown() && shape.row().elements() > 0 {
		size = maxBytes
	}
	if err == nil && s.Reader == nil {
		err = invalid("the stream has no reader")
	}
	s.Reader = io.LimitReader(s.Reader, size+1)
	return s, err
}

// fill is like io.ReadFull, but returns the reader's own error as it is. A short read therefore gives io.EOF.
func fill(r io.Reader, buf []byte) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = r.Read(buf[n:])
		n += more
	}
	return n, err
}

func isEOF(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a failure

// ReadAll brings a source into memory. An Array is returned as it is.
func ReadAll(src Source) (Array, error) {
	a, ok := src.(Array)
	if ok {
		return a, a.Check()
	}
	err := a.Load(src)
	return a, err
}

// Load copies a source into a, reusing its memory if that is large enough. After an
// error a is empty.
func (a *Array) Load(src Source) error {
	s, err := open(src)
	if err == nil {
		err = a.load(s)
	}
	if err != nil {
		a.clear()
	}
	return err
}

func (a *Array) load(s Stream) (err error) {
	var size int64
	if s.unknown() {
		data := bytes.NewBuffer(a.Data[:0])
		if size, err = data.ReadFrom(memory.Metered(io.LimitReader(s.Reader, maxResultBytes+1))); size > maxResultBytes {
			err = invalid("the data is larger than the limit of %d GiB for memory", maxResultBytes>>30)
		}
		a.Data = data.Bytes()
	} else if err = a.Reset(s.DType, s.Shape.rows(), s.Shape.row()); err == nil {
		var n int
		if n, err = fill(s.Reader, a.Data); err == nil {
			size, err = io.Copy(io.Discard, s.Reader)
		}
		size += int64(n)
	}
	if err != nil && !isEOF(err) {
		return err
	}
	a.DType = s.DType
	a.Shape, err = s.shapeOf(size)
	return err
}

// Cast converts the elements as they are read, by the rules of Array.Cast.
func (s Stream) Cast(to DType) Stream {
	if to == s.DType {
		return s
	}
	return Stream{DType: to, Shape: s.Shape, Reader: &castReader{from: s, to: to}}
}

type castReader struct {
	from    Stream
	to      DType
	in, out []byte
	ready   []byte // the part of out that is still to be read
	done    int64  // elements
	err     error
}

func (r *castReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil {
		r.err = r.next()
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	if len(r.ready) > 0 {
		return n, nil
	}
	return n, r.err
}

func (r *castReader) next() error {
	const step = 1 << 13
	if r.in == nil {
		if _, err := open(r.from); err != nil {
			return err
		}
		if _, err := (Shape{}).Bytes(r.to); err != nil {
			return err
		}
		r.in, r.out = make([]byte, step*r.from.DType.Size()), make([]byte, step*r.to.Size())
	}
	size, err := fill(r.from.Reader, r.in)
	n := size / r.from.DType.Size()
	if isEOF(err) && size%r.from.DType.Size() != 0 {
		err = invalid("the data ends within an element")
	}
	out := r.out[:n*r.to.Size()]
	if err := convert(out, r.to, Array{r.from.DType, r.from.Shape, r.in[:size]}, r.done); err != nil {
		return err
	}
	r.ready, r.done = out, r.done+int64(n)
	return err
}

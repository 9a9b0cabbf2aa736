package tensorfile

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"

	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// A storage is a run of bytes in the file, which several arrays may share. It has data, or open, or both.
type storage struct {
	size      int64
	bigEndian bool
	// data gives random access. It is nil while the bytes are compressed, or are still in a pipe.
	data *io.SectionReader
	// open reads all the bytes in order, and fails at their end if a checksum does. It is nil once that has been done.
	open func() (io.Reader, error)
}

// An array is a tensor as any of the formats describes it: a view of a storage.
type array struct {
	name    string
	element element
	shape   tensor.Shape
	strides []int64 // in elements, as the offset is; nil for row-major order
	offset  int64
	storage *storage
	// fault is why the array cannot be a tensor. It is an error only if the array is chosen.
	fault error
	// strings describes an array of NumPy's strings, which can be the keys of a shard.
	strings *npy.Header
}

func columnMajor(shape []int64) []int64 {
	strides := make([]int64, len(shape))
	step := int64(1)
	for i, n := range shape {
		strides[i] = step
		step *= max(n, 1)
	}
	return strides
}

// check returns the stored size of an array's elements, which must all lie within its storage.
func (a *array) check() (int64, error) {
	size, err := a.shape.Bytes(a.element.stored())
	if a.fault != nil || err != nil {
		return 0, cmp.Or(a.fault, err)
	}
	if a.strides == nil {
		a.strides = strided.RowMajor(a.shape)
	}
	have, last := uint64(a.storage.size/a.element.size()), uint64(a.offset)
	for i, n := range a.shape {
		high, reach := bits.Mul64(uint64(n-1), uint64(a.strides[i]))
		last = min(last+min(reach, have), have)
		if high != 0 {
			last = have
		}
	}
	if size > 0 && last >= have {
		return 0, fmt.Errorf("the shape %v with strides %v and offset %d reaches past the %d elements of its storage",
			a.shape, tensor.Shape(a.strides), a.offset, have)
	}
	return size, nil
}

// stream returns an array's elements in row-major order, little-endian. It opens them at the first read, and lets go of
// them after the last, so a file may have many arrays.
func (f *File) stream(a *array) (tensor.Stream, error) {
	size, err := a.check()
	if err != nil {
		return tensor.Stream{}, explain(a.name, err)
	}
	var r io.Reader
	return tensor.Stream{DType: a.element.dtype, Shape: a.shape, Reader: readerFunc(func(p []byte) (n int, _ error) {
		if r == nil && err == nil {
			r, err = f.openArray(a, size)
		}
		if err == nil {
			n, err = r.Read(p)
		}
		if err == nil {
			return n, nil
		}
		r = nil
		if atEnd(err) {
			return n, io.EOF
		}
		return n, explain(a.name, err)
	})}, nil
}

func (f *File) openArray(a *array, size int64) (io.Reader, error) {
	r, err := f.openStored(a, size)
	switch {
	case err != nil:
		return nil, err
	case a.element.decode != nil:
		return recode(r, a.element.widener()), nil
	case a.storage.bigEndian:
		return recode(r, func(block []byte) []byte { return npy.SwapBytes(block, int(a.element.size())) }), nil
	}
	return r, nil
}

// openStored gives the elements in row-major order, each as it is stored.
func (f *File) openStored(a *array, size int64) (io.Reader, error) {
	s, contiguous := a.storage, slices.Equal(a.strides, strided.RowMajor(a.shape))
	if s.open != nil {
		all, err := s.open()
		if err != nil {
			return nil, err
		}
		all = npy.Exactly(all, s.size)
		switch {
		case contiguous && size == s.size:
			return all, nil
		case s.data == nil:
			s.data, err = f.in.Spool(all)
		default:
			_, err = io.Copy(io.Discard, all) // for the checksum
		}
		if err != nil {
			return nil, err
		}
		s.open = nil
	}
	start := a.offset * a.element.size()
	if contiguous || size == 0 {
		return npy.Exactly(io.NewSectionReader(s.data, min(start, s.size), size), size), nil
	}
	view := strided.View{Size: int(a.element.size()), Shape: a.shape, Strides: a.strides}
	r := strided.NewReader(f.ctx, io.NewSectionReader(s.data, start, s.size-start), view, strided.Options{Dir: f.in.TempDir()})
	f.rearrangers = append(f.rearrangers, r)
	return r, nil
}

// recode gives what convert makes of r, which it passes in blocks of whole elements.
func recode(r io.Reader, convert func(block []byte) []byte) io.Reader {
	var block bytes.Buffer
	var ready bytes.Reader
	return readerFunc(func(p []byte) (int, error) {
		if ready.Len() == 0 {
			block.Reset()
			if _, err := block.ReadFrom(io.LimitReader(r, 64<<10)); err != nil {
				return 0, err
			}
			ready.Reset(convert(block.Bytes()))
		}
		return ready.Read(p)
	})
}

type readerFunc func(p []byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

func atEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a failure

// explain names an array in an error, unless it has no name.
func explain(name string, err error) error {
	if errors.Is(err, zip.ErrChecksum) {
		err = errors.New("the file is damaged: the data fails its checksum")
	}
	if name == "" {
		return npy.Truncated(err)
	}
	return fmt.Errorf("%s: %w", table.Quote(name), npy.Truncated(err))
}

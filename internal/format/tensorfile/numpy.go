package tensorfile

import (
	"fmt"
	"io"

	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

func (f *File) listNPY() error {
	var r io.Reader = f.in
	whole := f.in.Whole
	if whole != nil {
		whole = io.NewSectionReader(whole, 0, whole.Size())
		r = whole
	}
	h, err := npy.ReadHeader(r)
	if err != nil {
		return err
	}
	a := numpyArray("", h)
	f.arrays = []*array{a}
	if whole == nil {
		a.storage.open = func() (io.Reader, error) { return r, nil }
		return nil
	}
	start, _ := whole.Seek(0, io.SeekCurrent) // it cannot fail
	switch have := whole.Size() - start; {
	case have < h.DataBytes():
		return fmt.Errorf("%w: %v %v takes %d bytes, but it has %d", npy.ErrTruncated, h.DType, a.shape, h.DataBytes(), have)
	case have > h.DataBytes():
		return fmt.Errorf("%d more bytes follow the end of the array", have-h.DataBytes())
	}
	a.storage.data = io.NewSectionReader(whole, start, h.DataBytes())
	return nil
}

func (f *File) listNPZ(z *npy.Zip) error {
	if len(z.Arrays) == 0 && len(z.Others) > 0 {
		return fmt.Errorf("this zip file is neither a .npz nor a .pt: it holds %s", table.QuoteAll(z.Others))
	}
	f.Grouped, f.others = true, z.Others
	for _, name := range z.Arrays {
		member, err := z.Open(name)
		a := &array{name: name, fault: err}
		if err == nil {
			a = numpyArray(name, member.Header)
			a.storage.open = func() (io.Reader, error) { return z.Open(name) }
		}
		f.arrays = append(f.arrays, a)
	}
	return nil
}

// numpyArray describes an array whose storage has yet to be given its bytes.
func numpyArray(name string, h npy.Header) *array {
	a := &array{name: name, shape: h.Shape, storage: &storage{size: h.DataBytes(), bigEndian: h.DType.BigEndian}}
	a.element.dtype, a.fault = tensor.ParseDType(h.DType.String())
	if h.Fortran {
		a.strides = columnMajor(h.Shape)
	}
	if h.DType.Kind == npy.Unicode || h.DType.Kind == npy.Bytes {
		a.strings = &h
	}
	return a
}

func writeNPY(w *output, s tensor.Stream) error {
	h, err := npy.HeaderOf(s.DType, s.Shape)
	if err == nil {
		err = npy.WriteHeader(w, h)
	}
	if err != nil {
		return err
	}
	return w.copy(w, s)
}

func writeNPZ(w *output, members []entry) error {
	archive := npy.NewArchive(w)
	for _, m := range members {
		h, err := npy.HeaderOf(m.rows.DType, m.rows.Shape)
		if err != nil {
			return explain(m.name, err)
		}
		data, err := archive.Create(m.name, h)
		if err == nil {
			err = w.copy(data, m.rows)
		}
		if err != nil {
			return err
		}
	}
	return archive.Close()
}

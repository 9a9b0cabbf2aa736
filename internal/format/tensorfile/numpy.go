package tensorfile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

func (f *File) listNPY() error {
	h, err := npy.ReadHeader(f.in)
	if err != nil {
		return err
	}
	var data io.Reader = f.in
	if whole := f.in.Whole; whole != nil {
		r := io.NewSectionReader(whole, 0, whole.Size())
		if _, err := npy.ReadHeader(r); err != nil {
			return err
		}
		start, _ := r.Seek(0, io.SeekCurrent) // it cannot fail
		have := whole.Size() - start
		if have < h.DataBytes() {
			return fmt.Errorf("%w: %v %v takes %d bytes, but it has %d", npy.ErrTruncated, h.DType, tensor.Shape(h.Shape), h.DataBytes(), have)
		}
		if have > h.DataBytes() {
			return fmt.Errorf("%d more bytes follow the end of the array", have-h.DataBytes())
		}
		data = io.NewSectionReader(whole, start, have)
	}
	f.entries = []entry{f.arrayEntry("", h, func() (io.Reader, error) { return data, nil })}
	return nil
}

func (f *File) listNPZ(z *npy.NPZ) error {
	if len(z.InOrder()) == 0 && len(z.Others()) > 0 {
		return fmt.Errorf("this zip file is neither a .npz nor a .pt: it holds %s", table.QuoteAll(z.Others()))
	}
	if len(z.Others()) > 0 {
		f.Notes = append(f.Notes, "left out what is not an array: "+table.QuoteAll(z.Others()))
	}
	f.Grouped = true
	for _, name := range z.InOrder() {
		a, err := z.Open(name)
		e := entry{name: name, fault: err}
		if err == nil {
			e = f.arrayEntry(name, a.Header, func() (io.Reader, error) { return z.Open(name) })
		}
		if a.DType.Kind == npy.Unicode || a.DType.Kind == npy.Bytes {
			e.texts = func() (npy.Array, error) { return z.Open(name) }
		}
		f.entries = append(f.entries, e)
	}
	return nil
}

// arrayEntry takes a way to the bytes that follow a header.
func (f *File) arrayEntry(name string, h npy.Header, open func() (io.Reader, error)) entry {
	e := entry{name: name, rows: tensor.Stream{Shape: h.Shape}}
	if e.rows.DType, e.fault = tensor.ParseDType(h.DType.String()); e.fault == nil {
		_, e.fault = e.rows.Shape.Bytes(e.rows.DType)
	}
	e.rows.Reader = later(func() (io.Reader, error) {
		data, err := open()
		if err != nil {
			return nil, err
		}
		r := exactly(data, h.DataBytes())
		if h.Fortran && len(h.Shape) > 1 {
			whole, ok := data.(*io.SectionReader)
			if !ok {
				if whole, err = f.in.Spool(r); err != nil {
					return nil, err
				}
			}
			r = f.rearranged(whole, strided.View{Size: h.DType.Size, Shape: h.Shape, Strides: columnMajor(h.Shape)})
		}
		if h.DType.BigEndian {
			r = swapped(r, h.DType.Size)
		}
		return r, nil
	})
	return e
}

func columnMajor(shape []int64) []int64 {
	reversed := slices.Clone(shape)
	slices.Reverse(reversed)
	strides := strided.RowMajor(reversed)
	slices.Reverse(strides)
	return strides
}

// NumPyHeader describes a tensor as NumPy does.
func NumPyHeader(d tensor.DType, shape tensor.Shape) (npy.Header, error) {
	if d == tensor.BFloat16 {
		return npy.Header{}, errors.New("NumPy has no bfloat16; write safetensors or .pt, or convert to float32 with ‹dtype›")
	}
	// NumPy's letter for a kind is the first of its name.
	return npy.Header{DType: npy.DType{Kind: npy.Kind(d.String()[0]), Size: d.Size()}, Shape: shape}, nil
}

func writeNPY(w *output, s tensor.Stream) error {
	h, err := NumPyHeader(s.DType, s.Shape)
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
		h, err := NumPyHeader(m.rows.DType, m.rows.Shape)
		if err != nil {
			return m.explain(err)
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

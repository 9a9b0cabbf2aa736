package tensorfile

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/engine/strided"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

var errChecksum = errors.New("the file is damaged: the data fails its checksum")

func atEnd(err error) bool { return err == io.EOF } //nolint:errorlint // a wrapped EOF is a failure

// truncated is for an error where more should have come.
func truncated(err error) error {
	if atEnd(err) {
		return npy.ErrTruncated
	}
	return plainly(err)
}

func plainly(err error) error {
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return npy.ErrTruncated
	case errors.Is(err, zip.ErrChecksum):
		return errChecksum
	}
	return err
}

func (e entry) explain(err error) error {
	if err = plainly(err); e.name == "" {
		return err
	}
	return fmt.Errorf("%s: %w", table.Quote(e.name), err)
}

type readerFunc func(p []byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

// stream names the entry in the errors of its reader.
func (e entry) stream() tensor.Stream {
	s := e.rows
	s.Reader = readerFunc(func(p []byte) (int, error) {
		n, err := e.rows.Reader.Read(p)
		if err != nil && !atEnd(err) {
			err = e.explain(err)
		}
		return n, err
	})
	return s
}

// later calls open at the first read, and lets go of the reader after the last, so a file may have many members.
func later(open func() (io.Reader, error)) io.Reader {
	var r io.Reader
	var err error
	return readerFunc(func(p []byte) (n int, _ error) {
		if r == nil && err == nil {
			r, err = open()
		}
		if err == nil {
			n, err = r.Read(p)
		}
		if err != nil {
			r = nil
		}
		return n, err
	})
}

// exactly fails unless r has size bytes.
func exactly(r io.Reader, size int64) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		if size == 0 {
			if err := npy.ExpectEnd(r); err != nil {
				return 0, err
			}
			return 0, io.EOF
		}
		n, err := r.Read(p[:min(int64(len(p)), size)])
		if size -= int64(n); size > 0 {
			err = truncated(err)
		}
		return n, err
	})
}

// swapped reverses the bytes of each element.
func swapped(r io.Reader, size int) io.Reader {
	var block, ready []byte
	var err error
	return readerFunc(func(p []byte) (int, error) {
		if block == nil {
			block = make([]byte, 64<<10)
		}
		if len(ready) == 0 && err == nil {
			filled := 0
			for n := 0; filled < len(block) && err == nil; filled += n {
				n, err = r.Read(block[filled:])
			}
			ready = block[:filled]
			for element := range slices.Chunk(ready, size) {
				slices.Reverse(element)
			}
		}
		n := copy(p, ready)
		if ready = ready[n:]; len(ready) > 0 {
			return n, nil
		}
		return n, err
	})
}

// rearranged reads a view in row-major order.
func (f *File) rearranged(src io.ReaderAt, view strided.View) io.Reader {
	r := strided.NewReader(f.ctx, src, view, strided.Options{Dir: f.in.TempDir()})
	f.views = append(f.views, r)
	return r
}

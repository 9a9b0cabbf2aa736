package edgefile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ladle/ladle/internal/inflate"
)

const (
	headBytes    = 512
	progressStep = 1 << 20
)

// input is the content of a file, after any gzip is undone.
type input struct {
	io.Reader
	head  []byte            // the first bytes, which Reader has yet to give
	file  *io.SectionReader // the same content with random access, or nil
	meter *meter
}

var errEmpty = errors.New("the file is empty")

func (j *job) open(r io.Reader) (*input, error) {
	m := &meter{ctx: j.ctx, report: j.Progress}
	in := &input{meter: m}
	if f, ok := r.(*os.File); ok {
		if stat, err := f.Stat(); err == nil && stat.IsDir() {
			return nil, errors.New("this is a directory, not a file")
		} else if err == nil && stat.Mode().IsRegular() && stat.Size() > 0 {
			offset, err := f.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			m.total = max(stat.Size()-offset, 0)
			in.file = io.NewSectionReader(meteredFile{f, m}, offset, m.total)
		}
	}
	if in.file != nil {
		r = io.NewSectionReader(in.file, 0, m.total)
	} else {
		r = meteredStream{r, m}
	}
	if err := in.start(r); err != nil || !bytes.HasPrefix(in.head, []byte(inflate.GzipMagic)) {
		return in, err
	}
	z, err := inflate.Gzip(in.Reader)
	if err != nil {
		return nil, err
	}
	in.file = nil
	return in, in.start(meteredStream{z, &meter{ctx: j.ctx}})
}

func (in *input) start(r io.Reader) error {
	buffered := bufio.NewReaderSize(r, headBytes)
	head, err := buffered.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if len(head) == 0 {
		return errEmpty
	}
	in.Reader, in.head = buffered, bytes.Clone(head)
	return nil
}

// meter reports progress and notices cancellation as bytes are read.
type meter struct {
	ctx                   context.Context
	report                func(read, total int64)
	read, reported, total int64
}

func (m *meter) count(n int, err error) (int, error) {
	if m.read += int64(n); m.total > 0 {
		m.read = min(m.read, m.total)
	}
	if m.report != nil && m.read-m.reported >= progressStep {
		m.reported = m.read
		m.report(m.read, m.total)
	}
	if m.ctx.Err() != nil {
		return 0, m.ctx.Err()
	}
	return n, err
}

func (m *meter) finish() {
	if m.report != nil {
		m.report(max(m.read, m.total), m.total)
	}
}

type meteredStream struct {
	r io.Reader
	m *meter
}

func (s meteredStream) Read(p []byte) (int, error) { return s.m.count(s.r.Read(p)) }

type meteredFile struct {
	r io.ReaderAt
	m *meter
}

func (f meteredFile) ReadAt(p []byte, off int64) (int, error) { return f.m.count(f.r.ReadAt(p, off)) }

// spool copies r to a file that has no name, which the caller closes.
func (j *job) spool(r io.Reader) (*os.File, int64, error) {
	f, err := os.CreateTemp(j.TempDir, ".ladle-spool-*")
	if err != nil {
		return nil, 0, fmt.Errorf("cannot make a temporary copy: %w", err)
	}
	var size int64
	if err = os.Remove(f.Name()); err == nil {
		size, err = io.Copy(f, r)
	}
	if err != nil {
		f.Close()
		return nil, 0, err
	}
	return f, size, nil
}

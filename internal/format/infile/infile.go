// Package infile opens the content of a user's file or pipe. It undoes gzip and zstd, shows the first bytes, gives
// random access, reports progress and notices cancellation. Errors do not name the file; callers add that.
package infile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ladle/ladle/internal/base/wholefile"
)

// HeadBytes is how much of the content [File.Head] shows.
const HeadBytes = 512

// ErrEmpty reports a file without a byte.
var ErrEmpty = errors.New("the file is empty")

// Options are the settings of [Open].
type Options struct {
	TempDir string
	// Progress hears of the bytes read so far, as they are stored. total is 0 for a pipe.
	Progress func(read, total int64)
}

// A File reads the content in order.
type File struct {
	io.Reader
	// Head has the first bytes, which Reader has yet to give.
	Head []byte
	// Whole has the same content with random access, or is nil.
	Whole *io.SectionReader

	meter   *meter
	tempDir string
	copies  []*os.File
}

// Open starts on r, which it never closes.
func Open(ctx context.Context, r io.Reader, opts Options) (*File, error) {
	m := &meter{ctx: ctx, report: opts.Progress}
	in := &File{meter: m, tempDir: opts.TempDir}
	if part, ok := r.(*io.SectionReader); ok && part.Size() > 0 {
		m.total = part.Size()
		in.Whole = io.NewSectionReader(meteredFile{part, m}, 0, m.total)
	} else if f, ok := r.(*os.File); ok {
		if stat, err := f.Stat(); err == nil && stat.IsDir() {
			return nil, errors.New("this is a directory, not a file")
		} else if err == nil && stat.Mode().IsRegular() && stat.Size() > 0 {
			offset, err := f.Seek(0, io.SeekCurrent)
			if err != nil {
				return nil, err
			}
			m.total = max(stat.Size()-offset, 0)
			in.Whole = io.NewSectionReader(meteredFile{f, m}, offset, m.total)
		}
	}
	if in.Whole != nil {
		r = io.NewSectionReader(in.Whole, 0, m.total)
	} else {
		r = meteredStream{r, m}
	}
	if err := in.start(r); err != nil {
		return nil, err
	}
	z, err := inflate(in.Head, in.Reader)
	if z == nil {
		return in, err
	}
	in.Whole = nil
	return in, in.start(meteredStream{z, &meter{ctx: ctx}})
}

func (in *File) start(r io.Reader) error {
	buffered := bufio.NewReaderSize(r, HeadBytes)
	head, err := buffered.Peek(HeadBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if len(head) == 0 {
		return ErrEmpty
	}
	in.Reader, in.Head = buffered, bytes.Clone(head)
	return nil
}

// Section returns the content with random access, after copying it if need be. Nothing may have been read before.
func (in *File) Section() (_ *io.SectionReader, err error) {
	if in.Whole == nil {
		in.Whole, err = in.Spool(in.Reader)
	}
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(in.Whole, 0, in.Whole.Size()), nil
}

// Spool copies r to a temporary file that lasts until Close.
func (in *File) Spool(r io.Reader) (*io.SectionReader, error) {
	f, err := wholefile.Scratch(in.tempDir)
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary copy: %w", err)
	}
	in.copies = append(in.copies, f)
	size, err := io.Copy(f, r)
	if err != nil {
		return nil, err
	}
	return io.NewSectionReader(meteredFile{f, &meter{ctx: in.meter.ctx}}, 0, size), nil
}

// TempDir is where temporary files go.
func (in *File) TempDir() string { return in.tempDir }

// Finish reports that all has been read.
func (in *File) Finish() { in.meter.finish() }

// Close frees the temporary copies.
func (in *File) Close() {
	for _, f := range in.copies {
		f.Close()
	}
}

package infile

import (
	"bytes"
	"errors"
	"io"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
)

// ErrLong is the class of the errors for a line or a record that is past its limit.
var ErrLong = errors.New("too long")

// A Window is the part of a [Text] that has been read ahead. Its user cuts lines or records from the front of Data.
type Window struct {
	Data []byte
	// Err is what comes after Data. It is nil while there may be more, and [io.EOF] at the end.
	Err error

	src   io.Reader
	buf   []byte
	piece string
	limit int
}

// NewWindow reads the first MiB of src. The limit is the size of one piece, which errors call by the name given.
func NewWindow(src io.Reader, piece string, limit int) Window {
	w := Window{src: Text(src), buf: make([]byte, 1<<20+1), piece: piece, limit: limit}
	w.Fill()
	return w
}

// Fill moves Data to the front of the buffer, and reads until that is full. It reports whether that gave more.
func (w *Window) Fill() bool {
	if w.Err == nil && len(w.Data) > w.limit {
		w.Err = errs.New(ErrLong, "the %s is longer than the limit of %d MiB", w.piece, w.limit>>20)
	}
	if size := min(2*len(w.buf), w.limit+1); w.Err == nil && 2*len(w.Data) > len(w.buf) && size > len(w.buf) {
		if w.Err = memory.Check(int64(size)); w.Err == nil {
			w.buf = make([]byte, size)
		}
	}
	if w.Err != nil {
		return false
	}
	had := copy(w.buf, w.Data)
	n := had
	for more := 0; n < len(w.buf) && w.Err == nil; n += more {
		more, w.Err = w.src.Read(w.buf[n:])
	}
	w.Data = w.buf[:n]
	return n > had
}

// AtEnd reports that Data runs to the end of the text.
func (w *Window) AtEnd() bool { return w.Err == io.EOF } //nolint:errorlint // a wrapped EOF is a failure

// Lines gives the lines of a [Text], which may end in LF, CRLF or CR.
type Lines struct {
	Line   int64 // the number of the last one given
	window Window
}

// NewLines limits a line to some bytes.
func NewLines(src io.Reader, limit int) *Lines { return &Lines{window: NewWindow(src, "line", limit)} }

// Next returns a line that lasts until the next call, or [io.EOF] after the last, or a [*LineError].
func (l *Lines) Next() ([]byte, error) {
	w := &l.window
	end := bytes.IndexAny(w.Data, "\r\n")
	for (end < 0 || w.Data[end] == '\r' && len(w.Data)-end < len("\r\r\n")) && w.Fill() {
		end = bytes.IndexAny(w.Data, "\r\n")
	}
	size := 1
	switch {
	case end < 0 && !w.AtEnd():
		return nil, &LineError{l.Line + 1, w.Err}
	case len(w.Data) == 0:
		return nil, io.EOF
	case end < 0:
		end, size = len(w.Data), 0
	case bytes.HasPrefix(w.Data[end:], []byte("\r\r\n")): // Python's csv module writes this on Windows
		size = 3
	case bytes.HasPrefix(w.Data[end:], []byte("\r\n")):
		size = 2
	}
	line := w.Data[:end]
	w.Data = w.Data[end+size:]
	l.Line++
	return line, nil
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/store"
)

// openInput opens a user's file, or standard input for "-".
func (e *env) openInput(path string) (r io.Reader, release func(), err error) {
	if path == "-" {
		if e.stdin == nil {
			return nil, nil, usagef("only one input can be standard input")
		}
		r, release = e.interruptible(e.stdin)
		e.stdin = nil
		return r, release, nil
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errs.New(store.ErrNotFound, "%s does not exist", path)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open %s: %w", path, wholefile.Cause(err))
	}
	r, stop := e.interruptible(f)
	return r, func() { stop(); _ = f.Close() }, nil
}

// interruptible makes Ctrl-C end a read that is waiting on a pipe or terminal.
func (e *env) interruptible(r io.Reader) (io.Reader, func()) {
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
			return f, func() {}
		}
	}
	out, in := io.Pipe()
	go func() {
		_, err := io.Copy(in, r)
		if err == nil {
			// Ctrl-C also ends the program that feeds us: that is not the
			// input's real end.
			err = e.ctx.Err()
		}
		in.CloseWithError(err)
	}()
	stop := context.AfterFunc(e.ctx, func() { in.CloseWithError(e.ctx.Err()) })
	return out, func() { stop(); _ = out.Close() }
}

// A patientWriter gives up on a write that is still blocked a second after
// Ctrl-C, as one to a pipe that nothing reads is.
type patientWriter struct {
	ctx context.Context
	w   io.Writer
}

func (p patientWriter) Write(b []byte) (int, error) {
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = p.w.Write(b)
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-p.ctx.Done():
	}
	select {
	case err := <-done:
		return n, err
	case <-time.After(time.Second):
		return 0, p.ctx.Err()
	}
}

// writeOutput writes a user's file whole or not at all. It refuses to replace
// a Ladle file.
func writeOutput(path, ladleFile string, fill func(io.Writer) error) error {
	out, _ := os.Stat(path)
	if in, _ := os.Stat(ladleFile); os.SameFile(in, out) {
		return fmt.Errorf("%s is the Ladle file itself; choose another name for the output", path)
	}
	if out != nil && out.Mode().IsRegular() && dbfile.IsBolt(path) {
		return fmt.Errorf("%s is a Ladle file; choose another name for the output", path)
	}
	return wholefile.Write(path, fill)
}

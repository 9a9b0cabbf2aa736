package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/remote"
)

// openInput opens a user's file or URL, or standard input for "-".
func (e *env) openInput(path string) (r io.Reader, release func(), err error) {
	if path == "-" {
		if e.stdin == nil {
			return nil, nil, usagef("only one input can be standard input")
		}
		r, release = e.interruptible(e.stdin)
		e.stdin = nil
		return r, release, nil
	}
	r, closeFile, err := e.files().Open(path)
	if err != nil {
		return nil, nil, err
	}
	if remote.IsURL(path) {
		return r, func() { closeFile(); e.eraseTransfer() }, nil
	}
	r, stop := e.interruptible(r)
	return r, func() { stop(); closeFile() }, nil
}

// interruptible makes Ctrl-C end a read that is waiting on a pipe or terminal.
func (e *env) interruptible(r io.Reader) (io.Reader, func()) {
	if f, ok := r.(*os.File); ok {
		if info, err := f.Stat(); err == nil && (info.Mode().IsRegular() || info.IsDir()) {
			return f, func() {}
		}
	}
	ctx := e.ctx
	out, in := io.Pipe()
	go func() {
		_, err := io.Copy(in, r)
		if err == nil {
			// Ctrl-C also ends the program that feeds us: that is not the
			// input's real end.
			err = ctx.Err()
		}
		in.CloseWithError(err)
	}()
	stop := context.AfterFunc(ctx, func() { in.CloseWithError(ctx.Err()) })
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

// writeOutput writes a user's file or URL whole or not at all. It refuses to replace
// a Ladle file.
func (e *env) writeOutput(location, ladleFile string, fill func(io.Writer) error) error {
	path, isLocal, err := remote.LocalPath(location)
	if err != nil {
		return err
	}
	if !isLocal {
		return e.upload(location, true, false, fill)
	}
	out, _ := os.Stat(path)
	if in, _ := os.Stat(ladleFile); os.SameFile(in, out) {
		return fmt.Errorf("%s is the Ladle file itself; choose another name for the output", path)
	}
	if out != nil && out.Mode().IsRegular() && dbfile.IsBolt(path) {
		return fmt.Errorf("%s is a Ladle file; choose another name for the output", path)
	}
	return wholefile.Write(path, fill)
}

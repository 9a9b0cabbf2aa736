package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/ogb"
)

// transferCommand is the command through which the Python package reaches URLs. It has no summary, which keeps it
// out of the help. The requests come on standard input, so that no signed URL shows among a process's arguments.
//
// Both directions carry messages. A message is any number of chunks, each after its length in four bytes, and then a
// length of zero. A request is one message of JSON. Its answer is a message of data, which may be empty, and then a
// message of JSON that is a reply or an error. A put is answered once when it is accepted, takes a message of data, and
// is answered again when the file is in place. Input that ends before that message does stores nothing.
func transferCommand() command {
	return command{name: "transfer", setup: func(*flags) runner {
		return func(e *env, _ []string) error { return e.serveTransfers() }
	}}
}

// A transferRequest has one of Run, Get, List and Put. Paths are bytes, since they need not be UTF-8.
type transferRequest struct {
	Run    [][]byte // the arguments of a command, with --json
	Get    []byte
	Member string // of the zip file to get
	List   []byte // a folder, of which to give the names
	Put    []byte
	Backup bool // what is put may replace a Ladle file
	Keep   bool // it may replace nothing
}

// A messageReader gives the content of one message.
type messageReader struct {
	r     io.Reader
	left  uint32 // of the current chunk
	ended bool
}

var errCutMessage = errors.New("the input ended before all had been sent")

func (m *messageReader) Read(p []byte) (n int, err error) {
	if m.left == 0 && !m.ended {
		err = binary.Read(m.r, binary.LittleEndian, &m.left)
		m.ended = err == nil && m.left == 0
	}
	if m.ended {
		return 0, io.EOF
	}
	if err == nil {
		n, err = m.r.Read(p[:min(len(p), int(m.left))])
		m.left -= uint32(n)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutMessage
	}
	return n, err
}

// A chunkWriter writes the chunks of a message. A failure shows when the message is ended.
type chunkWriter struct{ w *bufio.Writer }

func (c chunkWriter) Write(p []byte) (int, error) {
	if len(p) > 0 {
		_, _ = c.w.Write(binary.LittleEndian.AppendUint32(nil, uint32(len(p))))
	}
	return c.w.Write(p)
}

func (c chunkWriter) end() error {
	_, _ = c.w.Write(make([]byte, 4))
	return c.w.Flush()
}

// answer ends the message of data, and sends the reply.
func (c chunkWriter) answer(reply []byte) error {
	_ = c.end()
	_, _ = c.Write(reply)
	return c.end()
}

func (e *env) serveTransfers() error {
	stdin, release := e.interruptible(e.stdin)
	defer release()
	in, out := bufio.NewReaderSize(stdin, 1<<20), chunkWriter{e.stdout}
	e.files()
	for {
		var req transferRequest
		text, err := io.ReadAll(&messageReader{r: in})
		if err != nil {
			return nil // the Python process has finished or gone
		}
		// Each request runs as a command of its own would, and all share what is known of the files.
		var reply bytes.Buffer
		one := newEnv(e.ctx, nil, &reply, io.Discard)
		one.json, one.keepMarks = true, true
		if err = json.Unmarshal(text, &req); err == nil {
			err = one.transfer(req, in, out)
		}
		if err != nil {
			one.fail(err)
		}
		// After a put that has failed, the input is in the middle of a message.
		if cmp.Or(one.stdout.Flush(), out.answer(reply.Bytes())) != nil || req.Put != nil {
			return nil
		}
	}
}

func (e *env) transfer(req transferRequest, in io.Reader, out chunkWriter) error {
	switch {
	case req.Run != nil:
		for _, arg := range req.Run {
			e.args = append(e.args, string(arg))
		}
		return e.dispatch(e.args)
	case req.Get != nil:
		file := e.plannedInput(&ogb.File{Path: string(req.Get), Member: req.Member})
		if file == nil {
			break
		}
		r, release, err := file.Open()
		if err != nil {
			return err
		}
		defer release()
		if _, err := io.CopyBuffer(out, struct{ io.Reader }{r}, make([]byte, 1<<20)); err != nil {
			return fmt.Errorf("cannot read %s: %w", file.Name, err)
		}
		return nil
	case req.List != nil:
		return e.printNames(string(req.List))
	case req.Put != nil:
		return e.upload(string(req.Put), !req.Keep, req.Backup, func(w io.Writer) error {
			if err := out.answer(nil); err != nil {
				return err
			}
			_, err := io.CopyBuffer(w, &messageReader{r: in}, make([]byte, 1<<20))
			return err
		})
	}
	return errs.New(errs.ErrInvalid, "the request names no file")
}

// printNames prints the names in a folder, or null for anything else.
func (e *env) printNames(dir string) error {
	var names []string
	var entries []fs.DirEntry
	info, err := e.files().Stat(dir)
	if err == nil && info.IsDir() {
		if entries, err = e.files().ReadDir(dir); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return cmp.Or(e.files().Err(), e.printJSON(map[string]any{"names": names}))
}

// Package client calls a service by frames, with the requests and replies of package ops.
package client

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

var (
	// ErrNoService is a file that no service of this user holds.
	ErrNoService = errors.New("no service is running")
	// ErrLost is a connection that has ended. A write that was under way may or may not have been made.
	ErrLost = errors.New("the connection to the service was lost")
)

// A Conn makes one call at a time.
type Conn struct {
	// Options go with every call. With Share, a reply's arrays last only until the next.
	Options wire.CallOptions

	conn        *net.UnixConn
	in          *bufio.Reader
	rights      []byte
	descriptors []int
	regions     map[uint16][]byte
	held        []uint16
}

// Dial connects to the service of a file.
func Dial(ctx context.Context, file string) (*Conn, error) {
	socket, err := wire.SocketPath(file)
	if err != nil || wire.CheckFolder(socket) != nil {
		return nil, ErrNoService
	}
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, ErrNoService
	}
	c := &Conn{conn: conn, rights: make([]byte, unix.CmsgSpace(4)), regions: map[uint16][]byte{}}
	c.in = bufio.NewReaderSize(receiver{c}, 32<<10)
	if err := c.upgrade(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Conn) upgrade(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = c.conn.Close() })()
	_ = c.conn.SetDeadline(time.Now().Add(10 * time.Second))
	defer c.conn.SetDeadline(time.Time{}) //nolint:errcheck // the next call reports it
	_, _ = fmt.Fprintf(c.conn, "GET %s HTTP/1.1\r\nHost: ladle\r\nConnection: Upgrade\r\nUpgrade: %s\r\n\r\n", wire.FramesPath, wire.Upgrade)
	r, err := http.ReadResponse(c.in, nil)
	if err != nil { // it is stopping
		return cmp.Or(ctx.Err(), ErrNoService)
	}
	if r.StatusCode == http.StatusSwitchingProtocols {
		return nil
	}
	defer r.Body.Close()
	var body struct{ Error wire.Error }
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
		return fmt.Errorf("the service answered %s", r.Status)
	}
	return ops.Recover(body.Error)
}

// A receiver keeps the descriptors that come with the bytes.
type receiver struct{ *Conn }

func (r receiver) Read(p []byte) (int, error) {
	n, size, _, _, err := r.conn.ReadMsgUnix(p, r.rights)
	if messages, _ := unix.ParseSocketControlMessage(r.rights[:size]); len(messages) > 0 {
		fds, _ := unix.ParseUnixRights(&messages[0])
		r.descriptors = append(r.descriptors, fds...)
	}
	return max(n, 0), err
}

// Close ends the connection, and with it any transactions and snapshots.
func (c *Conn) Close() {
	_ = c.conn.Close()
	for id, memory := range c.regions {
		_ = unix.Munmap(memory)
		delete(c.regions, id)
	}
}

// Call runs the operation that takes the request and gives that type of reply. If ctx ends, the service is told to
// stop, and still reports whether a write was made. The connection cannot be used after that.
func Call[Reply any](ctx context.Context, c *Conn, request any) (*Reply, error) {
	route := ops.RouteOf(request, reflect.TypeFor[Reply]())
	if route == nil {
		return nil, fmt.Errorf("no route takes a %T", request)
	}
	defer context.AfterFunc(ctx, func() { _ = c.conn.CloseWrite() })()
	x := exchange{Conn: c}
	x.output, x.progress = ops.Connections(request)
	opts := c.Options
	opts.Verbatim = true
	opts.Progress = x.progress != nil
	opts.Release = c.held
	c.held = nil
	var outside wire.Outside
	e := wire.Encoder{Place: outside.Place, User: ops.Parts{Add: func(in ops.Input) string {
		x.inputs = append(x.inputs, in)
		return strconv.Itoa(len(x.inputs) - 1)
	}}}
	message := e.Encode([]any{route.Name, opts, request})
	c.send(wire.Header{Type: wire.Request}, message, outside.Parts...)
	reply := new(Reply)
	if err := x.await(reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// send writes a frame, and reports whether the service is still listening. If it is not, its last frame may say
// why.
func (c *Conn) send(h wire.Header, message [][]byte, outside ...[]byte) bool {
	parts := net.Buffers(wire.Frame(h, message, outside))
	_, err := parts.WriteTo(c.conn)
	return err == nil
}

type exchange struct {
	*Conn
	inputs   []ops.Input
	output   io.Writer
	progress ops.Progress
}

func (x *exchange) await(reply any) error {
	for {
		h, err := wire.ReadHeader(x.in)
		if err != nil {
			return ErrLost
		}
		if h.Type == wire.Data && x.output != nil {
			if _, err := io.CopyN(x.output, x.in, h.Outside); err != nil {
				_ = x.conn.Close()
				return err
			}
			continue
		}
		d, err := x.read(h)
		if err != nil {
			return err
		}
		switch h.Type {
		case wire.Reply:
			d.Decode(reply)
			return d.End()
		case wire.Failure:
			var e wire.Error
			d.Decode(&e)
			return ops.Recover(e)
		case wire.Progress:
			var step wire.Step
			d.Decode(&step)
			if x.progress != nil {
				x.progress(step.Phase, step.Done, step.Total)
			}
		case wire.Want:
			var part string
			d.Decode(&part)
			if err := x.sendPart(part); err != nil {
				x.send(wire.Header{Type: wire.Failure}, new(wire.Encoder).Encode(ops.Describe(err)))
			}
		}
	}
}

func (x *exchange) read(h wire.Header) (*wire.Decoder, error) {
	if err := memory.Check(h.Message + h.Outside); err != nil {
		return nil, err
	}
	message := make([]byte, h.Message)
	outside := mapped.Bytes(make([]uint64, (h.Outside+7)/8))[:h.Outside]
	for _, part := range [][]byte{message, outside} {
		if _, err := io.ReadFull(x.in, part); err != nil {
			return nil, ErrLost
		}
	}
	if len(x.descriptors) > 0 && h.Region != 0 {
		f := os.NewFile(uintptr(x.descriptors[0]), "reply")
		defer f.Close()
		x.descriptors = x.descriptors[1:]
		info, err := f.Stat()
		if err == nil {
			x.regions[h.Region], err = unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot map the reply: %w", err)
		}
	}
	d := wire.FromMsgpack(message)
	d.Outside, d.Lenient = outside, true
	if h.Region != 0 {
		d.Outside = x.regions[h.Region]
		x.held = []uint16{h.Region}
	}
	return d, nil
}

func (x *exchange) sendPart(part string) error {
	i, err := strconv.Atoi(part)
	if err != nil || i < 0 || i >= len(x.inputs) {
		return fmt.Errorf("there is no part %q", part)
	}
	r, release, err := x.inputs[i].Open()
	if err != nil {
		return err
	}
	defer release()
	for buf, sent := make([]byte, 1<<20), int64(0); ; {
		n, err := r.Read(buf)
		if n > 0 && !x.send(wire.Header{Type: wire.Data}, nil, buf[:n]) {
			return nil
		}
		sent += int64(n)
		if x.progress != nil {
			x.progress("sending", sent, 0)
		}
		switch {
		case errors.Is(err, io.EOF):
			x.send(wire.Header{Type: wire.Data}, nil)
			return nil
		case errors.Is(err, syscall.EISDIR):
			return errs.New(store.ErrInvalid, "%s: this is a directory, not a file", x.inputs[i].Name)
		case err != nil:
			return fmt.Errorf("cannot read %s: %w", x.inputs[i].Name, wholefile.Cause(err))
		}
	}
}

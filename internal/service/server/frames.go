package server

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
)

// watchAfter is how long a call runs before the service starts watching for its client to disconnect. Most calls
// end sooner, and so need no second goroutine.
const watchAfter = 5 * time.Millisecond

// A framer serves the frames of one connection.
type framer struct {
	*conn
	stream   net.Conn // the conn, or TLS over it
	in       *bufio.Reader
	cancel   context.CancelFunc
	broken   bool   // the two ends are out of step, or the client wants no further call made
	deferred []byte // a reply that is sent with the next frame; mu guards it

	watcher *time.Timer
	watched chan struct{}
	mu      sync.Mutex // held while a frame is written, since progress comes from any goroutine
}

func serveFrames(c *conn, stream net.Conn, in *bufio.Reader) {
	ctx, cancel := context.WithCancel(c.s.calls)
	defer cancel()
	f := &framer{conn: c, stream: stream, in: in, cancel: cancel, watched: make(chan struct{}, 1)}
	f.watcher = time.AfterFunc(time.Hour, func() {
		if _, err := in.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			cancel()
		}
		f.watched <- struct{}{}
	})
	f.watcher.Stop()
	spinner := newSpinner(c.unix)
	for more := true; more && ctx.Err() == nil; {
		if in.Buffered() == 0 {
			spinner.await(&c.s.spinning)
		}
		if _, err := in.Peek(1); err != nil || !c.begin() {
			return
		}
		f.serve(ctx)
		more = c.end() && !f.broken
	}
	_ = f.write(nil, nil) // sends any deferred reply
}

// unwatch stops the watcher. It must follow each start of the watcher, before anything else reads from the
// connection.
func (f *framer) unwatch() {
	if !f.watcher.Stop() {
		_ = f.stream.SetReadDeadline(time.Unix(1, 0))
		<-f.watched
		_ = f.stream.SetReadDeadline(time.Time{})
	}
}

// Read reads within a frame. It fails if the client stalls.
func (f *framer) Read(p []byte) (int, error) {
	if f.in.Buffered() > 0 {
		return f.in.Read(p)
	}
	defer f.stream.SetReadDeadline(time.Time{}) //nolint:errcheck // the next read reports it
	return deadlineReader{f.in, f.s.Stall, f.stream.SetReadDeadline}.Read(p)
}

func (f *framer) send(h wire.Header, message any, outside ...[]byte) error {
	var parts [][]byte
	if message != nil {
		parts = new(wire.Encoder).Encode(message)
	}
	return f.write(wire.Frame(h, parts, outside), nil)
}

// A frame of up to joinedBytes is copied, to go in one system call.
const joinedBytes = shareBytes + 16<<10

var joinBuffers = sync.Pool{New: func() any { return new([]byte) }}

// write sends any deferred reply, and then the parts of a frame. A descriptor, unless it is nil, goes with the
// frame's first byte.
func (f *framer) write(parts [][]byte, descriptor []byte) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.deferred) > 0 && descriptor != nil {
		_, err = f.stream.Write(f.deferred)
	} else if len(f.deferred) > 0 {
		parts = slices.Insert(parts, 0, f.deferred)
	}
	f.deferred = nil
	if descriptor != nil && err == nil {
		_ = f.stream.SetWriteDeadline(time.Now().Add(f.s.Stall))
		_, _, err = f.unix.WriteMsgUnix(parts[0][:1], descriptor, nil)
		parts[0] = parts[0][1:]
	}
	if wire.Size(parts) <= joinedBytes && len(parts) > 1 {
		joined, _ := joinBuffers.Get().(*[]byte)
		defer joinBuffers.Put(joined)
		*joined = (*joined)[:0]
		for _, part := range parts {
			*joined = append(*joined, part...)
		}
		parts = append(parts[:0], *joined)
	}
	for i := 0; err == nil && i < len(parts); i++ {
		_, err = f.stream.Write(parts[i])
	}
	if err != nil {
		f.cancel()
		return context.Canceled
	}
	return nil
}

// Write sends a route's output.
func (f *framer) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	return len(p), f.send(wire.Header{Type: wire.Data}, nil, p)
}

func (f *framer) serve(ctx context.Context) {
	c := f.newCall()
	request, err := f.readRequest(c)
	var reply any
	if err == nil {
		f.prepare(c)
		f.watcher.Reset(watchAfter)
		reply, err = c.run(ctx, request)
		f.unwatch()
	}
	switch {
	case c.Silent:
		f.broken = f.broken || err != nil
	case err == nil:
		err = f.reply(c, reply)
	default:
		_ = f.send(wire.Header{Type: wire.Failure}, ops.Describe(err))
		f.broken = f.broken || c.CloseOnError
	}
	f.regions.endCall()
	c.finish(err)
	c.releaseArrays(request)
}

func (f *framer) readRequest(c *call) (request any, err error) {
	h, err := wire.ReadHeader(f)
	if err == nil && h.Type != wire.Request {
		err = errors.New("a call must start with a frame of the type Q")
	}
	var message, outside []byte
	if err == nil && h.Message+h.Outside > f.s.Request {
		err = f.s.errRequest()
	}
	if err == nil {
		message, err = c.read(f, h.Message)
	}
	if err == nil {
		outside, err = c.readArrays(f, h.Outside)
	}
	if f.broken = err != nil; f.broken {
		return nil, malformed(err)
	}
	return c.decodeFrame(message, outside, func(part string) (io.Reader, error) { return f.fetch(c, part) })
}

// decodeFrame reads a route, its options and its arguments.
func (c *call) decodeFrame(message, outside []byte, open func(string) (io.Reader, error)) (request any, err error) {
	d, name, i := wire.FromMsgpack(message), "", 0
	d.Outside, d.Grow = outside, c.take
	d.Items(func() {
		i++
		switch i {
		case 1:
			d.Decode(&name)
		case 2:
			d.Decode(&c.CallOptions)
			c.Share = (c.Share || c.ShareFrom > 0) && c.conn.unix != nil
			c.conn.regions.release(&c.s.shared, c.Release, c.Forget)
		case 3:
			arguments := d.Rest()
			if request, err = c.decode(name, d, open); err != nil {
				d.Skip()
			}
			c.sumRequest(request, arguments, outside)
		default:
			d.Skip()
		}
	})
	if i != 3 {
		d.Fail(errors.New("it must be a list of a route, options and arguments"))
	}
	return request, cmp.Or(malformed(d.End()), err)
}

func (f *framer) prepare(c *call) {
	c.output = f
	if !c.Progress {
		return
	}
	var last atomic.Int64
	c.progress = func(phase string, done, total int64) {
		if now := time.Now().UnixMilli() / 50; last.Swap(now) != now {
			_ = f.send(wire.Header{Type: wire.Progress}, wire.Step{Phase: phase, Done: done, Total: total})
		}
	}
}

// fetch returns a part of the request. It asks the client for the part unless that has arrived already.
func (f *framer) fetch(c *call, part string) (io.Reader, error) {
	if r, err := c.parts.open(part); err == nil {
		return r, nil
	}
	f.unwatch()
	defer f.watcher.Reset(watchAfter)
	var clientErr error
	err := c.parts.store(part, func(w io.Writer) error {
		err := f.send(wire.Header{Type: wire.Want}, part)
		for more := true; more && err == nil; {
			more, clientErr, err = f.receive(c, w)
		}
		return cmp.Or(err, clientErr)
	})
	f.broken = f.broken || err != nil && clientErr == nil
	if err != nil {
		return nil, err
	}
	return c.parts.open(part)
}

// receive copies one frame of a part. The client's own input may be slow to come, so the wait for the frame has no limit.
func (f *framer) receive(c *call, w io.Writer) (more bool, clientErr, err error) {
	if _, err := f.in.Peek(1); err != nil {
		return false, nil, context.Canceled
	}
	switch h, err := wire.ReadHeader(f); {
	case err != nil:
		return false, nil, context.Canceled
	case h.Type == wire.Failure && h.Outside == 0:
		var e wire.Error
		message, err := c.read(f, h.Message)
		wire.FromMsgpack(message).Decode(&e)
		return false, ops.Recover(e), err
	case h.Type != wire.Data || h.Message > 0:
		return false, nil, invalid("a part must be frames of the type D")
	default:
		if n, err := io.CopyBuffer(w, io.LimitReader(f, h.Outside), make([]byte, min(max(h.Outside, 1), 256<<10))); err != nil || n < h.Outside {
			return false, nil, cmp.Or(err, context.Canceled)
		}
		return h.Outside > 0, nil, nil
	}
}

func (f *framer) reply(c *call, reply any) error {
	var outside wire.Outside
	h := wire.Header{Type: wire.Reply}
	e := wire.Encoder{Place: outside.Place, Verbatim: c.Verbatim}
	message := e.Encode(reply)
	if c.shares(outside.Size) {
		if r := f.regions.forReply(f.s, outside.Parts); r != nil {
			if r.used == 0 { // so the arrays can have the offsets that the message gives them
				r.fill(outside.Parts)
			} else {
				e.Place = r.place
				message = e.Encode(reply)
			}
			h.Region = r.id
			return f.write(wire.Frame(h, message, nil), r.lend())
		}
	}
	frame := wire.Frame(h, message, outside.Parts)
	if c.More && len(frame) == 1 && f.deferReply(frame[0]) {
		return nil
	}
	return f.write(frame, nil)
}

// deferReply holds a reply back, to be sent with the next one. It does so only if no other is held and the next
// request has begun to arrive.
func (f *framer) deferReply(frame []byte) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.deferred != nil || f.in.Buffered() == 0 {
		return false
	}
	f.deferred = frame
	return true
}

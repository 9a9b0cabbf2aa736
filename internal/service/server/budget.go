package server

import (
	"io"
	"sync/atomic"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/ops"
)

const (
	// freeBytes is what any call may use without charge, so that small calls pass while large ones are refused.
	freeBytes = 256 << 10
	// heavyBytes is the charge for an import or a similar long operation.
	heavyBytes = 256 << 20
)

// A budget is an amount of memory that all calls share.
type budget struct {
	limit int64
	used  atomic.Int64
}

func (b *budget) take(n int64) bool {
	ok := b.used.Add(n) <= b.limit
	if !ok {
		b.release(n)
	}
	return ok
}

func (b *budget) release(n int64) { b.used.Add(-n) }

// An account tracks the memory that one call has taken.
type account struct {
	s           *server
	used, reply int64
	growth      int64 // how many more bytes encoding takes, for each byte of the reply
}

func (a *account) take(n int64) error {
	switch charged := max(a.used+n-freeBytes, 0) - max(a.used-freeBytes, 0); {
	case a.used+n > a.s.Memory:
		return errs.New(ops.ErrTooLarge, "the call needs more than the service's %d MiB for all calls; see --max-memory", a.s.Memory>>20)
	case charged > 0 && !a.s.memory.take(charged):
		return errs.New(ops.ErrBusy, "the calls under way have taken the service's %d MiB; try again, or see --max-memory", a.s.Memory>>20)
	}
	a.used += n
	return nil
}

// takeReply is take for a part of the reply.
func (a *account) takeReply(n int64) error {
	if n > a.s.Reply-a.reply {
		return errs.New(ops.ErrTooLarge, "the reply would pass the limit of %d MiB; ask for less, or see --max-reply", a.s.Reply>>20)
	}
	a.reply += n
	if err := a.take(n * (1 + a.growth)); err != nil {
		return err
	}
	return memory.Check(n * a.growth)
}

func (a *account) close() {
	a.s.memory.release(max(a.used-freeBytes, 0))
	a.used = 0
}

func (s *server) errRequest() error {
	return errs.New(ops.ErrTooLarge, "the request passes the limit of %d MiB; send large inputs as parts, or see --max-request", s.Request>>20)
}

// read reads size bytes, or everything if size is negative. It allocates only as the bytes arrive, so that a client
// cannot tie up memory by announcing a large size.
func (a *account) read(r io.Reader, size int64) ([]byte, error) {
	if size > a.s.Request {
		return nil, a.s.errRequest()
	}
	var buf []byte
	for int64(len(buf)) != size {
		room := max(4*int64(len(buf)), 32<<10)
		room = min(room, a.s.Request+1)
		if size >= 0 && (size <= freeBytes || room > size) {
			room = size
		}
		if int64(len(buf)) > a.s.Request {
			return nil, a.s.errRequest()
		}
		if err := a.take(room - int64(len(buf))); err != nil {
			return nil, err
		}
		if err := memory.Check(room); err != nil {
			return nil, err
		}
		buf = append(aligned(room)[:0], buf...)
		for int64(len(buf)) < room {
			n, err := r.Read(buf[len(buf):room])
			buf = buf[:len(buf)+n]
			if err == io.EOF && (size < 0 || int64(len(buf)) == size) {
				return buf, nil
			} else if err != nil {
				return nil, err
			}
		}
	}
	return buf, nil
}

func aligned(n int64) []byte { return mapped.Bytes(make([]uint64, (n+7)/8))[:n] }

// A deadlineReader fails once the other end has sent nothing for the time stall.
type deadlineReader struct {
	io.Reader
	stall       time.Duration
	setDeadline func(time.Time) error
}

func (r deadlineReader) Read(p []byte) (int, error) {
	_ = r.setDeadline(time.Now().Add(r.stall))
	return r.Reader.Read(p)
}

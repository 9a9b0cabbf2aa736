package server

import (
	"net"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// spinTime covers a Python client's work between two calls of a tight loop.
	spinTime = 150 * time.Microsecond
	// maxSpinBackoff bounds how many waits go by between two spins that fail.
	maxSpinBackoff = 512
)

// A spinner polls a connection for a moment after a reply. Going to sleep and being woken would take an eighth of a
// small call's round trip. Each spin that is in vain doubles the number of waits until the next, so a client that
// works between its calls, or a machine that has no core to spare, costs next to nothing.
type spinner struct {
	socket        syscall.RawConn // nil if it never spins
	skip, backoff int
}

func newSpinner(c *net.UnixConn) (s spinner) {
	if c != nil && runtime.GOMAXPROCS(0) > 1 {
		s.socket, _ = c.SyscallConn() // which is nil after an error
	}
	return s
}

// await returns once the socket can be read, or sooner. busy is set while any of the service's connections spins.
func (s *spinner) await(busy *atomic.Bool) {
	if s.skip > 0 {
		s.skip--
		return
	}
	if s.socket == nil || !busy.CompareAndSwap(false, true) {
		return
	}
	defer busy.Store(false)
	start := time.Now()
	_ = s.socket.Control(func(fd uintptr) { // the read that follows reports any error
		polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		for polled[0].Revents == 0 && time.Since(start) < spinTime {
			_, _ = unix.Poll(polled, 0)
		}
	})
	if time.Since(start) < spinTime {
		s.backoff /= 2
		return
	}
	s.backoff = min(2*s.backoff+1, maxSpinBackoff)
	s.skip = s.backoff
}

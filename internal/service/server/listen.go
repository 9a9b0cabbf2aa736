package server

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

const minTokenBytes = 16

// Check refuses settings that would leave the service open to others.
func (o Options) Check() error {
	if o.Listen == "" {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", o.Listen)
	switch {
	case err != nil:
		return fmt.Errorf("cannot listen on %q, which must be HOST:PORT: %w", o.Listen, err)
	case len(o.Token) < minTokenBytes:
		return fmt.Errorf("TCP needs a token of at least %d characters, in --token-file or LADLE_TOKEN", minTokenBytes)
	case !address.IP.IsLoopback() && o.TLS == nil && !o.Insecure:
		return fmt.Errorf("%s can be reached from other machines, so it needs --tls-cert and --tls-key, or else --insecure", o.Listen)
	}
	return nil
}

// listen sets s.socket, and returns the listener for TCP or nil.
func (s *server) listen() (tcp net.Listener, err error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	if s.Listen != "" {
		l, err := net.Listen("tcp", s.Listen)
		if err != nil {
			return nil, err
		}
		s.Listen, tcp = l.Addr().String(), &listener{l, s}
		if s.TLS != nil {
			tcp = tls.NewListener(tcp, s.TLS)
		}
	}
	if s.socket, err = s.listenUnix(); err != nil && tcp != nil {
		_ = tcp.Close()
	}
	return tcp, err
}

// A socket is the listener at Options.Socket.
type socket struct {
	listener
	file  os.FileInfo
	close sync.Once
}

// Close removes the socket's file, unless another has taken its name.
func (l *socket) Close() error {
	l.close.Do(func() {
		if named, _ := os.Lstat(l.s.Socket); os.SameFile(named, l.file) {
			_ = os.Remove(l.s.Socket)
		}
	})
	return l.Listener.Close()
}

// listenUnix listens on the Unix socket. It replaces an old socket that nothing answers on.
func (s *server) listenUnix() (*socket, error) {
	if err := os.MkdirAll(filepath.Dir(s.Socket), 0o700); err != nil {
		return nil, err
	}
	if err := wire.CheckFolder(s.Socket); err != nil {
		return nil, err
	}
	// Read-only services do not shut each other out of the file, so they take turns here.
	dir, err := os.Open(filepath.Dir(s.Socket))
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	for range 200 {
		if !errors.Is(unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	// A service that answers may find that its file is gone, and then remove its socket. So try a few times.
	for try := 0; ; try++ {
		other, err := net.Dial("unix", s.Socket)
		if err != nil {
			break
		}
		_ = other.Close()
		if try == 5 {
			return nil, errs.New(store.ErrLocked, "%s already has a service, on %s", s.db.Path(), s.Socket)
		}
		time.Sleep(50 * time.Millisecond)
	}
	_ = os.Remove(s.Socket)
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: s.Socket})
	if err != nil {
		return nil, err
	}
	file, err := os.Lstat(s.Socket)
	if err == nil {
		err = os.Chmod(s.Socket, 0o600)
	}
	if err != nil {
		return nil, errors.Join(err, l.Close())
	}
	l.SetUnlinkOnClose(false)
	return &socket{listener: listener{l, s}, file: file}, nil
}

// A listener counts its connections, and turns away those past the limit.
type listener struct {
	net.Listener
	s *server
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		c := &conn{Conn: raw, s: l.s}
		c.unix, _ = raw.(*net.UnixConn)
		if l.s.confirmFile() && l.s.admit(c) {
			return c, nil
		}
		_ = raw.Close()
	}
}

// refusedConnections is how many connections past the limit are accepted, only to be sent an error.
const refusedConnections = 64

func (s *server) admit(c *conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	open := len(s.conns) - s.byTCP // TCP and the socket each have their own limit, so that remote clients cannot shut out the owner
	if c.unix == nil {
		open = s.byTCP
	}
	c.overLimit = open >= s.Connections
	if s.draining || open >= s.Connections+refusedConnections {
		return false
	}
	if c.unix == nil {
		s.byTCP++
	}
	s.conns[c] = struct{}{}
	s.running.Add(1)
	return true
}

// A conn is one client's connection, with the state that lasts as long as it does.
type conn struct {
	net.Conn
	s         *server
	unix      *net.UnixConn // nil for TCP
	overLimit bool          // it is past the limit

	// These belong to the call under way, or else to whoever closes the connection.
	session  ops.Session
	regions  regions
	buffered bool // it has made a buffered write

	mu                    sync.Mutex // guards the rest
	busy, leaving, closed bool
}

// begin starts a call, unless the connection is closed.
func (c *conn) begin() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.busy = c.busy || !c.closed
	return !c.closed
}

// end reports whether another call may follow.
func (c *conn) end() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.busy && c.closed {
		c.release()
	}
	c.busy = false
	return !c.closed && !c.leaving
}

func (c *conn) isLeaving() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.leaving
}

func (c *conn) closeWhenIdle() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leaving = true
	if !c.busy {
		_ = c.Conn.Close() // whoever reads it then calls Close
	}
}

// Close ends the transactions and snapshots, as soon as no call uses them.
func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	c.closed = true
	if !c.busy {
		c.release()
	}
	return c.Conn.Close()
}

func (c *conn) release() {
	c.session.Close()
	c.regions.close(&c.s.shared)
	s := c.s
	if c.buffered {
		s.flush()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.unix == nil {
		s.byTCP--
	}
	delete(s.conns, c)
	switch {
	case len(s.conns) > 0:
	case s.leaving:
		s.draining = true
		s.stop(errIdle)
	case s.idle != nil:
		s.idle.Reset(s.ExitAfter)
	}
	s.running.Done()
}

// Write gives up on a client that has stopped reading.
func (c *conn) Write(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		_ = c.SetWriteDeadline(time.Now().Add(c.s.Stall))
		more, err = c.Conn.Write(p[n:min(n+1<<20, len(p))])
		n += more
	}
	return n, err
}

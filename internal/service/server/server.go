// Package server offers every operation of package ops on one file, by HTTP and by frames. docs/reference/service.md
// describes it.
package server

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"log/slog"
	"maps"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/store"
)

// Options are the settings of Serve.
type Options struct {
	// Socket is the path of the Unix socket.
	Socket string
	// Listen is a TCP address, or empty. It needs Token, and beyond loopback TLS or Insecure.
	Listen, Token string
	TLS           *tls.Config
	Insecure      bool
	ReadOnly      bool
	// WriteOnDemand opens a read-only file for writing at the first call that writes. That call waits up to
	// LockTimeout for other readers to leave.
	WriteOnDemand bool
	LockTimeout   time.Duration
	// ExitAfter, unless zero, ends the service once it has had no client for so long.
	ExitAfter time.Duration
	// Leave tells the service to flush, and to end as soon as it has no client. It may be nil.
	Leave <-chan os.Signal
	// Drain is how long the calls under way may take once the service is told to stop.
	Drain   time.Duration
	TempDir string
	Limits
	Log *slog.Logger
}

// Limits bound what the service accepts.
type Limits struct {
	Connections int
	// These are in bytes. Request bounds one request without its parts, Reply one reply without its streamed
	// output, and Memory all the requests and replies under way.
	Request, Reply, Memory int64
	// Stall is how long a client may leave a request half sent, or a reply unread.
	Stall time.Duration
}

// DefaultLimits returns the limits that the command uses by default.
func DefaultLimits() Limits {
	return Limits{Connections: 1024, Request: 256 << 20, Reply: 2 << 30, Memory: 4 << 30, Stall: time.Minute}
}

type server struct {
	Options
	id      string // of this run
	db      *store.DB
	socket  *socket // Serve's goroutine replaces it
	routes  map[string]*route
	cache   ops.Cache
	locks   ops.Locks
	memory  budget
	shared  budget
	retries retries
	metrics *metrics
	// conflicts is held by a write that is being run again after a conflict, so that such writes do not keep
	// defeating each other.
	conflicts chan struct{}
	spinning  atomic.Bool // see spinner.await

	stop     context.CancelCauseFunc
	stopping context.Context // ends when draining starts
	calls    context.Context // ends when draining has taken too long
	running  sync.WaitGroup  // connections

	mu       sync.Mutex // guards the rest
	conns    map[*conn]struct{}
	byTCP    int // how many of conns are TCP
	draining bool
	leaving  bool // it ends with its last connection
	idle     *time.Timer
}

var errIdle = errors.New("the last client has left")

// watchInterval is how often the service looks whether its file and its socket are still there.
const watchInterval = 100 * time.Millisecond

// firstClientWait is the least that a service which exits by itself waits for its first client.
const firstClientWait = 10 * time.Second

// Serve runs until ctx ends, or the service ends itself. The caller then closes the file.
func Serve(ctx context.Context, db *store.DB, opts Options) error {
	s := &server{Options: opts, id: rand.Text(), db: db, conns: map[*conn]struct{}{}, conflicts: make(chan struct{}, 1)}
	s.memory.limit, s.shared.limit = opts.Memory, opts.Memory
	s.metrics = newMetrics(s)
	s.routes = newRoutes(s.metrics)
	tcp, err := s.listen()
	if err != nil {
		return err
	}
	ctx, s.stop = context.WithCancelCause(ctx)
	defer s.stop(nil)
	s.stopping = ctx
	calls, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	s.calls = calls
	if opts.ExitAfter > 0 {
		s.idle = time.AfterFunc(max(opts.ExitAfter, firstClientWait), s.stopIfIdle)
		defer s.idle.Stop()
	}

	// Accept connections until it is time to stop.
	web := s.newHTTP()
	var accepting sync.WaitGroup
	accept := func(l net.Listener) {
		accepting.Go(func() {
			if err := web.Serve(l); !errors.Is(err, net.ErrClosed) {
				s.stop(err)
			}
		})
	}
	accept(s.socket)
	if tcp != nil {
		accept(tcp)
	}
	s.Log.Info("serving", "file", db.Path(), "socket", opts.Socket, "tcp", s.Listen, "read_only", opts.ReadOnly, "version", db.Head())
	s.watch(ctx, accept)

	// Stop accepting, and let the calls under way finish.
	s.Log.Info("stopping", "cause", context.Cause(ctx).Error())
	_ = s.socket.Close()
	if tcp != nil {
		_ = tcp.Close()
	}
	accepting.Wait()
	if errors.Is(context.Cause(ctx), store.ErrGone) {
		s.Drain = min(s.Drain, time.Second) // only for the calls to report it
	}
	s.drain(cancel)
	s.cache.Clear()
	if cause := context.Cause(ctx); errors.Is(cause, store.ErrGone) || errors.As(cause, new(*net.OpError)) {
		return cause
	}
	return nil
}

// watch returns when the service is to stop.
func (s *server) watch(ctx context.Context, accept func(net.Listener)) {
	tick := time.NewTicker(watchInterval)
	touch := time.NewTicker(time.Minute)
	defer tick.Stop()
	defer touch.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case signal := <-s.Leave:
			s.leave(signal)
		case now := <-touch.C:
			_ = os.Chtimes(s.Socket, now, now) // otherwise a cleaner of /tmp may take it for unused
		case <-tick.C:
			if _, err := os.Lstat(s.Socket); s.confirmFile() && errors.Is(err, os.ErrNotExist) {
				s.listenAgain(accept)
			}
		}
	}
}

// listenAgain replaces a socket that was deleted. If it fails, the connected clients are still served.
func (s *server) listenAgain(accept func(net.Listener)) {
	socket, err := s.listenUnix()
	if err != nil {
		s.Log.Debug("cannot listen again", "error", err)
		return
	}
	_ = s.socket.Close()
	s.socket = socket
	accept(socket)
}

// confirmFile stops the service if its path no longer leads to its file, and reports whether it still does.
func (s *server) confirmFile() bool {
	err := s.db.Gone()
	if err != nil {
		s.stop(err)
	}
	return err == nil
}

// leave flushes, and ends the service once its last client has gone. A signal to a whole job is when the clients
// save their work, so they must be allowed to finish.
func (s *server) leave(signal os.Signal) {
	s.Log.Info("leaving with the last client", "signal", signal.String())
	s.mu.Lock()
	s.leaving = true
	s.mu.Unlock()
	s.flush()
	s.stopIfIdle()
}

func (s *server) flush() {
	if err := s.db.Flush(context.Background()); err != nil {
		s.Log.Error("cannot flush", "error", err)
	}
}

func (s *server) stopIfIdle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.conns) == 0 {
		s.draining = true
		s.stop(errIdle)
	}
}

// drain closes each connection once its call has ended. After the time Drain it cancels the calls and closes the
// rest.
func (s *server) drain(cancel func()) {
	each := func(fn func(*conn)) {
		s.mu.Lock()
		s.draining = true
		all := slices.Collect(maps.Keys(s.conns))
		s.mu.Unlock()
		for _, c := range all {
			fn(c)
		}
	}
	each((*conn).closeWhenIdle)
	late := time.AfterFunc(s.Drain, func() {
		cancel()
		time.Sleep(100 * time.Millisecond) // time for the cancelled calls to reply
		each(func(c *conn) { _ = c.Conn.Close() })
	})
	defer late.Stop()
	s.running.Wait()
}

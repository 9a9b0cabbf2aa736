package server

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"log/slog"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
)

// A call is one request, whether it came by HTTP or by frames.
type call struct {
	ops.Call
	account
	wire.CallOptions
	conn     *conn
	route    *route // nil until it is known
	start    time.Time
	output   io.Writer
	progress ops.Progress
	parts    spool
	digest   digest
	arrays   *[]byte // the buffer that has the request's arrays, if it can be pooled
}

func (c *conn) newCall() *call {
	one := &call{conn: c, account: account{s: c.s}, start: time.Now(), parts: spool{dir: c.s.TempDir}}
	one.Call = ops.Call{
		DB: c.s.db, Session: &c.session, Cache: &c.s.cache, Locks: &c.s.locks,
		Budget: memory.Budget{Reserve: one.takeReply, Allocate: one.allocate},
	}
	return one
}

func (c *call) allocate(n int64) ([]byte, error) {
	if err := c.takeReply(n); err != nil {
		return nil, err
	}
	if err := memory.Check(n); err != nil {
		return nil, err
	}
	if c.shares(n) {
		if shared := c.conn.regions.allocate(c.s, n); shared != nil {
			return shared, nil
		}
	}
	return aligned(n), nil
}

// shares reports whether a reply of so many bytes should go through shared memory.
func (c *call) shares(n int64) bool {
	return c.Share && (n >= shareBytes || c.ShareFrom > 0 && n >= c.ShareFrom)
}

func invalid(format string, args ...any) error { return errs.New(store.ErrInvalid, format, args...) }

// decode reads the arguments of a route.
func (c *call) decode(name string, d *wire.Decoder, open func(part string) (io.Reader, error)) (request any, err error) {
	if c.route = c.s.routes[name]; c.route == nil {
		return nil, errs.New(store.ErrNotFound, "there is no route %.80q; GET /v1 lists them", name)
	}
	c.digest.open = open
	request = c.route.New()
	d.User = ops.Parts{Open: open, Named: &c.digest.named}
	d.Grow = c.take
	d.Decode(request)
	return request, nil
}

func malformed(err error) error {
	if err == nil || ops.CodeOf(err) == ops.CodeBusy || ops.CodeOf(err) == ops.CodeTooLarge {
		return err
	}
	return invalid("the request: %v", err)
}

// run checks that the call is allowed, and runs its operation. A panic is returned as an error.
func (c *call) run(ctx context.Context, request any) (reply any, err error) {
	defer func() {
		if r := recover(); r != nil {
			reply = nil
			err = fmt.Errorf("internal error, please report it: %v", r)
			c.s.Log.Error("internal error", "stack", string(debug.Stack()))
		}
		if errors.Is(err, context.Canceled) && c.s.stopping.Err() != nil {
			err = errs.New(context.Canceled, "the service is stopping")
		}
	}()
	s, r := c.s, c.route

	// Check that the route may run here, and find the call's transaction.
	switch id := c.CallOptions.Transaction; {
	case s.ReadOnly && r.Has(ops.Writes):
		err = errs.New(store.ErrReadOnly, "%s is served read-only", s.db.Path())
	case strings.HasPrefix(r.Name, "transaction/"): // which has the number among its arguments
	case id != 0 && !r.Has(ops.Joins):
		err = invalid("%s cannot be part of a transaction", r.Name)
	case id != 0 && c.RetryKey != "":
		err = invalid("in a transaction, only the commit takes a retry key")
	case id != 0:
		c.Call.Transaction, err = c.Session.Transaction(id)
	}
	if err == nil && s.WriteOnDemand && writes(r, request) {
		err = s.db.EnableWrites(ctx, s.LockTimeout)
	}
	if err == nil && r.Has(ops.Heavy) {
		err = c.take(min(heavyBytes, s.Memory/8))
	}
	if err != nil {
		return nil, err
	}
	if w, ok := request.(interface{ SkipsSurvey() bool }); r.Has(ops.Surveys) && (!ok || !w.SkipsSurvey()) {
		s.cache.Clear()
	}
	if w, ok := request.(interface{ MayWait() bool }); ok && w.MayWait() { // it may wait for other clients, which a stopping service turns away
		var cancel func()
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.stopping, cancel)()
	}
	if w, ok := request.(interface{ IsBuffered() bool }); ok && w.IsBuffered() {
		c.conn.buffered = true
	}
	if c.Resent {
		c.Resend = &ops.Resend{FormerIDs: c.FormerIDs}
	}

	// Run the operation. A write with a retry key runs at most once.
	r.Connect(request, c.output, c.progress, s.TempDir)
	if c.RetryKey == "" || !r.Has(ops.Writes) || r.Has(ops.Opens) {
		return c.attempt(ctx, request)
	}
	return s.retries.once(ctx, c, request)
}

func writes(r *route, request any) bool {
	gc, isGC := request.(*ops.GCRequest)
	return r.Has(ops.Writes) || isGC && !gc.DryRun
}

// attempt runs the operation, and runs a repeatable write again after a conflict. Without a service, the file's
// lock would have kept such commands apart.
func (c *call) attempt(ctx context.Context, request any) (any, error) {
	reply, err := c.route.Run(ctx, &c.Call, request)
	w, ok := request.(interface{ Repeatable() bool })
	if !errors.Is(err, store.ErrConflict) || !ok || !w.Repeatable() {
		return reply, err
	}
	select {
	case c.s.conflicts <- struct{}{}:
		defer func() { <-c.s.conflicts }()
	case <-time.After(100 * time.Millisecond): // a long one must not hold up the others
	}
	for try := 0; errors.Is(err, store.ErrConflict) && try < 1000; try++ {
		reply, err = c.route.Run(ctx, &c.Call, request)
	}
	return reply, err
}

// finish releases the call's resources and records its metrics. It runs after the reply has been sent, or sending
// it has failed.
func (c *call) finish(err error) {
	for _, fn := range c.Sent {
		fn()
	}
	c.parts.close()
	c.close()
	name, code, level := "unknown", "ok", slog.LevelDebug
	if err != nil {
		if code = string(ops.CodeOf(err)); code == string(ops.CodeFailed) || code == string(ops.CodeDamaged) {
			level = slog.LevelError
		} else if code == string(ops.CodeBusy) || code == string(ops.CodeUnauthorized) {
			level = slog.LevelWarn
		}
	}
	took := time.Since(c.start)
	if c.route != nil {
		name = c.route.Name
	}
	c.s.metrics.record(c.route, name, code, took)
	if ctx := context.Background(); c.s.Log.Enabled(ctx, level) {
		c.s.Log.Log(ctx, level, "call", "route", name, "code", code, "seconds", took.Seconds(), "error", err)
	}
}

const (
	maxParts     = 1 << 20
	maxPartBytes = 1 << 42 // of one request together
)

// A spool keeps the parts of a request in one temporary file, so that each can be read in any order, and again.
type spool struct {
	dir   string
	file  *os.File
	size  int64
	sum   uint32 // the checksum of the part that store is reading
	parts map[string]spooledPart
}

type spooledPart struct {
	start, size int64
	sum         uint32
}

// Write appends to the part that store is reading.
func (s *spool) Write(p []byte) (n int, err error) {
	if s.size+int64(len(p)) > maxPartBytes {
		return 0, errs.New(ops.ErrTooLarge, "the inputs pass the limit of %d TiB", maxPartBytes>>40)
	}
	if s.file == nil {
		s.file, err = wholefile.Scratch(s.dir)
	}
	if err == nil {
		n, err = s.file.Write(p)
		s.sum = crc32.Update(s.sum, castagnoli, p)
	}
	s.size += int64(n)
	if err != nil {
		err = fmt.Errorf("the service cannot keep the input in %s: %w", s.dir, wholefile.Cause(err))
	}
	return n, err
}

func (s *spool) store(name string, fill func(io.Writer) error) error {
	if s.parts == nil {
		s.parts = map[string]spooledPart{}
	}
	if len(s.parts) == maxParts || len(name) > 255 {
		return errs.New(ops.ErrTooLarge, "a request can have %d parts, with names of 255 bytes", maxParts)
	}
	start := s.size
	s.sum = 0
	err := fill(s)
	if err == nil {
		s.parts[name] = spooledPart{start, s.size - start, s.sum}
	}
	return err
}

func (s *spool) open(name string) (io.Reader, error) {
	place, ok := s.parts[name]
	if !ok {
		return nil, invalid("the request has no part %.80q", name)
	}
	return io.NewSectionReader(s.file, place.start, place.size), nil
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

package ops

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/store"
)

// A Call is what an operation runs in. Only DB is needed: without the rest, which a service adds, the
// operation makes its own commit, opens what it reads, and takes what memory it needs.
type Call struct {
	DB          *store.DB
	Session     *Session
	Transaction *Transaction // the transaction that the call is part of, or nil
	Retry       store.RetryKey
	Resend      *Resend // nil unless it is a buffered write that may have been lost
	Cache       *Cache
	Locks       *Locks
	Budget      memory.Budget // for the reply

	// Sent has the functions to run after the reply has been written.
	Sent []func()
}

// reserve tells the service how large the reply will be, which it may refuse.
func (c *Call) reserve(bytes float64) error {
	if c.Budget.Reserve == nil {
		return nil
	}
	return c.Budget.Reserve(int64(min(bytes, 1<<62)))
}

// allocate gives memory for one array of the reply. It returns nil outside a service.
func (c *Call) allocate(each, count int64) ([]byte, error) {
	if c.Budget.Allocate == nil {
		return nil, nil
	}
	return c.Budget.Allocate(int64(min(float64(each)*float64(count), 1<<62)))
}

// Limits of a Session.
const (
	maxTransactions = 64
	maxSnapshots    = 4096
	maxHeldBytes    = 256 << 20 // of what a transaction holds for replay buffers
)

// A Session has one connection's transactions and snapshots. It is not safe for concurrent use.
type Session struct {
	transactions map[uint64]*Transaction
	snapshots    map[uint64]*store.Snapshot
}

// Close aborts the session's transactions and closes its snapshots.
func (s *Session) Close() {
	for id := range s.transactions {
		s.end(id)
	}
	for _, snap := range s.snapshots {
		snap.Close()
	}
	clear(s.snapshots)
}

// Transaction returns the open transaction that has an id.
func (s *Session) Transaction(id uint64) (*Transaction, error) {
	if t := s.transactions[id]; t != nil {
		return t, nil
	}
	return nil, errs.New(store.ErrNotFound, "this connection has no transaction %d; one ends with the connection that began it", id)
}

func (s *Session) end(id uint64) {
	if t := s.transactions[id]; t != nil {
		t.tx.Abort()
		t.unlock()
		delete(s.transactions, id)
	}
}

// A Transaction spans several operations.
type Transaction struct {
	tx     *store.Tx
	lock   string
	unlock func() // lets the next one that asked for the same lock begin
	failed error
	held   int64
	// results give the replies to the writes to replay buffers, once the transaction has committed.
	results []func() any
}

// write runs fn. If that fails after writing something, the transaction can only be aborted.
func (t *Transaction) write(fn func(*store.Tx) error) error {
	if t.failed != nil {
		return t.failed
	}
	before := t.tx.Writes()
	err := fn(t.tx)
	if err != nil && t.tx.Writes() != before {
		t.failed = invalid("the transaction must be aborted, since part of a write in it failed: %v", err)
	}
	return err
}

func (t *Transaction) hold(bytes int) error {
	if t.held+int64(bytes) > maxHeldBytes {
		return errs.New(ErrTooLarge, "a transaction's writes to replay buffers pass the limit of %d MiB", maxHeldBytes>>20)
	}
	t.held += int64(bytes)
	return nil
}

// sessionIDs numbers the transactions and snapshots of all connections, so that a number used on the wrong
// connection matches nothing. It starts at random, so that the same holds after a restart.
var sessionIDs = func() *atomic.Uint64 {
	ids := new(atomic.Uint64)
	ids.Store(rand.Uint64N(1 << 40))
	return ids
}()

func sessionOf(call *Call) (*Session, error) {
	s := call.Session
	if s == nil {
		return nil, errors.New("transactions and snapshots need a connection to a service")
	}
	if s.transactions == nil {
		s.transactions = map[uint64]*Transaction{}
		s.snapshots = map[uint64]*store.Snapshot{}
	}
	if len(s.transactions) >= maxTransactions || len(s.snapshots) >= maxSnapshots {
		return s, errs.New(ErrTooLarge, "a connection can have %d transactions and %d snapshots open", maxTransactions, maxSnapshots)
	}
	return s, nil
}

// BeginRequest starts a transaction.
type BeginRequest struct {
	// Lock, unless empty, makes it wait until no other transaction that named the same lock is open.
	// Writers that would conflict can thus take turns, and see what the one before has stored.
	Lock string
}

// MayWait reports whether the call can be held up by another client's transaction.
func (r *BeginRequest) MayWait() bool { return r.Lock != "" }

// BeginReply names a transaction, and the version that it reads.
type BeginReply struct {
	Transaction uint64        `json:"transaction"`
	Version     store.Version `json:"version"`
}

// Begin starts a transaction.
func Begin(ctx context.Context, call *Call, req BeginRequest) (*BeginReply, error) {
	s, err := sessionOf(call)
	if err != nil {
		return nil, err
	}
	for id, t := range s.transactions {
		if req.Lock != "" && t.lock == req.Lock {
			return nil, invalid("this connection holds the lock %.100q already, in transaction %d, so it would wait for ever", req.Lock, id)
		}
	}
	unlock, err := call.Locks.take(ctx, req.Lock)
	if err != nil {
		return nil, err
	}
	tx, err := call.DB.Begin()
	if err != nil {
		unlock()
		return nil, err
	}
	id := sessionIDs.Add(1)
	s.transactions[id] = &Transaction{tx: tx, lock: req.Lock, unlock: unlock}
	return &BeginReply{id, tx.Version()}, nil
}

// CommitRequest ends a transaction, and sets or moves some tags and holds with it.
type CommitRequest struct {
	Transaction uint64
	Message     string
	Tags        []string
	Holds       []Hold
}

// A Hold is a tag that listings leave out. gc deletes a weak one that is outside its scope.
type Hold struct {
	Tag  string
	Weak bool
}

// CommitReply has the version, and the reply to each write to a replay buffer, in order.
type CommitReply struct {
	Version store.Version `json:"version"`
	Replay  []any         `json:"replay"`
}

// CommitTransaction commits a transaction. The transaction ends even if the commit fails.
func CommitTransaction(ctx context.Context, call *Call, req CommitRequest) (reply *CommitReply, err error) {
	s, t, err := transactionOf(call, req.Transaction)
	if err != nil {
		return nil, err
	}
	defer s.end(req.Transaction)
	err, reply = t.failed, &CommitReply{Replay: []any{}}
	for _, tag := range req.Tags {
		err = cmp.Or(err, t.tx.Tag(tag))
	}
	for _, hold := range req.Holds {
		if slices.Contains(req.Tags, hold.Tag) {
			err = cmp.Or(err, invalid("%q cannot be both a tag and a hold", hold.Tag))
		}
		err = cmp.Or(err, t.tx.Hold(hold.Tag, hold.Weak))
	}
	if err == nil {
		t.tx.SetRetryKey(call.Retry)
		reply.Version, err = t.tx.Commit(ctx, req.Message)
	}
	if err != nil {
		return nil, err
	}
	for _, result := range t.results {
		reply.Replay = append(reply.Replay, result())
	}
	return reply, nil
}

func transactionOf(call *Call, id uint64) (*Session, *Transaction, error) {
	s := cmp.Or(call.Session, new(Session))
	t, err := s.Transaction(id)
	return s, t, err
}

// AbortRequest names the transaction to discard.
type AbortRequest struct{ Transaction uint64 }

// Abort discards a transaction.
func Abort(_ context.Context, call *Call, req AbortRequest) (*struct{}, error) {
	s, _, err := transactionOf(call, req.Transaction)
	s.end(req.Transaction)
	return &struct{}{}, err
}

// PinRequest asks for a version or tag, or the newest, to be kept.
type PinRequest struct{ At string }

// PinReply names a snapshot, and the version to read with it.
type PinReply struct {
	Snapshot uint64        `json:"snapshot"`
	Version  store.Version `json:"version"`
}

// Pin keeps a version from gc and from expiring.
func Pin(_ context.Context, call *Call, req PinRequest) (*PinReply, error) {
	s, err := sessionOf(call)
	if err != nil {
		return nil, err
	}
	snap, err := snapshot(call.DB, req.At)
	if err != nil {
		return nil, err
	}
	id := sessionIDs.Add(1)
	s.snapshots[id] = snap
	return &PinReply{id, snap.Version()}, nil
}

// UnpinRequest names the snapshot to close.
type UnpinRequest struct{ Snapshot uint64 }

// Unpin closes a snapshot that Pin has opened.
func Unpin(_ context.Context, call *Call, req UnpinRequest) (*struct{}, error) {
	s := cmp.Or(call.Session, new(Session))
	if s.snapshots[req.Snapshot] == nil {
		return nil, errs.New(store.ErrNotFound, "this connection has no snapshot %d", req.Snapshot)
	}
	s.snapshots[req.Snapshot].Close()
	delete(s.snapshots, req.Snapshot)
	return &struct{}{}, nil
}

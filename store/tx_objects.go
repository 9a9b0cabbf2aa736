package store

import (
	"context"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
)

// Object opens the object called name, with the transaction's writes so far.
func (tx *Tx) Object(name string, kind Kind) (*Object, error) {
	o, err := tx.Peek(name, kind)
	if err == nil {
		tx.changes[name].read = true
	}
	return o, err
}

// Peek is Object for a caller that only folds. It does not count as a read, so it
// causes no conflict.
func (tx *Tx) Peek(name string, kind Kind) (*Object, error) {
	c, err := tx.existing(name, kind)
	if err != nil {
		return nil, err
	}
	if err := tx.chunks.wait(); err != nil {
		return nil, err
	}
	h := c.history()
	h.unsaved = tx.chunks.share()
	return h.open(tx.snap, describe(name, c.kind), h.last())
}

// Original opens the object that had a name when the transaction began, even if the
// transaction has replaced it since. New entries may list its chunks.
func (tx *Tx) Original(name string, kind Kind) (*Object, error) { return tx.snap.Object(name, kind) }

func (c *change) history() history {
	h := history{created: c.manifest, steps: c.steps}
	if c.manifest == nil {
		h.object = c.found.Object
		h.stored = c.found.Seq
		h.fold = c.fold
	}
	if n := len(c.steps); n > 0 {
		h.lastFold = c.steps[n-1].fold
	}
	return h
}

// Mark returns the object's sequence number, and a number that changes with each of
// the transaction's writes to that name. It reads nothing of the object, and does
// not count as a read.
func (tx *Tx) Mark(name string, kind Kind) (seq, mark uint64, err error) {
	c, err := tx.existing(name, kind)
	if err != nil {
		return 0, 0, err
	}
	return c.history().last(), c.mark, nil
}

func (tx *Tx) wrote(c *change) {
	tx.writes++
	c.mark = tx.writes
}

// Borrow keeps the chunks of an object alive until the transaction ends, so that its
// entries may list them whatever version the object is from.
func (tx *Tx) Borrow(o *Object) error {
	switch {
	case tx.ended:
		return ErrClosed
	case o.snap == tx.snap:
		return nil
	case o.snap.db != tx.snap.db:
		return errs.New(ErrInvalid, "%s does not come from this opening of %s", o, tx.Path())
	case o.history.unsaved != nil:
		return errs.New(ErrInvalid, "%s belongs to another transaction", o)
	}
	s, err := o.snap.reopen()
	if err == nil {
		tx.borrowed = append(tx.borrowed, s)
	}
	return err
}

// Put copies data, 1 byte to 64 MiB, into a new chunk. Chunks go to the file in
// bounded steps as they accumulate, so a transaction may be larger than memory.
// One that no committed entry lists is dropped.
func (tx *Tx) Put(ctx context.Context, data []byte) (Chunk, error) {
	if tx.ended {
		return Chunk{}, ErrClosed
	}
	if len(data) == 0 || len(data) > maxChunkBytes {
		return Chunk{}, errs.New(ErrInvalid, "a chunk must have 1 to %d bytes, not %d", maxChunkBytes, len(data))
	}
	if err := ctx.Err(); err != nil {
		return Chunk{}, err
	}
	return tx.chunks.put(ctx, data)
}

// Create adds an object. To replace one, Remove it first.
func (tx *Tx) Create(name string, kind Kind, manifest Entry) error {
	if err := checkName("kind", string(kind)); err != nil {
		return err
	}
	c, err := tx.changeFor(name)
	if err != nil {
		return err
	}
	c.read = true
	if c.kind != "" {
		return errs.New(ErrExists, "%s already has a %s named %q", tx.Path(), c.kind, name)
	}
	if manifest, err = tx.admit(manifest); err != nil {
		return err
	}
	c.kind = kind
	c.manifest = &manifest
	c.counted = true
	tx.wrote(c)
	return nil
}

// Append adds a record to an object's log. Unless the transaction also opens
// the object, the record goes after whatever others have committed by then.
func (tx *Tx) Append(name string, kind Kind, record Entry) error {
	c, err := tx.existing(name, kind)
	if err != nil {
		return err
	}
	if len(c.steps) == cap(c.steps) { // append alone would copy a long run more often
		if c.steps, err = memory.Grow(c.steps, 2*len(c.steps)); err != nil {
			return err
		}
	}
	if record, err = tx.admit(record); err != nil {
		return err
	}
	c.steps = append(c.steps, step{record: record})
	c.backlog++
	tx.wrote(c)
	return nil
}

// Restore adds a record that makes an object as it was at an earlier sequence
// number. It counts as a read.
func (tx *Tx) Restore(name string, kind Kind, seq uint64) error {
	o, err := tx.Object(name, kind)
	if err == nil {
		o, err = o.At(seq) // which also keeps it from gc
	}
	if err == nil {
		_, err = tx.admit(Entry{})
	}
	if err != nil {
		return err
	}
	c := tx.changes[name]
	c.steps = append(c.steps, step{restore: true, parent: seq})
	c.backlog = max(c.backlog, len(o.Log())) + 1
	tx.wrote(c)
	return nil
}

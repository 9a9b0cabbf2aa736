package store

import (
	"context"

	"github.com/ladle/ladle/internal/errs"
)

// Commit ends the transaction and returns its version once that is durable. One
// that changed no object makes no version, and returns the one it began at.
//
// After any error nothing was committed, except after an I/O error: then the
// file refuses writes until it is reopened, and holds the whole commit or none.
func (tx *Tx) Commit(ctx context.Context, message string) (Version, error) {
	if tx.ended {
		return 0, ErrClosed
	}
	version, err := tx.commit(ctx, message)
	tx.end(err == nil)
	return version, err
}

func (tx *Tx) commit(ctx context.Context, message string) (Version, error) {
	if err := checkMessage(message); err != nil {
		return 0, err
	}
	if err := tx.chunks.settle(ctx); err != nil {
		return 0, err
	}
	// The commit may delete staged chunks, so no reader may be left.
	tx.snap.gate.shut()
	p := newCommitPlan(tx, message)
	if err := tx.snap.db.write(ctx, tx.bytes+tx.chunks.waitingBytes, p.plan); err != nil {
		return 0, err
	}
	return p.version, nil
}

// A commitPlan turns a transaction into writes, given the head that it meets.
type commitPlan struct {
	tx      *Tx
	message string
	names   []string
	alters  bool
	own     map[uint64]int64 // sizes of the chunks that tx put
	used    map[uint64]bool  // which of those a written entry lists
	version Version
}

func newCommitPlan(tx *Tx, message string) *commitPlan {
	p := &commitPlan{tx: tx, message: message, names: tx.names(), own: tx.chunks.owned()}
	for _, c := range tx.changes {
		p.alters = p.alters || c.alters()
	}
	return p
}

func (p *commitPlan) plan(w *writer) error {
	p.used, p.version = map[uint64]bool{}, p.tx.snap.version
	var changes []changeRow
	for _, name := range p.names {
		c := p.tx.changes[name]
		row := c.found
		if p.alters {
			head, err := p.validate(w, name, c)
			if err != nil {
				return err
			}
			if row, err = p.alter(w, name, c, head); err != nil {
				return err
			}
			if c.alters() {
				changes = append(changes, c.describe(name))
			}
		}
		if err := p.fold(w, c, row); err != nil {
			return err
		}
	}
	p.tx.chunks.publish(w, p.used)
	if p.alters {
		p.version = w.finishVersion(versionRow{Message: p.message, Changes: changes}).Version
	}
	for _, tag := range p.tx.tags {
		w.setTag(tag, tagRow{Version: p.version})
	}
	return nil
}

// validate returns the head's row for name, unless that conflicts with c.
func (p *commitPlan) validate(w *writer, name string, c *change) (catalogRow, error) {
	head, err := lookup(w.tx, name, w.state.Head)
	if err == nil && (c.read && !head.unchangedSince(c.found) || c.alters() && head.Object != c.found.Object) {
		err = errs.New(ErrConflict, "%q in %s was changed by version %d, after this transaction began at version %d",
			name, p.tx.Path(), head.Since, p.tx.snap.version)
	}
	return head, err
}

// alter writes c on top of head, and returns the object that its steps were put on.
func (p *commitPlan) alter(w *writer, name string, c *change, head catalogRow) (catalogRow, error) {
	if !c.alters() {
		return head, nil
	}
	row := head
	if c.removed {
		row = catalogRow{}
	}
	if c.manifest != nil {
		if err := p.reference(w, *c.manifest); err != nil {
			return row, err
		}
		w.state.LastObject++
		row = catalogRow{Object: w.state.LastObject, Kind: c.kind}
		w.put(tableManifests, manifestKey(row.Object, 0), c.manifest.envelope())
	}
	for _, step := range c.steps {
		if err := p.reference(w, step.record); err != nil {
			return row, err
		}
	}
	next := row
	next.Seq = w.appendSteps(row.Object, row.Seq, c.steps)
	w.rebind(name, head, next)
	return row, nil
}

// reference checks that an entry lists only the transaction's own chunks and
// published ones.
func (p *commitPlan) reference(w *writer, e Entry) error {
	db := p.tx.snap.db
	for _, c := range e.Chunks {
		if size, ok := p.own[c.id]; ok && size == c.size {
			p.used[c.id] = true
			continue
		}
		if int64(len(c.stored(w.tx))) != c.valueSize() || c.isStaged(w.tx) {
			return errs.New(ErrInvalid, "chunk %d was neither put by this transaction nor committed to %s", c.id, p.tx.Path())
		}
		if db.mu.Lock(); db.collecting != nil {
			db.collecting.listed[c.id] = true
		}
		db.mu.Unlock()
	}
	return nil
}

func (c *change) describe(name string) changeRow {
	row := changeRow{Name: name, Kind: c.kind, Action: Changed}
	switch {
	case c.removed && c.manifest != nil:
		row.Action = Replaced
	case c.removed:
		row.Action, row.Kind = Removed, c.found.Kind
	case c.manifest != nil:
		row.Action = Created
	}
	return row
}

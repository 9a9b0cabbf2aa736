package store

import (
	"context"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
)

// Commit ends the transaction and returns its version once that is durable. One
// that changed no object makes no version, and returns the one it began at.
//
// After any error nothing was committed, except after ErrGone or an I/O error: then
// the file holds the whole commit or none. DB.Failure tells whether it refuses further writes.
func (tx *Tx) Commit(ctx context.Context, message string) (Version, error) {
	if tx.ended {
		return 0, ErrClosed
	}
	version, err := tx.commit(ctx, message)
	tx.end(err == nil)
	return version, err
}

func (tx *Tx) commit(ctx context.Context, message string) (version Version, err error) {
	if err := checkMessage(message); err != nil {
		return 0, err
	}
	if tx.bytes >= stageBytes/4 { // a resident's flush is smaller, and refusing it would lose writes
		if err := memory.Check(entryCopies*int64(tx.bytes) + writeBytes*int64(tx.writes)); err != nil {
			return 0, err
		}
	}
	if len(tx.tags) > 0 {
		if err := tx.snap.db.residences().flush(ctx); err != nil {
			return 0, err
		}
	}
	suspended := tx.affected()
	if err := suspended.suspend(ctx); err != nil {
		return 0, err
	}
	current := map[*Residence]bool{}
	defer suspended.resume(func(r *Residence) bool { return !current[r] })
	if err := tx.writeJoined(ctx); err != nil {
		return 0, err
	}
	if version, err = tx.publish(ctx, message, len(suspended)); err != nil {
		return 0, err
	}
	for _, j := range tx.joined {
		j.committed(version)
		current[j.Residence] = true
	}
	return version, nil
}

func (tx *Tx) publish(ctx context.Context, message string, suspended int) (Version, error) {
	if err := tx.chunks.settle(ctx); err != nil {
		return 0, err
	}
	// The commit may delete staged chunks, so no reader may be left.
	tx.snap.gate.shut()
	p := newCommitPlan(tx, message)
	p.suspended = suspended
	if err := tx.snap.db.submit(ctx, &request{plan: p.plan, bytes: tx.bytes + tx.chunks.waitingBytes, usesHeads: true}); err != nil {
		return 0, err
	}
	return p.version, nil
}

// A commitPlan turns a transaction into writes, given the head that it meets.
type commitPlan struct {
	tx        *Tx
	message   string
	names     []string
	alters    bool
	own       map[uint64]int64 // sizes of the chunks that tx put
	used      map[uint64]bool  // which of those a written entry lists
	version   Version
	suspended int // how many residents are
}

func newCommitPlan(tx *Tx, message string) *commitPlan {
	p := &commitPlan{tx: tx, message: message, names: tx.names(), own: tx.chunks.owned()}
	for _, c := range tx.changes {
		p.alters = p.alters || c.alters()
	}
	return p
}

func (p *commitPlan) plan(w *writer) error {
	p.version = p.tx.snap.version
	if len(p.own) > 0 {
		p.used = map[uint64]bool{}
	}
	if len(p.tx.affected()) != p.suspended {
		return errs.New(ErrConflict, "cannot commit to %s: %w", p.tx.Path(), errNewResident)
	}
	var changes []changeRow
	for _, name := range p.names {
		c := p.tx.changes[name]
		if err := p.planChange(w, name, c); err != nil {
			return err
		}
		if c.alters() {
			changes = append(changes, c.describe(name))
		}
	}
	p.tx.chunks.publish(w, p.used)
	if p.alters {
		w.finishVersion(&versionRow{Message: p.message, Changes: changes})
		p.version = w.state.Head
	}
	for tag, row := range p.tx.tags {
		row.Version = p.version
		w.setTag(tag, row)
	}
	if p.alters {
		return w.remember(p.tx.retryKey, p.tx.receipts)
	}
	if len(p.tx.tags) > 0 {
		return w.remember(p.tx.retryKey, nil, int64(p.version))
	}
	return nil
}

// planChange writes c on top of the name's head, unless that conflicts with it.
func (p *commitPlan) planChange(w *writer, name string, c *change) error {
	head, err := w.head(name)
	if err != nil {
		return err
	}
	if p.alters && (c.read && !head.unchangedSince(c.found) || c.alters() && head.Object != c.found.Object) {
		return p.tx.errConflict(name, head.Since)
	}
	next := head
	switch {
	case c.manifest != nil:
		if err := p.reference(w, *c.manifest); err != nil {
			return err
		}
		w.state.LastObject++
		next = nameHead{catalogRow: catalogRow{Object: w.state.LastObject, Kind: c.kind}, known: true}
		w.put(tableManifests, manifestKey(next.Object, 0), c.manifest.envelope())
	case c.removed:
		next = nameHead{}
	case len(c.steps) > 0 && !next.known:
		k, _, err := nearestManifest(w.tx, next.Object, next.Seq)
		if err != nil {
			return err
		}
		next.folded, next.known = ^number(k, 1), true
	}
	for _, step := range c.steps {
		if err := p.reference(w, step.record); err != nil {
			return err
		}
	}
	if err := p.fold(w, c, &next); err != nil {
		return err
	}
	if n := len(c.steps); n > 0 && c.steps[n-1].restore {
		next.known = false
	}
	next.Seq = w.appendSteps(next.Object, next.Seq, c.steps)
	if c.alters() {
		w.rebind(name, head.catalogRow, next)
	} else if next != head {
		w.setHead(name, next)
	}
	return nil
}

func (tx *Tx) errConflict(name string, by Version) error {
	return errs.New(ErrConflict, "%q in %s was changed by version %d, after this transaction began at version %d", name, tx.Path(), by, tx.snap.version)
}

// reference checks that an entry lists only the transaction's own chunks and
// published ones.
func (p *commitPlan) reference(w *writer, e Entry) error {
	db := p.tx.snap.db
	for _, c := range e.Chunks {
		if size, ok := p.own[c.id]; ok && size == c.size {
			if p.used[c.id] {
				w.indexRepeat(c)
			}
			p.used[c.id] = true
			continue
		}
		if int64(len(c.stored(w.tx))) != c.valueSize() || c.isStaged(w.tx) {
			return errs.New(ErrInvalid, "chunk %d was neither put by this transaction nor committed to %s", c.id, p.tx.Path())
		}
		w.indexRepeat(c)
		w.do(func() error { return db.spare(c) }) // not before the whole plan has passed
	}
	return nil
}

// spare keeps a running gc from deleting a chunk that a new entry lists.
func (db *DB) spare(c Chunk) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.collecting != nil {
		db.collecting.listed[c.id] = true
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

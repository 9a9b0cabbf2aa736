package store

import (
	"context"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
)

// The commit pipeline.
//
// A Tx holds no lock while it runs. It collects entries in memory, and writes large amounts of chunks ahead as
// staged (staging.go). Its commit then passes through four stages:
//
//  1. Prepare, on the caller's goroutine (Tx.commit). Residents that keep one of the changed objects in memory are
//     flushed and suspended, and the staged chunks are made durable.
//  2. Queue (queue.go). The commit becomes a request. All requests that are waiting form one batch, which shares
//     one bbolt transaction and its two syncs. A lone writer runs its own batch.
//  3. Plan, inside the bbolt transaction (commitPlan.plan). The request is checked for conflicts against the newest
//     state, which includes the requests before it in the batch, and lists its writes. They are applied only if the
//     whole plan passes, so a request that fails affects no other.
//  4. Sync and publish (DB.commitGroup in writer.go). bbolt syncs the pages, writes a meta page and syncs again.
//     Only then does the DB's head advance, and the callers are answered.

// Commit ends the transaction and returns its version once that is durable. A transaction that changed no object
// makes no version, and returns the version that it began at.
//
// After most errors nothing was committed. After ErrGone or an I/O error the file holds either the whole commit or
// none of it, and DB.Failure tells whether it refuses further writes.
func (tx *Tx) Commit(ctx context.Context, message string) (Version, error) {
	if tx.ended {
		return 0, ErrClosed
	}
	version, err := tx.commit(ctx, message)
	tx.end(err == nil)
	return version, err
}

func (tx *Tx) commit(ctx context.Context, message string) (version Version, err error) {
	// Check the limits. The memory check skips small commits: a resident's flush is one, and refusing it would lose
	// writes that were already accepted.
	if err := checkMessage(message); err != nil {
		return 0, err
	}
	if tx.bytes >= stageBytes/4 {
		if err := memory.Check(entryCopies*int64(tx.bytes) + writeBytes*int64(tx.writes)); err != nil {
			return 0, err
		}
	}

	tx.chunks.pace(ctx, tx.bytes)

	// A tag must cover every write accepted so far, so flush the buffered ones.
	if len(tx.tags) > 0 {
		if err := tx.snap.db.residents().flush(ctx); err != nil {
			return 0, err
		}
	}

	// Suspend the residents of the objects that change. When they resume they reload, unless their own write was
	// part of this commit.
	suspended := tx.affected()
	if err := suspended.suspend(ctx); err != nil {
		return 0, err
	}
	current := map[*ResidentHandle]bool{}
	defer suspended.resume(func(r *ResidentHandle) bool { return !current[r] })

	// Let the residents that joined the transaction append their records.
	if err := tx.writeJoined(ctx); err != nil {
		return 0, err
	}

	// Queue the commit, and wait until it is durable.
	if version, err = tx.publish(ctx, message, len(suspended)); err != nil {
		return 0, err
	}

	// Tell the joined residents their version.
	for _, j := range tx.joined {
		j.committed(version)
		current[j.ResidentHandle] = true
	}
	return version, nil
}

// publish submits the transaction to the queue, and returns its version once that is durable. suspended is the
// number of residents that the caller has suspended.
func (tx *Tx) publish(ctx context.Context, message string, suspended int) (Version, error) {
	if err := tx.chunks.finish(ctx); err != nil {
		return 0, err
	}
	// The commit deletes the staged chunks that no entry lists, so wait for the transaction's readers to finish.
	tx.snap.gate.shut()
	p := newCommitPlan(tx, message)
	p.suspended = suspended
	r := &request{plan: p.plan, bytes: tx.bytes + tx.chunks.bufferedBytes, usesHeads: true}
	if err := tx.snap.db.submit(ctx, r); err != nil {
		return 0, err
	}
	return p.version, nil
}

// A commitPlan turns a transaction into writes on top of the newest state.
type commitPlan struct {
	tx        *Tx
	message   string
	names     []string         // that tx has read or written, sorted
	alters    bool             // whether the commit makes a version
	own       map[uint64]int64 // sizes of the chunks that tx put
	used      map[uint64]bool  // which of those chunks a written entry lists
	version   Version
	suspended int // how many residents the caller has suspended
}

func newCommitPlan(tx *Tx, message string) *commitPlan {
	p := &commitPlan{tx: tx, message: message, names: tx.names(), own: tx.chunks.owned()}
	for _, c := range tx.changes {
		p.alters = p.alters || c.alters()
	}
	return p
}

// plan lists the commit's writes. It runs again from the start if the map has to grow.
func (p *commitPlan) plan(w *writer) error {
	p.version = p.tx.snap.version
	if len(p.own) > 0 {
		p.used = map[uint64]bool{}
	}

	// A resident that appeared after the others were suspended would miss this commit.
	if len(p.tx.affected()) != p.suspended {
		return errs.New(ErrConflict, "cannot commit to %s: %w", p.tx.Path(), errNewResident)
	}

	// Check each name for conflicts, and write its entries and its catalog row.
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

	// Keep the chunks that those entries list, and drop the others.
	p.tx.chunks.publish(w, p.used)

	// Record the new version.
	if p.alters {
		w.finishVersion(&versionRow{Message: p.message, Changes: changes})
		p.version = w.state.Head
	}

	// Point the transaction's tags at it.
	for tag, row := range p.tx.tags {
		row.Version = p.version
		w.setTag(tag, row)
	}

	// Store the receipts by which a retried write is recognized.
	if p.alters {
		return w.putReceipts(p.tx.retryKey, p.tx.receipts)
	}
	if len(p.tx.tags) > 0 {
		return w.putReceipts(p.tx.retryKey, nil, int64(p.version))
	}
	return nil
}

// planChange plans the writes for one name, on top of its newest state.
func (p *commitPlan) planChange(w *writer, name string, c *change) error {
	head, err := w.head(name)
	if err != nil {
		return err
	}

	// Check for conflicts. What was read must be unchanged. An append only needs the same object to be there.
	staleRead := c.read && !head.unchangedSince(c.found)
	replaced := c.alters() && head.Object != c.found.Object
	if p.alters && (staleRead || replaced) {
		return p.tx.errConflict(name, head.Since)
	}

	// Create or remove the object, if the transaction did.
	next, err := p.planObject(w, c, head)
	if err != nil {
		return err
	}

	// Write the folds and the log records.
	for _, step := range c.steps {
		if err := p.checkChunks(w, step.record); err != nil {
			return err
		}
	}
	if err := p.planFolds(w, c, &next); err != nil {
		return err
	}
	if n := len(c.steps); n > 0 && c.steps[n-1].restore {
		next.foldedKnown = false // the state now builds on an older manifest
	}
	next.Seq = w.appendSteps(next.Object, next.Seq, c.steps)

	// Update the catalog. A fold alone changes only the cached head.
	if c.alters() {
		w.rebind(name, head.catalogRow, next)
	} else if next != head {
		w.setHead(name, next)
	}
	return nil
}

// planObject returns the object that c's records go on. If the object is new, it plans the first manifest.
func (p *commitPlan) planObject(w *writer, c *change, head nameHead) (nameHead, error) {
	switch {
	case c.manifest != nil:
		if err := p.checkChunks(w, *c.manifest); err != nil {
			return nameHead{}, err
		}
		w.state.LastObject++
		row := catalogRow{Object: w.state.LastObject, Kind: c.kind}
		w.put(tableManifests, manifestKey(row.Object, 0), c.manifest.envelope())
		return nameHead{catalogRow: row, foldedKnown: true}, nil
	case c.removed:
		return nameHead{}, nil
	case len(c.steps) > 0 && !head.foldedKnown:
		// Cache the position of the last manifest, so that ShouldFold need not search for it.
		k, _, err := nearestManifest(w.tx, head.Object, head.Seq)
		if err != nil {
			return nameHead{}, err
		}
		head.folded = ^number(k, 1)
		head.foldedKnown = true
	}
	return head, nil
}

func (tx *Tx) errConflict(name string, by Version) error {
	return errs.New(ErrConflict, "%q in %s was changed by version %d, after this transaction began at version %d", name, tx.Path(), by, tx.snap.version)
}

// checkChunks checks that an entry lists only the transaction's own chunks and published ones. It notes each use,
// for publishing, for expiry and for a running gc.
func (p *commitPlan) checkChunks(w *writer, e Entry) error {
	db := p.tx.snap.db
	for _, c := range e.Chunks {
		if size, ok := p.own[c.id]; ok && size == c.size {
			if p.used[c.id] {
				w.indexRepeat(c)
			}
			p.used[c.id] = true
			continue
		}
		if !c.isValueSize(int64(len(c.stored(w.tx)))) || c.isStaged(w.tx) {
			return errs.New(ErrInvalid, "chunk %d was neither put by this transaction nor committed to %s", c.id, p.tx.Path())
		}
		w.indexRepeat(c)
		w.do(func() error { return db.protectFromGC(c) }) // only once the whole plan has passed
	}
	return nil
}

// protectFromGC keeps a running gc from deleting a chunk that a new entry lists.
func (db *DB) protectFromGC(c Chunk) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.collector != nil {
		db.collector.listed[c.id] = true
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

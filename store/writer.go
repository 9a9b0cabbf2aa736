package store

import (
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A group is the bbolt transaction of one batch, with the rows that it holds in memory until the end.
type group struct {
	db        *DB
	tx        *bolt.Tx
	changed   heads           // the names whose head the group has changed
	unwritten map[string]bool // which of those heads are not in the catalog yet

	waiting      []waitingRow // see waiting.go
	waitingBytes int
	direct       bool // the waiting rows were flushed, and new rows go straight to their tables

	demand       pageDemand
	backlog      *backlog // what the group has changed; nil unless a compaction is running
	repeatsState bool     // the group must change no table; see recommitState
}

// commitGroup writes the requests whose plans succeed in one bbolt transaction.
func (db *DB) commitGroup(b *batch) error {
	tx, err := db.begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // fails only after Commit
	w, err := db.newWriter(tx)
	if err != nil {
		return err
	}

	// Plan each request and apply its writes.
	st, dirty, err := w.runRequests(b)
	if err != nil || !dirty {
		return err
	}

	// Write what the group held in memory, and the file's state.
	if err := w.finishGroup(); err != nil {
		return err
	}
	spare, listed := db.spare, []pageRun(nil)
	if !w.repeatsState {
		if spare, listed, err = w.balanceFreePages(); err != nil {
			return err
		}
	}
	if err := w.putState(&st); err != nil {
		return err
	}

	// Write and sync the pages, then the meta page.
	db.bolt.AllocSize = growthStep(tx)
	if b.bytes >= stageBytes/4 {
		stop := writeBehind(db.file)
		defer stop()
	}
	db.committing.Lock()
	defer db.committing.Unlock()
	if listed != nil {
		db.freelist.set(listed)
	}
	if err := tx.Commit(); err != nil {
		return err
	}

	// Publish. The head comes last, since storing it lets snapshots open the new versions.
	db.state = st
	db.spare = spare
	if w.backlog != nil {
		db.journal.Load().add(w.backlog)
	}
	db.upgraded = true
	db.id.Store(uint64(st.ID))
	db.publishHeads(w.changed)
	db.head.Store(uint64(st.Head))
	db.wakeWatches(func(name string) bool {
		_, changed := w.changed[name]
		return changed
	})
	return nil
}

// growthStep returns how far the file grows at a time. bbolt's own step of 16 MiB would be most of a small file.
func growthStep(tx *bolt.Tx) int {
	return int(min(max(tx.Size()/32, 64<<10), 64<<20)) &^ (pageSize - 1)
}

// newWriter starts a group, and loads the rows that earlier commits left waiting.
func (db *DB) newWriter(tx *bolt.Tx) (*writer, error) {
	w := &writer{group: group{db: db, tx: tx, changed: heads{}, unwritten: map[string]bool{}}}
	if db.journal.Load() != nil {
		w.backlog = newBacklog()
	}
	w.waiting = make([]waitingRow, 0, 64)
	err := eachWaiting(tx, func(r waitingRow) {
		w.waiting = append(w.waiting, r)
		w.waitingBytes += r.bytes()
	})
	if err == nil && db.state.Txid == 0 { // the file has format 1
		err = startSums(tx)
	}
	return w, err
}

// runRequests plans each request of a batch in turn, and applies the plans that succeed. It returns the state after
// the last, and whether anything was written. A plan's error goes to its request; any other error fails the group.
func (w *writer) runRequests(b *batch) (st state, dirty bool, err error) {
	st = w.db.state
	for i := 0; b.has(i); i++ {
		r := b.requests[i]
		if !r.usesHeads {
			if err := errors.Join(w.flushWaiting(), w.writeHeads()); err != nil {
				return st, false, err
			}
		}
		w.state = st
		w.steps = w.steps[:0]
		w.newHeads = w.newHeads[:0]
		r.err = mapped.Guard(func() error { return r.plan(w) })
		if r.err != nil {
			continue
		}
		if err := w.apply(); err != nil {
			return st, false, err
		}
		st = w.state
		dirty = dirty || len(w.steps) > 0
	}
	return st, dirty, nil
}

// finishGroup writes the changed heads and the waiting rows.
func (w *writer) finishGroup() error {
	if err := w.writeHeads(); err != nil || w.direct {
		return err
	}
	return putWaiting(w.tx, w.waiting)
}

// putState makes the group's last write.
func (w *writer) putState(st *state) error {
	st.LastChunk = w.db.lastChunk.Load()
	if st.ID == 0 {
		st.ID = newFileID()
	}
	if err := putState(w.tx, st); err != nil {
		return err
	}
	// A file of an older format stays readable by older releases until it is first written.
	if !w.db.upgraded {
		return tableMeta.put(w.tx, []byte(keyFormat), Format)
	}
	return nil
}

// A writer collects one request's writes without making them, so that a plan which fails half way leaves nothing
// behind. As a result, a plan cannot read its own writes.
type writer struct {
	group
	state    state
	steps    []write
	newHeads []namedHead
}

// A write is one planned step. It calls do if that is set, and otherwise puts a row.
type write struct {
	table table
	k     []byte
	row   any
	do    func() error
}

func (w *writer) put(t table, k []byte, row any) {
	w.steps = append(w.steps, write{table: t, k: k, row: row})
}

func (w *writer) do(fn func() error) { w.steps = append(w.steps, write{do: fn}) }

func (w *writer) delete(t table, k []byte) {
	w.do(func() error {
		w.backlog.addRow(t, k, nil)
		return t.delete(w.tx, k)
	})
}

// apply makes the planned writes in the bbolt transaction.
func (w *writer) apply() (err error) {
	for _, step := range w.steps {
		if step.do != nil {
			err = step.do()
		} else {
			err = w.putRow(step.table, step.k, step.row)
		}
		if err != nil {
			return err
		}
	}
	for _, h := range w.newHeads {
		w.changed[h.name] = h.nameHead
		w.unwritten[h.name] = true
	}
	return nil
}

// putRow writes a row to its table, or to the waiting rows.
func (g *group) putRow(t table, k []byte, row any) error {
	v, err := t.encode(k, row)
	if err != nil {
		return err
	}
	g.backlog.addRow(t, k, v)
	if slices.Contains(waitingTables[:], t) {
		return g.putWaitingRow(waitingRow{t, k, v})
	}
	return g.putEncoded(t, k, v)
}

func (g *group) putEncoded(t table, k, v []byte) error {
	if t.isolates(v) {
		g.demand.addIsolated(len(k) + len(v))
	} else {
		g.demand.addShared(len(k) + len(v))
	}
	return t.putEncoded(g.tx, k, v)
}

func (g *group) storeChunk(c Chunk, value []byte) error {
	if c.inPlace() {
		g.demand.addIsolated(len(c.innerKey()) + len(value))
	} else {
		g.demand.addShared(len(value))
	}
	g.backlog.addChunk(c)
	return c.store(g.tx, value)
}

func (w *writer) deleteChunk(c Chunk) {
	w.do(func() error {
		w.backlog.deleteChunk(c)
		return c.delete(w.tx)
	})
}

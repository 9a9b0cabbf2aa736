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
	if err := w.finishGroup(&st); err != nil {
		return err
	}

	// Grow the file by a share of its size. bbolt's own step of 16 MiB would be most of a small file.
	db.bolt.AllocSize = int(min(max(tx.Size()/32, 64<<10), 64<<20)) &^ (pageSize - 1)
	if b.bytes >= stageBytes/4 {
		stop := writeBehind(db.file)
		defer stop()
	}

	// Write and sync the pages, then the meta page.
	db.committing.Lock()
	defer db.committing.Unlock()
	if err := tx.Commit(); err != nil {
		return err
	}

	// Publish. The head comes last, since storing it lets snapshots open the new versions.
	db.state = st
	db.upgraded = true
	db.id.Store(uint64(st.ID))
	db.publishHeads(w.changed)
	db.head.Store(uint64(st.Head))
	return nil
}

// newWriter starts a group, and loads the rows that earlier commits left waiting.
func (db *DB) newWriter(tx *bolt.Tx) (*writer, error) {
	w := &writer{group: group{db: db, tx: tx, changed: heads{}, unwritten: map[string]bool{}}}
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

// finishGroup makes the group's last writes: the changed heads, the waiting rows and the state.
func (w *writer) finishGroup(st *state) error {
	st.LastChunk = w.db.lastChunk.Load()
	if st.ID == 0 {
		st.ID = newFileID()
	}
	if err := w.writeHeads(); err != nil {
		return err
	}
	if !w.direct {
		if err := putWaiting(w.tx, w.waiting); err != nil {
			return err
		}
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
		b := t.in(w.tx)
		if err := t.updateSum(b, k, nil); err != nil {
			return err
		}
		if t.isolatesLargeRows() && b.Bucket(k) != nil {
			return b.DeleteBucket(k)
		}
		return b.Delete(k)
	})
}

// apply makes the planned writes in the bbolt transaction.
func (w *writer) apply() (err error) {
	for _, step := range w.steps {
		switch {
		case step.do != nil:
			err = step.do()
		case slices.Contains(waitingTables[:], step.table):
			err = w.putWaitingRow(step.table, step.k, step.row)
		default:
			err = step.table.put(w.tx, step.k, step.row)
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

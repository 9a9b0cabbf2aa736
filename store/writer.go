package store

import (
	"errors"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/mapped"
)

// A group is the bbolt transaction that some requests share.
type group struct {
	db        *DB
	tx        *bolt.Tx
	changed   heads
	unwritten map[string]bool // which of those the catalog lacks

	waiting      []waitingRow
	waitingBytes int
	direct       bool // no row waits
}

// commitGroup writes the requests whose plans succeed in one bbolt transaction.
func (db *DB) commitGroup(b *batch) error {
	tx, err := db.begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // fails only after Commit
	w := &writer{group: group{db: db, tx: tx, changed: heads{}, unwritten: map[string]bool{}}}
	w.waiting = make([]waitingRow, 0, 64)
	err = eachWaiting(tx, func(r waitingRow) { w.waiting, w.waitingBytes = append(w.waiting, r), w.waitingBytes+r.bytes() })
	if err != nil {
		return err
	}
	st, dirty := db.state, false
	if st.Txid == 0 {
		if err := startSums(tx); err != nil {
			return err
		}
	}
	for i := 0; b.has(i); i++ {
		r := b.requests[i]
		if !r.usesHeads {
			if err := errors.Join(w.stopWaiting(), w.writeHeads()); err != nil {
				return err
			}
		}
		w.state = st
		w.steps = w.steps[:0]
		w.newHeads = w.newHeads[:0]
		if r.err = mapped.Guard(func() error { return r.plan(w) }); r.err != nil {
			continue
		}
		if err := w.apply(); err != nil {
			return err
		}
		st, dirty = w.state, dirty || len(w.steps) > 0
	}
	if !dirty {
		return nil
	}
	st.LastChunk = db.lastChunk.Load()
	if st.ID == 0 {
		st.ID = newFileID()
	}
	if err := w.writeHeads(); err != nil {
		return err
	}
	if !w.direct {
		if err := putWaiting(tx, w.waiting); err != nil {
			return err
		}
	}
	if err := putState(tx, &st); err != nil {
		return err
	}
	// A file of an older format stays readable by older releases until it is first written.
	if !db.upgraded {
		if err := tableMeta.put(tx, []byte(keyFormat), Format); err != nil {
			return err
		}
	}
	// bbolt's own step of 16 MiB would be most of a small file.
	db.bolt.AllocSize = int(min(max(tx.Size()/32, 64<<10), 64<<20)) &^ (pageSize - 1)
	if b.bytes >= stageBytes/4 {
		defer writeBehind(db.file)()
	}
	db.settled.Lock()
	defer db.settled.Unlock()
	if err := tx.Commit(); err != nil {
		return err
	}
	db.state, db.upgraded = st, true
	db.id.Store(uint64(st.ID))
	db.publishHeads(w.changed)
	db.head.Store(uint64(st.Head))
	return nil
}

// A writer collects one request's writes, so that a plan which fails half way
// leaves nothing behind. A plan therefore does not read its own writes.
type writer struct {
	group
	state    state
	steps    []write
	newHeads []namedHead
}

// A write puts a row, or else calls do.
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
		if err := t.account(b, k, nil); err != nil {
			return err
		}
		if t.setsApart() && b.Bucket(k) != nil {
			return b.DeleteBucket(k)
		}
		return b.Delete(k)
	})
}

func (w *writer) apply() (err error) {
	for _, step := range w.steps {
		switch {
		case step.do != nil:
			err = step.do()
		case slices.Contains(waitingTables[:], step.table):
			err = w.wait(step.table, step.k, step.row)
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

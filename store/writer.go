package store

import (
	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/mapped"
)

// A group is the bbolt transaction that some requests share.
type group struct {
	db        *DB
	tx        *bolt.Tx
	changed   heads
	unwritten map[string]bool // which of those the catalog lacks
}

// commitGroup writes the requests whose plans succeed in one bbolt transaction.
func (db *DB) commitGroup(requests []*request) error {
	tx, err := db.begin(true)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // fails only after Commit
	w := &writer{group: group{db: db, tx: tx, changed: heads{}, unwritten: map[string]bool{}}}
	st, dirty := db.state, false
	for _, r := range requests {
		if !r.usesHeads {
			if err := w.writeHeads(); err != nil {
				return err
			}
		}
		w.state, w.steps, w.newHeads = st, w.steps[:0], w.newHeads[:0]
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
	if err := w.writeHeads(); err != nil {
		return err
	}
	if err := tableMeta.put(tx, []byte(keyState), st); err != nil {
		return err
	}
	// bbolt's own step of 16 MiB would be most of a small file.
	db.bolt.AllocSize = int(min(max(tx.Size()/32, 64<<10), 16<<20)) &^ (pageSize - 1)
	db.settled.Lock()
	defer db.settled.Unlock()
	if err := tx.Commit(); err != nil {
		return err
	}
	db.state = st
	db.publishHeads(w.changed)
	db.head.Store(uint64(st.Head))
	return nil
}

// A writer collects one request's writes, so that a plan which fails half way
// leaves nothing behind. A plan therefore does not read its own writes.
type writer struct {
	group
	state    state
	steps    []func() error
	newHeads []namedHead
}

func (w *writer) put(t table, k []byte, row any) {
	w.steps = append(w.steps, func() error {
		if t == tableVersions || t == tableLogs || t == tableCatalog {
			t.in(w.tx).FillPercent = 0.95 // rows arrive in key order
		}
		return t.put(w.tx, k, row)
	})
}

func (w *writer) delete(t table, k []byte) {
	w.steps = append(w.steps, func() error {
		b := t.in(w.tx)
		if t.setsApart() && b.Bucket(k) != nil {
			return b.DeleteBucket(k)
		}
		return b.Delete(k)
	})
}

func (w *writer) apply() error {
	for _, step := range w.steps {
		if err := step(); err != nil {
			return err
		}
	}
	for _, h := range w.newHeads {
		w.changed[h.name], w.unwritten[h.name] = h.nameHead, true
	}
	return nil
}

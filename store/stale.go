package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A disk that loses a write leaves a stale page, whose old rows all have right checksums.
// This file detects that, by tying each level of bbolt's tree to the one above:
//
//   - The state has the id of its bbolt transaction, as the meta page does.
//   - The state has the total of the tables' sums, which lie in the root as bucket sequences.
//   - A table's sum adds up the checksums of its rows.
//
// The tables of history are too large to add up. Their sums only count writes, and a stale
// leaf there shows as a row that is missing or that the other tables contradict.

// summedTables are those whose sum can be recomputed from their rows.
var summedTables = [...]table{tableTags, tableRetired, tableStaging, tableKept, tableGaps, tableResidents, tableRetries}

// rowSum is what a stored row adds to the sum of its table.
func rowSum(v []byte) uint64 {
	if len(v) < crc32.Size {
		return 0
	}
	return uint64(binary.LittleEndian.Uint32(v[len(v)-crc32.Size:])) + 1
}

// updateSum updates the table's sum before the row at k is replaced by v, or deleted if v is nil.
func (t table) updateSum(b *bolt.Bucket, k, v []byte) error {
	if t == tableMeta {
		return nil // putState sets its sequence
	}
	if slices.Contains(summedTables[:], t) {
		return b.SetSequence(b.Sequence() - rowSum(b.Get(k)) + rowSum(v))
	}
	return b.SetSequence(b.Sequence() + 1)
}

func (t table) sumOfRows(tx *bolt.Tx) (sum uint64) {
	c := t.in(tx).Cursor()
	for k, v := c.First(); k != nil; k, v = c.Next() {
		sum += rowSum(v)
	}
	return sum
}

func totalOfSums(tx *bolt.Tx) (total uint64) {
	for _, t := range tables {
		total += t.in(tx).Sequence()
	}
	return total
}

// startSums gives a file of format 1 its sums, before its first write.
func startSums(tx *bolt.Tx) error {
	for _, t := range summedTables {
		if err := t.in(tx).SetSequence(t.sumOfRows(tx)); err != nil {
			return err
		}
	}
	return nil
}

// putState is the last write of every bbolt transaction.
func putState(tx *bolt.Tx, st *state) error {
	// With this copy of the head, a salvage that lacks the state can tell what it has lost.
	if err := tableMeta.in(tx).SetSequence(uint64(st.Head)); err != nil {
		return err
	}
	st.Txid, st.Sums = uint64(tx.ID()), totalOfSums(tx)
	return tableMeta.put(tx, []byte(keyState), st)
}

// confirmState checks that the meta page, the root and the state are of one transaction.
func confirmState(tx *bolt.Tx, st state) error {
	if st.Txid != 0 && st.Txid != uint64(tx.ID()) {
		return inconsistent("a page is stale: the state is that of transaction %d, not %d", st.Txid, tx.ID())
	}
	if st.Sums != totalOfSums(tx) {
		return inconsistent("a page is stale or damaged: the tables do not match the state")
	}
	return tableKept.confirmSum(tx)
}

// rootHasRows reports whether the root page has the content of a table's leaf: plain values, or the buckets of
// numbered chunks and rows. That shows a stale page in a Ladle file.
func rootHasRows(tx *bolt.Tx) bool {
	k, v := tx.Cursor().First()
	return v != nil || len(k) > 0 && len(k)%8 == 0 && k[0] == 0
}

// confirmSum checks that a table has the rows that were last written to it.
func (t table) confirmSum(tx *bolt.Tx) error {
	if t.in(tx).Sequence() == t.sumOfRows(tx) {
		return nil
	}
	st, err := stateOf(tx)
	if err != nil || st.Txid == 0 { // format 1 has no sums
		return err
	}
	return t.errStale()
}

func (t table) errStale() error {
	return inconsistent("%s: a page is stale or damaged: the rows are not those last written", t)
}

// confirmOnce is confirmSum for a caller that looks up single rows. It reads the table
// once for each opening.
func (db *DB) confirmOnce(tx *bolt.Tx, t table) error {
	confirmed := &db.confirmed[slices.Index(summedTables[:], t)]
	if confirmed.Load() {
		return nil
	}
	err := t.confirmSum(tx)
	confirmed.Store(err == nil)
	return err
}

// confirmNewest checks that a name's last catalog row is not stale. A later change would have left a row in the log
// or in the table of retired objects.
func confirmNewest(tx *bolt.Tx, name string, row catalogRow) error {
	if !row.present() {
		return nil
	}
	next := key(row.Object, row.Seq+1)
	later, _ := tableLogs.in(tx).Cursor().Seek(next)
	if bytes.HasPrefix(later, next[:8]) || tableRetired.in(tx).Get(next[:8]) != nil {
		return inconsistent("a page is stale: the catalog lacks the changes of %q after version %d", name, row.Since)
	}
	return nil
}

// recommitState commits the state unchanged, so that both meta pages lead to the last write and either can be lost
// without harm. A failure is ignored, since that write is already durable.
func (db *DB) recommitState() {
	db.writing.Lock()
	defer db.writing.Unlock()
	if !db.upgraded {
		return // nothing was written
	}
	plan := func(w *writer) error {
		w.repeatsState = true
		w.do(func() error { return nil }) // a request with no step would write nothing
		return nil
	}
	db.runBatch(&batch{requests: []*request{{plan: plan, usesHeads: true}}})
}

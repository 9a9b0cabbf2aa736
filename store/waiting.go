package store

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A small commit adds a row to each of three tables, and bbolt would write a path of
// pages for each. So the newest rows of those tables wait together in one value, on
// the page that every commit writes anyway, and move to their tables when it is full.
// A waiting row takes the place of any with its key in the table.

const (
	keyWaiting      = "waiting"
	maxWaitingBytes = 3800 // so that it shares one page with the state
)

// waitingTables are numbered from 0 in that value.
var waitingTables = [...]table{tableVersions, tableCatalog, tableLogs}

type waitingRow struct {
	table table
	k, v  []byte
}

func (r waitingRow) bytes() int { return 5 + len(r.k) + len(r.v) } // at most

func putWaiting(tx *bolt.Tx, rows []waitingRow) error {
	size := crc32.Size
	for _, r := range rows {
		size += r.bytes()
	}
	body := make([]byte, 0, size)
	for _, r := range rows {
		body = append(body, byte(slices.Index(waitingTables[:], r.table)))
		for _, part := range [...][]byte{r.k, r.v} {
			body = append(binary.AppendUvarint(body, uint64(len(part))), part...)
		}
	}
	k := []byte(keyWaiting)
	return tableMeta.in(tx).Put(k, binary.LittleEndian.AppendUint32(body, tableMeta.checksum(k, body)))
}

// eachWaiting visits the waiting rows, in no order.
func eachWaiting(tx *bolt.Tx, fn func(waitingRow)) error {
	k := []byte(keyWaiting)
	body, err := tableMeta.verify(k, tableMeta.in(tx).Get(k))
	for len(body) > 0 {
		row, n := cutWaiting(body)
		if row.table == "" {
			return inconsistent("the waiting rows are malformed")
		}
		body = body[n:]
		fn(row)
	}
	return err
}

// cutWaiting decodes the first row of body. It returns the row's length, or 0 if the row is cut short. The row's
// table is empty if the row is malformed in any way.
func cutWaiting(body []byte) (row waitingRow, n int) {
	if len(body) == 0 {
		return row, 0
	}
	rest := body[1:]
	for _, part := range [...]*[]byte{&row.k, &row.v} {
		size, used := binary.Uvarint(rest)
		if used <= 0 || size > uint64(len(rest)-used) {
			return waitingRow{}, 0
		}
		*part = rest[used:][:size:size]
		rest = rest[used:][size:]
	}
	if int(body[0]) < len(waitingTables) {
		row.table = waitingTables[body[0]]
	}
	return row, len(body) - len(rest)
}

// waitingFrom returns the table's waiting rows from a key on, in order.
func (t table) waitingFrom(tx *bolt.Tx, first []byte) (rows []waitingRow, err error) {
	if !slices.Contains(waitingTables[:], t) {
		return nil, nil
	}
	err = eachWaiting(tx, func(r waitingRow) {
		if r.table == t && bytes.Compare(r.k, first) >= 0 {
			rows = append(rows, r)
		}
	})
	slices.SortFunc(rows, func(a, b waitingRow) int { return bytes.Compare(a.k, b.k) })
	return rows, err
}

// seek returns the first row from a key on, waiting or not, or nil.
func (t table) seek(tx *bolt.Tx, first []byte) (k, v []byte, err error) {
	if k, v = t.in(tx).Cursor().Seek(first); k != nil {
		v = t.value(tx, k, v)
	}
	err = eachWaiting(tx, func(r waitingRow) {
		if r.table == t && bytes.Compare(r.k, first) >= 0 && (k == nil || bytes.Compare(r.k, k) <= 0) {
			k, v = r.k, r.v
		}
	})
	return k, v, err
}

// A rowCursor goes through a table and its waiting rows together.
type rowCursor struct {
	tx      *bolt.Tx
	table   table
	stored  *bolt.Cursor
	k, v    []byte // the next stored row
	waiting []waitingRow
}

func (t table) rowsFrom(tx *bolt.Tx, first []byte) (c rowCursor, err error) {
	c = rowCursor{tx: tx, table: t, stored: t.in(tx).Cursor()}
	c.k, c.v = c.stored.Seek(first)
	c.waiting, err = t.waitingFrom(tx, first)
	return c, err
}

// next returns nil after the last row.
func (c *rowCursor) next() (k, v []byte) {
	if len(c.waiting) > 0 && (c.k == nil || bytes.Compare(c.waiting[0].k, c.k) <= 0) {
		k = c.waiting[0].k
		v = c.waiting[0].v
		c.waiting = c.waiting[1:]
	} else if c.k != nil {
		k = c.k
		v = c.table.value(c.tx, k, c.v)
	}
	if c.k != nil && bytes.Equal(k, c.k) {
		c.k, c.v = c.stored.Next()
	}
	return k, v
}

// putWaitingRow adds a row to the waiting rows. If they no longer fit their value, it moves them all to their
// tables.
func (g *group) putWaitingRow(r waitingRow) error {
	if !g.direct {
		if r.table == tableCatalog {
			g.waiting = slices.DeleteFunc(g.waiting, func(old waitingRow) bool { return old.table == r.table && bytes.Equal(old.k, r.k) })
		}
		g.waitingBytes += r.bytes()
		if g.waitingBytes <= maxWaitingBytes {
			g.waiting = append(g.waiting, r)
			return nil
		}
		if err := g.flushWaiting(); err != nil {
			return err
		}
	}
	return g.store(r)
}

func (g *group) store(r waitingRow) error {
	r.table.in(g.tx).FillPercent = 0.95 // rows arrive in key order
	return g.putEncoded(r.table, r.k, r.v)
}

// flushWaiting moves the waiting rows to their tables. The group's later rows go straight there.
func (g *group) flushWaiting() error {
	if g.direct {
		return nil
	}
	for _, r := range g.waiting {
		if err := g.store(r); err != nil {
			return err
		}
	}
	g.direct, g.waiting = true, nil
	return putWaiting(g.tx, nil)
}

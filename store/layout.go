package store

import (
	"encoding/binary"
	"hash/crc32"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/pack"
)

// Format is the number of the file format that this package writes, and the
// newest that it reads. docs/internals/format.md describes it.
const Format = 2

// pageSize is fixed, because bbolt's default follows the operating system.
const pageSize = 4096

// A table is a top-level bucket.
type table string

const (
	tableMeta        table = "ladle"     // keyFormat, keyState, keyWaiting
	tableVersions    table = "versions"  // version -> versionRow
	tableTags        table = "tags"      // tag -> version
	tableCatalog     table = "catalog"   // name, 0, end version -> catalogRow
	tableRetired     table = "retired"   // object -> its last sequence number
	tableManifests   table = "manifests" // object, ^sequence number -> envelope
	tableLogs        table = "logs"      // object, last sequence number -> logRow
	tableChunks      table = "chunks"    // chunk -> a bucket with one value
	tableSmallChunks table = "scraps"    // chunk -> the value of a chunk below a page
	tableStaging     table = "staging"   // chunk -> its size, until it is published
	tableKept        table = "kept"      // keyKept -> keptSet; keySpare, region -> bitmap
	tableGaps        table = "gaps"      // object -> its discarded sequence numbers
	tableRetries     table = "retries"   // the slot of a retry key -> Receipt
	tableResidents   table = "residents" // name -> how many ids it has reserved
)

var tables = []table{
	tableMeta, tableVersions, tableTags, tableCatalog, tableRetired,
	tableManifests, tableLogs, tableChunks, tableSmallChunks, tableStaging, tableKept, tableGaps, tableResidents, tableRetries,
}

const (
	keyFormat = "format"
	keyState  = "state"
)

// state holds the counters that every write transaction carries forward.
type state struct {
	ID         FileID  `msgpack:"id,omitempty"`
	Head       Version `msgpack:"head"`
	Live       uint64  `msgpack:"live"`  // objects at Head
	Names      uint64  `msgpack:"names"` // in the catalog, of removed objects too
	Tags       uint64  `msgpack:"tags"`
	Residents  uint64  `msgpack:"residents,omitempty"`
	Retries    uint64  `msgpack:"retries,omitempty"` // about how many receipts there are
	LastObject uint64  `msgpack:"object"`
	LastChunk  uint64  `msgpack:"chunk"`
	// Sweeping says that a gc has not finished, so some chunks may belong to nothing.
	Sweeping bool `msgpack:"sweeping,omitempty"`
	// Txid and Sums expose stale pages; see stale.go. Both are 0 in format 1.
	Txid uint64 `msgpack:"tx,omitempty"`
	Sums uint64 `msgpack:"sums,omitempty"`
}

func stateOf(tx *bolt.Tx) (st state, err error) {
	err = tableMeta.get(tx, []byte(keyState), &st)
	return st, err
}

// key joins numbers so that keys sort as the numbers do.
func key(numbers ...uint64) []byte {
	k := make([]byte, 0, 8*len(numbers))
	for _, n := range numbers {
		k = binary.BigEndian.AppendUint64(k, n)
	}
	return k
}

// number is the i-th number of a key.
func number(k []byte, i int) uint64 { return binary.BigEndian.Uint64(k[8*i:]) }

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var nameSums = func() map[table]uint32 {
	sums := map[table]uint32{}
	for _, t := range tables {
		sums[t] = crc32.Checksum([]byte(t), castagnoli)
	}
	return sums
}()

// checksum binds a value to its table and key, so that one found in the wrong
// place is as damaged as one with wrong bytes.
func (t table) checksum(k, body []byte) uint32 {
	sum := crc32.Update(nameSums[t], castagnoli, k)
	return crc32.Update(sum, castagnoli, body)
}

// encode encodes row as the value of k.
func (t table) encode(k []byte, row any) (body []byte, err error) {
	if quick, ok := row.(rowAppender); ok {
		body = quick.appendTo(make([]byte, 0, 64))
	} else if body, err = pack.Marshal(row); err != nil {
		return nil, err
	}
	return binary.LittleEndian.AppendUint32(body, t.checksum(k, body)), nil
}

// verify checks a value's checksum, and returns the value without it.
func (t table) verify(k, v []byte) ([]byte, error) {
	if !t.verifies(k, v) {
		return nil, inconsistent("%s, key %.48x: wrong checksum", t, k)
	}
	return v[:len(v)-crc32.Size], nil
}

func (t table) verifies(k, v []byte) bool {
	n := len(v) - crc32.Size
	return n >= 0 && t.checksum(k, v[:n]) == binary.LittleEndian.Uint32(v[n:])
}

// decode verifies a value and decodes it into row, copying what it keeps.
func (t table) decode(k, v []byte, row any) error {
	body, err := t.verify(k, v)
	if err != nil {
		return err
	}
	if quick, ok := row.(rowReader); ok && quick.read(body) {
		return nil
	}
	if err := pack.Unmarshal(body, row); err != nil {
		return inconsistent("%s, key %.48x: %v", t, k, err)
	}
	return nil
}

// in returns the table's bucket. Open has seen that it exists.
func (t table) in(tx *bolt.Tx) *bolt.Bucket { return tx.Bucket([]byte(t)) }

// get decodes the row at k, which must exist.
func (t table) get(tx *bolt.Tx, k []byte, row any) error {
	v := t.value(tx, k, t.in(tx).Get(k))
	if v == nil {
		return inconsistent("%s, key %.48x: missing", t, k)
	}
	return t.decode(k, v, row)
}

// put writes a row at once. Commits go through writer.put instead.
func (t table) put(tx *bolt.Tx, k []byte, row any) error {
	v, err := t.encode(k, row)
	if err != nil {
		return err
	}
	return t.putEncoded(tx, k, v)
}

func (t table) putEncoded(tx *bolt.Tx, k, v []byte) error {
	rows := t.in(tx)
	if err := t.updateSum(rows, k, v); err != nil {
		return err
	}
	if !t.isolates(v) {
		return rows.Put(k, v)
	}
	b, err := rows.CreateBucket(k)
	if err != nil {
		return err
	}
	return b.Put(k, v)
}

// delete removes the row at k, if there is one.
func (t table) delete(tx *bolt.Tx, k []byte) error {
	rows := t.in(tx)
	if err := t.updateSum(rows, k, nil); err != nil {
		return err
	}
	if t.isolatesLargeRows() && rows.Bucket(k) != nil {
		return rows.DeleteBucket(k)
	}
	return rows.Delete(k)
}

// isolates reports whether a row with the value v gets a bucket to itself.
func (t table) isolates(v []byte) bool { return t.isolatesLargeRows() && len(v) > pageSize }

// isolatesLargeRows reports whether a row of more than a page gets a bucket to itself.
// bbolt rewrites a whole leaf when any of its rows changes, so a large row would
// otherwise be written again by every commit that adds a neighbour.
func (t table) isolatesLargeRows() bool {
	return t == tableLogs || t == tableManifests || t == tableVersions
}

// value returns the row at k, or nil. v is what the table's own bucket has at k, which is nil if the row has a
// bucket to itself.
func (t table) value(tx *bolt.Tx, k, v []byte) []byte {
	if v == nil && t.isolatesLargeRows() {
		if b := t.in(tx).Bucket(k); b != nil {
			return b.Get(k)
		}
	}
	return v
}

// confirmAbsent checks the rows on both sides of a key that was not found, so that a damaged key or a misdirected
// search is not taken for absence. It decodes them into row. It returns the key before k, or nil.
func (t table) confirmAbsent(tx *bolt.Tx, k []byte, row any) ([]byte, error) {
	c := t.in(tx).Cursor()
	after, v := c.Seek(k)
	step := c.Last
	if after != nil {
		if err := t.decode(after, v, row); err != nil {
			return nil, err
		}
		step = c.Prev
	} else if first, _ := c.First(); first == nil {
		return nil, nil // Last never returns if this transaction has emptied every leaf
	}
	before, v := step()
	if before != nil {
		if err := t.decode(before, v, row); err != nil {
			return nil, err
		}
	}
	if after != nil && string(after) < string(k) || before != nil && string(before) >= string(k) {
		return nil, inconsistent("%s: keys are out of order near %.48x", t, k)
	}
	return before, nil
}

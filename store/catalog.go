package store

import (
	"bytes"
	"encoding/binary"
	"math"

	bolt "go.etcd.io/bbolt"
)

// The catalog says what each name meant at each version. A row covers the
// versions from its Since up to, but not including, the end in its key, and a
// name's rows cover all versions without a gap. A lookup can therefore tell
// when damage has hidden the row it wanted, where one keyed by its first
// version would silently give the row before.

// forever is the end version of a name's newest row.
const forever = Version(math.MaxUint64)

type catalogRow struct {
	Since  Version `msgpack:"v"`
	Object uint64  `msgpack:"o,omitempty"` // 0 while the name means nothing
	Kind   Kind    `msgpack:"k,omitempty"`
	Seq    uint64  `msgpack:"s,omitempty"`
	// Discarded marks a row that replaces the rows of versions which gc discarded.
	Discarded bool `msgpack:"g,omitempty"`
	// Expired marks a row that replaces the rows of states which have expired. It has no Seq. Its Object is that of
	// the last of those states, and may no longer be stored.
	Expired bool `msgpack:"x,omitempty"`
}

func (r catalogRow) present() bool { return r.Object != 0 }

// unchangedSince compares a row with an earlier reading of it. An absent name also counts as unchanged if gc has
// deleted its rows since.
func (r catalogRow) unchangedSince(then catalogRow) bool {
	return r == then || r.Since == 0 && !then.present()
}

func catalogPrefix(name string) []byte { return append([]byte(name), 0) }

func catalogKey(name string, end Version) []byte {
	return binary.BigEndian.AppendUint64(append(append(make([]byte, 0, len(name)+9), name...), 0), uint64(end))
}

// readCatalogRow decodes a row with its key.
func readCatalogRow(k, v []byte) (name string, end Version, row catalogRow, err error) {
	if err := tableCatalog.decode(k, v, &row); err != nil {
		return "", 0, row, err
	}
	n := len(k) - 9
	if n < 1 || k[n] != 0 {
		return "", 0, row, inconsistent("%s, key %.48x: malformed", tableCatalog, k)
	}
	return string(k[:n]), Version(number(k[n+1:], 0)), row, nil
}

// lookup returns the row that covers version at, which is zero for a name that
// has never been used.
func lookup(tx *bolt.Tx, name string, at Version) (catalogRow, error) {
	want, prefix := catalogKey(name, at+1), catalogPrefix(name)
	k, v, err := tableCatalog.seek(tx, want)
	if err != nil {
		return catalogRow{}, err
	}
	if bytes.HasPrefix(k, prefix) {
		_, end, row, err := readCatalogRow(k, v)
		if err == nil && end == forever && !tx.Writable() { // a group writes its newest rows last
			err = confirmNewest(tx, name, row)
		}
		if err != nil || row.Since <= at && at < end {
			return row, err
		}
	} else {
		before, err := tableCatalog.confirmAbsent(tx, want, new(catalogRow))
		if err != nil || !bytes.HasPrefix(before, prefix) {
			return catalogRow{}, err
		}
	}
	return catalogRow{}, inconsistent("the catalog has lost %q at version %d", name, at)
}

// nextName returns the first name after the given one that was ever used, or
// "" after the last.
func nextName(tx *bolt.Tx, after string) (string, error) {
	k, v, err := tableCatalog.seek(tx, append([]byte(after), 1))
	if k == nil || err != nil {
		return "", err
	}
	name, _, _, err := readCatalogRow(k, v)
	if err == nil && name <= after {
		err = inconsistent("%s: keys are out of order near %q", tableCatalog, name)
	}
	return name, err
}

// allNames returns every name that was ever used, sorted.
func allNames(tx *bolt.Tx) ([]string, error) {
	st, err := stateOf(tx)
	var names []string
	for name := ""; err == nil; names = append(names, name) {
		if name, err = nextName(tx, name); name == "" {
			break
		}
	}
	if err == nil && uint64(len(names)) != st.Names {
		err = inconsistent("the catalog shows %d of its %d names", len(names), st.Names)
	}
	return names, err
}

// confirmNames checks that no name is missing from the catalog. It must pass before a name is reported as never
// used, because damage that hides all of a name's rows leaves no gap. It counts the names once for each DB.
func (db *DB) confirmNames(tx *bolt.Tx) error {
	if db.namesConfirmed.Load() {
		return nil
	}
	_, err := allNames(tx)
	db.namesConfirmed.Store(err == nil)
	return err
}

// rebind plans to end a name's old catalog row, and to start a new one at the version being made.
func (w *writer) rebind(name string, old catalogRow, row nameHead) {
	row.Since = w.state.Head + 1
	w.put(tableCatalog, catalogKey(name, row.Since), old)
	w.setHead(name, row)
	if old.Since == 0 {
		w.state.Names++
	}
	if old.present() {
		w.state.Live--
		if old.Object != row.Object {
			// A rollback may bring the object back, and must not reuse a number.
			w.put(tableRetired, key(old.Object), old.Seq)
		}
	}
	if row.present() {
		w.state.Live++
	}
}

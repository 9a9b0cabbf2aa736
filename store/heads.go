package store

import "maps"

// A nameHead is what a name means at the newest version.
type nameHead struct {
	catalogRow
	// folded is the sequence number of the object's last manifest. It is valid if foldedKnown is set.
	folded      uint64
	foldedKnown bool
}

// heads caches the heads of recently written names, so that a commit need not search the catalog.
type heads map[string]nameHead

const maxHeads = 1 << 16

// cachedHead returns a name's head, if that is known and holds at version v.
func (db *DB) cachedHead(name string, v Version) (nameHead, bool) {
	db.mu.Lock()
	defer db.mu.Unlock()
	h, ok := db.heads[name]
	return h, ok && h.Since <= v
}

// publishHeads updates the cache. It must be called before the new version is published.
func (db *DB) publishHeads(changed heads) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.heads == nil || len(db.heads) > maxHeads {
		db.heads = heads{}
	}
	maps.Copy(db.heads, changed)
}

// head returns what a name means after the requests served so far.
func (w *writer) head(name string) (h nameHead, err error) {
	h, ok := w.changed[name]
	if !ok {
		h, ok = w.db.cachedHead(name, forever)
	}
	if !ok {
		if h.catalogRow, err = lookup(w.tx, name, w.state.Head); err == nil {
			err = confirmNewest(w.tx, name, h.catalogRow)
		}
	}
	return h, err
}

// setHead plans a change of a name's head. Its row is written once for a whole
// group of commits.
func (w *writer) setHead(name string, h nameHead) {
	w.newHeads = append(w.newHeads, namedHead{name, h})
}

type namedHead struct {
	name string
	nameHead
}

// writeHeads writes the changed heads to the catalog.
func (g *group) writeHeads() error {
	for name := range g.unwritten {
		if h := g.changed[name]; h.Since > 0 {
			if err := g.putRow(tableCatalog, catalogKey(name, forever), h.catalogRow); err != nil {
				return err
			}
		}
	}
	clear(g.unwritten)
	return nil
}

package store

import (
	"bytes"
	"context"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/errs"
)

// maxRecentStates bounds the window of Expire, and with it the time that one call takes.
const maxRecentStates = 4096

// Expire discards the object's old states, and frees what only they needed, in one write.
// It keeps those of tags and open snapshots, and the newest as far back as they take at most
// budget bytes more than the very newest. No other object may list this one's chunks.
//
// It returns how many bytes of rows it read, by which a caller can space its calls. While gc,
// a copy or a check is running it does nothing, and returns -1.
func (r *Residence) Expire(ctx context.Context, budget int64) (read int64, err error) {
	db := r.db
	select {
	case db.maintenance <- struct{}{}:
		defer func() { <-db.maintenance }()
	default:
		return -1, nil
	}
	// Nothing may be loaded between reading the pins and storing the gaps.
	db.loading.Lock()
	defer db.loading.Unlock()
	err = db.write(ctx, 0, func(w *writer) error {
		e := expiry{writer: w, Residence: r}
		err := e.plan(budget)
		read = e.ledger.bytes
		return err
	})
	return read, err
}

// An expiry is one call of Expire.
type expiry struct {
	*writer
	*Residence
	object uint64
	ledger ledger
	rows   []endedRow // of the name
}

func (e *expiry) plan(budget int64) (err error) {
	if e.rows, err = rowsOf(e.tx, e.name); err != nil {
		return err
	}
	head := e.rows[len(e.rows)-1]
	if e.object = head.Object; head.Kind != e.kind {
		return nil
	}
	if err := e.ledger.read(e.tx, e.object); err != nil {
		return err
	}
	expired, err := e.choose(budget)
	if err != nil || !slices.Contains(expired, true) {
		return err
	}
	reserved, err := e.reserved(e.name)
	if err != nil {
		return err
	}
	e.put(tableResidents, []byte(e.name), reserved)
	e.ledger.discardRest(e.writer)
	return e.mergeVersions(e.mergeRows(expired))
}

// choose says which of the rows expire, and has the ledger keep the others' states.
func (e *expiry) choose(budget int64) (expired []bool, err error) {
	held, pinned, err := e.inUse()
	if err != nil {
		return nil, err
	}
	expired = make([]bool, len(e.rows))
	states := 0
	for i, row := range slices.Backward(e.rows) {
		if row.Object != e.object || row.Expired {
			continue
		}
		// An interrupted gc may have left the row of a state that it discarded.
		if expired[i] = budget < 0 || e.ledger.gaps.has(row.Seq); expired[i] {
			continue
		}
		way := e.ledger.wayTo(row.Seq)
		if states++; states > 1 {
			budget -= e.ledger.cost(way)
		}
		if expired[i] = budget < 0 || states > maxRecentStates; expired[i] {
			budget = -1
		} else {
			e.ledger.keep(way)
		}
	}
	for i, row := range e.rows {
		if expired[i] && held.overlaps(span{uint64(row.Since), uint64(row.end - 1)}) {
			expired[i] = false
			e.ledger.keep(e.ledger.wayTo(row.Seq))
		}
	}
	e.ledger.pinned = pinned
	return expired, nil
}

// inUse returns the versions of tags and snapshots, and what those have read of the object.
func (e *expiry) inUse() (versions, pinned spans, err error) {
	tags, err := allTags(e.tx, e.state)
	for _, tag := range tags {
		versions = append(versions, span{uint64(tag.Version), uint64(tag.Version)})
	}
	db := e.writer.db
	db.mu.Lock()
	defer db.mu.Unlock()
	for s := range db.snapshots {
		versions = append(versions, span{uint64(s.version), uint64(s.version)})
		pinned = append(pinned, s.pins[e.object]...)
	}
	return versions.with(), pinned.with(), err
}

// mergeRows makes one catalog row of each run of expired ones, and returns the versions at
// which the newly expired began.
func (e *expiry) mergeRows(expired []bool) (began []Version) {
	joins := func(i int) bool {
		return i < len(e.rows) && (expired[i] || e.rows[i].Expired && e.rows[i].Object == e.object)
	}
	for i := 0; i < len(e.rows); i++ {
		first, before := i, len(began)
		for ; joins(i); i++ {
			if expired[i] {
				began = append(began, e.rows[i].Since)
			}
		}
		if len(began) == before {
			continue
		}
		for _, row := range e.rows[first : i-1] {
			e.delete(tableCatalog, catalogKey(e.name, row.end))
		}
		merged := catalogRow{Since: e.rows[first].Since, Object: e.object, Kind: e.kind, Expired: true}
		e.put(tableCatalog, catalogKey(e.name, e.rows[i-1].end), merged)
	}
	return began
}

// mergeVersions makes one row of each run of versions that say nothing but that a state, now
// expired, was written. Otherwise a commit for each step would grow the file for ever.
func (e *expiry) mergeVersions(began []Version) error {
	kept := e.writer.db.kept.Load()
	rows := map[Version]versionRow{} // by key
	var runs spans
	for _, v := range began {
		if !kept.has(v) {
			continue
		}
		_, row, err := versionRowOf(e.tx, v)
		if err != nil {
			return err
		}
		if row.Message == "" && len(row.Changes) == 1 && row.Changes[0].Action == Changed {
			rows[v], runs = row, append(runs, span{uint64(v), uint64(v)})
		}
	}
	runs = runs.with()
	for _, run := range slices.Clone(runs) {
		for _, v := range [...]Version{Version(run.lo - 1), Version(run.hi + 1)} {
			if !kept.has(v) {
				continue
			}
			last, row, err := versionRowOf(e.tx, v)
			if err != nil {
				return err
			}
			if row.From > 0 {
				rows[last], runs = row, append(runs, span{uint64(row.From), uint64(last)})
			}
		}
	}
	runs = runs.with()
	for _, v := range slices.Sorted(maps.Keys(rows)) {
		if run, _ := runs.from(uint64(v)); run.hi == uint64(v) {
			e.put(tableVersions, key(uint64(v)), versionRow{Time: rows[v].Time, Live: rows[v].Live, From: Version(run.lo)})
		} else {
			e.delete(tableVersions, key(uint64(v)))
		}
	}
	return nil
}

// rowsOf returns all of a name's catalog rows, none of which may be waiting.
func rowsOf(tx *bolt.Tx, name string) (rows []endedRow, err error) {
	prefix, reached := catalogPrefix(name), Version(0)
	c := tableCatalog.in(tx).Cursor()
	for k, v := c.Seek(prefix); bytes.HasPrefix(k, prefix); k, v = c.Next() {
		_, end, row, err := readCatalogRow(k, v)
		if err != nil {
			return nil, err
		}
		if row.Since != reached {
			break
		}
		rows, reached = append(rows, endedRow{row, end}), end
	}
	if reached != forever {
		return nil, inconsistent("the catalog has lost %q from version %d", name, reached)
	}
	return rows, nil
}

// unexpired refuses a row that stands for expired states.
func (db *DB) unexpired(name string, row catalogRow, v Version) error {
	if !row.Expired {
		return nil
	}
	return errs.New(ErrDiscarded, "%s in %s has expired at version %d: it keeps only its tagged and recent versions", describe(name, row.Kind), db.path, v)
}

// checkWhole refuses a version at which any object has expired.
func (db *DB) checkWhole(tx *bolt.Tx, st state, v Version) error {
	all, err := allResidents(tx, st)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		row, err := lookup(tx, name, v)
		if err == nil {
			err = db.unexpired(name, row, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package store

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// An ExpireReport says what DB.Expire discarded.
type ExpireReport struct {
	// States counts the states that expired. A state lasts from one change of a name to the next.
	States int64
	// Chunks counts the chunks that were freed, and Bytes is their size.
	Chunks, Bytes int64
}

// Expire discards the old states of some names, and frees what only they needed, in one write.
// It keeps the newest, and those at the versions of tags, holds, snapshots and transactions.
// Reading any other is ErrDiscarded from then on. No version is discarded, and other names keep
// their history. A name that was removed loses its states too, and one never used is ignored.
//
// The first call on a DB, and the first after gc, reads the file's manifests and
// records to learn which chunks are shared. Commits wait meanwhile. Later calls read only what has
// changed, and a little for each kept state of an object that is changed in place. It waits for
// a gc, a backup or a check that is running, and while a compaction copies the rows.
func (db *DB) Expire(ctx context.Context, names ...string) (report ExpireReport, err error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	for _, name := range names {
		if err := checkName("name", name); err != nil {
			return report, err
		}
	}
	done, err := db.lockMaintenance(ctx)
	if err != nil {
		return report, err
	}
	defer done()
	return db.expire(ctx, func(e *expiry) error {
		examined := map[string]*retainedStates{}
		for _, name := range names {
			// Take the name out of the index until the plan has passed, so that a failure leaves nothing wrong
			// there.
			s := cmp.Or(e.index.names[name], &retainedStates{states: map[uint64]map[Version]*keptState{}})
			delete(e.index.names, name)
			if err := e.examine(name, s); err != nil {
				return err
			}
			if s.next > 0 {
				examined[name] = s
			}
		}
		if len(e.unlisted) > 0 {
			if err := e.index.countRepeats(e.tx); err != nil {
				return err
			}
		}
		err := e.finish(func(c Chunk) bool { return e.unlisted[c] <= e.index.repeats[c.id] })
		if err == nil {
			maps.Copy(e.index.names, examined)
		}
		return err
	})
}

// An expiry is one write that discards states.
type expiry struct {
	*writer
	index *expiryIndex
	open  spans // the versions that snapshots have, or are about to get
	pins  pins  // what those snapshots have read

	expiredSince    []Version     // the first version of each state that expires
	unlisted        map[Chunk]int // how many listings each chunk loses
	newResidentRows uint64        // how many names get their first row in tableResidents
	report          ExpireReport
}

// expire runs plan in a write. The caller holds the maintenance lock.
func (db *DB) expire(ctx context.Context, plan func(*expiry) error) (report ExpireReport, err error) {
	// Nothing may be loaded between reading the pins and storing the gaps.
	db.loading.Lock()
	defer db.loading.Unlock()
	err = db.write(ctx, 0, func(w *writer) (err error) {
		e := &expiry{writer: w, pins: pins{}, unlisted: map[Chunk]int{}}
		if e.index, err = w.expiryIndex(); err != nil {
			return err
		}
		e.readSnapshots()
		err = plan(e)
		report = e.report
		return err
	})
	if err != nil {
		return ExpireReport{}, err
	}
	return report, nil
}

func (e *expiry) readSnapshots() {
	e.db.mu.Lock()
	defer e.db.mu.Unlock()
	// Until this group has committed, new snapshots get the head from before it.
	open := []span{{uint64(e.db.Head()), math.MaxUint64}}
	for s := range e.db.snapshots {
		open = append(open, span{uint64(s.version), uint64(s.version)})
		for object, used := range s.pins {
			e.pins[object] = append(e.pins[object], used...)
		}
	}
	e.open = e.open.with(open...)
}

func (e *expiry) isOpen(row catalogRange) bool {
	return e.open.overlaps(span{uint64(row.Since), uint64(row.end - 1)})
}

// examine plans to expire the states of a name that no tag or snapshot keeps, and brings s up to date.
func (e *expiry) examine(name string, s *retainedStates) error {
	if head, err := lookup(e.tx, name, e.state.Head); err != nil || head.Since == 0 {
		return err
	}
	rows, err := rowsOf(e.tx, name, s.next)
	if err != nil {
		return err
	}
	head := rows[len(rows)-1]
	for _, v := range s.revisit {
		row, err := rowOf(e.tx, name, v)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	touched := s.pinned
	s.next = head.Since
	s.revisit = nil
	s.pinned = nil

	// Sort the rows into those that survive and those that expire.
	var expired []catalogRange
	for _, row := range sortedRows(rows) {
		if !row.present() || row.Expired {
			continue
		}
		if s.states[row.Object] == nil {
			s.states[row.Object] = map[Version]*keptState{}
		}
		states, tagged := s.states[row.Object], e.index.isTagged(row)
		if !tagged && !e.isOpen(row) {
			delete(states, row.Since)
			expired = append(expired, row)
			touched = append(touched, row.Object)
			continue
		}
		states[row.Since] = cmp.Or(states[row.Since], &keptState{seq: row.Seq})
		if !tagged && row != head {
			s.revisit = append(s.revisit, row.Since)
		}
	}

	// Of each object that has lost a state, discard what the others do not need.
	slices.Sort(touched)
	for _, object := range slices.Compact(touched) {
		if err := e.trim(object, head.catalogRow, s); err != nil {
			return err
		}
	}
	return e.markExpired(name, expired)
}

// trim plans to discard all of an object that neither its surviving states nor snapshots need.
func (e *expiry) trim(object uint64, head catalogRow, s *retainedStates) error {
	needed := slices.Clone(e.pins[object])
	if len(needed) > 0 {
		s.pinned = append(s.pinned, object)
	}
	for _, state := range s.states[object] {
		if state.chain == nil {
			l, err := e.db.loadContent(e.tx, object, state.seq, nil)
			if err != nil {
				return err
			}
			state.chain = l.spans
		}
		needed = append(needed, state.chain...)
	}
	last := head.Seq
	if len(s.states[object]) == 0 {
		delete(s.states, object)
	}
	if object != head.Object && len(needed) > 0 {
		if err := tableRetired.get(e.tx, key(object), &last); err != nil {
			return err
		}
	}
	_, err := e.discard(object, needed.with(), last)
	return err
}

// discard plans to turn an object's sequence numbers up to last into gaps, except the needed ones, and to delete
// the rows in those gaps. If none is needed, the whole object is deleted.
func (e *expiry) discard(object uint64, needed spans, last uint64) (gaps spans, err error) {
	old, err := gapsOf(e.tx, object)
	if err != nil {
		return nil, err
	}
	gaps, fresh := old.with(needed.missing(last)...), old.with(needed...).missing(last)
	switch {
	case len(needed) == 0:
		gaps, fresh = allSeqs, allSeqs
		e.delete(tableGaps, key(object))
		e.delete(tableRetired, key(object))
	case len(fresh) == 0:
		return gaps, nil
	default:
		e.put(tableGaps, key(object), gaps.row())
	}

	// Go through the rows in the new gaps. Count the chunk listings that are lost, and delete the rows that lie
	// wholly in a gap.
	seen := map[string]bool{} // a run of records may reach into several gaps
	for _, t := range [...]table{tableLogs, tableManifests} {
		clear(seen)
		for _, gap := range fresh {
			first := key(object, gap.lo)
			if t == tableManifests {
				first = manifestKey(object, gap.hi)
			}
			c := t.in(e.tx).Cursor()
			for k, v := c.Seek(first); bytes.HasPrefix(k, first[:8]); k, v = c.Next() {
				row, err := readStoredRow(e.tx, t, k, v)
				if err != nil {
					return nil, err
				}
				// The record just after a gap can no longer be applied, so its chunks are released too.
				if row.last < gap.lo || !row.isManifest && row.first-1 > gap.hi {
					break
				}
				if seen[string(k)] {
					continue
				}
				seen[string(k)] = true
				row.eachChunk(old, func(c Chunk) { e.unlisted[c]++ })
				row.eachChunk(gaps, func(c Chunk) { e.unlisted[c]-- })
				if gaps.covers(row.first, row.last) {
					e.delete(t, bytes.Clone(k))
				}
			}
		}
	}
	e.do(func() error {
		e.db.mu.Lock()
		defer e.db.mu.Unlock()
		e.db.contents.forget(object)
		return nil
	})
	return gaps, nil
}

// markExpired plans to replace each run of a name's expired catalog rows with one row.
func (e *expiry) markExpired(name string, expired []catalogRange) error {
	if len(expired) == 0 {
		return nil
	}
	if tableResidents.in(e.tx).Get([]byte(name)) == nil {
		if _, err := allResidents(e.tx, e.state); err != nil { // so that a lost row is not taken for a new name
			return err
		}
		e.put(tableResidents, []byte(name), 0)
		e.newResidentRows++
	}
	rows := slices.Clone(expired)
	for i, row := range expired {
		e.expiredSince = append(e.expiredSince, row.Since)
		for side, v := range [...]Version{row.Since - 1, row.end} {
			if side == 0 && i > 0 && expired[i-1].end > v || side == 1 && i+1 < len(expired) && expired[i+1].Since == v {
				continue
			}
			neighbour, err := rowOf(e.tx, name, v)
			if err != nil {
				return err
			}
			if neighbour.Expired {
				rows = append(rows, neighbour)
			}
		}
	}
	rows = sortedRows(rows)
	since := rows[0].Since
	for i, row := range rows {
		if i+1 < len(rows) && rows[i+1].Since == row.end && rows[i+1].Kind == row.Kind {
			e.delete(tableCatalog, catalogKey(name, row.end))
			continue
		}
		e.put(tableCatalog, catalogKey(name, row.end), catalogRow{Since: since, Object: row.Object, Kind: row.Kind, Expired: true})
		since = rows[min(i+1, len(rows)-1)].Since
	}
	return nil
}

// finish plans to delete the chunks that no entry lists any more, and to merge version rows.
func (e *expiry) finish(isListed func(Chunk) bool) error {
	e.state.Residents += e.newResidentRows
	e.report.States = int64(len(e.expiredSince))
	maps.DeleteFunc(e.unlisted, func(_ Chunk, n int) bool { return n == 0 })
	for _, c := range slices.SortedFunc(maps.Keys(e.unlisted), func(a, b Chunk) int { return cmp.Compare(a.id, b.id) }) {
		if !isListed(c) {
			e.freeChunk(c)
			e.report.Chunks++
			e.report.Bytes += c.size
		}
	}
	if len(e.unlisted) == 0 {
		return e.mergeVersions()
	}
	e.do(func() error {
		e.db.mu.Lock()
		defer e.db.mu.Unlock()
		for c, n := range e.unlisted {
			if !isListed(c) {
				delete(e.db.mappedChunks, c.id)
			}
			if left := e.index.repeats[c.id] - n; left > 0 {
				e.index.repeats[c.id] = left
			} else {
				delete(e.index.repeats, c.id)
			}
		}
		return nil
	})
	return e.mergeVersions()
}

// mergeVersions replaces each run of versions that only wrote a state which has now expired with one row. Otherwise
// a program that commits at every step would grow the file for ever.
func (e *expiry) mergeVersions() error {
	kept := e.db.kept.Load()
	rows := map[Version]versionRow{} // by key
	var runs spans
	for _, v := range e.expiredSince {
		if !kept.has(v) {
			continue
		}
		_, row, err := versionRowOf(e.tx, v)
		if err != nil {
			return err
		}
		if row.Message == "" && len(row.Changes) == 1 && (row.Changes[0].Action == Changed || row.Changes[0].Action == Replaced) {
			rows[v] = row
			runs = append(runs, span{uint64(v), uint64(v)})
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
				rows[last] = row
				runs = append(runs, span{uint64(row.From), uint64(last)})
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

// sortedRows sorts some of a name's rows, and drops the repeats.
func sortedRows(rows []catalogRange) []catalogRange {
	slices.SortFunc(rows, func(a, b catalogRange) int { return cmp.Compare(a.Since, b.Since) })
	return slices.Compact(rows)
}

// rowOf returns the catalog row of a name that covers a version. The waiting rows must have been flushed.
func rowOf(tx *bolt.Tx, name string, v Version) (catalogRange, error) {
	k, value := tableCatalog.in(tx).Cursor().Seek(catalogKey(name, v+1))
	if bytes.HasPrefix(k, catalogPrefix(name)) {
		_, end, row, err := readCatalogRow(k, value)
		if err != nil || row.Since <= v && v < end {
			return catalogRange{row, end}, err
		}
	}
	return catalogRange{}, inconsistent("the catalog has lost %q from version %d", name, v)
}

// rowsOf is like rowOf, for all the rows from a version on.
func rowsOf(tx *bolt.Tx, name string, from Version) (rows []catalogRange, err error) {
	for from != forever {
		row, err := rowOf(tx, name, from)
		if err != nil {
			return nil, err
		}
		rows, from = append(rows, row), row.end
	}
	return rows, nil
}

// checkNotExpired returns ErrDiscarded for a row that is marked Expired.
func (db *DB) checkNotExpired(name string, row catalogRow, v Version) error {
	if !row.Expired {
		return nil
	}
	return errs.New(ErrDiscarded, "%s in %s has expired at version %d: it keeps only its tagged, held and recent versions", describe(name, row.Kind), db.path, v)
}

// checkNoneExpired refuses a version at which any object has expired.
func (db *DB) checkNoneExpired(tx *bolt.Tx, st state, v Version) error {
	all, err := allResidents(tx, st)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		row, err := lookup(tx, name, v)
		if err == nil {
			err = db.checkNotExpired(name, row, v)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
)

// Recovery rebuilds the history of a damaged file in memory. Check uses it to report what is lost, and a salvage
// writes it out as a new file (salvage.go). The steps are:
//
//  1. Scan the pages for rows and chunks whose checksums match (recovery_scan.go), from the newest commit or else
//     from the one before (recovery_commit.go).
//  2. Read the versions and the catalog from those rows.
//  3. Find the sequence numbers at which each object has all its entries and chunks (recovery_objects.go).
//  4. Ask the kinds about objects that list a damaged chunk but may not need it (recovery_verify.go).
//  5. Repair the catalog, so that an object is absent wherever it cannot be read, and list the losses.

// A Loss is a range of versions at which damage has made one object unreadable.
type Loss struct {
	Name        string
	Kind        Kind // empty if it is not known
	First, Last Version
}

// A recovery is the history that can be rebuilt from a scan. It lacks an object at the versions where the object is
// damaged.
type recovery struct {
	*scanResult
	state    state
	kept     *keptSet
	hasState bool // the state row was found; otherwise state is inferred

	versions      []versionRange // in order
	changes       map[string][]Version
	kinds         map[string]Kind
	uncertainFrom Version // from this version on, a name may have changed without leaving any row
	objects       map[uint64]*recoveredObject
	catalog       map[string][]catalogRange
	rebuilt       map[uint64][]byte // the values of damaged chunks that their kinds have computed again

	// sourceHead is the newest version that the file had. It is valid if sourceHeadKnown is set.
	sourceHead      Version
	sourceHeadKnown bool
	lostCommit      bool // the scan is not of the newest commit, or may not be
	endsEarly       bool

	lost  []Loss
	notes []string
}

type versionRange struct{ first, last Version }

type recoveredObject struct {
	manifests []uint64 // sequence numbers, in order
	runs      []uint64 // the last sequence number of each, in order
	unlogged  []uint64 // the manifests whose log record is missing
	sound     spans    // the sequence numbers that the copy keeps
	readable  spans    // the sound ones at which the whole object can be read
	last      uint64
	used      bool // whether some version has the object
	current   bool
}

// withRecovery recovers what it can of the file, and calls fn with the result. No writer reuses the file's pages
// meanwhile.
func (db *DB) withRecovery(ctx context.Context, verify Verifier, fn func(*recovery) error) error {
	return db.guard("", func() error {
		tx, metas, err := db.pinPages()
		if err == nil {
			defer tx.Rollback() //nolint:errcheck // a read transaction has nothing to lose
		}
		info, err := db.file.Stat()
		if err != nil {
			return err
		}
		r := new(recovery)
		if err := r.chooseCommit(ctx, db.file, info.Size(), metas); err != nil {
			return err
		}
		if err := r.readTables(ctx, db.path); err != nil {
			return err
		}
		if verify != nil {
			v := verification{recovery: r, db: db, verify: verify, size: info.Size()}
			if err := v.run(ctx); err != nil {
				return err
			}
		}
		r.repairCatalog()
		return fn(r)
	})
}

func (r *recovery) notef(format string, args ...any) {
	r.notes = append(r.notes, fmt.Sprintf(format, args...))
}

func (r *recovery) keys(t table) []string { return slices.Sorted(maps.Keys(r.rows[t])) }

func (r *recovery) readTables(ctx context.Context, path string) error {
	if r.scanResult == nil || len(r.rows[tableMeta])+len(r.rows[tableCatalog])+len(r.rows[tableVersions]) == 0 {
		return inconsistent("nothing is left of its catalog")
	}
	var format uint64
	if r.get(tableMeta, keyFormat, &format) && format > Format {
		return errs.New(ErrFormat, "%s has format %d, but this Ladle reads up to format %d: upgrade Ladle", path, format, Format)
	}
	r.hasState = r.get(tableMeta, keyState, &r.state)
	r.readVersions()
	r.readCatalog()
	r.noteEnd()
	r.readKept()
	return r.readObjects(ctx)
}

// repairCatalog repairs the rows of every name, and notes the names and tags that are lost.
func (r *recovery) repairCatalog() {
	for _, name := range slices.Sorted(maps.Keys(r.catalog)) {
		r.repairName(name)
	}
	if missing := int(r.state.Names) - len(r.catalog); missing > 0 {
		r.notef("%d of %d names are lost without a trace", missing, r.state.Names)
	}
	if missing := int(r.state.Tags) - len(r.rows[tableTags]); missing > 0 {
		r.notef("%d of %d tags are lost", missing, r.state.Tags)
	} else if !r.hasState {
		r.notef("the file's counts are lost, so names and tags may be missing unnoticed")
	} else if r.hasStaleRows(tableTags) {
		r.notef("a page of tags is stale, so some tags may be as they were earlier")
	}
}

func (r *recovery) readVersions() {
	r.changes = map[string][]Version{}
	r.kinds = map[string]Kind{}
	r.catalog = map[string][]catalogRange{}
	for _, k := range r.keys(tableVersions) {
		var row versionRow
		if len(k) != 8 || !r.get(tableVersions, k, &row) {
			continue
		}
		last := Version(number([]byte(k), 0))
		for n := len(r.versions); n > 0 && r.versions[n-1].last >= row.first(last); n-- {
			r.versions = r.versions[:n-1] // it has been merged into this one
		}
		r.versions = append(r.versions, versionRange{row.first(last), last})
		r.state.Head = max(r.state.Head, last)
		for _, change := range row.Changes {
			r.changes[change.Name] = append(r.changes[change.Name], last)
			r.kinds[change.Name] = change.Kind
		}
	}
}

func (r *recovery) readCatalog() {
	for _, k := range r.keys(tableCatalog) {
		name, end, row, err := readCatalogRow([]byte(k), r.value(tableCatalog, k))
		if err != nil {
			continue
		}
		r.catalog[name] = append(r.catalog[name], catalogRange{row, end})
		if end != forever {
			r.state.Head = max(r.state.Head, end)
		}
		r.state.Head = max(r.state.Head, row.Since)
		r.state.LastObject = max(r.state.LastObject, row.Object)
	}
}

// readKept reads the set of kept versions. If that row is lost, it infers the set from the version rows, since gc
// deletes those of discarded versions.
func (r *recovery) readKept() {
	if r.kept = new(keptSet); !r.get(tableKept, keyKept, r.kept) {
		*r.kept = keptSet{}
		for i, v := range r.versions {
			if i == 0 || r.versions[i-1].last+1 < v.first {
				r.kept.Floor = v.first
			}
		}
		for _, v := range r.versions {
			if v.last < r.kept.Floor {
				r.kept.Spared = append(r.kept.Spared, v.last)
			}
		}
	}
	r.uncertainFrom = forever
	for next, i := r.kept.atOrAfter(1), 0; r.waitingUnreliable && next <= r.state.Head; i++ {
		if i == len(r.versions) || r.versions[i].first > next {
			r.uncertainFrom = next
			break
		}
		next = max(next, r.kept.atOrAfter(r.versions[i].last+1))
	}
	for name := range r.changes {
		if _, ok := r.catalog[name]; !ok {
			r.catalog[name] = nil
		}
	}
}

// repairName rewrites a name's rows so that they cover every version, and show the object only where it is
// readable.
func (r *recovery) repairName(name string) {
	var out []catalogRange
	next := Version(0)
	add := func(row catalogRow, end Version) {
		row.Since = next
		if !row.present() && !r.kept.hasAny(next, end) {
			row.Discarded = true
		}
		if n := len(out); n > 0 && !row.present() && !out[n-1].present() && row.Discarded == out[n-1].Discarded {
			out[n-1].end = end
		} else if end > next {
			out = append(out, catalogRange{row, end})
		}
		next = end
	}
	lose := func(kind Kind, end Version) {
		if end > next {
			r.recordLoss(name, cmp.Or(kind, r.kinds[name]), next, end)
			add(catalogRow{}, end)
		}
	}
	for _, row := range r.catalog[name] {
		if row.Since < next { // it is stale, and the row that replaced it is lost
			continue
		}
		lose("", row.Since)
		o := r.objects[row.Object]
		switch end := r.rowEnd(name, row); {
		case !row.present() || !r.kept.hasAny(row.Since, end):
			add(catalogRow{}, end)
		case row.Expired && end != forever:
			add(row.catalogRow, end)
		case row.Expired || o == nil || !o.readable.has(row.Seq):
			lose(row.Kind, end)
		default:
			add(row.catalogRow, end)
			o.used, o.last = true, max(o.last, row.Seq)
			if end == forever {
				o.current, o.last = true, row.Seq
			}
		}
	}
	lose("", forever)
	r.catalog[name] = out
}

// rowEnd returns the version at which a row stops being true. A row that claims to be the newest may have been
// replaced by one that is lost.
func (r *recovery) rowEnd(name string, row catalogRange) Version {
	if row.end != forever {
		return row.end
	}
	end, changes := forever, r.changes[name]
	if i, _ := slices.BinarySearch(changes, row.Since+1); i < len(changes) {
		end = changes[i]
	}
	if r.uncertainFrom > row.Since && !r.isWaiting(tableCatalog, string(catalogKey(name, forever))) {
		end = min(end, r.uncertainFrom)
	}
	return end
}

// recordLoss records that an object is lost at the kept versions from since up to end.
func (r *recovery) recordLoss(name string, kind Kind, since, end Version) {
	if changes := r.changes[name]; since == 0 && r.kept.Floor <= 1 && len(changes) > 0 {
		since = changes[0] // it did not exist before
	}
	first := r.kept.atOrAfter(max(since, 1))
	last := r.kept.atOrBefore(min(end-1, r.state.Head))
	n := len(r.lost)
	switch {
	case first > last:
	case n > 0 && r.lost[n-1].Name == name && r.lost[n-1].Kind == kind && r.kept.atOrAfter(r.lost[n-1].Last+1) == first:
		r.lost[n-1].Last = last
	default:
		r.lost = append(r.lost, Loss{name, kind, first, last})
	}
}

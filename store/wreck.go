package store

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
)

// A Loss is some versions of one object that damage has taken.
type Loss struct {
	Name        string
	Kind        Kind // empty if it is not known
	First, Last Version
}

// A wreck is the history that can be pieced together from some remains. In it an object is absent
// from the versions at which it is not whole.
type wreck struct {
	*remains
	state   state
	kept    *keptSet
	counted bool // state is the file's own

	versions []keyedVersion // in order
	changes  map[string][]Version
	kinds    map[string]Kind
	unknown  Version // from which on a name may have changed without a trace
	objects  map[uint64]*wreckedObject
	catalog  map[string][]endedRow
	rebuilt  map[uint64][]byte // the values of damaged chunks that their kinds have computed again

	// reached is the file's newest version, if reachedKnown is set.
	reached      Version
	reachedKnown bool
	lostCommit   bool // the remains are not those of the newest commit, or may not be
	endsEarly    bool

	lost  []Loss
	notes []string
}

type keyedVersion struct{ first, last Version }

type wreckedObject struct {
	manifests []uint64 // sequence numbers, in order
	runs      []uint64 // the last sequence number of each, in order
	unlogged  []uint64 // those of the manifests that lack their record
	sound     spans    // what the copy keeps
	readable  spans    // those of them at which the object reads whole
	last      uint64
	used      bool // at some version
	current   bool
}

// withWreck runs fn on what is left of the file, whose pages no writer reuses meanwhile.
func (db *DB) withWreck(ctx context.Context, verify Verifier, fn func(*wreck) error) error {
	return db.guard("", func() error {
		tx, metas, err := db.pinPages()
		if err == nil {
			defer tx.Rollback() //nolint:errcheck // a read transaction has nothing to lose
		}
		info, err := db.file.Stat()
		if err != nil {
			return err
		}
		w := new(wreck)
		if err := w.chooseCommit(ctx, db.file, info.Size(), metas); err != nil {
			return err
		}
		if err := w.assemble(ctx, db.path); err != nil {
			return err
		}
		if verify != nil {
			v := verification{wreck: w, db: db, verify: verify, size: info.Size()}
			if err := v.run(ctx); err != nil {
				return err
			}
		}
		w.tally()
		return fn(w)
	})
}

func (w *wreck) notef(format string, args ...any) {
	w.notes = append(w.notes, fmt.Sprintf(format, args...))
}

func (w *wreck) keys(t table) []string { return slices.Sorted(maps.Keys(w.rows[t])) }

func (w *wreck) assemble(ctx context.Context, path string) error {
	if w.remains == nil || len(w.rows[tableMeta])+len(w.rows[tableCatalog])+len(w.rows[tableVersions]) == 0 {
		return inconsistent("nothing is left of its catalog")
	}
	var format uint64
	if w.get(tableMeta, keyFormat, &format) && format > Format {
		return errs.New(ErrFormat, "%s has format %d, but this Ladle reads up to format %d: upgrade Ladle", path, format, Format)
	}
	w.counted = w.get(tableMeta, keyState, &w.state)
	w.readVersions()
	w.readCatalog()
	w.noteEnd()
	w.readKept()
	return w.readObjects(ctx)
}

// tally mends the catalog, and notes what is lost.
func (w *wreck) tally() {
	for _, name := range slices.Sorted(maps.Keys(w.catalog)) {
		w.mend(name)
	}
	if missing := int(w.state.Names) - len(w.catalog); missing > 0 {
		w.notef("%d of %d names are lost without a trace", missing, w.state.Names)
	}
	if missing := int(w.state.Tags) - len(w.rows[tableTags]); missing > 0 {
		w.notef("%d of %d tags are lost", missing, w.state.Tags)
	} else if !w.counted {
		w.notef("the file's counts are lost, so names and tags may be missing unnoticed")
	} else if w.hasStaleRows(tableTags) {
		w.notef("a page of tags is stale, so some tags may be as they were earlier")
	}
}

func (w *wreck) readVersions() {
	w.changes = map[string][]Version{}
	w.kinds = map[string]Kind{}
	w.catalog = map[string][]endedRow{}
	for _, k := range w.keys(tableVersions) {
		var row versionRow
		if len(k) != 8 || !w.get(tableVersions, k, &row) {
			continue
		}
		last := Version(number([]byte(k), 0))
		for n := len(w.versions); n > 0 && w.versions[n-1].last >= row.first(last); n-- {
			w.versions = w.versions[:n-1] // it has been merged into this one
		}
		w.versions = append(w.versions, keyedVersion{row.first(last), last})
		w.state.Head = max(w.state.Head, last)
		for _, change := range row.Changes {
			w.changes[change.Name] = append(w.changes[change.Name], last)
			w.kinds[change.Name] = change.Kind
		}
	}
}

func (w *wreck) readCatalog() {
	for _, k := range w.keys(tableCatalog) {
		name, end, row, err := readCatalogRow([]byte(k), w.value(tableCatalog, k))
		if err != nil {
			continue
		}
		w.catalog[name] = append(w.catalog[name], endedRow{row, end})
		if end != forever {
			w.state.Head = max(w.state.Head, end)
		}
		w.state.Head = max(w.state.Head, row.Since)
		w.state.LastObject = max(w.state.LastObject, row.Object)
	}
}

// readKept falls back on the versions that have rows, which gc deletes with them.
func (w *wreck) readKept() {
	if w.kept = new(keptSet); !w.get(tableKept, keyKept, w.kept) {
		*w.kept = keptSet{}
		for i, v := range w.versions {
			if i == 0 || w.versions[i-1].last+1 < v.first {
				w.kept.Floor = v.first
			}
		}
		for _, v := range w.versions {
			if v.last < w.kept.Floor {
				w.kept.Spared = append(w.kept.Spared, v.last)
			}
		}
	}
	w.unknown = forever
	for next, i := w.kept.atOrAfter(1), 0; w.doubtful && next <= w.state.Head; i++ {
		if i == len(w.versions) || w.versions[i].first > next {
			w.unknown = next
			break
		}
		next = max(next, w.kept.atOrAfter(w.versions[i].last+1))
	}
	for name := range w.changes {
		if _, ok := w.catalog[name]; !ok {
			w.catalog[name] = nil
		}
	}
}

// mend makes a name's rows cover every version, with only those present that are sound.
func (w *wreck) mend(name string) {
	var out []endedRow
	next := Version(0)
	add := func(row catalogRow, end Version) {
		row.Since = next
		if !row.present() && !w.kept.hasAny(next, end) {
			row.Gone = true
		}
		if n := len(out); n > 0 && !row.present() && !out[n-1].present() && row.Gone == out[n-1].Gone {
			out[n-1].end = end
		} else if end > next {
			out = append(out, endedRow{row, end})
		}
		next = end
	}
	lose := func(kind Kind, end Version) {
		if end > next {
			w.lose(name, cmp.Or(kind, w.kinds[name]), next, end)
			add(catalogRow{}, end)
		}
	}
	for _, row := range w.catalog[name] {
		if row.Since < next { // it is stale, and the row that replaced it is lost
			continue
		}
		lose("", row.Since)
		o := w.objects[row.Object]
		switch end := w.lasts(name, row); {
		case !row.present() || !w.kept.hasAny(row.Since, end):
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
	w.catalog[name] = out
}

// lasts returns where a row ends. The last that was stored may have been replaced by one that is lost.
func (w *wreck) lasts(name string, row endedRow) Version {
	if row.end != forever {
		return row.end
	}
	end, changes := forever, w.changes[name]
	if i, _ := slices.BinarySearch(changes, row.Since+1); i < len(changes) {
		end = changes[i]
	}
	if w.unknown > row.Since && !w.isWaiting(tableCatalog, string(catalogKey(name, forever))) {
		end = min(end, w.unknown)
	}
	return end
}

// lose notes the kept versions from since up to end.
func (w *wreck) lose(name string, kind Kind, since, end Version) {
	if changes := w.changes[name]; since == 0 && w.kept.Floor <= 1 && len(changes) > 0 {
		since = changes[0] // it did not exist before
	}
	first := w.kept.atOrAfter(max(since, 1))
	last := w.kept.atOrBefore(min(end-1, w.state.Head))
	n := len(w.lost)
	switch {
	case first > last:
	case n > 0 && w.lost[n-1].Name == name && w.lost[n-1].Kind == kind && w.kept.atOrAfter(w.lost[n-1].Last+1) == first:
		w.lost[n-1].Last = last
	default:
		w.lost = append(w.lost, Loss{name, kind, first, last})
	}
}

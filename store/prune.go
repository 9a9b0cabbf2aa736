package store

import (
	"context"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// An endedRow is a catalog row with the end from its key.
type endedRow struct {
	catalogRow
	end Version
}

// eachName passes every name to fn with its rows up to head, of which the last then
// lasts for ever. fn runs outside any bbolt transaction.
func (db *DB) eachName(ctx context.Context, head Version, fn func(name string, rows []endedRow) error) error {
	var names []string
	err := db.view(func(tx *bolt.Tx) (err error) {
		names, err = allNames(tx)
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		var rows []endedRow
		var reached Version
		err := db.scan(ctx, tableCatalog, catalogPrefix(name), func(_ *bolt.Tx, k, v []byte) error {
			_, end, row, err := readCatalogRow(k, v)
			if err == nil && row.Since == reached {
				reached = end
				if row.Since <= head {
					rows = append(rows, endedRow{row, end})
				}
			}
			return err
		})
		if err == nil && reached != forever {
			err = located(inconsistent("the catalog has lost %q from version %d", name, reached), db.path, "")
		}
		if err != nil {
			return err
		}
		rows[len(rows)-1].end = forever
		if err := fn(name, rows); err != nil {
			return err
		}
	}
	return nil
}

// prune merges each run of rows that cover no kept version into one that is Gone.
func (k *keptSet) prune(rows []endedRow) (left []endedRow) {
	for _, row := range rows {
		switch n := len(left); {
		case k.hasAny(row.Since, row.end):
			left = append(left, row)
		case n > 0 && left[n-1].Gone:
			left[n-1].end = row.end
		default:
			left = append(left, endedRow{catalogRow{Since: row.Since, Gone: true}, row.end})
		}
	}
	return left
}

// forgets reports whether no kept version has the name or changed it, given its
// pruned rows.
func (k *keptSet) forgets(rows []endedRow) bool {
	return !slices.ContainsFunc(rows, func(row endedRow) bool { return row.present() || row.Since > 0 && k.has(row.Since) })
}

// A lineage is what the catalog says of one object.
type lineage struct {
	where string
	last  uint64   // its highest sequence number
	roots []uint64 // those that kept versions have
	live  bool     // some kept version has it
}

type lineages map[uint64]*lineage

func (all lineages) add(k *keptSet, name string, rows []endedRow) {
	for _, row := range rows {
		if !row.present() || row.Expired {
			continue
		}
		l := all[row.Object]
		if l == nil {
			l = &lineage{where: describe(name, row.Kind)}
			all[row.Object] = l
		}
		l.last = max(l.last, row.Seq)
		if k.hasAny(row.Since, row.end) {
			l.live, l.roots = true, append(l.roots, row.Seq)
		}
	}
}

// reachRetired takes last to the end of a removed object's log, which the catalog no
// longer shows if gc was interrupted after pruning it.
func (l *lineage) reachRetired(tx *bolt.Tx, object uint64) error {
	v := tableRetired.in(tx).Get(key(object))
	if v == nil {
		return nil
	}
	var last uint64
	err := tableRetired.unseal(key(object), v, &last)
	l.last = max(l.last, last)
	return err
}

// trace returns the sequence numbers of an object that the kept versions need: the
// records of those after the floor, and the way back to a manifest from each
// state that one of them has or builds on.
func (db *DB) trace(ctx context.Context, object uint64, l *lineage, floor Version) (needed spans, err error) {
	roots := slices.Clone(l.roots)
	for seq, more := l.last, true; more && err == nil; {
		err = db.viewOf(l.where, func(tx *bolt.Tx) error {
			gaps, err := gapsOf(tx, object)
			for range 512 {
				if more = err == nil && seq > 0 && !gaps.has(seq); !more {
					return err
				}
				run, err := findRun(tx, object, seq)
				if more = err == nil && run.version > floor; !more {
					return err
				}
				if n := len(roots); n > len(l.roots) && roots[n-1] == seq {
					roots = roots[:n-1] // this run leads on from there
				}
				needed, seq = (spans{{run.first, l.last}}), run.first-1
				if !gaps.has(run.parent) {
					roots = append(roots, run.parent)
				}
			}
			return ctx.Err()
		})
	}
	slices.Sort(roots)
	for _, root := range slices.Backward(roots) {
		if err != nil || needed.has(root) {
			continue
		}
		err = db.viewOf(l.where, func(tx *bolt.Tx) error {
			c, err := db.loadContent(tx, object, root, nil)
			if err != nil {
				return err
			}
			needed = needed.with(c.spans...)
			return ctx.Err()
		})
	}
	return needed, err
}

// An entryRow is a row of an object's log, or one of its manifests.
type entryRow struct {
	table   table
	span            // the sequence numbers that it serves
	version Version // 0 for a manifest
	content content
}

// eachEntryRow visits an object's log in order, and then its manifests. The content
// of a log row leaves out the records that gaps discard.
func (db *DB) eachEntryRow(ctx context.Context, object uint64, gaps spans, fn func(row entryRow, k, v []byte) error) error {
	err := db.scan(ctx, tableLogs, key(object), func(_ *bolt.Tx, k, v []byte) error {
		run, err := readLogRun(k, v)
		if err != nil {
			return err
		}
		return fn(entryRow{tableLogs, span{run.first, run.last}, run.version, content{log: run.kept(gaps)}}, k, v)
	})
	if err != nil {
		return err
	}
	return db.scan(ctx, tableManifests, key(object), func(_ *bolt.Tx, k, v []byte) error {
		seq, manifest, err := readManifest(k, v)
		if err != nil {
			return err
		}
		return fn(entryRow{tableManifests, span{seq, seq}, 0, content{manifest: manifest}}, k, v)
	})
}

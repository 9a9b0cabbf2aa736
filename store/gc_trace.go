package store

import (
	"context"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A catalogRange is a catalog row together with its end version, which is stored in its key.
type catalogRange struct {
	catalogRow
	end Version
}

// eachName calls fn with every name and its rows up to head. The last of those rows is given the end forever. fn
// runs outside any bbolt transaction.
func (db *DB) eachName(ctx context.Context, head Version, fn func(name string, rows []catalogRange) error) error {
	var names []string
	err := db.view(func(tx *bolt.Tx) (err error) {
		names, err = allNames(tx)
		return err
	})
	if err != nil {
		return err
	}
	for _, name := range names {
		var rows []catalogRange
		var reached Version
		err := db.scan(ctx, tableCatalog, catalogPrefix(name), func(_ *bolt.Tx, k, v []byte) error {
			_, end, row, err := readCatalogRow(k, v)
			if err == nil && row.Since == reached {
				reached = end
				if row.Since <= head {
					rows = append(rows, catalogRange{row, end})
				}
			}
			return err
		})
		if err == nil && reached != forever {
			err = asDamage(inconsistent("the catalog has lost %q from version %d", name, reached), db.path, "")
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

// prune merges each run of rows that cover no kept version into one row that is marked Discarded.
func (k *keptSet) prune(rows []catalogRange) (left []catalogRange) {
	for _, row := range rows {
		switch n := len(left); {
		case k.hasAny(row.Since, row.end):
			left = append(left, row)
		case n > 0 && left[n-1].Discarded:
			left[n-1].end = row.end
		default:
			left = append(left, catalogRange{catalogRow{Since: row.Since, Discarded: true}, row.end})
		}
	}
	return left
}

// canForget reports whether a name can be deleted, given its pruned rows. It can if no kept version has the name or
// removed it.
func (k *keptSet) canForget(rows []catalogRange) bool {
	return !slices.ContainsFunc(rows, func(row catalogRange) bool { return row.present() || row.Since > 0 && k.has(row.Since) })
}

// An objectUse sums up the catalog rows that refer to one object.
type objectUse struct {
	where string   // the object's kind and name, for errors
	last  uint64   // its highest sequence number
	roots []uint64 // its sequence numbers at kept versions
	live  bool     // whether any kept version has it
}

type objectUses map[uint64]*objectUse

func (all objectUses) add(k *keptSet, name string, rows []catalogRange) {
	for _, row := range rows {
		if !row.present() || row.Expired {
			continue
		}
		use := all[row.Object]
		if use == nil {
			use = &objectUse{where: describe(name, row.Kind)}
			all[row.Object] = use
		}
		use.last = max(use.last, row.Seq)
		if k.hasAny(row.Since, row.end) {
			use.live, use.roots = true, append(use.roots, row.Seq)
		}
	}
}

// extendToRetired raises last to the end of a removed object's log. The catalog no longer shows that end if an
// earlier gc was interrupted after pruning.
func (use *objectUse) extendToRetired(tx *bolt.Tx, object uint64) error {
	v := tableRetired.in(tx).Get(key(object))
	if v == nil {
		return nil
	}
	var last uint64
	err := tableRetired.decode(key(object), v, &last)
	use.last = max(use.last, last)
	return err
}

// neededSeqs returns the sequence numbers of an object that the kept versions need.
func (db *DB) neededSeqs(ctx context.Context, object uint64, use *objectUse, floor Version) (spans, error) {
	// Every record written after the floor is kept, as history.
	needed, roots, err := db.traceRecentLog(ctx, object, use, floor)
	if err != nil {
		return nil, err
	}

	// Each root needs the chain of records back to its manifest. The newest go first, since their chains often
	// include the older roots.
	slices.Sort(roots)
	for _, root := range slices.Backward(roots) {
		if needed.has(root) {
			continue
		}
		err := db.viewOf(use.where, func(tx *bolt.Tx) error {
			c, err := db.loadContent(tx, object, root, nil)
			if err != nil {
				return err
			}
			needed = needed.with(c.spans...)
			return ctx.Err()
		})
		if err != nil {
			return nil, err
		}
	}
	return needed, nil
}

// traceRecentLog walks an object's log backwards over the records of versions after floor, and returns their sequence
// numbers. It also returns the roots: the states that kept versions have, and those that the records build on.
func (db *DB) traceRecentLog(ctx context.Context, object uint64, use *objectUse, floor Version) (recent spans, roots []uint64, err error) {
	roots = slices.Clone(use.roots)
	seq := use.last
	for done := false; !done && err == nil; {
		err = db.viewOf(use.where, func(tx *bolt.Tx) error {
			gaps, err := gapsOf(tx, object)
			if err != nil {
				return err
			}
			for range rowsPerView {
				done = seq == 0 || gaps.has(seq)
				if done {
					return nil
				}
				run, err := findRun(tx, object, seq)
				done = err != nil || run.version <= floor
				if done {
					return err
				}
				if n := len(roots); n > len(use.roots) && roots[n-1] == seq {
					roots = roots[:n-1] // this run is kept whole, so its own parent takes over as the root
				}
				recent = spans{{run.first, use.last}}
				seq = run.first - 1
				if !gaps.has(run.parent) {
					roots = append(roots, run.parent)
				}
			}
			return ctx.Err()
		})
	}
	return recent, roots, err
}

// An entryRow is a row of an object's log, or one of its manifests.
type entryRow struct {
	table   table
	span            // the sequence numbers that it covers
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

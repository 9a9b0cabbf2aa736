package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// sweepStep is how many changes share one write. Other writers commit between those writes.
const sweepStep = 2048

// sweep frees what the discarded versions needed: steps 2 to 4 of the list in gc.go. Each part is durable before the
// next begins.
func (c *collector) sweep() error {
	// Every chunk that exists now is a candidate for deletion, until a row is found that lists it.
	unlisted, err := c.db.publishedChunks(c.ctx)
	if err != nil {
		return err
	}

	// Prune the catalog and the version rows.
	if err := c.runStep(c.pruneCatalog); err != nil {
		return err
	}
	if err := c.runStep(c.deleteVersions); err != nil {
		return err
	}

	// Mark each object's gaps, and delete the rows in them.
	if err := c.runStep(func() error { return c.sweepObjects(unlisted) }); err != nil {
		return err
	}

	// Delete the chunks that are still unlisted.
	if err := c.runStep(func() error { return c.deleteChunks(unlisted) }); err != nil {
		return err
	}

	// Record that the run has finished.
	c.plan(func(w *writer) error {
		w.state.Sweeping = false
		w.put(tableKept, []byte(keyKept), c.kept) // a request with no step would write nothing
		return nil
	})
	return c.flush()
}

// runStep calls step, and writes the changes that it has planned.
func (c *collector) runStep(step func() error) error {
	if err := step(); err != nil {
		return err
	}
	return c.flush()
}

// plan queues a change. The file must be sound once it and all earlier changes are written.
func (c *collector) plan(change func(*writer) error) {
	if !c.dry {
		c.pending = append(c.pending, change)
	}
}

func (c *collector) planRemoval(t table, k, v []byte) {
	k = bytes.Clone(k)
	c.report.Bytes += int64(len(k) + len(v))
	c.plan(func(w *writer) error {
		w.delete(t, k)
		return nil
	})
}

// flush writes the planned changes. It must not be called within a bbolt transaction.
func (c *collector) flush() error {
	pending := c.pending
	c.pending = nil
	for some := range slices.Chunk(pending, sweepStep) {
		err := c.db.write(c.ctx, 0, func(w *writer) error {
			for _, change := range some {
				if err := change(w); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *collector) flushIfFull() error {
	if len(c.pending) < sweepStep {
		return nil
	}
	return c.flush()
}

// catalogRowBytes is about the size of a catalog row, besides its name.
const catalogRowBytes = 40

// pruneCatalog merges the catalog rows that cover no kept version, and then deletes the names that no kept version
// has. On the way it fills c.objects.
func (c *collector) pruneCatalog() error {
	var forgotten []func(*writer) error
	err := c.db.eachName(c.ctx, forever-1, func(name string, rows []catalogRange) error {
		c.objects.add(c.kept, name, rows)
		left := c.kept.prune(rows)
		c.report.Bytes += int64((len(rows) - len(left)) * (len(name) + catalogRowBytes))
		for _, merged := range left {
			n := 1 + slices.IndexFunc(rows, func(row catalogRange) bool { return row.end == merged.end })
			if n > 1 || rows[0] != merged {
				c.planMerge(name, rows[:n], merged)
			}
			rows = rows[n:]
		}
		if c.kept.canForget(left) {
			forgotten = append(forgotten, func(w *writer) error { return deleteName(w, name, left) })
		}
		return c.flushIfFull()
	})
	if err == nil {
		err = c.flush()
	}
	for _, change := range forgotten {
		c.plan(change)
	}
	return err
}

// planMerge plans to replace rows with merged. Each change extends one row over the row before it, so that the
// name's rows cover every version after any write.
func (c *collector) planMerge(name string, rows []catalogRange, merged catalogRange) {
	for i, row := range rows {
		c.plan(func(w *writer) error {
			w.put(tableCatalog, catalogKey(name, row.end), merged.catalogRow)
			if i > 0 {
				w.delete(tableCatalog, catalogKey(name, row.Since))
			}
			return nil
		})
	}
}

// deleteName deletes the catalog rows of a name, unless a commit has used the name again.
func deleteName(w *writer, name string, rows []catalogRange) error {
	if head, err := lookup(w.tx, name, w.state.Head); err != nil || head != rows[len(rows)-1].catalogRow {
		return err
	}
	for _, row := range rows {
		w.delete(tableCatalog, catalogKey(name, row.end))
	}
	w.setHead(name, nameHead{})
	w.state.Names--
	return nil
}

// deleteVersions plans to delete the version rows that cover no kept version.
func (c *collector) deleteVersions() error {
	return c.db.scanUntil(c.ctx, tableVersions, key(uint64(c.kept.Floor)), func(_ *bolt.Tx, k, v []byte) error {
		last := Version(number(k, 0))
		if c.kept.has(last) {
			return nil
		}
		var row versionRow
		_ = tableVersions.decode(k, v, &row) // a damaged row can go too
		if !c.kept.hasAny(row.first(last), last) {
			c.planRemoval(tableVersions, k, v)
		}
		return nil
	})
}

// sweepObjects deletes the manifests and log rows that nothing needs. It removes from unlisted the chunks that the
// remaining rows list.
func (c *collector) sweepObjects(unlisted map[uint64]Chunk) error {
	objects, err := c.db.storedObjects(c.ctx)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(objects, 256) {
		gaps, err := c.widenGaps(some)
		if err != nil {
			return err
		}
		for _, object := range some {
			if err := c.sweepObject(object, gaps[object], unlisted); err != nil {
				return err
			}
		}
	}
	return nil
}

// widenGaps decides which sequence numbers of some objects are discarded, stores those gaps, and returns them.
func (c *collector) widenGaps(objects []uint64) (map[uint64]spans, error) {
	db := c.db

	// Trace what the kept versions need. This is the slow part, and holds no lock.
	needed := map[uint64]spans{}
	for _, object := range objects {
		if use := c.objects[object]; use != nil && use.live {
			err := db.viewOf(use.where, func(tx *bolt.Tx) error { return use.extendToRetired(tx, object) })
			if err == nil {
				needed[object], err = db.neededSeqs(c.ctx, object, use, c.kept.Floor)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if err := c.flush(); err != nil {
		return nil, err
	}

	// Add what snapshots have pinned, and store the rest as gaps. Nothing may be loaded in between.
	db.loading.Lock()
	defer db.loading.Unlock()
	all := map[uint64]spans{}
	err := db.view(func(tx *bolt.Tx) error {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.contents = contentCache{}
		for _, object := range objects {
			old, err := gapsOf(tx, object)
			if err != nil {
				return err
			}
			all[object] = c.planGaps(object, old, needed[object])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, c.flush()
}

// planGaps returns an object's new gaps, and plans to store them if they have changed. The caller holds db.mu.
func (c *collector) planGaps(object uint64, old, needed spans) spans {
	if object > c.lastObject {
		return old
	}
	gaps := allSeqs
	if use := c.objects[object]; use != nil && use.live {
		unneeded := needed.with(c.pins[object]...).missing(use.last)
		gaps = old.with(unneeded...)
	}
	if !slices.Equal(gaps, old) {
		c.plan(func(w *writer) error {
			w.put(tableGaps, key(object), gaps.row())
			return nil
		})
	}
	return gaps
}

// sweepObject plans to delete an object's rows that lie wholly in its gaps.
func (c *collector) sweepObject(object uint64, gaps spans, unlisted map[uint64]Chunk) error {
	// Objects are found by their manifests. So when a whole object goes, one manifest is deleted last, and an
	// interrupted run can still find the rest.
	var last []byte
	err := c.db.eachEntryRow(c.ctx, object, gaps, func(row entryRow, k, v []byte) error {
		switch {
		case !gaps.covers(row.lo, row.hi):
			row.content.eachChunk(func(chunk Chunk) { delete(unlisted, chunk.id) })
		case last == nil && row.table == tableManifests && slices.Equal(gaps, allSeqs):
			last = bytes.Clone(k)
			c.report.Bytes += int64(len(k) + len(v))
		default:
			c.planRemoval(row.table, k, v)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if last != nil {
		c.plan(func(w *writer) error {
			w.delete(tableManifests, last)
			w.delete(tableGaps, key(object))
			w.delete(tableRetired, key(object))
			return nil
		})
	}
	return c.flushIfFull()
}

// deleteChunks plans to delete the unlisted chunks, except any that a commit lists in the meantime.
func (c *collector) deleteChunks(unlisted map[uint64]Chunk) error {
	db := c.db
	for _, id := range slices.Sorted(maps.Keys(unlisted)) {
		chunk := unlisted[id]
		c.report.Chunks++
		c.report.Bytes += chunk.size
		c.plan(func(w *writer) error {
			db.mu.Lock()
			defer db.mu.Unlock()
			if !c.listed[id] {
				delete(db.mappedChunks, id)
				w.freeChunk(chunk)
			}
			return nil
		})
	}
	return nil
}

// storedObjects lists the objects that have a manifest.
func (db *DB) storedObjects(ctx context.Context) (objects []uint64, err error) {
	for next, more := uint64(0), true; more && err == nil; {
		err = db.view(func(tx *bolt.Tx) error {
			cursor := tableManifests.in(tx).Cursor()
			for range rowsPerView {
				k, _ := cursor.Seek(key(next))
				if more = k != nil; !more {
					break
				}
				if len(k) != 16 || number(k, 0) < next || number(k, 0)+1 == 0 {
					return inconsistent("%s: keys are out of order near %.48x", tableManifests, k)
				}
				objects = append(objects, number(k, 0))
				next = number(k, 0) + 1
			}
			return ctx.Err()
		})
	}
	return objects, err
}

// publishedChunks lists the chunks that are not staged, by id.
func (db *DB) publishedChunks(ctx context.Context) (map[uint64]Chunk, error) {
	chunks := map[uint64]Chunk{}
	for t, size := range map[table]int64{tableSmallChunks: 1, tableChunks: pageSize} {
		err := db.scan(ctx, t, nil, func(tx *bolt.Tx, k, _ []byte) error {
			c := Chunk{id: number(k, 0), size: size} // the size is a stand-in that selects the table
			v := c.stored(tx)
			if len(v) >= 8 {
				c.size = int64(binary.LittleEndian.Uint64(v[len(v)-8:]))
			}
			if c.size < 1 || c.size > maxChunkBytes || !c.isValueSize(int64(len(v))) || c.inPlace() != (t == tableChunks) {
				return inconsistent("chunk %d ends with a wrong size", c.id)
			}
			if !c.isStaged(tx) {
				chunks[c.id] = c
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return chunks, nil
}

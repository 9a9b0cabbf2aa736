package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// sweepStep is how many changes share a write, between which others commit.
const sweepStep = 2048

func (c *collection) sweep() error {
	unlisted, err := c.db.publishedChunks(c.ctx)
	if err != nil {
		return err
	}
	for _, step := range []func() error{
		c.pruneCatalog, c.deleteVersions,
		func() error { return c.sweepObjects(unlisted) },
		func() error { return c.deleteChunks(unlisted) },
	} {
		if err := step(); err != nil {
			return err
		}
		if err := c.flush(); err != nil {
			return err
		}
	}
	c.plan(func(w *writer) error {
		w.state.Sweeping = false
		w.put(tableKept, []byte(keyKept), c.kept) // a write must have a step
		return nil
	})
	return c.flush()
}

// plan queues a change, which must leave the file sound given those before it.
func (c *collection) plan(change func(*writer) error) {
	if !c.dry {
		c.pending = append(c.pending, change)
	}
}

func (c *collection) planRemoval(t table, k, v []byte) {
	k = bytes.Clone(k)
	c.report.Bytes += int64(len(k) + len(v))
	c.plan(func(w *writer) error {
		w.delete(t, k)
		return nil
	})
}

// flush must not be called within a bbolt transaction.
func (c *collection) flush() error {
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

func (c *collection) flushIfFull() error {
	if len(c.pending) < sweepStep {
		return nil
	}
	return c.flush()
}

// catalogRowBytes is about the size of a catalog row, besides its name.
const catalogRowBytes = 40

func (c *collection) pruneCatalog() error {
	var forgotten []func(*writer) error
	err := c.db.eachName(c.ctx, forever-1, func(name string, rows []endedRow) error {
		c.objects.add(c.kept, name, rows)
		left := c.kept.prune(rows)
		c.report.Bytes += int64((len(rows) - len(left)) * (len(name) + catalogRowBytes))
		for _, merged := range left {
			n := 1 + slices.IndexFunc(rows, func(row endedRow) bool { return row.end == merged.end })
			if n > 1 || rows[0] != merged {
				c.planMerge(name, rows[:n], merged)
			}
			rows = rows[n:]
		}
		if c.kept.forgets(left) {
			forgotten = append(forgotten, func(w *writer) error { return forget(w, name, left) })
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

// planMerge lets each row take in the one before it, so that none is ever missing.
func (c *collection) planMerge(name string, rows []endedRow, merged endedRow) {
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

// forget deletes the rows of a name, unless it has been used again.
func forget(w *writer, name string, rows []endedRow) error {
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

func (c *collection) deleteVersions() error {
	return c.db.scanUntil(c.ctx, tableVersions, key(uint64(c.kept.Floor)), func(_ *bolt.Tx, k, v []byte) error {
		last := Version(number(k, 0))
		if c.kept.has(last) {
			return nil
		}
		var row versionRow
		_ = tableVersions.unseal(k, v, &row) // a damaged row can go too
		if !c.kept.hasAny(row.first(last), last) {
			c.planRemoval(tableVersions, k, v)
		}
		return nil
	})
}

// sweepObjects deletes the rows that nothing needs, and takes the chunks that the
// others list out of unlisted.
func (c *collection) sweepObjects(unlisted map[uint64]Chunk) error {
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

// widenGaps settles, and stores, what is discarded of some objects.
func (c *collection) widenGaps(objects []uint64) (map[uint64]spans, error) {
	db, needed := c.db, map[uint64]spans{}
	for _, object := range objects {
		if l := c.objects[object]; l != nil && l.live {
			err := db.viewOf(l.where, func(tx *bolt.Tx) error { return l.reachRetired(tx, object) })
			if err == nil {
				needed[object], err = db.trace(c.ctx, object, l, c.kept.Floor)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if err := c.flush(); err != nil {
		return nil, err
	}
	// Nothing may be loaded between reading the pins and storing the gaps.
	db.loading.Lock()
	defer db.loading.Unlock()
	all := map[uint64]spans{}
	err := db.view(func(tx *bolt.Tx) error {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.recent = recents{}
		for _, object := range objects {
			old, err := gapsOf(tx, object)
			if err != nil || object > c.lastObject {
				all[object] = old
				if err != nil {
					return err
				}
				continue
			}
			gaps := everything
			if l := c.objects[object]; l != nil && l.live {
				gaps = old.with(needed[object].with(c.pins[object]...).missing(l.last)...)
			}
			all[object] = gaps
			if !slices.Equal(gaps, old) {
				c.plan(func(w *writer) error {
					w.put(tableGaps, key(object), gaps.row())
					return nil
				})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, c.flush()
}

func (c *collection) sweepObject(object uint64, gaps spans, unlisted map[uint64]Chunk) error {
	var last []byte // the key of the manifest that is deleted last
	err := c.db.eachEntryRow(c.ctx, object, gaps, func(row entryRow, k, v []byte) error {
		switch {
		case !gaps.covers(row.lo, row.hi):
			row.content.eachChunk(func(chunk Chunk) { delete(unlisted, chunk.id) })
		case last == nil && row.table == tableManifests && slices.Equal(gaps, everything):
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
	if last != nil { // until then, the next run can find the object by it
		c.plan(func(w *writer) error {
			w.delete(tableManifests, last)
			w.delete(tableGaps, key(object))
			w.delete(tableRetired, key(object))
			return nil
		})
	}
	return c.flushIfFull()
}

func (c *collection) deleteChunks(unlisted map[uint64]Chunk) error {
	db := c.db
	for _, id := range slices.Sorted(maps.Keys(unlisted)) {
		chunk := unlisted[id]
		c.report.Chunks++
		c.report.Bytes += chunk.size
		c.plan(func(w *writer) error {
			db.mu.Lock()
			defer db.mu.Unlock()
			if !c.listed[id] {
				delete(db.held, id)
				w.deleteChunk(chunk)
			}
			return nil
		})
	}
	return nil
}

// storedObjects lists those that have a manifest.
func (db *DB) storedObjects(ctx context.Context) (objects []uint64, err error) {
	for next, more := uint64(0), true; more && err == nil; {
		err = db.view(func(tx *bolt.Tx) error {
			cursor := tableManifests.in(tx).Cursor()
			for range 512 {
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
	for t, size := range map[table]int64{tableScraps: 1, tableChunks: pageSize} {
		err := db.scan(ctx, t, nil, func(tx *bolt.Tx, k, _ []byte) error {
			c := Chunk{id: number(k, 0), size: size} // enough to find it by
			v := c.stored(tx)
			if len(v) >= 8 {
				c.size = int64(binary.LittleEndian.Uint64(v[len(v)-8:]))
			}
			if c.size < 1 || c.size > maxChunkBytes || c.valueSize() != int64(len(v)) || c.inPlace() != (t == tableChunks) {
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

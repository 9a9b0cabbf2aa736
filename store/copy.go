package store

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/engine/retrykey"
)

// A copier writes the kept versions up to some head into a new file, and verifies all that it copies. It reads in
// brief transactions, so commits may go on. Its caller holds the maintenance lock, at least until the rows are copied.
type copier struct {
	db        *DB
	ctx       context.Context
	state     state // of the copy
	kept      *keptSet
	tags      []Tag
	reserved  map[string]int64
	receipts  []Receipt
	bookmarks map[string][]byte
	// dropUnneeded leaves out the sequence numbers that the kept versions do not need.
	dropUnneeded bool
	// names, unless nil, has the only names to copy. live then counts their objects at each kept version.
	names  map[string]bool
	live   map[Version]uint64
	staged []Chunk // to copy as staged
	// emit, unless nil, takes the rows in place of a new file.
	emit func(t table, k, v []byte) error

	// journal is set for a compaction, during which chunks may be deleted.
	journal *journal

	file     *os.File
	to       *bolt.DB
	batch    *bolt.Tx
	bytes    int     // in batch
	uncached []Chunk // the chunks in batch that are not to stay in the page cache
	objects  objectUses
	current  map[uint64]bool // the objects at the head
	chunks   map[uint64]Chunk
}

func (c *copier) start() {
	c.objects, c.current, c.chunks = objectUses{}, map[uint64]bool{}, map[uint64]Chunk{}
}

// writeTo fills an empty file durably, and closes it.
func (c *copier) writeTo(f *os.File, steps []func() error) (err error) {
	if c.to, err = newBolt(f); err != nil {
		return err
	}
	defer func() {
		c.rollback()
		err = errors.Join(err, closeBolt(c.to))
	}()
	c.file = f
	c.to.NoGrowSync = true // nobody sees the file before the sync below
	c.start()
	if c.batch, err = c.to.Begin(true); err != nil {
		return err
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	size := c.batch.Size()
	if err := f.Truncate(size); err != nil { // bbolt grows a file in large steps
		return err
	}
	return f.Sync()
}

// countWritten adds n bytes to the batch's size, and commits the batch if it is full.
func (c *copier) countWritten(n int) error {
	c.bytes += n + entryOverhead
	if c.journal != nil {
		c.journal.repay(n + entryOverhead)
	}
	if c.bytes < stageBytes {
		return nil
	}
	return c.commit()
}

// commit makes the batch durable, and starts another. One sync of the whole copy would hold up the syncs of commits.
func (c *copier) commit() (err error) {
	for _, t := range tables {
		t.in(c.batch).FillPercent = 1
	}
	c.to.AllocSize = growthStep(c.batch)
	if c.bytes >= stageBytes/4 {
		stop := writeBehind(c.file)
		defer stop()
	}
	if err := c.batch.Commit(); err != nil {
		return err
	}
	if c.batch, err = c.to.Begin(true); err != nil {
		return err
	}
	for _, chunk := range c.uncached {
		evict(c.file, c.batch, chunk.stored(c.batch))
	}
	c.bytes, c.uncached = 0, c.uncached[:0]
	return nil
}

// rollback ends the batch, if there is one, without writing it.
func (c *copier) rollback() {
	if c.batch != nil {
		_ = c.batch.Rollback() // a failed commit has ended it already
	}
}

func (c *copier) put(t table, k []byte, row any) error {
	v, err := t.encode(k, row)
	if err != nil {
		return err
	}
	return c.putEncoded(t, k, v)
}

func (c *copier) putEncoded(t table, k, v []byte) error {
	if c.emit != nil {
		return c.emit(t, k, v)
	}
	if err := t.putEncoded(c.batch, bytes.Clone(k), bytes.Clone(v)); err != nil {
		return err
	}
	return c.countWritten(len(k) + len(v))
}

// narrow restricts the copy to some versions and their tags, and to some names unless those are empty.
func (c *copier) narrow(versions []Version, names []string) error {
	versions = slices.Compact(slices.Sorted(slices.Values(versions)))
	for _, v := range versions {
		if err := c.db.checkVersion(v, c.state.Head); err != nil {
			return err
		}
	}
	c.state.Head = versions[len(versions)-1]
	c.tags = slices.DeleteFunc(c.tags, func(t Tag) bool { return !slices.Contains(versions, t.Version) })
	c.kept = &keptSet{Floor: c.state.Head, Spared: slices.DeleteFunc(versions, func(v Version) bool { return v == 0 || v == c.state.Head })}
	c.dropUnneeded, c.bookmarks = true, nil
	if len(names) > 0 {
		c.names, c.live = map[string]bool{}, map[Version]uint64{}
		for _, name := range names {
			c.names[name] = true
		}
		maps.DeleteFunc(c.reserved, func(name string, _ int64) bool { return !c.names[name] })
	}
	return nil
}

// checkNarrowed refuses a name that has expired at one of the chosen versions, and counts it where it is present.
func (c *copier) checkNarrowed(name string, rows []catalogRange) error {
	for _, row := range rows {
		for v := c.kept.atOrAfter(max(row.Since, 1)); row.present() && v < row.end && v <= c.state.Head; v = c.kept.atOrAfter(v + 1) {
			if err := c.db.checkNotExpired(name, row.catalogRow, v); err != nil {
				return err
			}
			if c.live != nil {
				c.live[v]++
			}
		}
	}
	return nil
}

func (c *copier) catalog() error {
	c.state.Names, c.state.Live = 0, 0
	return c.db.eachName(c.ctx, c.state.Head, func(name string, rows []catalogRange) error {
		if c.names != nil && !c.names[name] {
			return nil
		}
		if c.dropUnneeded {
			if err := c.checkNarrowed(name, rows); err != nil {
				return err
			}
		}
		c.objects.add(c.kept, name, rows)
		rows = c.kept.prune(rows)
		if c.kept.canForget(rows) {
			return nil
		}
		c.state.Names++
		if rows[len(rows)-1].present() {
			c.current[rows[len(rows)-1].Object] = true
			c.state.Live++
		}
		for _, row := range rows {
			if err := c.put(tableCatalog, catalogKey(name, row.end), row.catalogRow); err != nil {
				return err
			}
		}
		return nil
	})
}

func (c *copier) versions() error {
	for v := c.kept.atOrAfter(1); v <= c.state.Head; {
		err := c.db.view(func(tx *bolt.Tx) error {
			for i := 0; i < rowsPerView && v <= c.state.Head; i, v = i+1, c.kept.atOrAfter(v+1) {
				last, row, err := versionRowOf(tx, v)
				if err != nil {
					return err
				}
				if c.names == nil {
					v = last
				} else {
					row.Changes = slices.DeleteFunc(row.Changes, func(change changeRow) bool { return !c.names[change.Name] })
					row.From, row.Live = 0, c.live[v]
				}
				if err := c.put(tableVersions, key(uint64(v)), row); err != nil {
					return err
				}
			}
			return c.ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) entries() error {
	for _, object := range slices.Sorted(maps.Keys(c.objects)) {
		if use := c.objects[object]; use.live {
			if err := c.object(object, use); err != nil {
				return err
			}
		}
	}
	return nil
}

// object copies one object's log and manifests, checks that no record is missing, and notes the chunks that they
// list.
func (c *copier) object(object uint64, use *objectUse) error {
	gaps, err := c.db.gaps(object)
	if err == nil && c.dropUnneeded {
		var needed spans
		needed, err = c.db.neededSeqs(c.ctx, object, use, c.kept.Floor)
		gaps = needed.missing(use.last).with(gaps.upTo(use.last)...)
	}
	if err != nil {
		return err
	}
	last, present := use.last, gaps
	if len(gaps) > 0 {
		last = max(last, gaps[len(gaps)-1].hi)
	}
	err = c.db.eachEntryRow(c.ctx, object, gaps, func(row entryRow, k, v []byte) error {
		if row.version > c.state.Head || row.table == tableManifests && row.hi > last || gaps.covers(row.lo, row.hi) {
			return nil
		}
		if row.table == tableLogs || row.hi == 0 {
			last, present = max(last, row.hi), present.with(row.span)
		}
		row.content.eachChunk(func(chunk Chunk) { c.chunks[chunk.id] = chunk })
		return c.putEncoded(row.table, k, v)
	})
	if lost := present.missing(last); err == nil && len(lost) > 0 {
		err = asDamage(inconsistent("record %d is missing", lost[0].lo), c.db.path, use.where)
	}
	if err == nil && len(gaps) > 0 {
		err = c.db.viewOf(use.where, func(tx *bolt.Tx) error { return c.db.confirmGaps(tx, object, gaps, last) })
	}
	if err == nil && len(gaps) > 0 {
		err = c.put(tableGaps, key(object), gaps.row())
	}
	if err == nil && !c.current[object] {
		err = c.put(tableRetired, key(object), last)
	}
	return err
}

func (c *copier) copyChunks() error {
	for _, chunk := range c.staged {
		c.chunks[chunk.id] = chunk
		if err := c.put(tableStaging, key(chunk.id), chunk.size); err != nil {
			return err
		}
	}
	for _, id := range slices.Sorted(maps.Keys(c.chunks)) {
		if err := c.copyChunk(c.chunks[id]); err != nil {
			return err
		}
	}
	return nil
}

// copyChunk verifies a chunk and adds it to the batch, unless a commit has deleted it.
func (c *copier) copyChunk(chunk Chunk) error {
	if err := c.ctx.Err(); err != nil {
		return err
	}
	cached, restoreCache := c.db.noteCache(chunk)
	var value []byte
	err := c.db.verifyChunk(chunk, func(v *chunkValue) { value = v.appendRewritten(nil) })
	restoreCache()

	// The pages of a deleted chunk may have been reused while they were read, so ask only now.
	if c.journal != nil {
		if err != nil { // a commit can be seen before it reaches the journal, so wait for the one under way
			_ = c.db.viewDurable(func(*bolt.Tx) error { return nil })
		}
		if c.journal.hasDeleted(chunk) {
			return nil
		}
	}
	if err != nil {
		return err
	}
	if !cached {
		c.uncached = append(c.uncached, chunk)
	}
	if err := chunk.store(c.batch, value); err != nil {
		return err
	}
	return c.countWritten(len(value))
}

func (c *copier) finish() error {
	if c.journal == nil || c.state.ID == 0 {
		c.state.ID = newFileID()
	}
	if err := c.smallTables(); err != nil {
		return err
	}
	return c.commitState()
}

// smallTables copies the rows that belong to no version, and counts them in the state.
func (c *copier) smallTables() error {
	for id := range c.chunks { // a fold since the copy began may have added some
		c.state.LastChunk = max(c.state.LastChunk, id)
	}
	c.state.Tags = uint64(len(c.tags))
	c.state.Sweeping = false
	for _, tag := range c.tags {
		if err := c.put(tableTags, []byte(tag.Name), tag.row()); err != nil {
			return err
		}
	}
	c.receipts = slices.DeleteFunc(c.receipts, func(r Receipt) bool { return r.Version > c.state.Head })
	c.state.Retries = uint64(len(c.receipts))
	for _, r := range c.receipts {
		if err := c.put(tableRetries, []byte(retrykey.Slot(r.Key)), r); err != nil {
			return err
		}
	}
	c.state.Residents = uint64(len(c.reserved))
	for _, name := range slices.Sorted(maps.Keys(c.reserved)) {
		if err := c.put(tableResidents, []byte(name), c.reserved[name]); err != nil {
			return err
		}
	}
	for k, v := range c.bookmarks {
		if err := c.putEncoded(tableKept, []byte(k), v); err != nil {
			return err
		}
	}
	return c.put(tableKept, []byte(keyKept), c.kept)
}

// commitState commits the state twice, so that the older meta page, bbolt's fallback, is whole too.
func (c *copier) commitState() error {
	for range 2 {
		if err := putState(c.batch, &c.state); err != nil {
			return err
		}
		if err := c.commit(); err != nil {
			return err
		}
	}
	return nil
}

// newCopier plans a copy of all that is kept now. With a journal it is to replace the file, so it also has the
// file's id and staged chunks.
func (db *DB) newCopier(ctx context.Context, journal *journal) (*copier, error) {
	c := &copier{db: db, ctx: ctx, journal: journal, kept: db.kept.Load()}
	err := db.viewDurable(func(tx *bolt.Tx) (err error) {
		if c.state, err = stateOf(tx); err == nil {
			c.tags, err = allTags(tx, c.state)
		}
		if err == nil {
			c.reserved, err = allResidents(tx, c.state)
		}
		if err == nil {
			c.receipts, err = allReceipts(tx)
		}
		if err == nil {
			c.bookmarks, err = allBookmarks(tx)
		}
		if err == nil && journal != nil {
			c.staged, err = allStaged(tx)
		}
		return err
	})
	return c, err
}

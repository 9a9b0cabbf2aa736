package store

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/mapped"
)

// A Report is the result of DB.Check.
type Report struct {
	Version    Version // the newest that was checked
	Chunks     int
	ChunkBytes int64
	// Problems describes the damage found, up to 100 places.
	Problems []string
	// Lost has the objects and versions that it has taken.
	Lost []Loss
}

const maxProblems = 100

// Check reads the whole file: bbolt's pages, every checksum, and the references
// of every version. If it finds damage it returns ErrDamaged with the report.
// Writers may go on meanwhile.
func (db *DB) Check(ctx context.Context) (Report, error) {
	done, err := db.maintain(ctx)
	if err != nil {
		return Report{}, err
	}
	defer done()
	c := &checker{
		db: db, ctx: ctx, kept: db.kept.Load(), report: Report{Version: db.Head()},
		objects: map[uint64]*checkedObject{}, chunks: map[uint64]*checkedChunk{}, expired: map[string]spans{},
	}
	// The other steps go through bbolt, which cannot be trusted on broken pages.
	err = db.withPages(c.pages)
	if err == nil {
		for _, step := range []func() error{c.gaps, c.catalog, c.versions, c.tags, c.residents, c.receipts, c.listChunks, c.entries, c.verifyChunks} {
			if err := c.note("", step()); err != nil {
				return c.report, err
			}
		}
	}
	if err := c.note("", err); err != nil {
		return c.report, err
	}
	if len(c.report.Problems) > 0 {
		err := db.withWreck(ctx, func(w *wreck) error {
			c.report.Version, c.report.Lost = w.state.Head, w.lost
			for _, note := range w.notes {
				if !slices.Contains(c.report.Problems, note) {
					c.report.Problems = append(c.report.Problems, note)
				}
			}
			return nil
		})
		if err := c.note("", err); err != nil {
			return c.report, err
		}
		return c.report, errs.New(ErrDamaged, "%s is damaged: %s", db.path, c.report.Problems[0])
	}
	return c.report, nil
}

type checker struct {
	db      *DB
	ctx     context.Context
	kept    *keptSet
	report  Report
	objects map[uint64]*checkedObject
	chunks  map[uint64]*checkedChunk
	expired map[string]spans // versions, by name
	changes int              // catalog rows that start at a checked version
}

type checkedObject struct {
	name     string
	where    string
	needed   uint64 // the highest sequence number in the catalog
	logged   uint64 // and in the log
	manifest bool   // at sequence number 0
	gaps     spans
}

type checkedChunk struct {
	size  int64  // as its entries give it
	owner string // the first object that lists it
}

// note records err if it is damage, and returns it if it is anything else.
func (c *checker) note(where string, err error) error {
	var cause mapped.Inconsistent
	if !errors.As(err, &cause) {
		return err
	}
	if where != "" {
		cause = mapped.Inconsistent(where+": ") + cause
	}
	if len(c.report.Problems) < maxProblems {
		c.report.Problems = append(c.report.Problems, string(cause))
	}
	return nil
}

func (c *checker) problem(where, format string, args ...any) {
	_ = c.note(where, inconsistent(format, args...))
}

// each visits a table's rows, and goes on past those that are damaged.
func (c *checker) each(t table, fn func(tx *bolt.Tx, k, v []byte) error) error {
	return c.db.scan(c.ctx, t, nil, func(tx *bolt.Tx, k, v []byte) error { return c.note("", fn(tx, k, v)) })
}

func (c *checker) pages(r *pageReader) error {
	for i, m := range r.metas {
		if !m.valid {
			c.problem("", "meta page %d is invalid", i)
		}
	}
	return r.check(c.ctx)
}

func (c *checker) catalog() error {
	last, lastEnd := "", forever
	finish := func() {
		if lastEnd != forever {
			c.problem("", "the catalog has lost %q from version %d", last, lastEnd)
		}
	}
	err := c.each(tableCatalog, func(_ *bolt.Tx, k, v []byte) error {
		name, end, row, err := readCatalogRow(k, v)
		if err != nil {
			return err
		}
		if name != last {
			finish()
			last, lastEnd = name, 0
		}
		if row.Since != lastEnd || end <= row.Since {
			c.problem("", "the catalog has lost %q from version %d", name, lastEnd)
		}
		lastEnd = end
		if row.Since > c.report.Version || !c.kept.hasAny(row.Since, end) {
			return nil
		}
		if row.Gone {
			c.problem("", "the catalog has lost %q at version %d", name, c.kept.atOrAfter(row.Since))
		}
		if row.Expired {
			c.expired[name] = append(c.expired[name], span{uint64(row.Since), uint64(end - 1)})
			return nil
		}
		if row.Since > 0 && c.kept.has(row.Since) {
			c.changes++
		}
		if row.present() {
			o := c.object(row.Object)
			o.name, o.where, o.needed = name, describe(name, row.Kind), max(o.needed, row.Seq)
			if o.gaps.has(row.Seq) {
				c.problem(o.where, "it was discarded at version %d, which is kept", c.kept.atOrAfter(row.Since))
			}
		}
		return nil
	})
	finish()
	if err != nil {
		return err
	}
	err = c.db.view(func(tx *bolt.Tx) error {
		_, err := allNames(tx)
		return err
	})
	if err := c.note("", err); err != nil {
		return err
	}
	return c.each(tableRetired, func(_ *bolt.Tx, k, v []byte) error { return tableRetired.unseal(k, v, new(uint64)) })
}

func (c *checker) object(id uint64) *checkedObject {
	if c.objects[id] == nil {
		c.objects[id] = &checkedObject{where: fmt.Sprintf("object %d", id)}
	}
	return c.objects[id]
}

func (c *checker) versions() error {
	var found int64
	changes := 0
	err := c.each(tableVersions, func(_ *bolt.Tx, k, v []byte) error {
		var row versionRow
		if err := tableVersions.unseal(k, v, &row); err != nil {
			return err
		}
		last := Version(number(k, 0))
		if last > c.report.Version {
			return nil
		}
		found += c.kept.countWithin(row.first(last), last)
		for _, change := range row.Changes {
			if c.kept.has(last) && !c.expired[change.Name].has(uint64(last)) {
				changes++
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case found != c.kept.count(c.report.Version):
		return inconsistent("%d of %d versions are readable", found, c.kept.count(c.report.Version))
	case changes != c.changes:
		return inconsistent("the versions list %d changes, but the catalog has %d", changes, c.changes)
	}
	return nil
}

func (c *checker) tags() error {
	tags, err := c.db.Tags()
	for _, tag := range tags {
		if c.db.checkVersion(tag.Version, c.db.Head()) != nil {
			c.problem("", "the tag %q names version %d, which does not exist", tag.Name, tag.Version)
		}
		for name, versions := range c.expired {
			if versions.has(uint64(tag.Version)) {
				c.problem("", "the tag %q names version %d, at which %q has expired", tag.Name, tag.Version, name)
			}
		}
	}
	return err
}

func (c *checker) residents() error {
	return c.db.view(func(tx *bolt.Tx) error {
		st, err := stateOf(tx)
		if err == nil {
			_, err = allResidents(tx, st)
		}
		return err
	})
}

func (c *checker) receipts() error {
	return c.each(tableRetries, func(_ *bolt.Tx, k, v []byte) error { return tableRetries.unseal(k, v, new(Receipt)) })
}

func (c *checker) gaps() error {
	return c.each(tableGaps, func(tx *bolt.Tx, k, _ []byte) (err error) {
		c.object(number(k, 0)).gaps, err = gapsOf(tx, number(k, 0))
		return err
	})
}

// listChunks notes the published chunks. It runs before entries, so that a chunk
// which a writer publishes meanwhile is not taken for one that nothing lists.
func (c *checker) listChunks() error {
	if _, err := c.db.stagedChunks(c.ctx); err != nil {
		return err
	}
	for _, t := range []table{tableChunks, tableScraps} {
		err := c.each(t, func(tx *bolt.Tx, k, _ []byte) error {
			if id := number(k, 0); !(Chunk{id: id}).isStaged(tx) {
				c.chunks[id] = &checkedChunk{}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) entries() error {
	// Objects made since the catalog was read are still checked row by row.
	known := slices.DeleteFunc(slices.Sorted(maps.Keys(c.objects)), func(id uint64) bool { return c.objects[id].name == "" })
	err := c.each(tableManifests, func(_ *bolt.Tx, k, v []byte) error {
		o := c.object(number(k, 0))
		seq, manifest, err := readManifest(k, v)
		o.manifest = o.manifest || err == nil && seq == 0
		c.listed(o, content{manifest: manifest})
		return c.note(o.where, err)
	})
	if err != nil {
		return err
	}
	err = c.each(tableLogs, func(_ *bolt.Tx, k, v []byte) error {
		o := c.object(number(k, 0))
		run, err := readLogRun(k, v)
		if err == nil && run.first != o.logged+1 && (run.first <= o.logged || !o.gaps.covers(o.logged+1, run.first-1)) {
			err = inconsistent("record %d is missing", o.logged+1)
		}
		o.logged = number(k, 1)
		c.listed(o, content{log: run.kept(o.gaps)})
		return c.note(o.where, err)
	})
	if err != nil {
		return err
	}
	for _, id := range known {
		o := c.objects[id]
		if !o.manifest && !o.gaps.has(0) {
			c.problem(o.where, "its manifest is missing")
		}
		if o.logged < o.needed {
			c.problem(o.where, "record %d is missing", o.logged+1)
		}
		err := c.db.view(func(tx *bolt.Tx) error {
			if err := c.db.confirmGaps(tx, id, o.gaps, o.logged); err != nil {
				return err
			}
			return confirmRestorable(tx, o.name, id)
		})
		if err := c.note(o.where, err); err != nil {
			return err
		}
	}
	return nil
}

// confirmGaps checks that what follows each gap, up to last, leans on none.
func (db *DB) confirmGaps(tx *bolt.Tx, object uint64, gaps spans, last uint64) error {
	for _, gap := range gaps {
		if gap.hi >= last {
			break
		}
		l, err := db.loadContent(tx, object, gap.hi+1, nil)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(l.spans, gaps.overlaps) {
			return inconsistent("record %d builds on one that was discarded", gap.hi+1)
		}
	}
	return nil
}

// confirmRestorable checks that a rollback can find an object's last sequence number.
func confirmRestorable(tx *bolt.Tx, name string, object uint64) error {
	row, err := lookup(tx, name, forever-1)
	if err != nil || row.Object == object {
		return err
	}
	return tableRetired.get(tx, key(object), new(uint64))
}

func (c *checker) listed(o *checkedObject, entries content) {
	entries.eachChunk(func(chunk Chunk) {
		switch seen := c.chunks[chunk.id]; {
		case seen == nil || seen.owner == "":
			c.chunks[chunk.id] = &checkedChunk{size: chunk.size, owner: o.where}
		case seen.size != chunk.size:
			c.problem(o.where, "chunk %d is listed with two sizes", chunk.id)
		}
	})
}

func (c *checker) verifyChunks() error {
	var st state
	if err := c.db.view(func(tx *bolt.Tx) error { return tableMeta.get(tx, []byte(keyState), &st) }); err != nil {
		return err
	}
	sound := len(c.report.Problems) == 0 && !st.Sweeping
	for _, id := range slices.Sorted(maps.Keys(c.chunks)) {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		seen := c.chunks[id]
		if seen.owner == "" {
			if sound { // otherwise it only echoes the damaged entry that listed it
				c.problem("", "chunk %d belongs to nothing", id)
			}
			continue
		}
		c.report.Chunks++
		c.report.ChunkBytes += seen.size
		if err := c.note(seen.owner, c.db.verifyChunk(Chunk{id: id, size: seen.size}, func([]byte) {})); err != nil {
			return err
		}
	}
	return nil
}

// verifyChunk reads all of a chunk, trusting no earlier verification, and then shows
// its value to use.
func (db *DB) verifyChunk(c Chunk, use func(value []byte)) error {
	var v *chunkValue
	err := db.view(func(tx *bolt.Tx) (err error) {
		v, err = c.find(tx)
		return err
	})
	if err != nil {
		return err
	}
	return db.guard("", func() error {
		if v.inMap {
			mapped.WillNeed(v.value)
		}
		if binary.LittleEndian.Uint64(v.value[len(v.value)-8:]) != uint64(c.size) {
			return inconsistent("chunk %d ends with a wrong size", c.id)
		}
		_, err := v.view(0, c.size)
		if err == nil {
			use(v.value)
		}
		return err
	})
}

package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// A Report is the result of DB.Check.
type Report struct {
	Version    Version // the newest that was checked
	Chunks     int
	ChunkBytes int64
	// Problems describes the damage found, up to 100 places.
	Problems []string
	// Lost lists the objects and versions that the damage has made unreadable.
	Lost []Loss
}

const maxProblems = 100

// Check reads the whole file: bbolt's pages, every checksum, and the references
// of every version. If it finds damage it returns ErrDamaged with the report.
// Writers may go on meanwhile.
func (db *DB) Check(ctx context.Context) (Report, error) { return db.CheckWith(ctx, nil) }

// CheckWith is like Check. It reports as lost what a salvage with the same Verifier would leave out.
func (db *DB) CheckWith(ctx context.Context, verify Verifier) (Report, error) {
	done, err := db.lockMaintenance(ctx)
	if err != nil {
		return Report{}, err
	}
	defer done()
	c := &checker{
		db: db, ctx: ctx, kept: db.kept.Load(), report: Report{Version: db.Head()},
		objects: map[uint64]*checkedObject{}, chunks: map[uint64]*checkedChunk{}, expired: map[string]spans{},
	}
	// Check bbolt's pages first. The other steps go through bbolt, which cannot be trusted on broken pages.
	err = db.withPages(c.pages)
	if err == nil {
		steps := []func() error{
			c.gaps, c.catalog, c.versions, c.tags, c.residents, c.receipts, c.sums, // the history
			c.listChunks, c.entries, c.verifyChunks, // the objects
		}
		for _, step := range steps {
			if err := c.note("", step()); err != nil {
				return c.report, err
			}
		}
	}
	if err := c.note("", err); err != nil {
		return c.report, err
	}

	// If there is damage, find out what a salvage would lose.
	if len(c.report.Problems) > 0 {
		err := db.withRecovery(ctx, verify, func(r *recovery) error {
			c.report.Version, c.report.Lost = r.state.Head, r.lost
			for _, note := range r.notes {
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
	logged   uint64 // the highest in the log
	manifest bool   // whether the manifest at sequence number 0 was found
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
	if len(c.report.Problems) < maxProblems && !slices.Contains(c.report.Problems, string(cause)) {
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
		if row.Discarded {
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
	return c.each(tableRetired, func(_ *bolt.Tx, k, v []byte) error { return tableRetired.decode(k, v, new(uint64)) })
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
		if err := tableVersions.decode(k, v, &row); err != nil {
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
	tags, err := c.db.FindTags(TagFilter{Holds: true})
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
	return c.each(tableRetries, func(_ *bolt.Tx, k, v []byte) error { return tableRetries.decode(k, v, new(Receipt)) })
}

// sums checks the tables' sums again. Open did so too, but a service may have had the file open for a long time.
func (c *checker) sums() error {
	return c.db.view(func(tx *bolt.Tx) error {
		st, err := stateOf(tx)
		if err != nil {
			return err
		}
		for _, t := range summedTables {
			if err := c.note("", t.confirmSum(tx)); err != nil {
				return err
			}
		}
		return confirmState(tx, st)
	})
}

func (c *checker) gaps() error {
	return c.each(tableGaps, func(tx *bolt.Tx, k, _ []byte) (err error) {
		c.object(number(k, 0)).gaps, err = gapsOf(tx, number(k, 0))
		return err
	})
}

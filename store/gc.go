package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// GCOptions say which versions DB.GC keeps. At least one of KeepLast and KeepSince
// must be set, and a version that either keeps is kept.
type GCOptions struct {
	// KeepLast keeps this many of the newest versions.
	KeepLast int
	// KeepSince keeps the first version made at or after this time, and all later.
	KeepSince time.Time
	// DryRun only reports.
	DryRun bool
}

// A GCReport says what DB.GC discarded, or would.
type GCReport struct {
	// Versions counts those discarded, and Kept those left, up to Head.
	Versions, Kept int64
	Head           Version
	// Spared lists the versions outside the scope that a tag, a hold or a snapshot kept,
	// and SparedBy those tags and holds.
	Spared   []Version
	SparedBy []Tag
	// Released counts the weak holds that were deleted, since their versions are outside the scope.
	Released int64
	Chunks   int64
	// Bytes is the size of the chunks and rows freed. Later writes reuse their
	// pages; Compact gives those back to the file system.
	Bytes int64
}

// GC discards the versions outside a scope, and frees what only they needed. It
// always keeps the newest version, tagged ones and those of open snapshots and
// transactions. Weak holds outside the scope are deleted. Reads and commits go on meanwhile. If it fails after discarding
// the versions, the report counts them, and the next call frees their space.
func (db *DB) GC(ctx context.Context, opts GCOptions) (GCReport, error) {
	switch {
	case opts.KeepLast < 0:
		return GCReport{}, errs.New(ErrInvalid, "cannot keep the last %d versions", opts.KeepLast)
	case opts.KeepLast == 0 && opts.KeepSince.IsZero():
		return GCReport{}, errs.New(ErrInvalid, "gc needs a scope: how many versions to keep, or since when")
	case !db.Writable() && !opts.DryRun:
		return GCReport{}, db.errReadOnly()
	}
	done, err := db.maintain(ctx)
	if err != nil {
		return GCReport{}, err
	}
	defer done()
	c := &collection{db: db, ctx: ctx, dry: opts.DryRun, pins: pins{}, listed: map[uint64]bool{}, objects: lineages{}}
	defer func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.collecting = nil
	}()
	from, err := db.scopeStart(ctx, opts)
	if err == nil {
		err = c.discard(from)
	}
	if err != nil {
		return GCReport{}, err
	}
	if err = c.sweep(); err != nil && !c.dry && c.report.Versions > 0 {
		c.report.Chunks, c.report.Bytes = 0, 0
		return c.report, fmt.Errorf("the versions were discarded, but their space is not yet freed; run gc again: %w", err)
	}
	if err != nil {
		return GCReport{}, err
	}
	return c.report, nil
}

// scopeStart returns the oldest version in the scope.
func (db *DB) scopeStart(ctx context.Context, opts GCOptions) (Version, error) {
	kept, from := db.kept.Load(), db.Head()
	if more := int64(opts.KeepLast) - 1; more > 0 {
		if spared := more - int64(from-kept.Floor); spared <= 0 {
			from -= Version(more)
		} else if from = kept.Floor; len(kept.Spared) > 0 {
			from = kept.Spared[max(0, int64(len(kept.Spared))-spared)]
		}
	}
	// The clock may have been set back, so the times are not searched by halves.
	for v, found := kept.atOrAfter(1), opts.KeepSince.IsZero(); !found && v < from; {
		err := db.view(func(tx *bolt.Tx) error {
			for i := 0; i < 512 && v < from; i, v = i+1, kept.atOrAfter(v+1) {
				_, row, err := versionRowOf(tx, v)
				if found = err != nil || !time.Unix(0, row.Time).Before(opts.KeepSince); found {
					from = v
					return err
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return 0, err
		}
	}
	return from, nil
}

// A collection is one run of gc.
//
// It first makes the versions unreadable, in one write. It then prunes the catalog,
// marks the sequence numbers that nothing needs as gaps, deletes the rows in those,
// and deletes the chunks that no row lists. The file is sound after every write.
type collection struct {
	db     *DB
	ctx    context.Context
	dry    bool
	report GCReport

	kept       *keptSet
	lastObject uint64 // later ones are left alone
	objects    lineages
	pending    []func(*writer) error

	// db.mu guards these two. They have what has been in use at any time since the
	// run began: what snapshots loaded, and the chunks that commits listed.
	pins   pins
	listed map[uint64]bool
}

func (c *collection) discard(from Version) error {
	db, old := c.db, c.db.kept.Load()
	var released []Tag
	choose := func(tx *bolt.Tx, st state) error {
		tags, err := allTags(tx, st)
		if err != nil {
			return err
		}
		db.mu.Lock()
		defer db.mu.Unlock()
		held := map[Version]bool{}
		released, c.report.SparedBy = nil, nil
		for _, tag := range tags {
			switch {
			case tag.Version >= from:
			case tag.Weak:
				released = append(released, tag)
			case tag.Version > 0:
				held[tag.Version] = true
				c.report.SparedBy = append(c.report.SparedBy, tag)
			}
		}
		c.report.Released = int64(len(released))
		for s := range db.snapshots {
			held[s.version] = true
			for object, used := range s.pins {
				c.pins[object] = c.pins[object].with(used...)
			}
		}
		c.kept = &keptSet{Floor: max(old.Floor, from)}
		c.report.Spared = slices.DeleteFunc(slices.Sorted(maps.Keys(held)), func(v Version) bool { return v == 0 || v >= from })
		inScope, _ := slices.BinarySearch(old.Spared, from)
		c.kept.Spared = slices.Concat(c.report.Spared, old.Spared[inScope:])
		c.lastObject, c.report.Head = st.LastObject, st.Head
		c.report.Kept = c.kept.count(st.Head)
		c.report.Versions = old.count(st.Head) - c.report.Kept
		if !c.dry {
			db.kept.Store(c.kept) // for the requests that follow in this group, too
			db.collecting = c
		}
		return nil
	}
	if c.dry {
		return db.viewSettled(func(tx *bolt.Tx) error {
			st, err := stateOf(tx)
			if err != nil {
				return err
			}
			return choose(tx, st)
		})
	}
	err := db.write(c.ctx, 0, func(w *writer) error {
		if err := choose(w.tx, w.state); err != nil {
			return err
		}
		db.expiring = nil
		for _, tag := range released {
			w.deleteTag(tag.Name)
		}
		w.put(tableKept, []byte(keyKept), c.kept)
		w.state.Sweeping = true
		return nil
	})
	if err != nil {
		db.kept.Store(old)
	}
	return err
}

// maintain waits for its turn among the jobs that read the whole history or cut
// it, and returns the function that ends that turn.
func (db *DB) maintain(ctx context.Context) (done func(), err error) {
	select {
	case db.maintenance <- struct{}{}:
		return func() { <-db.maintenance }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

package store

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// Garbage collection.
//
// gc runs beside readers and writers, in many small writes, and the file is sound after each of them. A run that is
// interrupted leaves only garbage, which the next run frees. The steps are:
//
//  1. Choose the versions to keep: those in the scope, and those of tags, holds and open snapshots. Store that set
//     in one write. From then on the other versions cannot be read.
//  2. Prune the catalog rows and version rows that cover no kept version.
//  3. Mark. For each object, trace the sequence numbers that kept versions and open snapshots need (gc_trace.go),
//     and store all the others as gaps.
//  4. Sweep. Delete the manifests and log rows that lie in gaps, and then the chunks that no row lists.
//
// Steps 2 to 4 are in gc_sweep.go. Snapshots and commits tell the running collector what they use, so that nothing
// which comes into use during the run is deleted.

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

// GC discards the versions outside a scope, and frees what only they needed. It always keeps the newest version,
// tagged versions, and the versions of open snapshots and transactions. Weak holds outside the scope are deleted.
//
// Reads and commits go on meanwhile. If GC fails after discarding the versions, the report counts them, and the
// next call frees their space.
func (db *DB) GC(ctx context.Context, opts GCOptions) (GCReport, error) {
	switch {
	case opts.KeepLast < 0:
		return GCReport{}, errs.New(ErrInvalid, "cannot keep the last %d versions", opts.KeepLast)
	case opts.KeepLast == 0 && opts.KeepSince.IsZero():
		return GCReport{}, errs.New(ErrInvalid, "gc needs a scope: how many versions to keep, or since when")
	case !db.Writable() && !opts.DryRun:
		return GCReport{}, db.errReadOnly()
	}
	done, err := db.lockMaintenance(ctx)
	if err != nil {
		return GCReport{}, err
	}
	defer done()
	from, err := db.scopeStart(ctx, opts)
	if err != nil {
		return GCReport{}, err
	}
	return db.collect(ctx, from, opts.DryRun)
}

// collect runs gc with the scope that starts at a version. The caller holds the maintenance lock.
func (db *DB) collect(ctx context.Context, from Version, dry bool) (GCReport, error) {
	c := &collector{db: db, ctx: ctx, dry: dry, pins: pins{}, listed: map[uint64]bool{}, objects: objectUses{}}
	defer func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		db.collector = nil
	}()

	// Step 1: make the versions outside the scope unreadable.
	if err := c.discardVersions(from); err != nil {
		return GCReport{}, err
	}

	// Steps 2 to 4: free their space.
	err := c.sweep()
	if err != nil && !c.dry && c.report.Versions > 0 {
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
	kept := db.kept.Load()
	from := db.Head()

	// Count back KeepLast versions. Below the floor only the spared ones are left to count.
	if older := int64(opts.KeepLast) - 1; older > 0 {
		switch belowFloor := older - int64(from-kept.Floor); {
		case belowFloor <= 0:
			from -= Version(older)
		case len(kept.Spared) > 0:
			from = kept.Spared[max(0, int64(len(kept.Spared))-belowFloor)]
		default:
			from = kept.Floor
		}
	}
	if opts.KeepSince.IsZero() {
		return from, nil
	}
	return db.firstVersionSince(ctx, kept, opts.KeepSince, from)
}

// firstVersionSince returns the first kept version before limit that was made at or after a time, or else limit. It
// scans the versions in order, because a binary search would go wrong if the clock was ever set back.
func (db *DB) firstVersionSince(ctx context.Context, kept *keptSet, since time.Time, limit Version) (Version, error) {
	for v := kept.atOrAfter(1); v < limit; {
		err := db.view(func(tx *bolt.Tx) error {
			for i := 0; i < rowsPerView && v < limit; i++ {
				_, row, err := versionRowOf(tx, v)
				if err != nil {
					return err
				}
				if !time.Unix(0, row.Time).Before(since) {
					limit = v // which ends both loops
					return nil
				}
				v = kept.atOrAfter(v + 1)
			}
			return ctx.Err()
		})
		if err != nil {
			return 0, err
		}
	}
	return limit, nil
}

// A collector is one run of gc.
type collector struct {
	db     *DB
	ctx    context.Context
	dry    bool
	report GCReport

	kept       *keptSet
	lastObject uint64 // objects made after the run began are left alone
	objects    objectUses
	pending    []func(*writer) error // planned changes that are not written yet

	// db.mu guards these two. They record what has been in use at any time since the run began: the sequence
	// numbers that snapshots have loaded, and the chunks that commits have listed.
	pins   pins
	listed map[uint64]bool
}

// discardVersions chooses the versions to keep, given the first of the scope, and stores the choice.
func (c *collector) discardVersions(from Version) error {
	db := c.db
	old := db.kept.Load()
	if c.dry {
		return db.viewDurable(func(tx *bolt.Tx) error {
			st, err := stateOf(tx)
			if err != nil {
				return err
			}
			_, err = c.chooseKept(tx, st, old, from)
			return err
		})
	}
	err := db.write(c.ctx, 0, func(w *writer) error {
		released, err := c.chooseKept(w.tx, w.state, old, from)
		if err != nil {
			return err
		}
		db.expiry = nil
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

// chooseKept sets c.kept and the report's counts of versions. It returns the weak holds that must be deleted.
func (c *collector) chooseKept(tx *bolt.Tx, st state, old *keptSet, from Version) (released []Tag, err error) {
	tags, err := allTags(tx, st)
	if err != nil {
		return nil, err
	}

	// Tags and holds spare their versions, unless they are weak.
	spared := map[Version]bool{}
	c.report.SparedBy = nil
	for _, tag := range tags {
		switch {
		case tag.Version >= from: // it is in the scope anyway
		case tag.Weak:
			released = append(released, tag)
		case tag.Version > 0:
			spared[tag.Version] = true
			c.report.SparedBy = append(c.report.SparedBy, tag)
		}
	}
	c.report.Released = int64(len(released))

	// So do open snapshots. db.mu is held until the choice is published, so that none can open in between.
	db := c.db
	db.mu.Lock()
	defer db.mu.Unlock()
	for s := range db.snapshots {
		spared[s.version] = true
		for object, used := range s.pins {
			c.pins[object] = c.pins[object].with(used...)
		}
	}
	c.report.Spared = slices.DeleteFunc(slices.Sorted(maps.Keys(spared)), func(v Version) bool { return v == 0 || v >= from })

	// Versions that an earlier gc spared stay if they are in the scope.
	inScope, _ := slices.BinarySearch(old.Spared, from)
	c.kept = &keptSet{Floor: max(old.Floor, from), Spared: slices.Concat(c.report.Spared, old.Spared[inScope:])}
	c.lastObject = st.LastObject
	c.report.Head = st.Head
	c.report.Kept = c.kept.count(st.Head)
	c.report.Versions = old.count(st.Head) - c.report.Kept

	// Publish the choice before it is durable, since the later requests of this batch must see it too.
	if !c.dry {
		db.kept.Store(c.kept)
		db.collector = c
	}
	return released, nil
}

// lockMaintenance takes the lock of the jobs that read or cut the whole history: gc, expiry, check, inspection,
// backup, and the start and end of a compaction. It returns the function that releases the lock. The memory of
// these jobs follows the number of chunks and of one name's versions, not the size of the data.
func (db *DB) lockMaintenance(ctx context.Context) (done func(), err error) {
	return lock(ctx, db.maintenance)
}

// lock takes a lock that is a channel with room for one. done releases it, and may be called again.
func lock(ctx context.Context, held chan struct{}) (done func(), err error) {
	select {
	case held <- struct{}{}:
		return sync.OnceFunc(func() { <-held }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

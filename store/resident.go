package store

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
)

// A Resident keeps the newest state of one object in memory, and may be ahead of the file. A replay buffer is one.
// Only code that implements a kind needs it.
type Resident interface {
	// Flush makes every write that the resident has accepted durable. It is called before each snapshot,
	// transaction, tag and rollback, so it must be quick when there is nothing to write. It keeps failing until an
	// earlier loss has been reported to the resident's callers.
	Flush(ctx context.Context) error
	// Suspend flushes, and then blocks the resident's callers until Resume. It is called before anything else
	// changes the object. If it fails, the resident is not suspended.
	Suspend(ctx context.Context) error
	// Resume ends a suspension. If stale is set, the resident must drop everything that it has loaded.
	Resume(stale bool)
	// Remap says that the chunks have moved. The resident must drop the arrays that it has mapped, and map them
	// again when it next reads. Their old memory stays valid until it returns.
	Remap()
}

// A ResidentHandle is what a Resident reads and writes its object through. The resident must not run two calls of
// Update or Expire at once, nor call either between Suspend and Resume.
type ResidentHandle struct {
	db       *DB
	name     string
	kind     Kind
	resident Resident
}

// OpenResident returns the resident of a name. The first call makes it with create, and it stays until the file is
// closed.
func (db *DB) OpenResident(name string, kind Kind, create func(*ResidentHandle) Resident) (Resident, error) {
	if !db.Writable() {
		return nil, db.errReadOnly()
	}
	if r := db.residents().find(name, kind); r != nil {
		return r.resident, nil
	}
	s, err := db.openSnapshot(db.Head)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if _, err := s.existing(name, kind); err != nil {
		return nil, err
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	all := db.residents()
	r := all.find(name, kind)
	if r == nil {
		r = &ResidentHandle{db: db, name: name, kind: kind}
		r.resident = create(r)
		all = append(slices.Clone(all), r)
		slices.SortStableFunc(all, func(a, b *ResidentHandle) int { return strings.Compare(a.name, b.name) })
		db.residentList.Store(&all)
	}
	return r.resident, nil
}

// Load opens the object as it is now. Unlike a snapshot's Object, this one keeps nothing alive. It can read any
// chunk of the newest state, until the resident is told that it is stale.
func (r *ResidentHandle) Load() (*Object, error) {
	// A write that was planned without knowing of this resident ends first.
	r.db.writing.Lock()
	s, err := r.db.openSnapshot(r.db.Head)
	r.db.writing.Unlock()
	if err != nil {
		return nil, err
	}
	defer s.release()
	row, err := s.existing(r.name, r.kind)
	if err != nil {
		return nil, err
	}
	return s.open(r.name, row)
}

// Head is the file's newest version.
func (r *ResidentHandle) Head() Version { return r.db.Head() }

// Pace is to be called, with no lock held, before the resident accepts a write, whose size bytes gives. It waits for a
// moment if writers are outrunning a compaction. Update does not, since readers may be waiting for that flush.
func (r *ResidentHandle) Pace(ctx context.Context, bytes func() int) {
	if j := r.db.journal.Load(); j != nil {
		j.pace(ctx, bytes())
	}
}

// Update is like DB.Update, for the resident's own writes. It flushes no other resident.
func (r *ResidentHandle) Update(ctx context.Context, fn func(*Tx) error) (Version, error) {
	tx, err := r.db.beginTx()
	if err != nil {
		return 0, err
	}
	defer tx.Abort()
	tx.owner = r
	tx.chunks.unpaced = true
	if err := fn(tx); err != nil {
		return 0, err
	}
	return tx.Commit(ctx, "")
}

// A joinedWrite is a resident's part in a transaction.
type joinedWrite struct {
	*ResidentHandle
	write     func(context.Context) error
	committed func(Version)
}

// Join adds a write of the resident to tx. The commit suspends the resident, and calls write to append to the
// object. If the commit succeeds it calls committed. Otherwise it tells the resident that it is stale.
func (r *ResidentHandle) Join(tx *Tx, write func(context.Context) error, committed func(Version)) error {
	if !tx.ended && tx.snap.db != r.db {
		return errs.New(ErrInvalid, "%s does not come from this opening of %s", describe(r.name, r.kind), tx.Path())
	}
	if _, err := tx.existing(r.name, r.kind); err != nil {
		return err
	}
	tx.joined = append(tx.joined, joinedWrite{r, write, committed})
	return nil
}

// residents lists a DB's residents by name, which is the order in which they are suspended. A list never changes
// once it is shared: adding a resident makes a longer one.
type residents []*ResidentHandle

func (db *DB) residents() residents {
	if all := db.residentList.Load(); all != nil {
		return *all
	}
	return nil
}

func (all residents) find(name string, kind Kind) *ResidentHandle {
	if i := slices.IndexFunc(all, func(r *ResidentHandle) bool { return r.name == name && r.kind == kind }); i >= 0 {
		return all[i]
	}
	return nil
}

func (all residents) flush(ctx context.Context) (err error) {
	for _, r := range all {
		err = errors.Join(err, r.resident.Flush(ctx))
	}
	return err
}

// suspend suspends all of them or none.
func (all residents) suspend(ctx context.Context) error {
	for i, r := range all {
		if err := r.resident.Suspend(ctx); err != nil {
			all[:i].resume(func(*ResidentHandle) bool { return false })
			return err
		}
	}
	return nil
}

func (all residents) resume(stale func(*ResidentHandle) bool) {
	for _, r := range all {
		r.resident.Resume(stale(r))
	}
}

var errNewResident = errors.New("an object was opened for writing meanwhile")

// whileSuspended runs fn with every resident suspended. Before fn changes anything, it must call confirm while it
// holds db.writing, and return any error. confirm fails if a new resident has appeared, and fn is then run again.
func (db *DB) whileSuspended(ctx context.Context, stale func(*ResidentHandle) bool, fn func(confirm func() error) error) error {
	for {
		all := db.residents()
		if err := all.suspend(ctx); err != nil {
			return err
		}
		err := fn(func() error {
			if len(db.residents()) != len(all) {
				return errNewResident
			}
			return nil
		})
		all.resume(stale)
		if !errors.Is(err, errNewResident) {
			return err
		}
	}
}

// affected lists the residents that must be suspended while tx commits.
func (tx *Tx) affected() (some residents) {
	for _, r := range tx.snap.db.residents() {
		c := tx.changes[r.name]
		if r != tx.owner && c != nil && (c.alters() || slices.ContainsFunc(tx.joined, func(j joinedWrite) bool { return j.ResidentHandle == r })) {
			some = append(some, r)
		}
	}
	return some
}

// writeJoined runs the joined writes. They go after all that their residents have flushed,
// so the transaction's view of those names moves to the head.
func (tx *Tx) writeJoined(ctx context.Context) error {
	if len(tx.joined) == 0 {
		return nil
	}
	db := tx.snap.db
	head, err := db.openSnapshot(db.Head)
	if err != nil {
		return err
	}
	defer head.Close()
	for _, j := range tx.joined {
		c := tx.changes[j.name]
		row, err := head.row(j.name)
		switch {
		case err != nil:
			return err
		case c.alters():
			return errs.New(ErrInvalid, "a transaction cannot both write to %s and remove, replace or restore it", describe(j.name, j.kind))
		case row.Object != c.found.Object, c.read && row != c.found:
			return tx.errConflict(j.name, row.Since)
		}
		c.found = row
	}
	for _, j := range tx.joined {
		if err := j.write(ctx); err != nil {
			return err
		}
	}
	return nil
}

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
	// changes the object or moves its chunks. If it fails, the resident is not suspended.
	Suspend(ctx context.Context) error
	// Resume ends a suspension. If stale is set, the resident must drop everything that it has loaded.
	Resume(stale bool)
}

// A Residence is how a Resident reaches its object. The resident must not call two of
// Update and Expire at once, nor either between Suspend and Resume.
type Residence struct {
	db       *DB
	name     string
	kind     Kind
	resident Resident
}

// Reside returns the resident of a name, which the first call makes with create. It stays
// until the file is closed.
func (db *DB) Reside(name string, kind Kind, create func(*Residence) Resident) (Resident, error) {
	if !db.Writable() {
		return nil, db.errReadOnly()
	}
	if r := db.residences().find(name, kind); r != nil {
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
	all := db.residences()
	r := all.find(name, kind)
	if r == nil {
		r = &Residence{db: db, name: name, kind: kind}
		r.resident = create(r)
		all = append(slices.Clone(all), r)
		slices.SortStableFunc(all, func(a, b *Residence) int { return strings.Compare(a.name, b.name) })
		db.residing.Store(&all)
	}
	return r.resident, nil
}

// Load opens the object as it is now. Unlike a snapshot's, this Object keeps nothing alive.
// Until the resident is told that it is stale, it reads any chunk that the newest state has.
func (r *Residence) Load() (*Object, error) {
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
func (r *Residence) Head() Version { return r.db.Head() }

// Update is DB.Update for the resident's own writes, and flushes no other.
func (r *Residence) Update(ctx context.Context, fn func(*Tx) error) (Version, error) {
	tx, err := r.db.beginTx()
	if err != nil {
		return 0, err
	}
	defer tx.Abort()
	tx.owner = r
	if err := fn(tx); err != nil {
		return 0, err
	}
	return tx.Commit(ctx, "")
}

// A joinedWrite is a resident's part in a transaction.
type joinedWrite struct {
	*Residence
	write     func(context.Context) error
	committed func(Version)
}

// Join has the commit of tx call write, while the resident is suspended, to append to the
// object. Then it calls committed, or else tells the resident that it is stale.
func (r *Residence) Join(tx *Tx, write func(context.Context) error, committed func(Version)) error {
	if !tx.ended && tx.snap.db != r.db {
		return errs.New(ErrInvalid, "%s does not come from this opening of %s", describe(r.name, r.kind), tx.Path())
	}
	if _, err := tx.existing(r.name, r.kind); err != nil {
		return err
	}
	tx.joined = append(tx.joined, joinedWrite{r, write, committed})
	return nil
}

// residences are sorted by name, which is the order of suspending. The list only grows, and
// never changes once it is shared.
type residences []*Residence

func (db *DB) residences() residences {
	if all := db.residing.Load(); all != nil {
		return *all
	}
	return nil
}

func (all residences) find(name string, kind Kind) *Residence {
	if i := slices.IndexFunc(all, func(r *Residence) bool { return r.name == name && r.kind == kind }); i >= 0 {
		return all[i]
	}
	return nil
}

func (all residences) flush(ctx context.Context) (err error) {
	for _, r := range all {
		err = errors.Join(err, r.resident.Flush(ctx))
	}
	return err
}

// suspend suspends all of them or none.
func (all residences) suspend(ctx context.Context) error {
	for i, r := range all {
		if err := r.resident.Suspend(ctx); err != nil {
			all[:i].resume(func(*Residence) bool { return false })
			return err
		}
	}
	return nil
}

func (all residences) resume(stale func(*Residence) bool) {
	for _, r := range all {
		r.resident.Resume(stale(r))
	}
}

var errNewResident = errors.New("an object was opened for writing meanwhile")

// whileSuspended runs fn with every resident suspended. Before fn changes anything, it must call confirm while it
// holds db.writing, and return any error. confirm fails if a new resident has appeared, and fn is then run again.
func (db *DB) whileSuspended(ctx context.Context, stale func(*Residence) bool, fn func(confirm func() error) error) error {
	for {
		all := db.residences()
		if err := all.suspend(ctx); err != nil {
			return err
		}
		err := fn(func() error {
			if len(db.residences()) != len(all) {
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
func (tx *Tx) affected() (some residences) {
	for _, r := range tx.snap.db.residences() {
		c := tx.changes[r.name]
		if r != tx.owner && c != nil && (c.alters() || slices.ContainsFunc(tx.joined, func(j joinedWrite) bool { return j.Residence == r })) {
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

package store

import (
	"context"
	"maps"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// A Snapshot reads one version, and keeps its data alive until it is closed. It
// holds up no writer. It is safe for concurrent use.
type Snapshot struct {
	db      *DB
	version Version
	gate    gate
	// db.mu guards these.
	pins    pins
	oldMaps []*oldMap
}

// A Reader is where a kind opens an object from: a *Snapshot or a *Tx.
type Reader interface {
	Object(name string, kind Kind) (*Object, error)
}

// Info identifies an object at some version.
type Info struct {
	Name string
	Kind Kind
	// Object tells the object from any other that has had its name. Replacing an
	// object gives a new number, and changing it does not. A rollback brings back the
	// number that the name had then.
	Object uint64
	// Changed is the version that last changed the object.
	Changed Version
	// Expired says that the object cannot be read at this version. Changed is then the first
	// version of the states that expired with this one.
	Expired bool
}

// Snapshot opens the newest version, once buffered writes are flushed.
func (db *DB) Snapshot() (*Snapshot, error) {
	db.flushedHead()
	return db.openSnapshot(db.Head)
}

// flushedHead flushes buffered writes and returns the head. It ignores a failed flush, so that readers are served
// even if nothing more can be written. The resident reports the failure to its own callers.
func (db *DB) flushedHead() Version {
	_ = db.residents().flush(context.Background())
	return db.Head()
}

// SnapshotAt opens any kept version. One that gc has discarded is ErrDiscarded.
func (db *DB) SnapshotAt(v Version) (*Snapshot, error) {
	return db.openSnapshot(func() Version { return v })
}

func (db *DB) openSnapshot(version func() Version) (*Snapshot, error) {
	if !db.gate.enter() {
		return nil, ErrClosed
	}
	defer db.gate.leave()
	db.mu.Lock()
	defer db.mu.Unlock()
	s := &Snapshot{db: db, version: version()}
	if err := db.checkVersion(s.version, db.Head()); err != nil {
		return nil, err
	}
	db.snapshots[s] = struct{}{}
	return s, nil
}

// reopen returns another snapshot that keeps alive all that s does now.
func (s *Snapshot) reopen() (other *Snapshot, err error) {
	err = s.guard("", func() error {
		if other, err = s.db.SnapshotAt(s.version); err != nil {
			return err
		}
		s.db.mu.Lock()
		defer s.db.mu.Unlock()
		other.pins = maps.Clone(s.pins)
		return nil
	})
	return other, err
}

// Version is the version that the snapshot reads.
func (s *Snapshot) Version() Version { return s.version }

// Close waits for the reads under way and releases the version. Closing twice
// does nothing.
func (s *Snapshot) Close() {
	s.gate.shut()
	s.release()
}

// release stops keeping the version alive.
func (s *Snapshot) release() {
	s.db.mu.Lock()
	defer s.db.mu.Unlock()
	delete(s.db.snapshots, s)
	for _, old := range releaseMaps(s.oldMaps) {
		go old.close()
	}
	s.pins, s.oldMaps = nil, nil
}

// guard is like DB.guard, and also keeps the snapshot open.
func (s *Snapshot) guard(where string, fn func() error) error {
	if !s.gate.enter() {
		return ErrClosed
	}
	defer s.gate.leave()
	return s.db.guard(where, fn)
}

func (s *Snapshot) view(where string, fn func(*bolt.Tx) error) error {
	return s.guard(where, func() error { return s.db.read(fn) })
}

// List returns the objects, sorted by name.
func (s *Snapshot) List(ctx context.Context) ([]Info, error) {
	var list []Info
	for name, more := "", true; more; {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		err := s.view("", func(tx *bolt.Tx) (err error) {
			for range rowsPerView {
				if name, err = nextName(tx, name); err != nil {
					return err
				}
				if more = name != ""; !more {
					return confirmCount(tx, s.version, len(list))
				}
				row, err := lookup(tx, name, s.version)
				if err != nil {
					return err
				}
				if row.present() {
					list = append(list, row.info(name))
				}
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (r catalogRow) info(name string) Info {
	return Info{Name: name, Kind: r.Kind, Object: r.Object, Changed: r.Since, Expired: r.Expired}
}

// Stat identifies the object called name.
func (s *Snapshot) Stat(name string) (Info, error) {
	row, err := s.existing(name, "")
	if err != nil {
		return Info{}, err
	}
	return row.info(name), nil
}

// Object opens the object called name, which must be of the given kind.
func (s *Snapshot) Object(name string, kind Kind) (*Object, error) {
	row, err := s.existing(name, kind)
	if err != nil {
		return nil, err
	}
	return s.open(name, row)
}

func (s *Snapshot) existing(name string, kind Kind) (catalogRow, error) {
	row, err := s.row(name)
	if err == nil {
		err = s.expect(name, row, kind)
	}
	return row, err
}

func (s *Snapshot) open(name string, row catalogRow) (*Object, error) {
	if err := s.db.checkNotExpired(name, row, s.version); err != nil {
		return nil, err
	}
	o, err := history{object: row.Object, stored: row.Seq}.open(s, describe(name, row.Kind), row.Seq)
	if err != nil {
		// An expiry that began before the snapshot did may have ended since the row was read.
		if now, _ := s.row(name); now.Expired {
			err = s.db.checkNotExpired(name, now, s.version)
		}
	}
	return o, err
}

func (s *Snapshot) row(name string) (catalogRow, error) { return s.rowAt(name, s.version) }

func (s *Snapshot) rowAt(name string, v Version) (row catalogRow, err error) {
	if err := checkName("name", name); err != nil {
		return row, err
	}
	if h, ok := s.db.cachedHead(name, v); ok {
		return h.catalogRow, s.guard("", func() error { return nil })
	}
	err = s.view("", func(tx *bolt.Tx) (err error) {
		if row, err = lookup(tx, name, v); err == nil && row.Since == 0 {
			err = s.db.confirmNames(tx)
		}
		return err
	})
	return row, err
}

// expect checks that row is an object, and of the given kind unless that is "".
func (s *Snapshot) expect(name string, row catalogRow, kind Kind) error {
	switch {
	case !row.present():
		return errs.New(ErrNotFound, "%s has no object %q at version %d", s.db.path, name, s.version)
	case kind != "" && row.Kind != kind:
		return errs.New(ErrInvalid, "%q in %s is a %s, not a %s", name, s.db.path, row.Kind, kind)
	}
	return nil
}

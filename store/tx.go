package store

import (
	"context"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
)

// A Tx gathers changes to any number of objects and commits them as one
// version. It reads the version that it began at plus its own writes, and holds
// no lock: Commit fails with ErrConflict if an object that it opened, created or
// removed has changed meanwhile. Appends alone never conflict with each other.
//
// A call that is refused leaves the transaction as it was. A Tx is not safe for
// concurrent use, and must end with Commit or Abort.
type Tx struct {
	snap       *Snapshot
	chunks     stager
	changes    map[string]*change
	tags       map[string]tagRow // without their version
	foldClaims []uint64          // the objects that ShouldFold has told it to fold
	borrowed   []*Snapshot
	owner      *ResidentHandle // set if a resident began it
	retryKey   RetryKey
	receipts   []Receipt
	joined     []joinedWrite
	writes     uint64
	bytes      int // of entries, against maxTxBytes
	ended      bool
}

// A change is what a transaction has done with one name.
type change struct {
	found    catalogRow // the name's catalog row when the transaction began
	read     bool       // the commit conflicts if found has changed
	removed  bool       // the transaction has removed the object that it found
	kind     Kind       // of the object that the name means now; "" if none
	manifest *Entry     // set if that object is new
	steps    []step
	fold     *Entry // a fold of the object as it was found
	mark     uint64 // see Tx.Mark

	// backlog counts the steps since the last manifest. inherited counts the committed records before those, and is
	// valid if counted is set.
	backlog, inherited int
	counted            bool
}

// alters reports whether the change belongs in a version.
func (c *change) alters() bool { return c.removed || c.manifest != nil || len(c.steps) > 0 }

// Begin starts a transaction at the newest version, once buffered writes are flushed.
func (db *DB) Begin() (*Tx, error) {
	if err := db.residents().flush(context.Background()); err != nil {
		return nil, err
	}
	return db.beginTx()
}

func (db *DB) beginTx() (*Tx, error) {
	if !db.Writable() {
		return nil, db.errReadOnly()
	}
	snap, err := db.openSnapshot(db.Head)
	if err != nil {
		return nil, err
	}
	return &Tx{snap: snap, chunks: stager{db: db}, changes: map[string]*change{}}, nil
}

// Update runs fn in a transaction and commits it if fn returns nil. An error or
// a panic aborts it. fn runs once: a conflict is returned, not retried.
func (db *DB) Update(ctx context.Context, message string, fn func(*Tx) error) (Version, error) {
	if err := checkMessage(message); err != nil {
		return 0, err
	}
	tx, err := db.Begin()
	if err != nil {
		return 0, err
	}
	defer tx.Abort()
	if err := fn(tx); err != nil {
		return 0, err
	}
	return tx.Commit(ctx, message)
}

// Path is the name of the file that the transaction writes to.
func (tx *Tx) Path() string { return tx.snap.db.path }

// Tuning is that of the Options which the file was opened with.
func (tx *Tx) Tuning() Tuning { return tx.snap.db.tuning }

// Stat identifies an object as it was when the transaction began. It does not count as a read.
func (tx *Tx) Stat(name string) (Info, error) { return tx.snap.Stat(name) }

// Version is the one that the transaction began at.
func (tx *Tx) Version() Version { return tx.snap.version }

// Writes counts the transaction's writes, so a caller can tell whether a call that failed had made any.
func (tx *Tx) Writes() uint64 { return tx.writes }

// Abort discards the transaction. After Commit or Abort it does nothing.
func (tx *Tx) Abort() { tx.end(false) }

func (tx *Tx) end(published bool) {
	if !tx.ended {
		tx.ended = true
		tx.snap.Close()
		for _, s := range tx.borrowed {
			s.Close()
		}
		tx.releaseFoldClaims()
		tx.chunks.release(published)
		tx.chunks = stager{}
		tx.changes = nil
		tx.joined = nil
	}
}

// changeFor returns the change for name, starting one if need be.
func (tx *Tx) changeFor(name string) (*change, error) {
	if tx.ended {
		return nil, ErrClosed
	}
	if c := tx.changes[name]; c != nil {
		return c, nil
	}
	row, err := tx.snap.row(name)
	if err != nil {
		return nil, err
	}
	c := &change{found: row, kind: row.Kind}
	tx.changes[name] = c
	return c, nil
}

// existing is like changeFor, for an object that must exist and be of the given kind, unless that is "". Finding
// that it does not exist counts as a read.
func (tx *Tx) existing(name string, kind Kind) (*change, error) {
	c, err := tx.changeFor(name)
	if err != nil {
		return nil, err
	}
	var now catalogRow
	if c.kind != "" {
		now = catalogRow{Object: 1, Kind: c.kind}
	}
	if err := tx.snap.expect(name, now, kind); err != nil {
		c.read = true
		return nil, err
	}
	return c, nil
}

// Exists reports whether there is an object called name.
func (tx *Tx) Exists(name string) (bool, error) {
	kind, err := tx.Kind(name)
	return kind != "", err
}

// Kind returns the kind of the object called name, or "" if there is none. Asking counts as a read.
func (tx *Tx) Kind(name string) (Kind, error) {
	c, err := tx.changeFor(name)
	if err != nil {
		return "", err
	}
	c.read = true
	return c.kind, nil
}

// Names returns the sorted names of the objects of a kind, with the transaction's writes so far. It does not count as
// a read.
func (tx *Tx) Names(ctx context.Context, kind Kind) ([]string, error) {
	if tx.ended {
		return nil, ErrClosed
	}
	list, err := tx.snap.List(ctx)
	var names []string
	for _, info := range list {
		if info.Kind == kind && tx.changes[info.Name] == nil {
			names = append(names, info.Name)
		}
	}
	for name, c := range tx.changes {
		if c.kind == kind {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

// Expect fails with ErrConflict if what name means has changed after a version,
// and makes the commit fail if it changes from now on. It lets a caller read in
// one transaction and write in a later one.
func (tx *Tx) Expect(name string, unchangedSince Version) error {
	c, err := tx.changeFor(name)
	switch {
	case err != nil:
		return err
	case unchangedSince > tx.snap.version:
		return tx.snap.db.checkVersion(unchangedSince, tx.snap.version)
	case c.found.Since > unchangedSince:
		return errs.New(ErrConflict, "%q in %s was changed by version %d, after version %d", name, tx.Path(), c.found.Since, unchangedSince)
	case c.found.Since == 0 && !tx.snap.db.kept.Load().has(unchangedSince): // gc may have forgotten the name
		return tx.snap.db.checkVersion(unchangedSince, tx.snap.version)
	}
	c.read = true
	return nil
}

// Remove takes an object out of the next version. Older versions keep it.
func (tx *Tx) Remove(name string) error {
	c, err := tx.existing(name, "")
	if err != nil {
		return err
	}
	*c = change{found: c.found, read: true, removed: c.found.present()}
	tx.wrote(c)
	return nil
}

// Tag makes the commit set a tag to its version, moving it if it exists.
func (tx *Tx) Tag(tag string) error { return tx.setTag(tag, tagRow{}) }

// Hold is Tag for a hold, which may be weak. The type Tag describes both.
func (tx *Tx) Hold(tag string, weak bool) error {
	return tx.setTag(tag, tagRow{Hold: true, Weak: weak})
}

func (tx *Tx) setTag(tag string, row tagRow) error {
	if tx.ended {
		return ErrClosed
	}
	if err := checkTag(tag); err != nil {
		return err
	}
	if tx.tags == nil {
		tx.tags = map[string]tagRow{}
	}
	tx.tags[tag] = row
	return nil
}

// admit charges an entry against the limits and returns a private copy.
func (tx *Tx) admit(e Entry) (Entry, error) {
	switch n := e.bytes(); {
	case n > maxEntryBytes:
		return e, errs.New(ErrInvalid, "a manifest or record has %d bytes; the limit is %d", n, maxEntryBytes)
	case tx.bytes+n > maxTxBytes:
		return e, errs.New(ErrInvalid, "a transaction's manifests and records pass the limit of %d bytes", maxTxBytes)
	}
	for _, c := range e.Chunks {
		if err := tx.snap.db.owns(c); err != nil {
			return e, err
		}
	}
	tx.bytes += e.bytes()
	return e.clone(), nil
}

func (tx *Tx) names() []string {
	names := make([]string, 0, len(tx.changes))
	for name := range tx.changes {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

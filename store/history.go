package store

import (
	"cmp"
	"context"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// An Action is what a commit did to an object.
type Action string

// The actions.
const (
	Created  Action = "created"
	Changed  Action = "changed"
	Replaced Action = "replaced"
	Removed  Action = "removed"
	Restored Action = "restored"
)

// A Change is one object's part in a commit.
type Change struct {
	Name   string
	Kind   Kind
	Action Action
}

// A Commit describes one version.
type Commit struct {
	Version Version
	Time    time.Time
	Message string
	Changes []Change // sorted by name
	// RolledBackTo is the version whose content a rollback brought back, and
	// nil for any other commit.
	RolledBackTo *Version
}

type versionRow struct {
	Time     int64       `msgpack:"t"` // Unix nanoseconds
	Live     uint64      `msgpack:"n"` // objects at this version
	Message  string      `msgpack:"m,omitempty"`
	Changes  []changeRow `msgpack:"c,omitempty"`
	Restores *Version    `msgpack:"r,omitempty"`
	// From is set on a merged row. That covers all versions from From to its own, each of which only wrote a state
	// that has expired.
	From Version `msgpack:"f,omitempty"`
}

// first returns the first version that the row covers, given the last, which is its key.
func (row versionRow) first(last Version) Version { return cmp.Or(row.From, last) }

// versionRowOf returns the row that covers a version, and the last that it covers.
func versionRowOf(tx *bolt.Tx, v Version) (last Version, row versionRow, err error) {
	want := key(uint64(v))
	k, value, err := tableVersions.seek(tx, want)
	if err == nil && k != nil {
		if err = tableVersions.decode(k, value, &row); err == nil {
			last = Version(number(k, 0))
		}
	}
	if err == nil && (last < v || row.first(last) > v) {
		err = inconsistent("%s, key %.48x: missing", tableVersions, want)
	}
	return last, row, err
}

type changeRow struct {
	Name   string `msgpack:"n"`
	Kind   Kind   `msgpack:"k"`
	Action Action `msgpack:"a"`
}

// finishVersion makes the writes planned so far the next version.
func (w *writer) finishVersion(row *versionRow) {
	w.state.Head++
	row.Time, row.Live = time.Now().UnixNano(), w.state.Live
	w.put(tableVersions, key(uint64(w.state.Head)), row)
}

// confirmCount checks that a walk of the catalog found as many objects as version v has. Damage can hide a name.
func confirmCount(tx *bolt.Tx, v Version, found int) (err error) {
	var row versionRow
	if v > 0 {
		if _, row, err = versionRowOf(tx, v); err != nil {
			return err
		}
	}
	if row.Live != uint64(found) {
		return inconsistent("version %d has %d objects, but the catalog shows %d", v, row.Live, found)
	}
	return nil
}

func (row versionRow) commit(v Version) Commit {
	c := Commit{Version: v, Time: time.Unix(0, row.Time), Message: row.Message, RolledBackTo: row.Restores}
	for _, change := range row.Changes {
		c.Changes = append(c.Changes, Change(change))
	}
	return c
}

// LogOptions select the commits that Snapshot.Log returns.
type LogOptions struct {
	// Name keeps the commits that changed the object of this name, but for those whose state has expired.
	Name string
	// Limit is the most to return. Zero means all.
	Limit int
}

// Log returns the kept commits up to the snapshot's version, newest first. It leaves
// out those that have no message and only wrote a state that has expired.
func (s *Snapshot) Log(ctx context.Context, opts LogOptions) ([]Commit, error) {
	if opts.Limit < 0 {
		return nil, errs.New(ErrInvalid, "the limit is %d; it cannot be negative", opts.Limit)
	}
	var commits []Commit
	named := false
	for v := s.version; opts.Limit == 0 || len(commits) < opts.Limit; v-- {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		v = s.db.kept.Load().atOrBefore(v)
		if opts.Name != "" {
			row, err := s.rowAt(opts.Name, v)
			if err != nil {
				return nil, err
			}
			v, named = row.Since, named || row.Since > 0
			if row.Expired {
				continue
			}
		}
		if v == 0 {
			break
		}
		err := s.view("", func(tx *bolt.Tx) error {
			if !s.db.kept.Load().has(v) { // asked here, since gc may be running
				return nil
			}
			_, row, err := versionRowOf(tx, v)
			v = row.first(v)
			if row.From == 0 {
				commits = append(commits, row.commit(v))
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	if opts.Name != "" && !named {
		return nil, s.errNeverHad(opts.Name)
	}
	return commits, nil
}

func (s *Snapshot) errNeverHad(name string) error {
	return errs.New(ErrNotFound, "%s has no object %q in any kept version up to %d", s.db.path, name, s.version)
}

package store

import (
	"context"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
)

// RollbackOptions are the settings of DB.Rollback.
type RollbackOptions struct {
	// Names limits the rollback to these objects. Empty means the whole file.
	Names    []string
	Message  string
	RetryKey RetryKey
}

// Rollback commits a new version whose objects are as they were at an older
// one; an object that did not exist then is removed. It copies no chunk and
// discards no version, so it can itself be rolled back. Tags do not move. It fails
// with ErrDiscarded if one of the objects has expired at that version.
func (db *DB) Rollback(ctx context.Context, to Version, opts RollbackOptions) (Commit, error) {
	if err := checkMessage(opts.Message); err != nil {
		return Commit{}, err
	}
	named := slices.Compact(slices.Sorted(slices.Values(opts.Names)))
	for _, name := range named {
		if err := checkName("name", name); err != nil {
			return Commit{}, err
		}
	}
	if err := db.view(db.confirmNames); err != nil {
		return Commit{}, err
	}
	var commit Commit
	plan := func(w *writer) error {
		if err := db.checkVersion(to, w.state.Head); err != nil {
			return err
		}
		r := rollback{writer: w, to: to, row: versionRow{Message: opts.Message, Restores: &to}}
		if len(named) == 0 {
			if err := r.all(); err != nil {
				return err
			}
		}
		for _, name := range named {
			then, now, err := r.one(name)
			if err != nil {
				return err
			}
			if !then.present() && !now.present() {
				return errs.New(ErrNotFound, "%s has no object %q, now or at version %d", db.path, name, to)
			}
		}
		w.finishVersion(&r.row)
		commit = r.row.commit(w.state.Head)
		return w.putReceipts(opts.RetryKey, nil)
	}
	changed := func(r *ResidentHandle) bool {
		return slices.ContainsFunc(commit.Changes, func(c Change) bool { return c.Name == r.name })
	}
	err := db.whileSuspended(ctx, changed, func(confirm func() error) error {
		return db.write(ctx, 0, func(w *writer) error {
			if err := confirm(); err != nil {
				return err
			}
			return plan(w)
		})
	})
	if err != nil {
		return Commit{}, err
	}
	return commit, nil
}

type rollback struct {
	*writer
	to  Version
	row versionRow
}

func (r *rollback) all() error {
	found := 0
	for name := ""; ; {
		var err error
		if name, err = nextName(r.tx, name); err != nil {
			return err
		}
		if name == "" {
			return confirmCount(r.tx, r.to, found)
		}
		then, _, err := r.one(name)
		if err != nil {
			return err
		}
		if then.present() {
			found++
		}
	}
}

// one rolls back a name, and returns its rows at the old version and the head.
func (r *rollback) one(name string) (then, now catalogRow, err error) {
	if then, err = lookup(r.tx, name, r.to); err != nil {
		return then, now, err
	}
	if err := r.db.checkNotExpired(name, then, r.to); err != nil {
		return then, now, err
	}
	if now, err = lookup(r.tx, name, r.state.Head); err != nil {
		return then, now, err
	}
	same, err := sameContent(r.tx, then, now)
	switch {
	case same || err != nil:
	case !then.present():
		r.rebind(name, now, nameHead{})
		r.row.Changes = append(r.row.Changes, changeRow{Name: name, Kind: now.Kind, Action: Removed})
	default:
		err = r.restore(name, then, now)
	}
	return then, now, err
}

// restore appends a restore record to the object that name meant then.
func (r *rollback) restore(name string, then, now catalogRow) error {
	last := now.Seq
	if then.Object != now.Object {
		if err := r.db.confirmOnce(r.tx, tableRetired); err != nil {
			return err
		}
		if err := tableRetired.get(r.tx, key(then.Object), &last); err != nil {
			return err
		}
		r.delete(tableRetired, key(then.Object))
	}
	r.put(tableLogs, key(then.Object, last+1), logRow{Version: r.state.Head + 1, Parent: then.Seq})
	r.rebind(name, now, nameHead{catalogRow: catalogRow{Object: then.Object, Kind: then.Kind, Seq: last + 1}})
	r.row.Changes = append(r.row.Changes, changeRow{Name: name, Kind: then.Kind, Action: Restored})
	return nil
}

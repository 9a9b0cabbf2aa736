package store

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/errs"
)

// A Tag is a name for a version. Setting or deleting one is durable on return,
// and makes no version.
type Tag struct {
	Name    string
	Version Version
	Message string
	// Hold marks a tag that a program sets for itself, and that listings leave out unless asked.
	Hold bool
	// Weak marks a hold that keeps its version from expiry, but not from gc, which deletes it.
	Weak bool
}

func isNumber(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func checkTag(tag string) error {
	if isNumber(tag) {
		return errs.New(ErrInvalid, "the tag %.40q would be read as a version: it needs a character that is not a digit", tag)
	}
	return checkName("tag", tag)
}

type tagRow struct {
	Version Version `msgpack:"v"`
	Message string  `msgpack:"m,omitempty"`
	Hold    bool    `msgpack:"h,omitempty"`
	Weak    bool    `msgpack:"w,omitempty"`
}

func (r tagRow) tag(name string) Tag {
	return Tag{Name: name, Version: r.Version, Message: r.Message, Hold: r.Hold, Weak: r.Weak}
}

func (t Tag) row() tagRow {
	return tagRow{Version: t.Version, Message: t.Message, Hold: t.Hold, Weak: t.Weak}
}

func readTag(tx *bolt.Tx, tag string) (row tagRow, found bool, err error) {
	k := []byte(tag)
	value := tableTags.in(tx).Get(k)
	if value != nil {
		err = tableTags.decode(k, value, &row)
	}
	return row, value != nil, err
}

// allTags returns the tags and holds, which must be as many as st says.
func allTags(tx *bolt.Tx, st state) ([]Tag, error) {
	var tags []Tag
	err := tableTags.in(tx).ForEach(func(k, v []byte) error {
		var row tagRow
		if err := tableTags.decode(k, v, &row); err != nil {
			return err
		}
		tags = append(tags, row.tag(string(k)))
		return nil
	})
	if err == nil && uint64(len(tags)) != st.Tags {
		err = inconsistent("%d of %d tags are readable", len(tags), st.Tags)
	}
	if err == nil {
		err = tableTags.confirmSum(tx)
	}
	if err != nil {
		return nil, err
	}
	return tags, nil
}

// setTag plans to store a tag. A request may call it only once for each tag.
func (w *writer) setTag(tag string, row tagRow) {
	if tableTags.in(w.tx).Get([]byte(tag)) == nil {
		w.state.Tags++
	}
	w.indexTag(tag, &row.Version)
	w.put(tableTags, []byte(tag), row)
}

func (w *writer) deleteTag(tag string) {
	w.state.Tags--
	w.indexTag(tag, nil)
	w.delete(tableTags, []byte(tag))
}

// TagOptions are the settings of DB.Tag.
type TagOptions struct {
	// Move takes the tag from another version, which is otherwise ErrExists.
	Move bool
	// Message may be empty to keep that of a tag which already names the version.
	Message string
	// Hold and Weak are those of Tag. They replace what the name had.
	Hold, Weak bool
	RetryKey   RetryKey
}

// Newest tells DB.Tag to name the version that has every write made so far.
const Newest = forever

// Tag names a version, and returns the tag as it then stands. A version at which an object
// has expired is ErrDiscarded.
func (db *DB) Tag(ctx context.Context, tag string, v Version, opts TagOptions) (Tag, error) {
	if err := cmp.Or(checkTag(tag), checkMessage(opts.Message)); err != nil {
		return Tag{}, err
	}
	if opts.Weak && !opts.Hold {
		return Tag{}, errs.New(ErrInvalid, "the tag %q cannot be weak: only a hold can", tag)
	}
	if err := db.residents().flush(ctx); err != nil {
		return Tag{}, err
	}
	var row tagRow
	err := db.write(ctx, 0, func(w *writer) error {
		v := v
		if v == Newest {
			v = w.state.Head
		}
		row = tagRow{Version: v, Message: opts.Message, Hold: opts.Hold, Weak: opts.Weak}
		switch old, found, err := readTag(w.tx, tag); {
		case err != nil && !opts.Move: // moving a damaged tag repairs it
			return err
		case found && old.Version != v && !opts.Move:
			return errs.New(ErrExists, "the tag %q in %s already names version %d", tag, db.path, old.Version)
		case old.Version == v:
			row.Message = cmp.Or(row.Message, old.Message)
		}
		w.setTag(tag, row)
		if err := db.checkVersion(v, w.state.Head); err != nil {
			return err
		}
		if err := db.checkNoneExpired(w.tx, w.state, v); err != nil {
			return err
		}
		return w.putReceipts(opts.RetryKey, nil, int64(v))
	})
	if err != nil {
		return Tag{}, err
	}
	return row.tag(tag), nil
}

// DeleteTag removes a tag or a hold, and returns the version that it named.
func (db *DB) DeleteTag(ctx context.Context, tag string) (Version, error) {
	return db.DeleteTagKeyed(ctx, tag, RetryKey{})
}

// DeleteTagKeyed is DeleteTag under a retry key.
func (db *DB) DeleteTagKeyed(ctx context.Context, tag string, key RetryKey) (v Version, err error) {
	if err := checkTag(tag); err != nil {
		return 0, err
	}
	err = db.write(ctx, 0, func(w *writer) (err error) {
		if v, err = db.existingTag(w.tx, w.state, tag); err != nil {
			return err
		}
		w.deleteTag(tag)
		return w.putReceipts(key, nil, int64(v))
	})
	return v, err
}

// existingTag returns the version of a tag or a hold.
func (db *DB) existingTag(tx *bolt.Tx, st state, tag string) (Version, error) {
	if row, found, err := readTag(tx, tag); found {
		return row.Version, cmp.Or(err, db.confirmOnce(tx, tableTags))
	}
	if err := db.confirmTags(tx, st, tag); err != nil {
		return 0, err
	}
	return 0, errs.New(ErrNotFound, "%s has no tag %q", db.path, tag)
}

// confirmTags checks that no tag is missing, so that damage is not taken for absence. It must pass before a search
// reports that key is not there. It counts the tags once for each DB.
func (db *DB) confirmTags(tx *bolt.Tx, st state, key string) error {
	if !db.tagsConfirmed.Load() {
		if _, err := allTags(tx, st); err != nil {
			return err
		}
		db.tagsConfirmed.Store(true)
	}
	_, err := tableTags.confirmAbsent(tx, []byte(key), new(tagRow))
	return err
}

// Tags returns every tag but the holds, sorted by name.
func (db *DB) Tags() ([]Tag, error) { return db.FindTags(TagFilter{}) }

// A TagFilter selects what DB.FindTags returns.
type TagFilter struct {
	// Prefix keeps only the names that start with it.
	Prefix string
	// Holds includes the holds, which are otherwise left out.
	Holds bool
}

// FindTags returns some tags, sorted by name. It reads only those that have the prefix.
func (db *DB) FindTags(filter TagFilter) (tags []Tag, err error) {
	err = db.viewDurable(func(tx *bolt.Tx) error {
		st, err := stateOf(tx)
		if err != nil {
			return err
		}
		if filter.Prefix == "" {
			tags, err = allTags(tx, st)
			return err
		}
		if err := db.confirmTags(tx, st, filter.Prefix); err != nil {
			return err
		}
		prefix, c := []byte(filter.Prefix), tableTags.in(tx).Cursor()
		for k, v := c.Seek(prefix); k != nil; k, v = c.Next() {
			var row tagRow
			if err := tableTags.decode(k, v, &row); err != nil || !bytes.HasPrefix(k, prefix) {
				return err
			}
			tags = append(tags, row.tag(string(k)))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(tags, func(t Tag) bool { return t.Hold && !filter.Holds }), nil
}

// Resolve returns the version that ref means: a decimal number, a tag, a hold, or the
// newest, with any buffered writes, if ref is empty.
func (db *DB) Resolve(ref string) (v Version, err error) {
	switch {
	case ref == "":
		return db.flushedHead(), nil
	case isNumber(ref):
		n, err := strconv.ParseUint(ref, 10, 64)
		if err != nil {
			return 0, errs.New(ErrNotFound, "%s has no version %.40s; the newest is %d", db.path, ref, db.Head())
		}
		return Version(n), db.checkVersion(Version(n), db.Head())
	}
	if err := checkTag(ref); err != nil {
		return 0, err
	}
	err = db.viewDurable(func(tx *bolt.Tx) error {
		st, err := stateOf(tx)
		if err == nil {
			v, err = db.existingTag(tx, st, ref)
		}
		return err
	})
	return v, err
}

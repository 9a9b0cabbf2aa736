package store

import (
	"bytes"
	"context"

	bolt "go.etcd.io/bbolt"
)

// keyBookmark, followed by the name of a remote's history, is a key of tableKept. Its row has what push and pull
// remember of that remote, which the store does not look into.
const keyBookmark = "remote "

// A Point is for push and pull. It says where a file's history stands.
type Point struct {
	ID   FileID
	Head Version
	// Time is when the head was committed, in Unix nanoseconds. With the version it identifies that commit.
	Time int64
	// Every version from Floor on is kept, and Spared lists those that are kept below it.
	Floor  Version
	Spared []Version
	Tags   []Tag

	// These answer the questions that DB.Point was given. OtherTime is 0 if it is not known.
	OtherTime int64
	Bookmark  []byte
}

// Point is for push and pull. It also gives the bookmark of a remote, and the time of one other version.
func (db *DB) Point(_ context.Context, remote string, other Version) (p Point, err error) {
	db.flushedHead()
	err = db.viewDurable(func(tx *bolt.Tx) error {
		st, err := stateOf(tx)
		if err == nil {
			kept := db.kept.Load()
			p = Point{ID: st.ID, Head: st.Head, Floor: kept.Floor, Spared: kept.Spared}
			p.Tags, err = allTags(tx, st)
		}
		if k := []byte(keyBookmark + remote); err == nil && tableKept.in(tx).Get(k) != nil {
			err = tableKept.get(tx, k, &p.Bookmark)
		}
		return err
	})
	if err == nil {
		p.Time, err = db.timeOf(p.Head)
	}
	if err == nil && other <= p.Head {
		p.OtherTime, err = db.timeOf(other)
	}
	return p, err
}

// timeOf returns when a version was committed, or 0 if gc or expiry has discarded that.
func (db *DB) timeOf(v Version) (time int64, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		k, value, err := tableVersions.seek(tx, key(uint64(v)))
		if err != nil || !bytes.Equal(k, key(uint64(v))) {
			return err
		}
		var row versionRow
		err = tableVersions.decode(k, value, &row)
		time = row.Time
		return err
	})
	return time, err
}

// SetBookmark is for push and pull. It is durable on return, and makes no version.
func (db *DB) SetBookmark(ctx context.Context, remote string, bookmark []byte) error {
	if err := checkName("remote", remote); err != nil {
		return err
	}
	return db.write(ctx, len(bookmark), func(w *writer) error {
		w.put(tableKept, []byte(keyBookmark+remote), bookmark)
		return nil
	})
}

// allBookmarks returns their stored rows, by key.
func allBookmarks(tx *bolt.Tx) (map[string][]byte, error) {
	all, c := map[string][]byte{}, tableKept.in(tx).Cursor()
	for k, v := c.Seek([]byte(keyBookmark)); bytes.HasPrefix(k, []byte(keyBookmark)); k, v = c.Next() {
		if _, err := tableKept.verify(k, v); err != nil {
			return nil, err
		}
		all[string(k)] = bytes.Clone(v)
	}
	return all, nil
}

package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/wholefile"
)

// create makes an empty file under another name and links it into place, so a
// power cut leaves a whole file or none. If another process gets there first,
// its file stands.
func create(path string) error {
	f, err := wholefile.Temp(path)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	b, err := newBolt(f)
	if err == nil {
		err = closeBolt(b)
	}
	if err == nil {
		err = dbfile.LinkIntoPlace(f.Name(), path)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("cannot create %s: %w", path, wholefile.Cause(err))
	}
	return wholefile.SyncDir(path)
}

// newBolt writes the empty store to f, which it takes over.
func newBolt(f *os.File) (*bolt.DB, error) {
	b, err := openBolt(f, bolt.Options{})
	if err != nil {
		return nil, err
	}
	st := state{ID: newFileID()}
	err = b.Update(func(tx *bolt.Tx) error {
		for _, t := range tables {
			if _, err := tx.CreateBucket([]byte(t)); err != nil {
				return err
			}
		}
		if err := tableMeta.put(tx, []byte(keyFormat), Format); err != nil {
			return err
		}
		if err := errors.Join(tableKept.put(tx, []byte(keyKept), keptSet{}), putWaiting(tx, nil)); err != nil {
			return err
		}
		return putState(tx, &st)
	})
	if err == nil {
		// So that the older meta page, bbolt's fallback, describes a Ladle file too.
		err = b.Update(func(tx *bolt.Tx) error { return putState(tx, &st) })
	}
	if err != nil {
		return nil, errors.Join(err, closeBolt(b))
	}
	return b, nil
}

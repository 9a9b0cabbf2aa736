package store

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/transfer"
)

// An image is a temporary file with only the rows of a remote. It fetches a chunk when that is read.
type image struct {
	keys  map[uint64]transfer.ChunkKey
	fetch func(transfer.ChunkKey) ([]byte, error)
}

func (m *image) locate(c Chunk) (*chunkValue, error) {
	value, err := m.fetch(m.keys[c.id])
	if err != nil {
		return nil, err
	}
	return c.received(value, m.keys[c.id])
}

// fill makes a file from a stream, under a temporary name in dir, and closes it.
func fill(ctx context.Context, dir string, stream io.Reader, opts ReceiveOptions, m *image) (temp string, err error) {
	temp = wholefile.TempName(dir)
	db, err := Open(ctx, temp, Options{})
	if err != nil {
		return "", err
	}
	db.image = m
	db.bolt.NoSync, db.bolt.NoGrowSync = true, true // nobody sees the file before the sync below
	err = db.receive(ctx, stream, opts, true)
	if db.bolt.NoSync = m != nil; err == nil && m == nil { // an image need never be durable
		err = db.file.Sync()
	}
	if err = errors.Join(err, db.Close()); err != nil {
		_ = os.Remove(temp)
	}
	return temp, err
}

// CreateFrom is for pull. It is DB.Receive for a file that does not exist yet, and that appears whole or not at all.
func CreateFrom(ctx context.Context, path string, stream io.Reader, opts ReceiveOptions) error {
	return dbfile.PlaceCopy(ctx, nil, path, false, func(target string) (string, error) {
		return fill(ctx, filepath.Dir(target), stream, opts, nil)
	})
}

// OpenImage is for pull. It opens, for reading, the file that a stream without chunks describes. fetch gives the
// value of a chunk, and messages call the file by name. Call done in place of Close.
func OpenImage(ctx context.Context, name, tempDir string, stream io.Reader, fetch func(key [16]byte) ([]byte, error)) (_ *DB, done func(), err error) {
	m := &image{fetch: fetch}
	temp, err := fill(ctx, tempDir, stream, ReceiveOptions{}, m)
	if err != nil {
		return nil, nil, err
	}
	db, err := Open(ctx, temp, Options{ReadOnly: true})
	if err != nil {
		_ = os.Remove(temp)
		return nil, nil, err
	}
	db.path, db.image = name, m
	return db, func() {
		_ = db.Close() // nothing was written
		_ = os.Remove(temp)
	}, nil
}

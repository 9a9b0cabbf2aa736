package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/errs"
)

// bbolt's page layout. It uses the machine's byte order, and Ladle runs on
// little-endian machines.
const (
	boltMagic       = dbfile.BoltMagic
	boltPageHeader  = dbfile.BoltPageHeader
	boltElementSize = 16
	boltMetaSize    = 64
	boltNoFreelist  = 1<<64 - 1 // in place of the page that lists the free ones
)

// A metaPage is one of the two pages that start a bbolt file. Commits overwrite
// them in turn, and the newer of the valid ones counts.
type metaPage struct {
	magic, valid bool
	pageSize     uint64
	root         uint64
	freelist     uint64
	pages        uint64
	txid         uint64
	// validIfNewer says that the checksum would match if txid were two higher. The page is then the newest, with a
	// damaged txid.
	validIfNewer bool
}

func readMetaPages(f io.ReaderAt) (metas [2]metaPage, err error) {
	le := binary.LittleEndian
	for i := range metas {
		var b [boltMetaSize]byte
		if _, err := f.ReadAt(b[:], int64(i*pageSize+boltPageHeader)); err != nil && !errors.Is(err, io.EOF) {
			return metas, err
		}
		sums := func() bool {
			sum := fnv.New64a()
			sum.Write(b[:56])
			return sum.Sum64() == le.Uint64(b[56:])
		}
		m := metaPage{
			magic:    le.Uint32(b[:]) == boltMagic,
			pageSize: uint64(le.Uint32(b[8:])),
			root:     le.Uint64(b[16:]),
			freelist: le.Uint64(b[32:]),
			pages:    le.Uint64(b[40:]),
			txid:     le.Uint64(b[48:]),
		}
		m.valid = m.magic && le.Uint32(b[4:]) == 2 && sums()
		le.PutUint64(b[48:], m.txid+2)
		m.validIfNewer = sums()
		metas[i] = m
	}
	return metas, nil
}

func newest(metas [2]metaPage) metaPage {
	if !metas[0].valid || metas[1].valid && metas[1].txid > metas[0].txid {
		return metas[1]
	}
	return metas[0]
}

func older(metas [2]metaPage) metaPage {
	if newest(metas) == metas[0] {
		return metas[1]
	}
	return metas[0]
}

// newestMayBeLost reports whether a meta page is invalid or stale, and is not clearly the older of the two. bbolt
// would silently use the other one. A power cut cannot cause this, since a meta page lies within one sector.
func newestMayBeLost(metas [2]metaPage) bool {
	other := older(metas)
	return other.txid+1 != newest(metas).txid || !other.valid && other.validIfNewer
}

// probe returns the meta pages, or refuses what bbolt would mishandle: it turns
// an empty file into a new database, and faults on a truncated one.
func probe(f *os.File, path string) (metas [2]metaPage, err error) {
	info, err := f.Stat()
	if err == nil {
		metas, err = readMetaPages(f)
	}
	if err != nil {
		return metas, fmt.Errorf("cannot read %s: %w", path, err)
	}
	m := newest(metas)
	switch {
	case info.Size() == 0:
		err = errs.New(ErrFormat, "%s is not a Ladle file: it is empty (remove it to start a new one)", path)
	case !metas[0].magic && !metas[1].magic:
		err = errs.New(ErrFormat, "%s is not a Ladle file", path)
	case !m.valid:
		err = inconsistent("both meta pages are invalid")
	case m.pageSize != pageSize, m.freelist == boltNoFreelist:
		err = errs.New(ErrFormat, "%s is not a Ladle file: it is another program's bbolt database", path)
	case m.pages > uint64(info.Size())/pageSize:
		err = inconsistent("it was cut short: it has %d of its %d bytes", info.Size(), m.pages*pageSize)
	case newestMayBeLost(metas):
		err = inconsistent("a meta page is invalid or stale, so the newest commit may be lost")
	}
	return metas, err
}

// begin starts a bbolt transaction. bbolt reads the meta pages while it holds its
// locks, and a fault there would leave them held for ever. So they are touched
// here first, where a file that was emptied while open is only an error.
func (db *DB) begin(writable bool) (*bolt.Tx, error) {
	if db.unreadable != nil {
		return nil, db.unreadable
	}
	le := binary.LittleEndian
	metas := db.fence.Load().metas
	second := le.Uint32(metas[pageSize+boltPageHeader:])
	first := le.Uint32(metas[boltPageHeader:])
	if first != boltMagic && second != boltMagic {
		return nil, inconsistent("both meta pages are invalid")
	}
	return db.bolt.Begin(writable)
}

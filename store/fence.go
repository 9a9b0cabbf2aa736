package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/mapped"
)

// A fence detects that another process has written to an open file, such as cp, or a writer that no lock kept out.
// Any such write changes a meta page. The fence is checked after every read and before each of bbolt's writes, and
// the check makes no system call.
type fence struct {
	path  string
	info  fs.FileInfo   // of the file
	claim *dbfile.Claim // nil for a reader
	metas []byte        // a map of the two meta pages

	sums   [2]atomic.Uint64 // the checksums that the meta pages should have
	broken atomic.Pointer[error]
	// metaWrites counts the meta pages that were written. DB.writing guards it.
	metaWrites int

	mu     sync.Mutex // held while a meta page is written, and guards closed
	closed bool
}

// metaSum returns the checksum of the meta page that starts b.
func metaSum(b []byte) uint64 { return binary.LittleEndian.Uint64(b[boltPageHeader+boltMetaSize-8:]) }

// newFence must run inside mapped.Guard.
func newFence(f *os.File, path string, claim *dbfile.Claim) (*fence, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	metas, err := unix.Mmap(int(f.Fd()), 0, 2*pageSize, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("cannot map %s: %w", path, err)
	}
	fe := &fence{path: path, info: info, claim: claim, metas: metas}
	fe.sums[0].Store(metaSum(metas))
	fe.sums[1].Store(metaSum(metas[pageSize:]))
	return fe, nil
}

func (f *fence) close() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.closed = true
	return unix.Munmap(f.metas)
}

func (f *fence) unchanged() (same bool) {
	_ = mapped.Guard(func() error { // a file that was emptied has changed too
		same = metaSum(f.metas) == f.sums[0].Load() && metaSum(f.metas[pageSize:]) == f.sums[1].Load()
		return nil
	})
	return same
}

// checkRead returns ErrGone once another process has changed the file, and at every call after that.
func (f *fence) checkRead() error {
	if f.broken.Load() == nil && !f.unchanged() {
		// This process may be in the middle of writing a meta page, so look again under the lock.
		f.mu.Lock()
		defer f.mu.Unlock()
		if !f.closed && !f.unchanged() {
			f.trip("was overwritten by another process while open")
		}
	}
	if err := f.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// checkWrite is checkRead, and also fails once the claim is lost.
func (f *fence) checkWrite() error {
	if f.claim != nil && !f.claim.Held() {
		f.trip("was taken over by another writer while open")
	}
	return f.checkRead()
}

func (f *fence) trip(what string) {
	f.broken.CompareAndSwap(nil, new(errs.New(ErrGone, "%s %s", f.path, what)))
}

// intercept makes each of b's writes check the fence first. One check before the commit would not be enough, since
// most of a commit is spent in the sync before its meta page. bbolt keeps its write function in a private field,
// for its own tests, and intercept replaces that.
func (f *fence) intercept(b *bolt.DB) error {
	writeAt := mapped.PrivateField[func([]byte, int64) (int, error)](b, "ops", "writeAt")
	if writeAt == nil {
		return errBoltVersion
	}
	write := *writeAt
	*writeAt = func(page []byte, offset int64) (int, error) {
		if err := f.checkWrite(); err != nil {
			return 0, err
		}
		if offset >= 2*pageSize {
			return write(page, offset)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		n, err := write(page, offset)
		if err == nil || !f.unchanged() {
			f.sums[offset/pageSize].Store(metaSum(page))
			f.metaWrites++
		}
		return n, err
	}
	return nil
}

// Gone returns ErrGone if the path that the file was opened by no longer leads to it, or if
// another process has written to it. Otherwise it returns nil.
func (db *DB) Gone() error {
	f := db.fence.Load()
	if f == nil {
		return nil
	}
	if err := f.checkWrite(); err != nil {
		return err
	}
	named, err := os.Stat(db.realPath)
	switch {
	case os.SameFile(f.info, named):
		return nil
	case db.replacing.Load() || db.fence.Load() != f: // by Compact
		return nil
	case err == nil:
		return errs.New(ErrGone, "%s was replaced by another file while open", db.path)
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ESTALE):
		return errs.New(ErrGone, "%s was moved or deleted while open", db.path)
	}
	return nil // a folder that cannot be searched says nothing about the file
}

package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/dbfile"
	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/internal/wholefile"
)

// Options are the settings of Open. The zero value opens a file for writing and
// creates it if it is missing.
type Options struct {
	// ReadOnly changes no byte, and shares the file with other readers.
	ReadOnly bool
	// Damaged is ReadOnly, but also opens a file that is too damaged to be read. That one serves
	// only Check and a Backup that salvages.
	Damaged bool
	// NoCreate makes a missing file ErrNotFound. ReadOnly implies it.
	NoCreate bool
	// LockTimeout is how long to wait for another process to release the
	// file. Zero means two seconds, and a negative value means no wait.
	LockTimeout time.Duration
	// MaxSize is the size in bytes that the file may grow to while it is open.
	// That much address space is reserved, so that the map never moves. Zero
	// means 1 TiB or twice the file's size, whichever is more; the least is
	// 1 MiB. Where address space is limited, less is taken.
	MaxSize int64
}

const (
	defaultMaxSize = 1 << 40
	largestMaxSize = 1 << 46
	// bbolt moves a map that is no larger than its step of growth.
	leastMaxSize = 1 << 20
)

// Open opens the file at path. A file that is not Ladle's, or is of a newer
// format, is refused with ErrFormat and left untouched. Opening checks bbolt's
// branch pages, and reads neither the arrays nor the history. Opening for writing
// also frees whatever a crash left staged. ctx ends only the wait for the lock.
func Open(ctx context.Context, path string, opts Options) (*DB, error) {
	opts.ReadOnly = opts.ReadOnly || opts.Damaged
	if opts.LockTimeout == 0 {
		opts.LockTimeout = dbfile.LockTimeout
	}
	if opts.MaxSize != 0 && opts.MaxSize < leastMaxSize || opts.MaxSize > largestMaxSize {
		return nil, errs.New(ErrInvalid, "MaxSize is %d; it must be 0, or from %d to %d", opts.MaxSize, leastMaxSize, int64(largestMaxSize))
	}
	deadline := time.Now().Add(opts.LockTimeout)
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, ErrLocked)
	defer cancel()
	for {
		db, err := openOnce(ctx, path, opts)
		if !errors.Is(err, dbfile.ErrReplaced) {
			return db, located(err, path, "")
		}
		if time.Now().After(deadline.Add(dbfile.LockTimeout)) {
			return nil, errs.New(ErrLocked, "%s keeps being replaced by another process", path)
		}
	}
}

func openOnce(ctx context.Context, path string, opts Options) (*DB, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		if opts.ReadOnly || opts.NoCreate {
			return nil, errs.New(ErrNotFound, "%s does not exist", path)
		}
		if err := create(path); err != nil {
			return nil, err
		}
	}
	// bbolt may write to a file as it opens it for writing, so even a writer
	// first looks at the file read-only.
	db, err := attachReadOnly(ctx, path)
	if opts.Damaged && errors.Is(located(err, path, ""), ErrDamaged) {
		return attachDamaged(ctx, path, err)
	}
	if err != nil || opts.ReadOnly {
		return db, err
	}
	if err := db.Close(); err != nil {
		return nil, err
	}
	db, st, err := lockAndAttach(ctx, path, opts.MaxSize)
	if err != nil {
		return nil, err
	}
	db.startQueue(st)
	if err := db.reclaimStaging(); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return db, nil
}

// EnableWrites opens a read-only file for writing, and keeps its snapshots. It waits up to
// lockTimeout for other readers to leave. After ErrLocked or ErrReadOnly the file is still open for
// reading. On a file that is open for writing it does nothing.
func (db *DB) EnableWrites(ctx context.Context, lockTimeout time.Duration) error {
	if db.Writable() {
		return nil
	}
	if db.unreadable != nil {
		return db.unreadable
	}
	deadline := time.Now().Add(lockTimeout) // callers that queue here share one wait
	done, err := db.maintain(ctx)
	if err != nil {
		return err
	}
	defer done()
	if !db.gate.enter() {
		return ErrClosed
	}
	defer db.gate.leave()
	if db.Writable() {
		return nil
	}
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, ErrLocked)
	defer cancel()
	if err := db.reattachWritable(ctx); err != nil {
		return located(err, db.path, "")
	}
	return db.reclaimStaging()
}

func (db *DB) reattachWritable(ctx context.Context) error {
	f, err := os.OpenFile(db.realPath, os.O_RDWR, 0)
	if err != nil {
		return errs.New(ErrReadOnly, "cannot open %s for writing: %w", db.path, wholefile.Cause(err))
	}
	if !db.InPlace() {
		return errors.Join(errs.New(ErrReadOnly, "%s was moved or deleted while open", db.path), f.Close())
	}
	if err := dbfile.TradeLock(ctx, db.file, f); err != nil {
		return errors.Join(err, f.Close())
	}
	next, st, err := attachWritable(f, db.path, 0)
	if err != nil {
		return errors.Join(err, dbfile.Share(db.file))
	}
	db.writing.Lock()
	defer db.writing.Unlock()
	db.adoptMap(next)
	db.startQueue(st)
	return nil
}

func attachReadOnly(ctx context.Context, path string) (*DB, error) {
	f, err := dbfile.OpenLocked(ctx, path, true)
	if err != nil {
		return nil, err
	}
	db, _, err := attach(f, path, true, 0)
	return db, err
}

func lockAndAttach(ctx context.Context, path string, maxSize int64) (*DB, state, error) {
	f, err := dbfile.OpenLocked(ctx, path, false)
	if err != nil {
		return nil, state{}, err
	}
	return attachWritable(f, path, maxSize)
}

// attachWritable reserves as much of maxSize as the system grants.
func attachWritable(f *os.File, path string, maxSize int64) (*DB, state, error) {
	size := int64(leastMaxSize)
	if info, err := f.Stat(); err == nil {
		size = max(size, info.Size())
	}
	if maxSize == 0 {
		maxSize = max(defaultMaxSize, 2*size)
	}
	maxSize = int64(min(uint64(maxSize), spareAddressSpace()/4)) // leave the rest to the heap
	for maxSize > size && !canMap(f, maxSize) {
		maxSize /= 4
	}
	return attach(f, path, false, max(maxSize, size))
}

func canMap(f *os.File, size int64) bool {
	m, err := unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	return err == nil && unix.Munmap(m) == nil
}

// spareAddressSpace is what "ulimit -v" leaves. Go's runtime takes over a GiB.
func spareAddressSpace() uint64 {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &limit) != nil {
		return math.MaxUint64
	}
	var pages uint64
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		_, _ = fmt.Sscan(string(statm), &pages) // where it is unknown, it counts as none
	}
	return limit.Cur - min(limit.Cur, pages*uint64(os.Getpagesize()))
}

func newDB(path string, f *os.File) *DB {
	return &DB{
		path: path, realPath: resolve(path), file: f, maintenance: make(chan struct{}, 1),
		snapshots: map[*Snapshot]struct{}{}, held: map[uint64]*chunkValue{}, oldMaps: map[*oldMap]struct{}{}, folding: map[uint64]*Tx{},
	}
}

// attachDamaged only locks the file.
func attachDamaged(ctx context.Context, path string, damage error) (*DB, error) {
	f, err := dbfile.OpenLocked(ctx, path, true)
	if err != nil {
		return nil, err
	}
	db := newDB(path, f)
	db.unreadable = damage
	db.kept.Store(new(keptSet))
	return db, nil
}

// attach probes and maps a locked file, which it takes over, and reads its state.
func attach(f *os.File, path string, readOnly bool, maxSize int64) (*DB, state, error) {
	db := newDB(path, f)
	var st state
	var kept keptSet
	err := mapped.Guard(func() error {
		metas, err := probe(f, path)
		if err != nil {
			return err
		}
		if err := survey(f, newest(metas), !readOnly); err != nil {
			return err
		}
		if db.metaMap, err = unix.Mmap(int(f.Fd()), 0, 2*pageSize, unix.PROT_READ, unix.MAP_SHARED); err != nil {
			return fmt.Errorf("cannot map %s: %w", path, err)
		}
		b, err := bolt.Open(path, 0, &bolt.Options{
			OpenFile:        func(string, int, os.FileMode) (*os.File, error) { return f, nil },
			Timeout:         time.Second, // the descriptor already holds the lock
			ReadOnly:        readOnly,
			PageSize:        pageSize,
			InitialMmapSize: int(maxSize),
			MaxSize:         int(maxSize),
			FreelistType:    bolt.FreelistArrayType,
			NoStatistics:    true,
		})
		if err != nil {
			return fmt.Errorf("cannot map %s: %w", path, err)
		}
		db.bolt = b
		return b.View(func(tx *bolt.Tx) error { return readState(tx, path, &st, &kept) })
	})
	if err != nil {
		if db.bolt != nil {
			_ = db.bolt.Close()
		}
		_ = unix.Munmap(db.metaMap)
		// After a panic inside bolt.Open its map lives on and would keep the lock.
		_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
		_ = f.Close()
		return nil, state{}, err
	}
	db.head.Store(uint64(st.Head))
	db.id.Store(uint64(st.ID))
	db.lastChunk.Store(st.LastChunk)
	db.kept.Store(&kept)
	return db, st, nil
}

// resolve gives the name under which the file can be replaced later.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if dir, err := unix.Getwd(); err == nil && !filepath.IsAbs(path) {
		return filepath.Join(dir, path)
	}
	return path
}

// readState checks that the file is Ladle's and of a known format.
func readState(tx *bolt.Tx, path string, st *state, kept *keptSet) error {
	var missing []string
	for _, t := range tables {
		if t.in(tx) == nil {
			missing = append(missing, string(t))
		}
	}
	if tableMeta.in(tx) != nil {
		var format uint64
		if err := tableMeta.get(tx, []byte(keyFormat), &format); err != nil {
			return err
		}
		if format > Format {
			return errs.New(ErrFormat, "%s has format %d, but this Ladle reads up to format %d: upgrade Ladle", path, format, Format)
		}
	} else if len(missing) > len(tables)/2 && !rootHasRows(tx) {
		return errs.New(ErrFormat, "%s is not a Ladle file: it is another program's bbolt database", path)
	}
	if len(missing) > 0 {
		return inconsistent("missing buckets: %s", strings.Join(missing, ", "))
	}
	if err := cmp.Or(tableMeta.get(tx, []byte(keyState), st), tableKept.get(tx, []byte(keyKept), kept)); err != nil {
		return err
	}
	return confirmState(tx, *st)
}

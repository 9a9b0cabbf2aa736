package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
)

// Options are the settings of Open. The zero value opens a file for writing and
// creates it if it is missing.
type Options struct {
	// ReadOnly changes no byte, and shares the file with other readers.
	ReadOnly bool
	// Damaged implies ReadOnly, and also opens a file that is too damaged to read. Such a file supports only Check,
	// and Backup with Salvage.
	Damaged bool
	// NoCreate makes a missing file ErrNotFound. ReadOnly implies it.
	NoCreate bool
	// LockTimeout is how long to wait for another process to release the
	// file. Zero means two seconds, and a negative value means no wait.
	LockTimeout time.Duration
	// MaxSize is the size in bytes that the file may grow to while it is open.
	// That much address space is reserved, so that the map never moves. Zero
	// means 1 TiB or twice the file's size, whichever is more; the least is
	// 1 MiB. Where address space is limited, less is taken. Under
	// "ulimit -v" of 8 GiB a file reaches 5 GiB, or 4 GiB in a process that
	// opened it at 1 to 2 GiB or has a replay buffer open. Compaction needs
	// address space for both files.
	MaxSize int64
	// Tuning is for tests.
	Tuning Tuning
}

// Tuning has the sizes that tests shrink, so that small objects take the paths of large ones.
// It changes how graphs, tensors and text are laid out, and no result. Zero means the usual size.
type Tuning struct {
	// ChunkBytes is about how large a chunk is.
	ChunkBytes int
	// BufferBytes is how much of a tensor is rearranged in memory at a time.
	BufferBytes int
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
// also frees whatever a crash left staged, or in temporary files.
// ctx ends only the wait for the lock.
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
		if err == nil {
			db.tuning = opts.Tuning
		}
		if !errors.Is(err, dbfile.ErrReplaced) {
			return db, asDamage(err, path, "")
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
	if opts.Damaged && errors.Is(asDamage(err, path, ""), ErrDamaged) {
		return attachDamaged(ctx, path, err)
	}
	if err != nil {
		return nil, err
	}
	if opts.ReadOnly {
		db.maxSize = opts.MaxSize
		return db, nil
	}
	if err := db.Close(); err != nil {
		return nil, err
	}
	db, st, err := lockAndAttach(ctx, path, opts.MaxSize)
	if err != nil {
		return nil, err
	}
	if db.Gone() != nil { // while its claim was awaited
		return nil, errors.Join(dbfile.ErrReplaced, db.Close())
	}
	db.startQueue(st)
	if err := db.reclaim(); err != nil {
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
	done, err := db.lockMaintenance(ctx)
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
		return asDamage(err, db.path, "")
	}
	return db.reclaim()
}

// reclaim frees what killed processes have left in the file and beside it.
func (db *DB) reclaim() error {
	wholefile.Sweep(db.realPath, db.fence.Load().claim.Previous)
	return db.reclaimStaging()
}

func (db *DB) reattachWritable(ctx context.Context) error {
	f, err := os.OpenFile(db.realPath, os.O_RDWR, 0)
	if gone := db.Gone(); gone != nil {
		_ = f.Close() // it may be nil
		return gone
	}
	if err != nil {
		return errs.New(ErrReadOnly, "cannot open %s for writing: %w", db.path, wholefile.Cause(err))
	}
	if err := dbfile.TradeLock(ctx, db.file, f); err != nil {
		return errors.Join(err, f.Close())
	}
	next, st, err := attachWritable(ctx, f, db.path, db.maxSize)
	if err == nil {
		// Another writer may have come and gone between the two locks.
		if err = db.Gone(); err != nil {
			_ = next.Close()
		}
	}
	if err != nil {
		_ = dbfile.Flock(db.file, unix.LOCK_SH) // only a writer can prevent that, and the fence notices one
		return err
	}
	db.writing.Lock()
	defer db.writing.Unlock()
	db.adoptMap(next)
	db.releaseResidentMaps(false)
	db.startQueue(st)
	return nil
}

func attachReadOnly(ctx context.Context, path string) (*DB, error) {
	f, err := dbfile.OpenLocked(ctx, path, true)
	if err != nil {
		return nil, err
	}
	db, _, err := attach(f, path, nil, 0)
	return db, err
}

func lockAndAttach(ctx context.Context, path string, maxSize int64) (*DB, state, error) {
	f, err := dbfile.OpenLocked(ctx, path, false)
	if err != nil {
		return nil, state{}, err
	}
	return attachWritable(ctx, f, path, maxSize)
}

// attachWritable takes over a locked file, claims it, and reserves as much of maxSize as the system grants.
func attachWritable(ctx context.Context, f *os.File, path string, maxSize int64) (*DB, state, error) {
	claim, err := dbfile.TakeClaim(ctx, f)
	if err != nil {
		return nil, state{}, errors.Join(err, f.Close())
	}
	size := int64(leastMaxSize)
	if info, err := f.Stat(); err == nil {
		size = max(size, info.Size())
	}
	if maxSize == 0 {
		maxSize = max(defaultMaxSize, 2*size)
	}
	spare, _ := spareAddressSpace()
	granted := min(maxSize, firstMap(size, spare))
	for granted > size && !canMap(f, granted) {
		granted /= 4
	}
	db, st, err := attach(f, path, claim, max(granted, size))
	if err != nil {
		claim.Release()
		return nil, state{}, err
	}
	db.maxSize = maxSize
	return db, st, nil
}

func newDB(path string, f *os.File) *DB {
	return &DB{
		path: path, realPath: resolve(path), file: f, compacting: make(chan struct{}, 1), maintenance: make(chan struct{}, 1),
		snapshots: map[*Snapshot]struct{}{}, mappedChunks: map[uint64]*chunkValue{}, oldMaps: map[*oldMap]struct{}{}, folding: map[uint64]*Tx{},
	}
}

// attachDamaged locks a file that bbolt cannot read, without mapping it.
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
// Without a claim it is read-only.
func attach(f *os.File, path string, claim *dbfile.Claim, maxSize int64) (*DB, state, error) {
	readOnly := claim == nil
	db := newDB(path, f)
	var st state
	var kept keptSet
	err := mapped.Guard(func() error {
		// Check the meta pages and the page trees, before bbolt can stumble on them.
		metas, err := probe(f, path)
		if err != nil {
			return err
		}
		if db.spare, err = survey(f, newest(metas), !readOnly); err != nil {
			return err
		}

		// Start watching for writes by other processes.
		fence, err := newFence(f, path, claim)
		if err != nil {
			return err
		}
		db.fence.Store(fence)

		// Map the file, and read its state.
		b, err := openBolt(f, bolt.Options{
			ReadOnly:        readOnly,
			InitialMmapSize: int(maxSize),
			MaxSize:         int(maxSize),
			FreelistType:    bolt.FreelistArrayType,
			NoStatistics:    true,
		})
		if errors.Is(err, unix.ENOMEM) {
			return fmt.Errorf("cannot map %s: it does not fit in the address space; raise 'ulimit -v'", path)
		}
		if err != nil {
			return fmt.Errorf("cannot map %s: %w", path, err)
		}
		db.bolt = b
		if err := fence.intercept(b); err != nil {
			return err
		}
		if !readOnly {
			if db.freelist, err = freelistOf(b); err != nil {
				return err
			}
		}
		return b.View(func(tx *bolt.Tx) error { return readState(tx, path, &st, &kept) })
	})
	if err != nil {
		if db.bolt != nil {
			_ = db.bolt.Close()
		}
		if fence := db.fence.Load(); fence != nil {
			_ = fence.close()
		}
		// After a panic inside bolt.Open its map lives on and would keep the lock.
		_ = unix.Flock(int(f.Fd()), unix.LOCK_UN)
		_ = f.Close()
		return nil, state{}, err
	}
	db.head.Store(uint64(st.Head))
	db.id.Store(uint64(st.ID))
	db.lastChunk.Store(st.LastChunk)
	db.kept.Store(&kept)
	memory.Remeasure()
	return db, st, nil
}

// openBolt gives f to bbolt, which closes it.
func openBolt(f *os.File, opts bolt.Options) (b *bolt.DB, err error) {
	opts.OpenFile = func(string, int, os.FileMode) (*os.File, error) { return f, nil }
	opts.Timeout = time.Second // the descriptor already holds the lock, or nobody else knows the file
	opts.PageSize = pageSize
	open := func() error {
		b, err = bolt.Open(f.Name(), 0, &opts)
		return err
	}
	how := unix.LOCK_EX
	if opts.ReadOnly {
		how = unix.LOCK_SH
	}
	if dbfile.NoLocks(dbfile.Flock(f, how)) {
		err = dbfile.WithoutFlock(open)
	} else {
		err = open()
	}
	return b, err
}

func closeBolt(b *bolt.DB) error {
	if err := b.Close(); !dbfile.NoLocks(err) {
		return err
	}
	return nil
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

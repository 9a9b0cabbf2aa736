package dbfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
)

// LockTimeout is how long to wait for another process to release a file, unless the user says otherwise.
const LockTimeout = 2 * time.Second

// ErrReplaced means that the path stopped naming the file while it was being
// locked, and that opening must start again.
var ErrReplaced = errors.New("file was replaced")

// OpenLocked opens a regular file and takes the lock that bbolt would. It also waits
// for the end of a writer's Claim.
func OpenLocked(ctx context.Context, path string, readOnly bool) (*os.File, error) {
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		return nil, errs.New(errs.ErrFormat, "%s is not a Ladle file: it is a folder or a device", path)
	}
	flag, how := os.O_RDWR, unix.LOCK_EX
	if readOnly {
		flag, how = os.O_RDONLY, unix.LOCK_SH
	}
	f, err := os.OpenFile(path, flag, 0)
	if errors.Is(err, fs.ErrNotExist) {
		if target, err := os.Readlink(path); err == nil {
			return nil, errs.New(errs.ErrNotFound, "%s is a link to %s, which does not exist", path, target)
		}
		return nil, ErrReplaced
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, wholefile.Cause(err))
	}
	if err = lock(ctx, f, how); err == nil {
		err = awaitNoClaim(ctx, f)
	}
	if err == nil {
		locked, _ := f.Stat()
		if named, _ := os.Stat(path); !os.SameFile(locked, named) {
			err = ErrReplaced
		}
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

func awaitNoClaim(ctx context.Context, f *os.File) error {
	path, err := claimPath(f)
	if err == nil {
		_, err = awaitClaim(ctx, f, path, 0)
	}
	return err
}

// TradeLock gives up the shared lock of one descriptor for an exclusive lock on another of the same file.
// It keeps the shared lock between its tries, and after it has failed.
func TradeLock(ctx context.Context, shared, exclusive *os.File) error {
	return await(ctx, exclusive, func() error {
		_ = Flock(shared, unix.LOCK_UN)
		err := Flock(exclusive, unix.LOCK_EX)
		if err != nil {
			_ = Flock(shared, unix.LOCK_SH) // only a writer can prevent that, and its first commit is noticed
		}
		return err
	})
}

// Flock takes or releases a lock without waiting.
func Flock(f *os.File, how int) error { return unix.Flock(int(f.Fd()), how|unix.LOCK_NB) }

// NoLocks reports whether an error of flock means that the file system has no locks.
func NoLocks(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.ENOLCK)
}

// flockExcludes reports whether the lock on f keeps out the other processes of this machine.
func flockExcludes(f *os.File) bool {
	other, err := os.OpenFile(f.Name(), os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer other.Close()
	// NFS refuses an exclusive lock on a descriptor that cannot write, so a shared one is tried first.
	return errors.Is(Flock(other, unix.LOCK_SH), unix.EWOULDBLOCK) || errors.Is(Flock(other, unix.LOCK_EX), unix.EWOULDBLOCK)
}

func lock(ctx context.Context, f *os.File, how int) error {
	return await(ctx, f, func() error { return Flock(f, how) })
}

// await tries to lock f at least once, and until ctx ends. If the cause of that is
// errs.ErrLocked, the error names the holder.
func await(ctx context.Context, f *os.File, try func() error) error {
	for pause := time.Millisecond; ; pause = min(2*pause, 20*time.Millisecond) {
		err := try()
		switch {
		case err == nil, NoLocks(err):
			return nil
		case !errors.Is(err, unix.EWOULDBLOCK) && !errors.Is(err, unix.EINTR):
			return fmt.Errorf("cannot lock %s: %w", f.Name(), err)
		case errors.Is(context.Cause(ctx), errs.ErrLocked):
			return errs.New(errs.ErrLocked, "%s is locked by %s", f.Name(), holder(f))
		case ctx.Err() != nil:
			return ctx.Err()
		}
		time.Sleep(pause)
	}
}

func lockFolderOf(path string) (unlock func(), err error) {
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), LockTimeout, errs.ErrLocked)
	defer cancel()
	if err := lock(ctx, dir, unix.LOCK_EX); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return func() { _ = dir.Close() }, nil
}

// holder names the process that has f locked, where the system tells (Linux).
func holder(f *os.File) string {
	const unknown = "another process"
	var st unix.Stat_t
	locks, err := os.ReadFile("/proc/locks")
	if err != nil || unix.Fstat(int(f.Fd()), &st) != nil {
		return unknown
	}
	dev := uint64(st.Dev) //nolint:unconvert // narrower on macOS
	file := fmt.Sprintf("%02x:%02x:%d", unix.Major(dev), unix.Minor(dev), st.Ino)
	found := unknown
	for line := range strings.Lines(string(locks)) {
		// 1: FLOCK ADVISORY WRITE 4321 fe:00:1234 0 EOF
		w := strings.Fields(line)
		if len(w) < 6 || w[1] != "FLOCK" || w[5] != file {
			continue
		}
		purpose := "reading"
		if w[3] == "WRITE" {
			purpose = "writing"
		}
		who := "process " + w[4]
		if name, err := os.ReadFile("/proc/" + w[4] + "/comm"); err == nil {
			who += " (" + strings.TrimSpace(string(name)) + ")"
		}
		found = who + ", which has it open for " + purpose
		if w[4] != strconv.Itoa(os.Getpid()) { // a reader that wants to write is listed too
			break
		}
	}
	return found
}

package dbfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
)

// On some shared file systems flock is missing, or holds only within one machine. So a
// writer also creates a claim: a small file beside the Ladle file, named after its inode,
// which says who the writer is. The writer touches it at every beat and removes it at the
// end. Others may remove it once its owner has ended. If they cannot see the owner, they
// go by a term without a beat.

// The times of a claim. They are variables so that tests can shorten them.
var (
	beat = time.Second
	term = 10 * time.Second
)

// watchedBeats is how long a writer watches a claim that looks old, since clocks may differ.
const watchedBeats = 3

// A Claim is held by the one process that may write to a file. It is safe for concurrent use.
type Claim struct {
	// Previous is the process whose abandoned claim this one has replaced, if there was one.
	Previous wholefile.Owner

	path, text string

	mu       sync.Mutex  // guards the rest
	file     *os.File    // nil if the claim could not be written; while open, its inode is not reused
	info     fs.FileInfo // of file
	renewed  time.Time
	timer    *time.Timer
	lost     bool
	released bool
}

func claimPath(f *os.File) (string, error) {
	var st syscall.Stat_t
	if err := syscall.Fstat(int(f.Fd()), &st); err != nil {
		return "", err
	}
	path, err := filepath.EvalSymlinks(f.Name())
	if errors.Is(err, fs.ErrNotExist) {
		return "", ErrReplaced
	}
	if dir, failed := syscall.Getwd(); failed == nil && !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	return filepath.Join(filepath.Dir(path), fmt.Sprintf(".ladle-%d.lock", st.Ino)), err
}

// TakeClaim claims a file that the caller has locked for writing. Where no claim can be written,
// as in a read-only folder, it relies on flock, provided that works on this machine.
func TakeClaim(ctx context.Context, f *os.File) (*Claim, error) {
	path, err := claimPath(f)
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname() // it is only for messages
	flocked := flockExcludes(f)
	c := &Claim{path: path, text: fmt.Sprintf("%s %t %s\n", wholefile.Self(), flocked, host)}
	for err = c.create(); errors.Is(err, fs.ErrExist); err = c.create() {
		old, failed := awaitClaim(ctx, f, path, watchedBeats*beat)
		if failed != nil {
			return nil, failed
		}
		if now, _ := os.Lstat(path); os.SameFile(old.info, now) {
			if err = os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				break
			}
			c.Previous = old.owner
		}
	}
	if err != nil && !flocked {
		return nil, fmt.Errorf("cannot lock %s: its file system has no locks, and %s cannot be created: %w", f.Name(), path, wholefile.Cause(err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer = time.AfterFunc(beat, c.keep)
	return c, nil
}

func (c *Claim) create() error {
	f, err := os.OpenFile(c.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	info, err := f.Stat()
	if err != nil {
		return errors.Join(err, f.Close())
	}
	_, _ = f.WriteString(c.text) // on a full disk the claim stays empty, and others go by its beats
	if c.file != nil {
		_ = c.file.Close()
	}
	c.file, c.info, c.renewed = f, info, time.Now()
	return nil
}

func (c *Claim) keep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.released {
		c.renew()
		c.timer.Reset(beat)
	}
}

// renew needs mu. It writes the claim again if that was only deleted.
func (c *Claim) renew() {
	if c.lost {
		return
	}
	now := time.Now()
	switch found := readClaim(c.path); {
	case found.info == nil:
		c.lost = errors.Is(c.create(), fs.ErrExist) && c.file != nil
	case os.SameFile(found.info, c.info):
		_ = os.Chtimes(c.path, now, now) // if this keeps failing, another writer may take over
	default:
		c.lost = c.file != nil
	}
	c.renewed = now
}

// Held reports whether no other process can have taken the claim. It makes no system call unless
// a beat has been missed, as when the process was paused.
func (c *Claim) Held() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Only the wall clock runs while a machine sleeps.
	if now := time.Now(); !c.released && max(now.Sub(c.renewed), now.Round(0).Sub(c.renewed)) > 2*beat {
		c.renew()
	}
	return !c.lost
}

// Refresh looks at the claim now, so that Held knows of a loss before the next beat.
func (c *Claim) Refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now, _ := os.Lstat(c.path); c.file != nil && !c.released && !os.SameFile(now, c.info) {
		c.renew()
	}
}

// Release gives up the claim. It does nothing on a nil one.
func (c *Claim) Release() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.timer.Stop()
	if c.file != nil && !c.released {
		own := os.SameFile(readClaim(c.path).info, c.info)
		_ = c.file.Close() // first, or NFS would keep the file under another name
		if own {
			_ = os.Remove(c.path) // one that is left behind is seen to be abandoned
		}
	}
	c.released = true
}

// A foundClaim is what a claim's file says. Its info is nil if there is none.
type foundClaim struct {
	info    fs.FileInfo
	owner   wholefile.Owner
	flocked bool // the owner holds a flock that works on its machine
	host    string
}

// readClaim opens the file, since only that makes NFS ask its server.
func readClaim(path string) (found foundClaim) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		found.info, _ = os.Lstat(path)
		return found
	}
	defer f.Close()
	found.info, _ = f.Stat()
	text, _ := io.ReadAll(io.LimitReader(f, 512))
	if words := strings.Fields(string(text)); len(words) == 3 {
		found.owner, found.flocked, found.host = wholefile.ParseOwner(words[0]), words[1] == "true", words[2]
	}
	return found
}

// awaitClaim returns once there is no claim at path, or an abandoned one. The caller has locked f.
// The end of ctx stops the wait for a live owner. An owner that cannot be seen and shows no beat is
// waited for until its term is over, and at least for leastWatch.
func awaitClaim(ctx context.Context, f *os.File, path string, leastWatch time.Duration) (foundClaim, error) {
	var last foundClaim
	var expiry time.Time
	for beating := false; ; time.Sleep(20 * time.Millisecond) {
		c := readClaim(path)
		if c.info == nil || c.owner.Ended() {
			return c, nil
		}
		if c.flocked && c.owner.Machine == wholefile.Self().Machine && flockExcludes(f) {
			return c, nil // its owner would still hold the lock that the caller has
		}
		if last.info == nil || !c.info.ModTime().Equal(last.info.ModTime()) {
			beating = last.info != nil
			expiry = time.Now().Add(max(term-time.Since(c.info.ModTime()).Abs(), leastWatch))
		}
		last = c
		timedOut := errors.Is(context.Cause(ctx), errs.ErrLocked)
		switch {
		case !c.owner.Visible() && !time.Now().Before(expiry):
			return c, nil
		case timedOut && (beating || c.owner.Visible()):
			return c, errs.New(errs.ErrLocked, "%s is locked by %s, which has it open for writing", f.Name(), c.holder())
		case !timedOut && ctx.Err() != nil:
			return c, ctx.Err()
		}
	}
}

func (c foundClaim) holder() string {
	if c.host == "" {
		return "another process"
	}
	return fmt.Sprintf("process %d on %s", c.owner.PID, c.host)
}

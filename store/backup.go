package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/wholefile"
)

// BackupOptions are the settings of DB.Backup and Snapshot.Fork.
type BackupOptions struct {
	// Overwrite replaces a file at the path, unless a process has it open as a
	// Ladle file. Otherwise one that is there is ErrExists.
	Overwrite bool
	// Salvage copies what is sound of a damaged file. In the copy an object is absent from the
	// versions at which it was not whole. It is not for a Fork.
	Salvage bool
}

// A Copy describes a file that was written whole.
type Copy struct {
	Head     Version
	Versions int64
	Bytes    int64
	// Lost has the objects that a salvage has left out, and Notes what else it could not find.
	Lost  []Loss
	Notes []string
}

// Backup writes every kept version and tag, as they are when it starts, to a new
// file that appears whole or not at all. Commits go on meanwhile. It verifies all
// that it copies, and fails on damage unless it is to salvage.
func (db *DB) Backup(ctx context.Context, path string, opts BackupOptions) (Copy, error) {
	_ = db.residences().flush(ctx) // a file that can take no more writes can still be saved
	return db.copyTo(ctx, path, opts, func(*copier) error { return nil })
}

// Fork is Backup for the snapshot's version alone, with the tags that name it. The
// version keeps its number, and gives the same batches.
func (s *Snapshot) Fork(ctx context.Context, path string, opts BackupOptions) (Copy, error) {
	if opts.Salvage {
		return Copy{}, errs.New(ErrInvalid, "a salvage takes the whole file, not one version")
	}
	own, err := s.reopen()
	if err != nil {
		return Copy{}, err
	}
	defer own.Close()
	return s.db.copyTo(ctx, path, opts, func(c *copier) error {
		c.state.Head, c.kept, c.retrace = s.version, &keptSet{Floor: s.version}, true
		c.tags = slices.DeleteFunc(c.tags, func(t Tag) bool { return t.Version != s.version })
		return s.db.view(func(tx *bolt.Tx) error {
			st, err := stateOf(tx)
			if err != nil {
				return err
			}
			return s.db.checkWhole(tx, st, s.version)
		})
	})
}

func (db *DB) copyTo(ctx context.Context, path string, opts BackupOptions, narrow func(*copier) error) (result Copy, err error) {
	done, err := db.maintain(ctx)
	if err != nil {
		return Copy{}, err
	}
	defer done()
	own, _ := db.file.Stat()
	err = placeCopy(ctx, own, path, opts, func(target string) (temp string, err error) {
		if opts.Salvage {
			temp, result, err = db.salvageBeside(ctx, target)
			return temp, err
		}
		c, err := db.newCopier(ctx)
		if err == nil {
			err = narrow(c)
		}
		if err == nil {
			temp, result, err = c.writeBeside(target, c.steps()...)
		}
		return temp, err
	})
	return result, err
}

// ReceiveBackup is Backup of the file at original, for a copy that fill gets from the process that holds that file.
func ReceiveBackup(ctx context.Context, original, path string, opts BackupOptions, fill func(io.Writer) error) error {
	own, _ := os.Stat(original)
	return placeCopy(ctx, own, path, opts, func(target string) (string, error) {
		f, err := tempLike(own, target)
		if err != nil {
			return "", err
		}
		if err = fill(f); err == nil {
			err = f.Sync()
		}
		if err = errors.Join(err, f.Close()); err != nil {
			_ = os.Remove(f.Name())
		}
		return f.Name(), err
	})
}

// placeCopy has write make a durable copy of own beside the target, and moves that to path.
func placeCopy(ctx context.Context, own os.FileInfo, path string, opts BackupOptions, write func(target string) (temp string, err error)) error {
	target, locked, err := claimTarget(ctx, own, path, opts)
	if err != nil {
		return err
	}
	defer func() { _ = locked.Close() }() // it may be nil
	temp, err := write(target)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	if locked == nil {
		err = linkIntoPlace(temp, target)
	}
	if errors.Is(err, fs.ErrExist) && !opts.Overwrite {
		return errs.New(ErrExists, "%s already exists", path)
	}
	if errors.Is(err, fs.ErrExist) { // it was made meanwhile, and may be open
		if target, locked, err = claimTarget(ctx, own, path, opts); err != nil {
			return err
		}
		err = os.Rename(temp, target)
	} else if locked != nil {
		err = os.Rename(temp, target)
	}
	if err != nil {
		return fmt.Errorf("cannot create %s: %w", path, wholefile.Cause(err))
	}
	return wholefile.SyncDir(target)
}

// claimTarget follows any link at path, and locks the file there if there is one.
func claimTarget(ctx context.Context, own os.FileInfo, path string, opts BackupOptions) (target string, locked *os.File, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return path, nil, nil // creating it will say what is wrong, if anything is
	}
	switch {
	case os.SameFile(own, info):
		return "", nil, errs.New(ErrInvalid, "%s is the Ladle file itself; choose another name for the copy", path)
	case !info.Mode().IsRegular():
		return "", nil, errs.New(ErrInvalid, "%s is a folder or a device; the copy needs the name of a file", path)
	case !opts.Overwrite:
		return "", nil, errs.New(ErrExists, "%s already exists", path)
	}
	if target, err = filepath.EvalSymlinks(path); err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, defaultLockTimeout, ErrLocked)
	defer cancel()
	if locked, err = openLocked(ctx, target, false); errors.Is(err, errReplaced) {
		err = errs.New(ErrLocked, "%s is being replaced by another process", path)
	}
	return target, locked, err
}

// tempLike creates a file beside path, readable by those who can read the original.
func tempLike(original os.FileInfo, path string) (*os.File, error) {
	f, err := wholefile.Temp(path)
	if err != nil {
		return nil, fmt.Errorf("cannot create a file in the folder of %s: %w", path, errors.Unwrap(err))
	}
	if original != nil {
		_ = f.Chmod(original.Mode().Perm() | 0o200) // some file systems have no modes
	}
	return f, nil
}

// writeBeside makes the copy under a temporary name.
func (c *copier) writeBeside(path string, steps ...func() error) (temp string, result Copy, err error) {
	own, _ := c.db.file.Stat()
	f, err := tempLike(own, path)
	if err != nil {
		return "", Copy{}, err
	}
	var info os.FileInfo
	if err = c.writeTo(f, steps); err == nil {
		info, err = os.Stat(f.Name())
	}
	if err != nil {
		_ = os.Remove(f.Name())
		if errors.Is(err, ErrDamaged) || errors.Is(err, ErrClosed) || c.ctx.Err() != nil {
			return "", Copy{}, err
		}
		return "", Copy{}, fmt.Errorf("cannot write the copy beside %s: %w", path, wholefile.Cause(err))
	}
	return f.Name(), Copy{Head: c.state.Head, Versions: c.kept.count(c.state.Head), Bytes: info.Size()}, nil
}

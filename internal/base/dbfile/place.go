package dbfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
)

// ReceiveCopy is PlaceCopy for a copy that fill gets from the process that holds the file at original.
func ReceiveCopy(ctx context.Context, original, path string, overwrite bool, fill func(io.Writer) error) error {
	own, _ := os.Stat(original)
	return PlaceCopy(ctx, own, path, overwrite, func(target string) (string, error) {
		f, err := TempLike(own, target)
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

// PlaceCopy has write make a durable copy of own beside the target, and moves that to path.
// With overwrite it replaces a file there, unless a process has that open as a Ladle file.
func PlaceCopy(ctx context.Context, own os.FileInfo, path string, overwrite bool, write func(target string) (temp string, err error)) error {
	target, locked, err := claimTarget(ctx, own, path, overwrite)
	if err != nil {
		return err
	}
	defer func() { _ = locked.Close() }() // it may be nil
	wholefile.Sweep(target, wholefile.Owner{})
	temp, err := write(target)
	if err != nil {
		return err
	}
	defer os.Remove(temp)
	if locked == nil {
		err = LinkIntoPlace(temp, target)
	}
	if errors.Is(err, fs.ErrExist) && !overwrite {
		return errs.New(errs.ErrExists, "%s already exists", path)
	}
	if errors.Is(err, fs.ErrExist) { // it was made meanwhile, and may be open
		if target, locked, err = claimTarget(ctx, own, path, overwrite); err != nil {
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
func claimTarget(ctx context.Context, own os.FileInfo, path string, overwrite bool) (target string, locked *os.File, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return path, nil, nil // creating it will say what is wrong, if anything is
	}
	switch {
	case os.SameFile(own, info):
		return "", nil, errs.New(errs.ErrInvalid, "%s is the Ladle file itself; choose another name for the copy", path)
	case !info.Mode().IsRegular():
		return "", nil, errs.New(errs.ErrInvalid, "%s is a folder or a device; the copy needs the name of a file", path)
	case !overwrite:
		return "", nil, errs.New(errs.ErrExists, "%s already exists", path)
	}
	if target, err = filepath.EvalSymlinks(path); err != nil {
		return "", nil, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, LockTimeout, errs.ErrLocked)
	defer cancel()
	if locked, err = OpenLocked(ctx, target, false); errors.Is(err, ErrReplaced) {
		err = errs.New(errs.ErrLocked, "%s is being replaced by another process", path)
	}
	return target, locked, err
}

// TempLike creates a file beside path, readable by those who can read the original.
func TempLike(original os.FileInfo, path string) (*os.File, error) {
	f, err := wholefile.Temp(path)
	if err != nil {
		return nil, fmt.Errorf("cannot create a file in the folder of %s: %w", path, errors.Unwrap(err))
	}
	if original != nil {
		_ = f.Chmod(original.Mode().Perm() | 0o200) // some file systems have no modes
	}
	return f, nil
}

// LinkIntoPlace fails with fs.ErrExist rather than replace a file.
func LinkIntoPlace(temp, path string) error {
	err := os.Link(temp, path)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// The file system has no hard links. Renaming would replace a file that
	// another process made meanwhile, so creators take turns.
	unlock, err := lockFolderOf(path)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return cmp.Or(err, fs.ErrExist)
	}
	return os.Rename(temp, path)
}

// Package wholefile makes files that appear whole or not at all, and scratch
// files that leave nothing behind.
package wholefile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const tempPrefix, tempSuffix = ".ladle-", ".tmp"

// TempName returns a new hidden name in dir, which tells Sweep that this process owns the file.
// An empty dir means the system's.
func TempName(dir string) string {
	return strings.TrimSuffix(cmp.Or(dir, os.TempDir()), "/") + "/" + tempPrefix + Self().String() + "-" + rand.Text()[:8] + tempSuffix
}

// Temp creates an empty file beside path, under a TempName.
func Temp(path string) (*os.File, error) {
	f, err := os.OpenFile(TempName(folderOf(path)), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, fmt.Errorf("cannot create %s: %w", path, Cause(err))
	}
	return f, nil
}

// Scratch creates a file in dir that has no name, so that it vanishes when it
// is closed or the process dies. An empty dir means the system's.
func Scratch(dir string) (*os.File, error) {
	f, err := os.OpenFile(TempName(dir), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot create a temporary file in %q: %w", dir, Cause(err))
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Write replaces path with what fill writes, unless fill fails. A link is
// followed, and a device or pipe is written to rather than replaced.
func Write(path string, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", path, Cause(err))
		}
		return errors.Join(fill(f), f.Close())
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: %w", path, Cause(err))
	}
	path = follow(path)
	f, err := Temp(path)
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	defer f.Close()
	if old != nil {
		_ = f.Chmod(old.Mode().Perm()) // some file systems have no modes
	}
	if err := fill(namedWriter{f, path}); err != nil {
		return err
	}
	if err = f.Sync(); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, Cause(err))
	}
	return SyncDir(path)
}

// follow returns where path leads, even if no file is there yet.
func follow(path string) string {
	const maxLinks = 40
	for range maxLinks {
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			target = folderOf(path) + target
		}
		path = target
	}
	return path
}

// folderOf returns path's folder with a closing slash. Unlike filepath.Dir it
// keeps "..", which after a link does not cancel the name before it.
func folderOf(path string) string {
	dir, _ := filepath.Split(path)
	return cmp.Or(dir, "./")
}

// namedWriter reports errors under the name that the file will have.
type namedWriter struct {
	f    *os.File
	path string
}

func (w namedWriter) Write(b []byte) (int, error) {
	n, err := w.f.Write(b)
	if err != nil {
		err = fmt.Errorf("cannot write %s: %w", w.path, Cause(err))
	}
	return n, err
}

// SyncDir makes path's entry in its folder durable, unless the file system cannot sync a folder.
func SyncDir(path string) error {
	dir, err := os.Open(folderOf(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

// Cause strips the operation and file name from an error of package os.
func Cause(err error) error {
	var pathErr *fs.PathError
	var linkErr *os.LinkError
	switch {
	case errors.As(err, &pathErr):
		return pathErr.Err
	case errors.As(err, &linkErr):
		return linkErr.Err
	}
	return err
}

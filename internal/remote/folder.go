package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/dbfile"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
)

// A folder is a bucket on a file system, which may be a shared one.
type folder string

func (f folder) path(key string) string { return filepath.Join(string(f), filepath.FromSlash(key)) }

func (f folder) failed(verb, key string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist) && verb == "read":
		return errs.New(errs.ErrNotFound, "%s does not exist", f.path(key))
	case errors.Is(err, io.EOF):
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("cannot %s %s: %w", verb, f.path(key), wholefile.Cause(err))
}

func (f folder) Read(ctx context.Context, key string, p []byte, offset int64) error {
	file, err := os.Open(f.path(key))
	if err == nil {
		defer file.Close()
		_, err = file.ReadAt(p, offset)
	}
	return errors.Join(ctx.Err(), f.failed("read", key, err))
}

// makeDir durably makes a folder, and those above it.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || filepath.Dir(dir) == dir {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return wholefile.SyncDir(dir)
}

// put writes under a temporary name, and has place give the file its own.
func (f folder) put(ctx context.Context, key string, data []byte, place func(temp, path string) error) error {
	path := f.path(key)
	if err := errors.Join(ctx.Err(), f.failed("write", key, makeDir(filepath.Dir(path)))); err != nil {
		return err
	}
	file, err := wholefile.Temp(path)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err == nil {
		err = place(file.Name(), path)
	}
	if errors.Is(err, fs.ErrExist) {
		return errs.New(errs.ErrExists, "%s exists", path)
	}
	if err == nil {
		err = wholefile.SyncDir(path)
	}
	return f.failed("write", key, err)
}

func (f folder) Put(ctx context.Context, key string, data []byte) error {
	return f.put(ctx, key, data, os.Rename)
}

func (f folder) PutNew(ctx context.Context, key string, data []byte) error {
	return f.put(ctx, key, data, dbfile.LinkIntoPlace)
}

func (f folder) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		dir, _ := path.Split(prefix)
		wholefile.Sweep(f.path(dir)+"/.", wholefile.Owner{}) // what a killed writer has left
		var found []Object
		err := fs.WalkDir(os.DirFS(f.path(dir)), ".", func(name string, entry fs.DirEntry, err error) error {
			var info fs.FileInfo
			if err == nil && !entry.IsDir() && strings.HasPrefix(dir+name, prefix) && !strings.HasPrefix(entry.Name(), ".") {
				if info, err = entry.Info(); err == nil {
					found = append(found, Object{dir + name, info.Size()})
				}
			}
			if errors.Is(err, fs.ErrNotExist) {
				return ctx.Err()
			}
			return errors.Join(ctx.Err(), err)
		})
		if err != nil {
			yield(Object{}, f.failed("list", dir, err))
			return
		}
		slices.SortFunc(found, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
		for _, object := range found {
			if !yield(object, nil) {
				return
			}
		}
	}
}

func (f folder) Delete(ctx context.Context, key string) error {
	err := os.Remove(f.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(ctx.Err(), f.failed("delete", key, err))
}

package remote

import (
	"io"
	"io/fs"
	"os"
	"time"
)

// An Entry is a file or a folder of a site. It is an fs.FileInfo and an fs.DirEntry.
type Entry struct {
	Base   string
	Bytes  int64
	Folder bool
}

// Name implements fs.FileInfo.
func (e Entry) Name() string { return e.Base }

// Size implements fs.FileInfo.
func (e Entry) Size() int64 { return e.Bytes }

// IsDir implements fs.FileInfo.
func (e Entry) IsDir() bool { return e.Folder }

// Mode implements fs.FileInfo.
func (e Entry) Mode() fs.FileMode { return e.Type() | 0o444 }

// ModTime implements fs.FileInfo. The time is not known.
func (Entry) ModTime() time.Time { return time.Time{} }

// Sys implements fs.FileInfo.
func (Entry) Sys() any { return nil }

// Info implements fs.DirEntry.
func (e Entry) Info() (fs.FileInfo, error) { return e, nil }

// Type implements fs.DirEntry.
func (e Entry) Type() fs.FileMode {
	if e.Folder {
		return fs.ModeDir
	}
	return 0
}

// DirFS is os.DirFS for a path, or for a URL other than file://. Its folders can be listed but not opened.
func (f *Files) DirFS(dir string) fs.FS {
	if !IsURL(dir) {
		return os.DirFS(dir)
	}
	return dirFS{f, dir}
}

type dirFS struct {
	files *Files
	dir   string
}

func (d dirFS) Stat(name string) (fs.FileInfo, error)      { return d.files.Stat(Join(d.dir, name)) }
func (d dirFS) ReadDir(name string) ([]fs.DirEntry, error) { return d.files.ReadDir(Join(d.dir, name)) }

func (d dirFS) Open(name string) (fs.File, error) {
	info, err := d.Stat(name)
	if err != nil {
		return nil, err
	}
	r, release, err := d.files.Open(Join(d.dir, name))
	if err != nil {
		return nil, err
	}
	file := openFile{r, info, release}
	if ranges, ok := r.(io.ReaderAt); ok {
		return struct {
			openFile
			io.ReaderAt
		}{file, ranges}, nil
	}
	return file, nil
}

type openFile struct {
	io.Reader
	info    fs.FileInfo
	release func()
}

func (f openFile) Stat() (fs.FileInfo, error) { return f.info, nil }

func (f openFile) Close() error {
	f.release()
	return nil
}

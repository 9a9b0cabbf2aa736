package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
)

// A Site has the users' files of one bucket, repository or web server. A missing file is fs.ErrNotExist, and a
// forbidden one fs.ErrPermission. Its errors name neither the file nor any secret.
type Site interface {
	// Open starts to read a file, which lasts until ctx ends.
	Open(ctx context.Context, name string) (File, error)
	// List returns what is directly in a folder, in any order. It returns nothing for a folder that is not there.
	List(ctx context.Context, dir string) ([]Entry, error)
}

// A WritableSite also takes files.
type WritableSite interface {
	Site
	// Write stores what fill writes, whole or not at all. It tells sent of each part that has arrived. Unless it may
	// replace a file, one that exists is errs.ErrExists. An error of fill is returned as it is.
	Write(ctx context.Context, name string, replace bool, sent func(bytes int), fill func(io.Writer) error) error
}

// A File is the content of a site's file. It has Ranges if the server gives them, and otherwise Stream.
type File struct {
	Ranges  io.ReaderAt
	Stream  io.Reader
	Size    int64 // or -1 if the server does not say
	Version string
}

// A Driver opens the sites of one scheme.
type Driver struct {
	// Split returns the start of a URL that all its site's files share, and the file's name below that.
	Split func(location string) (root, name string, err error)
	Open  func(ctx context.Context, root string) (Site, error)
}

// Drivers has one for each scheme but file. Package cloud fills it in.
var Drivers = map[string]Driver{}

// ErrChanged is a file that is no longer the one that was opened.
var ErrChanged = errors.New("it changed while it was being read")

// Files reaches users' files by path or by URL, for the time of one job. It lists each remote folder only once, and
// refuses a remote file that has changed since the job first opened it. It is safe for concurrent use.
type Files struct {
	// Progress, unless nil, hears of the bytes of a URL that have been read or sent. The total is 0 if it is not known.
	// It may be called from several goroutines.
	Progress func(phase string, done, total int64)

	ctx context.Context

	mu       sync.Mutex // guards the rest, and is held during a listing
	sites    map[string]Site
	listings map[place][]Entry // in order of name
	stats    map[place]Entry
	versions map[place]string
	failure  error
}

// A place is a file or a folder of a site. The name of the top folder is empty.
type place struct{ root, name string }

// NewFiles starts a job, whose transfers stop when ctx ends.
func NewFiles(ctx context.Context) *Files {
	return &Files{ctx: ctx, sites: map[string]Site{}, listings: map[place][]Entry{}, stats: map[place]Entry{}, versions: map[place]string{}}
}

// Err returns the first failure to learn what a site has. A caller that takes any error of Stat for a missing file
// checks this afterwards.
func (f *Files) Err() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failure
}

// site returns the one that a URL lies in. The caller holds the mutex.
func (f *Files) site(location string) (site Site, at place, err error) {
	driver, ok := Drivers[Scheme(location)]
	switch {
	case len(Drivers) == 0:
		return nil, at, errs.New(errs.ErrInvalid, `a Go program reaches a URL once it has imported _ "github.com/ladle/ladle/cloud"`)
	case !ok:
		return nil, at, errs.New(errs.ErrInvalid, "a URL is s3://, gs://, hf://, https://, http:// or file://, and not %s://", Scheme(location))
	case f.failure != nil:
		return nil, at, f.failure
	}
	if at.root, at.name, err = driver.Split(location); err != nil {
		return nil, at, err
	}
	if site = f.sites[at.root]; site == nil {
		if site, err = driver.Open(f.ctx, at.root); err != nil {
			return nil, at, fmt.Errorf("cannot open %s: %w", Redact(location), err)
		}
		f.sites[at.root] = site
	}
	return site, at, nil
}

// look runs a question about a URL under the mutex, and keeps a failure for Err.
func look[T any](f *Files, location string, ask func(Site, place) (T, error)) (answer T, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	site, at, err := f.site(location)
	if err != nil {
		f.failure = err
		return answer, err
	}
	at.name = strings.TrimRight(at.name, "/")
	if answer, err = ask(site, at); err == nil {
		return answer, nil
	}
	err = &fs.PathError{Op: "cannot read", Path: Redact(location), Err: err}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, syscall.ENOTDIR) {
		f.failure = err
	}
	return answer, err
}

// Stat is os.Stat for a path or a URL. A web address is taken for a file without asking.
func (f *Files) Stat(location string) (fs.FileInfo, error) {
	if local, isLocal, err := LocalPath(location); err != nil {
		return nil, err
	} else if isLocal {
		return os.Stat(local)
	}
	return look(f, location, func(site Site, at place) (fs.FileInfo, error) {
		if IsWeb(location) {
			return Entry{Base: path.Base(Redact(location))}, nil
		}
		return f.stat(site, at)
	})
}

// listed answers from the listing of a folder above a place, if there is one that tells.
func (f *Files) listed(at place) (entry Entry, exists, known bool) {
	if entry, ok := f.stats[at]; ok || at.name == "" {
		return entry, ok, ok
	}
	dir, base := path.Split(at.name)
	parent := place{at.root, strings.TrimSuffix(dir, "/")}
	entries, ok := f.listings[parent]
	if !ok {
		above, exists, known := f.listed(parent)
		return Entry{}, false, known && (!exists || !above.Folder)
	}
	i, exists := slices.BinarySearchFunc(entries, base, func(e Entry, base string) int { return strings.Compare(e.Base, base) })
	if exists {
		entry = entries[i]
	}
	return entry, exists, true
}

func (f *Files) stat(site Site, at place) (Entry, error) {
	if entry, exists, known := f.listed(at); exists {
		return entry, nil
	} else if known {
		return entry, fs.ErrNotExist
	}
	// The file is tried first, since a user who may read it need not be allowed to list anything.
	entry, err := Entry{Base: path.Base(at.name)}, fs.ErrNotExist
	if at.name != "" {
		ctx, cancel := context.WithCancel(f.ctx)
		defer cancel()
		var file File
		file, err = site.Open(ctx, at.name)
		entry.Bytes = file.Size
	}
	// Some tools mark a folder with an empty file of the same name.
	if err == nil && entry.Bytes == 0 || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		entries, listErr := f.list(site, at)
		if entry.Folder = len(entries) > 0; entry.Folder {
			err = nil
		} else if listErr != nil && (at.name == "" || !errors.Is(listErr, fs.ErrPermission)) {
			err = listErr
		}
	}
	if err == nil {
		f.stats[at] = entry
	}
	return entry, err
}

func (f *Files) list(site Site, at place) ([]Entry, error) {
	if entries, ok := f.listings[at]; ok {
		return entries, nil
	}
	entries, err := site.List(f.ctx, at.name)
	if err != nil {
		return nil, err
	}
	// A key such as a//b or a/../b has a part that no folder of a file system could hold.
	entries = slices.DeleteFunc(entries, func(e Entry) bool { return e.Base == "." || !fs.ValidPath(strings.ToValidUTF8(e.Base, "?")) })
	// Of a file and a folder with one name, the folder comes first and is kept.
	slices.SortFunc(entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Base, b.Base), cmp.Compare(b.Type(), a.Type()))
	})
	f.listings[at] = slices.CompactFunc(entries, func(a, b Entry) bool { return a.Base == b.Base })
	return f.listings[at], nil
}

// ReadDir is os.ReadDir for a path or a URL.
func (f *Files) ReadDir(location string) ([]fs.DirEntry, error) {
	if local, isLocal, err := LocalPath(location); err != nil {
		return nil, err
	} else if isLocal {
		return os.ReadDir(local)
	}
	return look(f, location, func(site Site, at place) (found []fs.DirEntry, err error) {
		var entries []Entry
		if entry, exists, known := f.listed(at); !known || exists && entry.Folder {
			if entries, err = f.list(site, at); err != nil {
				return nil, err
			}
		}
		for _, entry := range entries {
			found = append(found, entry)
		}
		if found != nil {
			return found, nil
		}
		entry, err := f.stat(site, at)
		if err == nil && !entry.Folder {
			err = syscall.ENOTDIR
		}
		return nil, err
	})
}

// Open starts to read a path or a URL. The reader is an *os.File for a path, and an *io.SectionReader for a URL whose
// server gives ranges. The errors of Open name the file, and those of the reader do not.
func (f *Files) Open(location string) (r io.Reader, release func(), err error) {
	local, isLocal, err := LocalPath(location)
	switch {
	case err != nil:
		return nil, nil, err
	case isLocal:
		var file *os.File
		file, err = os.Open(local)
		r, release = file, func() { _ = file.Close() }
	default:
		f.mu.Lock()
		site, at, siteErr := f.site(location)
		f.mu.Unlock()
		if siteErr != nil {
			return nil, nil, siteErr
		}
		ctx, cancel := context.WithCancel(f.ctx)
		if r, err = f.open(ctx, site, at); err != nil {
			cancel()
		}
		release = cancel
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, errs.New(errs.ErrNotFound, "%s does not exist", Redact(local))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open %s: %w", Redact(local), wholefile.Cause(err))
	}
	return r, release, nil
}

func (f *Files) open(ctx context.Context, site Site, at place) (io.Reader, error) {
	file, err := site.Open(ctx, at.name)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		if entry, _, _ := f.listed(at); entry.Folder {
			return nil, errs.New(errs.ErrInvalid, "this is a folder, not a file")
		}
		return nil, err
	}
	if first, ok := f.versions[at]; ok && first != file.Version {
		return nil, ErrChanged
	}
	f.versions[at] = file.Version
	counted := countedFile{file, f.counter("downloading", max(file.Size, 0))}
	if file.Ranges != nil {
		return io.NewSectionReader(counted, 0, file.Size), nil
	}
	return struct{ io.Reader }{counted}, nil
}

// counter returns a function that adds some bytes to the progress of one transfer.
func (f *Files) counter(phase string, total int64) func(int) {
	var done atomic.Int64
	return func(n int) {
		if f.Progress != nil {
			f.Progress(phase, done.Add(int64(n)), total)
		}
	}
}

type countedFile struct {
	file  File
	count func(int)
}

func (c countedFile) Read(p []byte) (int, error) {
	n, err := c.file.Stream.Read(p)
	c.count(n)
	return n, err
}

func (c countedFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := c.file.Ranges.ReadAt(p, offset)
	c.count(n)
	return n, err
}

// Upload stores what fill writes at a URL, whole or not at all. Unless it may replace a file, one that exists is
// errs.ErrExists.
func (f *Files) Upload(location string, replace bool, fill func(io.Writer) error) error {
	if IsWeb(location) || Scheme(location) == "hf" {
		return errs.New(errs.ErrInvalid, "%s can only be read; an output is a path, or s3://, gs:// or file://", Redact(location))
	}
	f.mu.Lock()
	site, at, err := f.site(location)
	f.mu.Unlock()
	if err != nil {
		return err
	}
	writable, ok := site.(WritableSite)
	if !ok || at.name == "" || strings.HasSuffix(at.name, "/") {
		return errs.New(errs.ErrInvalid, "%s does not name a file to write", Redact(location))
	}
	return writable.Write(f.ctx, at.name, replace, f.counter("uploading", 0), fill)
}

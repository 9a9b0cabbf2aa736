package infile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

// A Partition is a column that has one value for a whole file, as a folder called year=2024 gives it.
type Partition struct {
	Name, Value string
	Null        bool
}

// A Part is one of the files of an input.
type Part struct {
	// Path may be a URL with a secret in it, so messages show it through remote.Redact.
	Path       string
	Partitions []Partition
}

// Opener returns a function that opens the part.
func (p Part) Opener(files *remote.Files) func() (r io.Reader, release func(), err error) {
	return func() (io.Reader, func(), error) { return files.Open(p.Path) }
}

var (
	hidden    = regexp.MustCompile(`(^|/)(\.[^/]|_[^/=]*(/|$))`)
	marker    = regexp.MustCompile(`(^|/)_[^./=]*/?$`) // such as _SUCCESS, which a shell's * matches
	partition = regexp.MustCompile(`/([^/=]+)=([^/]*)`)
	digits    = regexp.MustCompile(`[0-9]+`)
)

// List gives the files that some paths or URLs stand for, in the order given. Each is a file, a folder or a glob; one
// that names nothing is left for its reader to report. The key=value folders below the one that all share are
// partitions.
//
// The files of a folder or a glob come in natural order. A glob may have *, **, ?, [a-z] and {a,b}.
func List(files *remote.Files, paths []string) (parts []Part, err error) {
	shared := ""
	for _, path := range paths {
		if path, _, err = remote.LocalPath(path); err != nil {
			return nil, err
		}
		root, found := filepath.Dir(absolute(path)), listing{files, map[string]string{}}
		switch info, missing := files.Stat(path); {
		case missing != nil && strings.ContainsAny(path, "*?[{") && files.Err() == nil:
			root, err = found.addGlob(path)
		case missing == nil && len(paths) > 1 && marker.MatchString(path) && !remote.IsWeb(path):
			err = checkWriter(files, remote.Join(path, ".."))
		case missing == nil && info.IsDir():
			root = path
			err = cmp.Or(found.add(path), checkAlike(files, path, found.sorted()))
		default:
			found.keys[path] = path
		}
		if err = cmp.Or(files.Err(), err); err != nil {
			return nil, err
		}
		for _, file := range found.sorted() {
			parts = append(parts, Part{Path: file})
		}
		shared = cmp.Or(shared, absolute(root))
		for !strings.HasPrefix(absolute(root)+"/", shared+"/") && shared != "/" {
			shared = filepath.Dir(shared)
		}
	}
	for i, part := range parts {
		parts[i].Partitions = PartitionsIn(filepath.Dir(absolute(part.Path))[len(shared):])
	}
	if len(parts) == 0 {
		return nil, errs.New(errs.ErrInvalid, "there is no file of data in %s", strings.Join(paths, ", "))
	}
	return parts, nil
}

// PartitionsIn returns a partition for each key=value in the path of a folder, outermost first.
func PartitionsIn(folder string) (partitions []Partition) {
	for _, m := range partition.FindAllStringSubmatch("/"+folder, -1) {
		p := Partition{Name: unescape(m[1]), Null: m[2] == "__HIVE_DEFAULT_PARTITION__"}
		if !p.Null {
			p.Value = unescape(m[2])
		}
		partitions = append(partitions, p)
	}
	return partitions
}

// A listing has each file that has been found, with the key that it is sorted by.
type listing struct {
	files *remote.Files
	keys  map[string]string
}

func (l listing) sorted() []string {
	return slices.SortedFunc(maps.Keys(l.keys), func(a, b string) int { return cmp.Or(cmp.Compare(l.keys[a], l.keys[b]), cmp.Compare(a, b)) })
}

// addGlob returns the folder in which the wildcards start. They match a hidden name only if they spell its start.
func (l listing) addGlob(glob string) (root string, err error) {
	root, pattern := doublestar.SplitPattern(remote.Join(glob))
	matches, err := doublestar.Glob(l.files.DirFS(root), pattern, doublestar.WithFailOnIOErrors())
	if err != nil {
		return "", errs.New(errs.ErrInvalid, "cannot expand %s: %w", glob, err)
	}
	err = checkWriter(l.files, root)
	for i := 0; err == nil && i < len(matches); i++ {
		if !hidden.MatchString(matches[i]) || hidden.MatchString(pattern) {
			err = l.add(remote.Join(root, matches[i]))
		}
	}
	if err == nil && len(l.keys) == 0 {
		err = errs.New(errs.ErrNotFound, "no file matches %s", glob)
	}
	return root, err
}

// add lists a file, or all that is below a folder.
func (l listing) add(path string) error {
	entries, err := l.files.ReadDir(path)
	if errors.Is(err, syscall.ENOTDIR) {
		// Padding the numbers puts part-2 before part-10.
		l.keys[path] = digits.ReplaceAllStringFunc(path, func(number string) string { return fmt.Sprintf("%020s", number) })
		return nil
	}
	err = cmp.Or(err, checkWriter(l.files, path))
	for i := 0; err == nil && i < len(entries); i++ {
		if name := entries[i].Name(); !hidden.MatchString(name) && !documentation.MatchString(name) {
			err = l.add(remote.Join(path, name))
		}
	}
	return err
}

// absolute returns a form in which locations can be compared. That of a URL is a path that starts with its scheme.
func absolute(path string) string {
	if remote.IsURL(path) {
		return filepath.Clean("/" + remote.Redact(path))
	}
	path, _, _ = remote.LocalPath(path) // opening it reports a faulty URL
	path, _ = filepath.Abs(path)        // without a working folder, opening the file fails too
	return path
}

// unescape keeps a % that starts no escape, as Hive does.
func unescape(text string) string {
	plain, _ := url.PathUnescape(text)
	return cmp.Or(plain, text)
}

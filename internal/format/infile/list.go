package infile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ladle/ladle/internal/base/errs"
)

// A Partition is a column that has one value for a whole file, as a folder called year=2024 gives it.
type Partition struct {
	Name, Value string
	Null        bool
}

// A Part is one of the files of an input.
type Part struct {
	Path       string
	Partitions []Partition
}

var (
	hidden    = regexp.MustCompile(`(^|/)(\.[^/]|_[^/=]*(/|$))`)
	marker    = regexp.MustCompile(`(^|/)_[^./=]*/?$`) // such as _SUCCESS, which a shell's * matches
	partition = regexp.MustCompile(`/([^/=]+)=([^/]*)`)
	digits    = regexp.MustCompile(`[0-9]+`)
)

// List gives the files that some paths stand for, in the order of the paths. Each is a file, a folder or a glob; one
// that names nothing is left for its reader to report. The key=value folders below the one that all share are partitions.
func List(paths []string) (parts []Part, err error) {
	shared := ""
	for _, path := range paths {
		root, found := filepath.Dir(path), listing{}
		switch info, missing := os.Stat(path); {
		case missing != nil && strings.ContainsAny(path, "*?[{"):
			root, err = found.addGlob(path)
		case missing == nil && len(paths) > 1 && marker.MatchString(path):
			err = checkWriter(filepath.Dir(filepath.Clean(path)))
		case missing == nil && info.IsDir():
			root = path
			err = cmp.Or(found.add(path), checkAlike(path, found.sorted()))
		default:
			found[path] = path
		}
		if err != nil {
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
		for _, m := range partition.FindAllStringSubmatch("/"+absolute(filepath.Dir(part.Path))[len(shared):], -1) {
			p := Partition{Name: unescape(m[1]), Null: m[2] == "__HIVE_DEFAULT_PARTITION__"}
			if !p.Null {
				p.Value = unescape(m[2])
			}
			parts[i].Partitions = append(parts[i].Partitions, p)
		}
	}
	if len(parts) == 0 {
		return nil, errs.New(errs.ErrInvalid, "there is no file of data in %s", strings.Join(paths, ", "))
	}
	return parts, nil
}

// A listing has each file that has been found, with the key that it is sorted by.
type listing map[string]string

func (l listing) sorted() []string {
	return slices.SortedFunc(maps.Keys(l), func(a, b string) int { return cmp.Or(cmp.Compare(l[a], l[b]), cmp.Compare(a, b)) })
}

// addGlob returns the folder in which the wildcards start. They match a hidden name only if they spell its start.
func (l listing) addGlob(glob string) (root string, err error) {
	root, pattern := doublestar.SplitPattern(filepath.Clean(glob))
	matches, err := doublestar.Glob(os.DirFS(root), pattern, doublestar.WithFailOnIOErrors())
	if err != nil {
		return "", errs.New(errs.ErrInvalid, "cannot expand %s: %w", glob, err)
	}
	err = checkWriter(root)
	for i := 0; err == nil && i < len(matches); i++ {
		if !hidden.MatchString(matches[i]) || hidden.MatchString(pattern) {
			err = l.add(filepath.Join(root, matches[i]))
		}
	}
	if err == nil && len(l) == 0 {
		err = errs.New(errs.ErrNotFound, "no file matches %s", glob)
	}
	return root, err
}

// add lists a file, or all that is below a folder.
func (l listing) add(path string) error {
	entries, err := os.ReadDir(path)
	if errors.Is(err, syscall.ENOTDIR) {
		// Padding the numbers puts part-2 before part-10.
		l[path] = digits.ReplaceAllStringFunc(path, func(number string) string { return fmt.Sprintf("%020s", number) })
		return nil
	}
	err = cmp.Or(err, checkWriter(path))
	for i := 0; err == nil && i < len(entries); i++ {
		if name := entries[i].Name(); !hidden.MatchString(name) && !documentation.MatchString(name) {
			err = l.add(filepath.Join(path, name))
		}
	}
	return err
}

func absolute(path string) string {
	path, _ = filepath.Abs(path) // without a working folder, opening the file fails too
	return path
}

// unescape keeps a % that starts no escape, as Hive does.
func unescape(text string) string {
	plain, _ := url.PathUnescape(text)
	return cmp.Or(plain, text)
}

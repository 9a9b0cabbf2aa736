package infile

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/remote"
)

var (
	documentation = regexp.MustCompile(`(?i)^(readme|licen[cs]e)(\.\w+)?$|\.(md|py|sh|log|ya?ml)$`)
	ending        = regexp.MustCompile(`(\.[a-z][a-z0-9]*)??(\.[0-9]+)?(\.gz|\.zst)?$`)
	split         = regexp.MustCompile(`(?:^|[^a-z])(train|test|dev|val|eval)(?:ing|id|idation|el|uation|[ab])?(?:set|data)?(?:[^a-z]|$)`)
	numbered      = regexp.MustCompile(`^(.*)-[0-9]{5}-of-([0-9]{5})`)
)

// SplitOf returns the split that a name stands for: train, test, dev, val or eval, or else "".
func SplitOf(name string) string {
	if m := split.FindStringSubmatch(strings.ToLower(name)); m != nil {
		return m[1]
	}
	return ""
}

// checkWriter refuses a folder in which there may be stale files, or not all of them yet.
func checkWriter(files *remote.Files, dir string) error {
	has := func(pattern string) bool {
		matches, _ := doublestar.Glob(files.DirFS(dir), pattern) // listing the folder reports a failure to read it
		return matches != nil
	}
	switch {
	case has("{_delta_log,_spark_metadata,.hoodie,metadata/*.metadata.json}"):
		return errs.New(errs.ErrInvalid, "%s is a Delta, Iceberg, Hudi or streaming table, whose files may hold deleted rows; export it, or name its current files", dir)
	case has("_temporary") && !has("_SUCCESS"):
		return errs.New(errs.ErrInvalid, "%s has _temporary and no _SUCCESS, so the job that writes it has not finished", dir)
	case has("state.json") && has("dataset_info.json"), has("dataset_dict.json"):
		return errs.New(errs.ErrInvalid, "%s is from save_to_disk; pass what datasets.load_from_disk gives in Python, or write that with to_parquet", dir)
	}
	return nil
}

// checkAlike refuses the files below a folder unless they are all the parts of one table. Parts have one ending, lie in
// the same folders apart from partitions, belong to one split, and are complete if they are numbered as
// NAME-00000-of-00003. An empty file counts only for its number.
func checkAlike(files *remote.Files, dir string, paths []string) error {
	first := map[string][2]string{} // for each matter, its first value and the file that has it
	counts := map[string]int{}
	for _, file := range paths {
		below, _ := filepath.Rel(dir, file)
		folder := partition.ReplaceAllString("/"+filepath.Dir(below), "/$1=")
		name := strings.ToLower(filepath.Base(below))
		if m := numbered.FindString(name); m != "" {
			counts[numbered.ReplaceAllString(m, "$1-*-of-$2")]++
		}
		if info, err := files.Stat(file); err == nil && info.Size() == 0 {
			continue
		}
		matters := [][2]string{{"folders", folder}, {"formats", ending.FindStringSubmatch(name)[1]}}
		if which := SplitOf(name); which != "" {
			matters = append(matters, [2]string{"splits", which})
		}
		for _, m := range matters {
			if was, ok := first[m[0]]; !ok {
				first[m[0]] = [2]string{m[1], below}
			} else if was[0] != m[1] {
				return errs.New(errs.ErrInvalid, "%s has files of different %s, such as %s and %s; choose among them with a glob", dir, m[0], was[1], below)
			}
		}
	}
	for glob, count := range counts {
		if want, _ := strconv.Atoi(glob[len(glob)-5:]); count < want {
			return errs.New(errs.ErrInvalid, "%s has only %d of the files %s; a glob reads those that there are", dir, count, glob)
		}
	}
	return nil
}

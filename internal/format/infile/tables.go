package infile

import (
	"errors"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/remote"
)

// A Table is a file, or a folder of parts, in a folder of tables.
type Table struct {
	Name string `json:"name"`
	Path string `json:"path"`
}

var (
	schemaNames = []string{"manifest.yaml", "schema.json", "schema.yaml", "schema.yml"}
	notATable   = regexp.MustCompile(`(?i)^schema\.json$|\.svg$`)
	tableEnding = regexp.MustCompile(`(?i)(\.[a-z][a-z0-9]*)??(\.gz|\.zst)?$`)
)

// ListTables gives the tables of a folder, and the path of the schema that it holds, if any. A table is named as its
// file is, without the endings. The files at the paths in except are left out.
func ListTables(files *remote.Files, dir string, except ...string) (tables []Table, schema string, err error) {
	if dir, _, err = remote.LocalPath(dir); err != nil {
		return nil, "", err
	}
	// With a remote folder listed first, asking for the schema takes no request.
	entries, err := files.ReadDir(dir)
	if files.Err() != nil {
		return nil, "", files.Err()
	}
	for _, name := range schemaNames {
		// A shell makes an empty file before a proposed schema is printed into it.
		if info, err := files.Stat(remote.Join(dir, name)); err == nil && info.Size() > 0 && schema == "" {
			schema = remote.Join(dir, name)
		}
	}
	if info, missing := files.Stat(remote.Join(dir, "db")); missing == nil && info.IsDir() && filepath.Base(schema) == "manifest.yaml" {
		dir = remote.Join(dir, "db") // as RelBench lays a data set out
		entries, err = files.ReadDir(dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, "", errs.New(errs.ErrNotFound, "%s does not exist", dir)
	}
	if err != nil {
		return nil, "", errs.New(errs.ErrInvalid, "cannot list the tables in %s: %w", dir, wholefile.Cause(err))
	}
	for _, entry := range entries {
		name, path := entry.Name(), remote.Join(dir, entry.Name())
		if hidden.MatchString(name) || !entry.IsDir() && (documentation.MatchString(name) || notATable.MatchString(name)) ||
			slices.ContainsFunc(except, func(other string) bool { return absolute(other) == absolute(path) }) || filepath.Ext(name) == ".ladle" {
			continue
		}
		name = tableEnding.ReplaceAllString(name, "")
		if i := slices.IndexFunc(tables, func(t Table) bool { return t.Name == name }); i >= 0 {
			return nil, "", errs.New(errs.ErrInvalid, "%s and %s would both be the table %q; put the parts of a table in a folder", tables[i].Path, path, name)
		}
		tables = append(tables, Table{name, path})
	}
	if len(tables) == 0 {
		return nil, "", errs.New(errs.ErrInvalid, "there is no table in %s", dir)
	}
	return tables, schema, nil
}

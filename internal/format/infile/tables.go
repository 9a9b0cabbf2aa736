package infile

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/wholefile"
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
func ListTables(dir string, except ...string) (tables []Table, schema string, err error) {
	for _, name := range schemaNames {
		// A shell makes an empty file before a proposed schema is printed into it.
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Size() > 0 && schema == "" {
			schema = filepath.Join(dir, name)
		}
	}
	if info, err := os.Stat(filepath.Join(dir, "db")); err == nil && info.IsDir() && filepath.Base(schema) == "manifest.yaml" {
		dir = filepath.Join(dir, "db") // as RelBench lays a data set out
	}
	entries, err := os.ReadDir(dir)
	if os.IsNotExist(err) {
		return nil, "", errs.New(errs.ErrNotFound, "%s does not exist", dir)
	}
	if err != nil {
		return nil, "", errs.New(errs.ErrInvalid, "cannot list the tables in %s: %w", dir, wholefile.Cause(err))
	}
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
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

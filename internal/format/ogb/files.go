package ogb

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/remote"
)

const (
	maxNameBytes = 255
	maxListBytes = 4 << 20 // of the text that is read from a list
)

var (
	errManyGraphs = errors.New("the data set holds many graphs, as the ogbg-* sets do; only a data set of one graph can be imported")
	errLacking    = errors.New("the OGB data set lacks this file")
)

// isName reports whether a name can be part of a path, and of a message.
func isName(name string) bool {
	return name != "" && name != "." && name != ".." && len(name) <= maxNameBytes && utf8.ValidString(name) &&
		!strings.ContainsAny(name, `/\`) && !strings.ContainsFunc(name, unicode.IsControl)
}

func isFile(fsys fs.FS, file string) bool {
	stat, err := fs.Stat(fsys, file)
	return err == nil && stat.Mode().IsRegular()
}

// show returns the path of a file as the user would write it.
func (f *folder) show(file string) string { return remote.Join(f.name, file) }

// fail keeps the first error that is not nil, with the name of its source.
func (f *folder) fail(s source, err error) { f.failAt(s, 0, err) }

func (f *folder) failAt(s source, line int, err error) {
	if err == nil || f.err != nil {
		return
	}
	if atPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = atPath.Err
	}
	place := f.show(s.path)
	if line > 0 {
		place += ":" + strconv.Itoa(line)
	} else if s.array != "" {
		place += ": array " + table.Quote(s.array)
	}
	f.err = errs.New(errs.ErrInvalid, "%s: %w", place, err)
}

// firstOf returns the file that has a name and the first possible extension. It records that the file has a meaning, so
// that no note calls it left out.
func (f *folder) firstOf(name string, extensions ...string) source {
	for _, extension := range extensions {
		if isFile(f.fsys, name+extension) {
			for file := name + extension; file != "."; file = path.Dir(file) {
				f.known[file] = true
			}
			return source{path: name + extension}
		}
	}
	return source{}
}

func (f *folder) table(dir, name string) source {
	return f.firstOf(path.Join(dir, name), ".csv.gz", ".csv")
}

// need is table for one that must be there.
func (f *folder) need(dir, name string) source {
	s := f.table(dir, name)
	if s.path == "" {
		f.fail(source{path: path.Join(dir, name+".csv.gz")}, errLacking)
	}
	return s
}

// list returns the names in a directory, in order and without the hidden ones.
func (f *folder) list(dir string) (names []string) {
	if stat, err := fs.Stat(f.fsys, dir); err != nil || !stat.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(f.fsys, dir)
	f.fail(source{path: dir}, err)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	return names
}

// leftOut returns what lies among the graph's files and the splits and has no meaning.
func (f *folder) leftOut() []string {
	names := slices.Clone(f.unknown)
	var visit func(file string)
	visit = func(file string) {
		if !f.known[file] {
			names = append(names, file)
			return
		}
		for _, name := range f.list(file) {
			visit(path.Join(file, name))
		}
	}
	for _, name := range f.list(".") {
		// A raw folder has neighbours that are no part of the graph, such as mapping and processed.
		if name == f.dir || name == "split" && len(f.list(name)) > 0 || f.dir == "." && !isReleaseNote(name) {
			visit(name)
		}
	}
	return names
}

// readText returns the start of a file that may be compressed, and whether there is more.
func (f *folder) readText(file string) (text []byte, more bool, err error) {
	raw, err := f.fsys.Open(file)
	if err != nil {
		return nil, false, err
	}
	defer raw.Close()
	in, err := infile.Open(context.Background(), raw, infile.Options{})
	if err != nil {
		return nil, false, err
	}
	defer in.Close()
	return infile.ReadText(in, maxListBytes)
}

// A row is a line of a list.
type row struct {
	line   int
	fields []string
}

// readRows reads a list of types or counts. It gives at least one row, unless it fails.
func (f *folder) readRows(s source) (rows []row) {
	text, more, err := f.readText(s.path)
	r := csv.NewReader(bytes.NewReader(text))
	r.FieldsPerRecord = -1
	r.Comment = '#'
	r.TrimLeadingSpace = true
	for err == nil && len(rows) <= MaxTypes {
		var fields []string
		if fields, err = r.Read(); err == nil {
			line, _ := r.FieldPos(0)
			rows = append(rows, row{line, fields})
		}
	}
	switch {
	case more && len(rows) <= MaxTypes:
		f.fail(s, fmt.Errorf("the list is larger than the limit of %d MiB", maxListBytes>>20))
	case !errors.Is(err, io.EOF):
		f.fail(s, err)
	case len(rows) == 0:
		f.fail(s, infile.ErrEmpty)
	}
	return rows
}

// readCounts reads the one row that a table has for the graph, below any header.
func (f *folder) readCounts(s source, rows []row, width int) []int64 {
	counts := make([]int64, width)
	switch {
	case len(rows) == 0:
		f.fail(s, errors.New("expected a row of node types and a row of counts, found one row"))
	case len(rows) > 1:
		f.fail(s, errManyGraphs)
	case len(rows[0].fields) != width:
		f.failAt(s, rows[0].line, fmt.Errorf("expected a row of length %d, found %s", width, table.QuoteAll(rows[0].fields)))
	default:
		for i, field := range rows[0].fields {
			n, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimSpace(field), ".0"), 10, 63)
			if err != nil {
				f.failAt(s, rows[0].line, fmt.Errorf("expected a count, found %s", table.Quote(field)))
			}
			counts[i] = int64(n)
		}
	}
	return counts
}

// readNodeTypes reads the table that has a column for each node type and a row for each graph.
func (f *folder) readNodeTypes(s source) {
	if rows := f.readRows(s); len(rows) > 0 {
		for i, count := range f.readCounts(s, rows[1:], len(rows[0].fields)) {
			f.addNodeType(s, rows[0].fields[i], count)
		}
	}
}

// count reads a table or an array that has a number for each graph. It returns -1 if there is no such source.
func (f *folder) count(s source) int64 {
	switch {
	case s.path == "" || f.err != nil:
		return -1
	case s.array == "":
		return f.readCounts(s, f.readRows(s), 1)[0]
	}
	n, err := archivedCount(f.archives[s.path], s.array)
	f.fail(s, err)
	return n
}

func archivedCount(z *npy.Zip, name string) (int64, error) {
	a, err := z.Open(name)
	switch {
	case err != nil:
		return 0, err
	case a.Len() == 0:
		return 0, errors.New("it is empty")
	case a.Len() > 1:
		return 0, errManyGraphs
	}
	var count [1]int64
	err = a.Ints(count[:])
	if err == nil && count[0] < 0 {
		err = fmt.Errorf("the count %d is negative", count[0])
	}
	return count[0], err
}

// arrays opens an archive until the folder is closed, and returns the names of its arrays in order.
func (f *folder) arrays(file string) []string {
	z, err := f.openArchive(file)
	if err != nil {
		f.fail(source{path: file}, err)
		return nil
	}
	f.archives[file] = z
	return slices.Sorted(slices.Values(z.Arrays))
}

func (f *folder) openArchive(file string) (*npy.Zip, error) {
	if f.firstOf(file, "").path == "" {
		return nil, errLacking
	}
	in, err := f.fsys.Open(file)
	if err != nil {
		return nil, err
	}
	f.open = append(f.open, in)
	stat, err := in.Stat()
	at, ok := in.(io.ReaderAt)
	if err != nil || !ok {
		return nil, cmp.Or(err, errors.New("the file does not allow random access"))
	}
	return npy.OpenZip(at, stat.Size())
}

func (f *folder) close() {
	for _, file := range f.open {
		_ = file.Close() // it was only read
	}
}

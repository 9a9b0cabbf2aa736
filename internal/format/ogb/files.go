package ogb

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/table"
)

const (
	maxNameBytes = 255
	maxListBytes = 4 << 20 // of the text that is read from a list
)

var (
	errManyGraphs = errors.New("the data set holds many graphs, as the ogbg-* sets do; only a data set of one graph can be imported")
	errLacking    = errors.New("the OGB data set lacks this file")
	errManyTypes  = fmt.Errorf("there are more node types than the limit of %d", MaxTypes)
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

// know records that a file has a meaning, so that no note calls it left out.
func (f *folder) know(file string) {
	for ; file != "."; file = path.Dir(file) {
		f.known[file] = true
	}
}

// table returns the path of a table, gzipped or not, and records it as known.
func (f *folder) table(dir, name string) (file string, ok bool) {
	for _, extension := range []string{".csv.gz", ".csv"} {
		if file := path.Join(dir, name+extension); isFile(f.fsys, file) {
			f.know(file)
			return file, true
		}
	}
	return "", false
}

func (f *folder) hasTable(name string) bool {
	_, ok := f.table(f.dir, name)
	return ok
}

// need is table for one that must be there.
func (f *folder) need(dir, name string) (string, error) {
	file, ok := f.table(dir, name)
	if !ok {
		return "", f.fault(path.Join(dir, name+".csv.gz"), errLacking)
	}
	return file, nil
}

// list returns the names in a directory, in order and without the hidden ones. It keeps in f.err why a directory
// that exists cannot be listed.
func (f *folder) list(dir string) (names []string) {
	if stat, err := fs.Stat(f.fsys, dir); err != nil || !stat.IsDir() {
		return nil
	}
	entries, err := fs.ReadDir(f.fsys, dir)
	if err != nil && f.err == nil {
		f.err = f.fault(dir, err)
	}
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

// show returns the path of a file as the user would write it.
func (f *folder) show(file string) string { return filepath.Join(f.name, filepath.FromSlash(file)) }

// fault names the file, and any line, in an error.
func (f *folder) fault(file string, err error) error {
	if atLine, ok := errors.AsType[*table.Error](err); ok {
		return errs.New(errs.ErrInvalid, "%s:%d: %w", f.show(file), atLine.Line, atLine.Err)
	}
	if atPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = atPath.Err
	}
	return errs.New(errs.ErrInvalid, "%s: %w", f.show(file), err)
}

// rows returns the first rows of a table: at least one, and at most limit.
func (f *folder) rows(file string, limit int) ([]table.Row, error) {
	in, err := f.fsys.Open(file)
	if err != nil {
		return nil, f.fault(file, err)
	}
	defer in.Close()
	rows, err := readRows(in, limit)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the gzip file is truncated")
	}
	if err != nil {
		return nil, f.fault(file, err)
	}
	return rows, nil
}

func readRows(in io.Reader, limit int) (rows []table.Row, err error) {
	buffered := bufio.NewReader(in)
	text := &io.LimitedReader{R: buffered, N: maxListBytes}
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		if text.R, err = gzip.NewReader(buffered); err != nil {
			return nil, err
		}
	}
	r, err := table.NewReader(text)
	if err != nil {
		return nil, err
	}
	r.Detect(table.Detection{NoSpaces: true})
	for len(rows) < limit {
		err := r.Next()
		switch {
		case text.N == 0:
			return nil, fmt.Errorf("the list is larger than the limit of %d MiB", maxListBytes>>20)
		case errors.Is(err, io.EOF) && len(rows) == 0:
			return nil, errors.New("the file is empty")
		case errors.Is(err, io.EOF):
			return rows, nil
		case err != nil:
			return nil, err
		}
		row := table.Row{Line: r.Line}
		for _, field := range r.Fields[:table.Filled(r.Fields)] {
			row.Fields = append(row.Fields, string(field))
		}
		rows = append(rows, row)
	}
	return rows, nil
}

// counts reads a row of n counts.
func counts(row table.Row, n int) ([]int64, error) {
	if len(row.Fields) != n {
		return nil, table.Errorf(row.Line, "expected a row of length %d, found %s", n, table.QuoteAll(row.Fields))
	}
	values := make([]int64, n)
	for i, field := range row.Fields {
		v, err := strconv.ParseUint(strings.TrimSuffix(field, ".0"), 10, 63)
		if err != nil {
			return nil, table.Errorf(row.Line, "expected a count, found %s", table.Quote(field))
		}
		values[i] = int64(v)
	}
	return values, nil
}

// count reads a list that has a number for each graph.
func (f *folder) count(file string) (int64, error) {
	rows, err := f.rows(file, 2)
	if err != nil {
		return 0, err
	}
	values, err := counts(rows[0], 1)
	if err == nil && len(rows) > 1 {
		err = errManyGraphs
	}
	if err != nil {
		return 0, f.fault(file, err)
	}
	return values[0], nil
}

// nodeCounts reads the table that has a column for each node type and a row for each graph.
func (f *folder) nodeCounts() (map[string]int64, error) {
	file, err := f.need(f.dir, "num-node-dict")
	if err != nil {
		return nil, err
	}
	rows, err := f.rows(file, 3)
	if err != nil {
		return nil, err
	}
	types := rows[0].Fields
	switch {
	case len(rows) == 1:
		return nil, f.fault(file, errors.New("expected a row of node types and a row of counts, found one row"))
	case len(rows) > 2:
		return nil, f.fault(file, errManyGraphs)
	case len(types) > MaxTypes:
		return nil, f.fault(file, errManyTypes)
	}
	values, err := counts(rows[1], len(types))
	if err != nil {
		return nil, f.fault(file, err)
	}
	nodes := map[string]int64{}
	for i, name := range types {
		if _, twice := nodes[name]; twice || !isName(name) {
			return nil, f.fault(file, table.Errorf(rows[0].Line, "the node type %s is repeated, or cannot name a folder", table.Quote(name)))
		}
		nodes[name] = values[i]
	}
	return nodes, nil
}

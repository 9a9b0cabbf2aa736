// Package table reads a file as rows of named columns, whether it is delimited text, JSON, word vectors or Parquet. It
// also writes delimited text.
//
// [Open] finds the format, the columns and the first rows. The caller decides from those what the columns mean, passes
// its choice to [Table.Select], and reads on with [Table.Next]. Errors do not name the file; callers add that.
//
// In delimited text, Reader.detect finds the separator, and findLayout the titles and the header. Reader and
// comments.go have the rules for comments, and delimited.take those for the rows that are skipped or refused.
package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/infile"
)

// A Format is a kind of table.
type Format string

// The formats. Text is delimited by whatever fits, CSV by anything but spaces, and JSONL also stands for a JSON array.
const (
	Text    Format = "text"
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
	Parquet Format = "parquet"
	Vectors Format = "vectors"
)

// Extension returns the ending of a file's name in lower case, without that of a compression.
func Extension(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst"))
}

// FormatOf gives the format that a file's name implies, or "".
func FormatOf(name string) Format {
	return map[string]Format{
		".parquet": Parquet, ".pq": Parquet, ".csv": CSV, ".tsv": TSV, ".jsonl": JSONL, ".ndjson": JSONL, ".json": JSONL,
	}[Extension(name)]
}

var jsonStart = regexp.MustCompile(`^\s*(\{\s*["}]|(\[\s*)+([{"]|\]\s*($|[,\[\]])|-?([\d.eE+-]+|NaN|Infinity|true|false)\s*(,|\]\s*($|[\[\]]|,\s*\[))))`)

// Detect tells Parquet and JSON by a file's first bytes or its name. It returns "" for any other text.
func Detect(in *infile.File, name string) (Format, error) {
	head := in.PeekText(infile.HeadBytes)
	firstLine, _, _ := bytes.Cut(head, []byte("\n"))
	switch named := FormatOf(name); {
	case bytes.HasPrefix(in.Head, []byte("PAR1")), bytes.HasPrefix(in.Head, []byte("PARE\x15")):
		return Parquet, nil
	case named == Parquet:
		return "", errors.New("this is not a Parquet file, though its name says so")
	case bytes.IndexByte(firstLine, 0) >= 0:
		return "", fmt.Errorf("found a NUL byte, so this is binary data or %w", infile.ErrNotUTF8)
	case named == JSONL, jsonStart.Match(head):
		return JSONL, nil
	}
	return "", nil
}

// A Partition is a column that a folder's name gives to all of a file.
type Partition = infile.Partition

// Options say how to read a table. The zero value detects everything.
type Options struct {
	Name       string // of the file, for its ending
	Format     Format
	Separator  string
	Header     Header
	Partitions []Partition
	Note       func(string) // hears what was assumed

	// Wanted has the columns that the user chose. A name among them shows that there is a header.
	Wanted []string
	// Known recognises other names that reveal a header. It may be nil.
	Known func(names []string) bool
	// Verbatim says that the user vouches for the ids, so rows that look like remarks or totals are data.
	Verbatim bool

	Holds Content
	// OneColumn reports whether each of the first lines is a single value, whatever characters it has. Measures and
	// Numbers need it. IsDate recognises a date among Measures.
	OneColumn func(lines []Row) bool
	IsDate    func(string) bool
}

// A Content is what the fields of a table are.
type Content int

// The kinds of content.
const (
	IDs Content = iota
	// Prose is running text, so no padding is dropped and nothing is a comment. JSON records are then only for
	// [Table.AppendRecord], and have no columns.
	Prose
	// Measures are the times or the weights of a side file, and Numbers are a tensor's. Such a table may have a single
	// column, words above its values are names or titles, and a JSON list is one value instead of a row of them.
	Measures
	Numbers
	// Records are the rows of a relational table, which may hold any text. So nothing below the header is a comment. Such
	// a table may have a single column, and a field that a JSON record lacks is Absent, and no error.
	Records
)

func (o *Options) holdsText() bool { return o.Holds == Prose || o.Holds == Records }

func (o *Options) holdsValues() bool { return o.Holds == Measures || o.Holds == Numbers }

// A Kind is what a file says about a field, besides its text.
type Kind uint8

// The kinds of field.
const (
	Bare   Kind = iota // a number, or delimited text that could be anything
	String             // marked as text, however it looks
	Nested             // a JSON list or object, as it is written
	Null
	Absent // a JSON record lacks the field
)

// A Table is an open file. Its exported fields are for reading only.
type Table struct {
	// Layout has the names and the first rows. A Parquet file has rows there only after [Table.Sample].
	Layout
	Format Format
	// Separator is empty unless the text is delimited.
	Separator Separator
	// Schema has the file's own Width columns, and then its partitions.
	Schema []Column
	// Preamble has the comments above the first row.
	Preamble []Comment
	// CountLine is a first line that counts the rows, or nil.
	CountLine *Row
	// File is nil unless the format is Parquet.
	File *Columnar

	// Line is where the current row starts, and Count is the number of rows so far.
	Line, Count int64
	// Quoted says that the current row has a field in quotes.
	Quoted bool
	// Blank is the line of the first blank row right above the current one, or 0.
	// Unfilled is that of the first such row that had a separator between each two columns.
	Blank, Unfilled int64

	opts     Options
	source   source
	selected []int
	fields   [][]byte
	kinds    []Kind // nil for delimited text
	values   []*Value
}

// A source fills in the rows of a table.
type source interface {
	// start is called once the columns have been selected.
	start() error
	// next returns io.EOF after the last row.
	next() error
}

// Open starts on a file of which nothing has been read.
func Open(in *infile.File, o Options) (*Table, error) {
	found, err := Detect(in, o.Name)
	switch {
	case err != nil && (o.Format == "" || errors.Is(err, infile.ErrNotUTF8)):
		return nil, err
	case o.Format == "":
		o.Format = found
	case o.Format == "json":
		o.Format = JSONL
	}
	if found == Parquet && o.Format != Parquet {
		return nil, fmt.Errorf("‹format› is %s, but the content is Parquet", o.Format)
	}
	t := &Table{Format: o.Format, opts: o}
	switch {
	case o.Separator != "" && (o.Format == Parquet || o.Format == JSONL):
		err = fmt.Errorf("‹separator› is for delimited text, and this is %s", map[Format]string{Parquet: "Parquet", JSONL: "JSON"}[o.Format])
	case o.Format == Parquet:
		err = t.openColumnar(in)
	case o.Format == JSONL:
		err = t.openJSON(in)
	case o.Holds == Numbers && o.Format == "" && o.Separator == "" && o.Header != HeaderYes:
		err = t.openVectors(in)
	default:
		err = t.openDelimited(in)
	}
	return t, err
}

// describeColumns makes the schema from the layout and the partitions.
func (t *Table) describeColumns() {
	t.Schema = make([]Column, t.Width)
	for i, name := range t.Names[:min(len(t.Names), t.Width)] {
		t.Schema[i] = Column{Name: name, Index: i == 0 && IsIndexName(name) || name == "__index_level_0__"}
	}
	if t.File != nil {
		copy(t.Schema, t.File.Columns)
	}
	t.opts.Partitions = slices.DeleteFunc(slices.Clone(t.opts.Partitions), func(p Partition) bool { return slices.Contains(t.Names, p.Name) })
	for _, p := range t.opts.Partitions {
		t.Schema = append(t.Schema, Column{Name: p.Name})
	}
}

// AllNames returns the name of each column of the schema, which is empty if it has none.
func (t *Table) AllNames() []string {
	names := make([]string, len(t.Schema))
	for i, c := range t.Schema {
		names[i] = c.Name
	}
	return names
}

// Find returns the index of the column that a user chose, by its number from 1 or by its name.
func (t *Table) Find(choice string) (int, error) {
	number, err := strconv.Atoi(strings.TrimSpace(choice))
	isNumber := err == nil
	if isNumber && number >= 1 && number <= len(t.Schema) {
		return number - 1, nil
	}
	names := t.AllNames()
	matches := func(name string) bool { return SameName(name, choice) }
	i := slices.IndexFunc(names, matches)
	switch {
	case isNumber && (i < 0 || number == 0):
		return 0, fmt.Errorf("there is no column %d; the columns are numbered from 1 to %d", number, len(names))
	case i < 0 && t.Names == nil:
		return 0, fmt.Errorf("there is no header in which to find %s; give a column number", Quote(choice))
	case i < 0 && !utf8.ValidString(strings.Join(names, " ")):
		return 0, fmt.Errorf("there is no column %s, and the header is not UTF-8; save the file as UTF-8, or give a column number", Quote(choice))
	case i < 0:
		return 0, fmt.Errorf("there is no column %s among %s", Quote(choice), QuoteAll(names))
	case slices.ContainsFunc(names[i+1:], matches):
		return 0, fmt.Errorf("several columns are named %s; give a column number", Quote(choice))
	}
	return i, nil
}

// Describe names a column in a message.
func (t *Table) Describe(i int) string {
	if name := t.Schema[i].Name; name != "" {
		return fmt.Sprintf("column %d (%s)", i+1, Quote(name))
	}
	return fmt.Sprintf("column %d", i+1)
}

// Select says which columns will be read. It is called once, before the first row.
func (t *Table) Select(columns []int) error {
	seen := make([]bool, t.Width)
	for _, i := range columns {
		if i < t.Width && !seen[i] {
			t.selected, seen[i] = append(t.selected, i), true
		}
	}
	t.fields = make([][]byte, len(t.Schema))
	if t.Separator == "" {
		t.kinds = make([]Kind, t.Width)
	}
	return t.source.start()
}

// Next moves to the next row. It returns [io.EOF] after the last, once the checks on the whole file have passed.
func (t *Table) Next() error {
	err := t.source.next()
	if err == nil {
		t.Count++
	} else if _, placed := errors.AsType[*infile.LineError](err); !placed && !errors.Is(err, io.EOF) {
		return &infile.LineError{Line: t.Line, Err: err}
	}
	return err
}

// Field returns a selected field of the current row as text, which is empty for a null. It lasts until the next row.
func (t *Table) Field(i int) []byte {
	if i < t.Width && t.File == nil {
		return t.fields[i]
	}
	return t.computeField(i)
}

func (t *Table) computeField(i int) []byte {
	switch {
	case i < t.Width:
		t.fields[i] = appendValue(t.fields[i][:0], &t.Schema[i], t.values[i])
		return t.fields[i]
	case t.opts.Partitions[i-t.Width].Null:
		return nil
	}
	return []byte(t.opts.Partitions[i-t.Width].Value)
}

// Kind says how a selected field of the current row is marked.
func (t *Table) Kind(i int) Kind {
	switch d, delimited := t.source.(*delimited); {
	case i >= t.Width && t.opts.Partitions[i-t.Width].Null:
		return Null
	case i >= t.Width:
		return Bare
	case !delimited:
		return t.kinds[i]
	case t.Quoted && slices.Equal(d.r.quoted, []int{i}) && (t.Header == nil || !t.Header.Quoted):
		// A program that quotes all text also quotes the header, and then the quotes say nothing.
		return String
	}
	return Bare
}

// Key returns a field that names something. In delimited text it loses the apostrophe that guards against formulas.
func (t *Table) Key(i int) []byte {
	if t.Separator != "" && i < t.Width {
		return Unguard(t.fields[i])
	}
	return t.Field(i)
}

// Ints is a shortcut for the bulk of a table of integers, as [Reader.Ints] describes. Its columns are those of the
// schema, and those with Values must be the selected ones.
func (t *Table) Ints(columns []IntColumn, from, to int) (rows int, line int64, err error) {
	if slices.ContainsFunc(columns[t.Width:], func(c IntColumn) bool { return c.Values != nil }) {
		return 0, 0, nil
	}
	switch s := t.source.(type) {
	case *delimited:
		if t.Count > 0 {
			rows, line = s.r.Ints(columns[:t.Width], from, to)
		}
	case *columnar:
		line = t.Line + 1
		rows, err = s.ints(columns, from, to)
	}
	if rows > 0 {
		t.Count += int64(rows)
		t.Line = line + int64(rows) - 1
	}
	return rows, line, err
}

func (t *Table) notef(format string, args ...any) { t.opts.Note(fmt.Sprintf(format, args...)) }

// Package textfile reads annotated text as users have it: records in the forms of the common tools, from any kind of
// table, and CoNLL. keys.go has the usual names of the fields, annotators.go the rules for Label Studio and doccano,
// and conll_layout.go those by which the columns of CoNLL are found. Package bilou reads the tags.
package textfile

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/text"
)

// Formats lists those that are read.
func Formats() []string { return []string{"json", "jsonl", "conll", "parquet", "csv", "tsv"} }

// Options say how to read. A name or column that is empty is found by itself.
type Options struct {
	Format string
	// These name the fields of a record, or the last two the columns of CoNLL, by number from 1.
	Text, ID, Spans, Words, Tags string
	// These name the fields of a span.
	Start, End, Class string
	// TagNames has the tags that integers stand for.
	TagNames []string
	// Annotator chooses among the annotations of a text: an annotator's id or address, "first" or "all".
	Annotator string
	// Tokens says that the records' own ids and offsets are wanted.
	Tokens bool
	// Hidden takes words whose tags are all hidden as a text without spans. Otherwise such a record is bad.
	Hidden bool `wire:"-"`
}

// A Reader reads any number of files in one way.
type Reader struct {
	opts         Options
	record, span map[string]key
	unannotated  atomic.Int64
	hidden       atomic.Int64
	hasSettings  atomic.Bool // Parse has met saved settings in some record
	// These are what Read has learnt for Suggestion.
	saved      *savedSettings
	classLabel []string
}

// NewReader returns one.
func NewReader(opts Options) *Reader {
	return &Reader{
		opts:   opts,
		record: keysOf(recordKeys, map[role]string{roleText: opts.Text, roleID: opts.ID, roleSpans: opts.Spans, roleWords: opts.Words, roleTags: opts.Tags}),
		span:   keysOf(spanKeys, map[role]string{roleStart: opts.Start, roleEnd: opts.End, roleClass: opts.Class}),
	}
}

// A source is one file being read.
type source struct {
	*Reader
	name  string
	note  func(string)
	yield func(text.Record, error) bool
}

var (
	errStopped = errors.New("stopped")
	errWindows = errors.New("it is an export of windows, which lack their text and spans; export with ‹documents=true› for a file that imports again")
)

func (s source) give(r text.Record, line int64, bad error) error {
	r.Source, r.Line = s.name, line
	if bad != nil {
		bad = &text.BadRecord{Source: s.name, Line: line, Err: bad}
	}
	if !s.yield(r, bad) {
		return errStopped
	}
	return nil
}

// Read passes a file's records, or what is wrong with each, to yield until that returns false. Those that
// have Raw still need Parse. It returns what is wrong with the file, without naming it.
func (r *Reader) Read(in *infile.File, name string, partitions []table.Partition, note func(string), yield func(text.Record, error) bool) error {
	s := source{r, name, note, yield}
	format, err := s.detect(in)
	if err == nil && format == "conll" {
		err = s.readCoNLL(in)
	} else if err == nil {
		err = s.readTable(in, table.Options{Name: name, Format: format, Partitions: partitions, Note: note, Known: s.namesRecords, Header: table.HeaderYes, Verbatim: true, Holds: table.Prose})
	}
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

// listField matches the start of a field of delimited text that holds a list.
var listField = regexp.MustCompile(`[,;|\t\n]"?\[[\[\]({"']`)

func (s source) detect(in *infile.File) (table.Format, error) {
	if s.opts.Format != "" {
		return table.Format(s.opts.Format), nil
	}
	format, err := table.Detect(in, s.name)
	if err != nil || format == table.Parquet || format != "" && !strings.HasPrefix(table.Extension(s.name), ".conll") {
		return format, err
	}
	// A header such as "text,label" may stand above CoNLL's words and tags too, so records must also show a list.
	top := in.PeekText(table.MaxLineBytes)
	for line := range bytes.Lines(top[:min(len(top), 4096)]) {
		if s.namesRecords(strings.FieldsFunc(string(line), func(c rune) bool { return strings.ContainsRune(",;|\t\"\r\n", c) })) && listField.Match(top) {
			return table.Text, nil
		}
	}
	return "conll", nil
}

// namesRecords reports a header that has text or words, and what labels them.
func (s source) namesRecords(names []string) bool {
	return s.hasRole(names, roleText, roleData, roleWords) && s.hasRole(names, roleSpans, roleLabels, roleTags)
}

// namesWindows reports the fields of an export of windows.
func (r *Reader) namesWindows(names []string) bool {
	return r.hasRole(names, roleChunk) && r.hasRole(names, roleIDs) && !r.hasRole(names, roleText, roleData, roleWords)
}

func (r *Reader) hasRole(names []string, roles ...role) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(roles, lookUp(r.record, strings.TrimSpace(name)).role) })
}

// readTable gives each row as a JSON record.
func (s source) readTable(in *infile.File, opts table.Options) error {
	t, err := table.Open(in, opts)
	if err != nil {
		return err
	}
	if err := s.learnColumns(t); err != nil {
		return err
	}
	var wanted []int
	for i := 0; i < t.Width && t.Format != table.JSONL; i++ {
		outer, inner, _ := strings.Cut(t.Schema[i].Name, ".")
		role := lookUp(s.record, outer).role
		switch {
		case role == roleSpans && strings.HasPrefix(inner, "result."):
			return errors.New("annotations of Label Studio are read from its JSON, not from Parquet")
		case role == roleNone, role >= roleIDs && !s.opts.Tokens, role == roleChunk, t.File != nil && !t.Schema[i].Readable():
		case inner == "", role == roleData, (role == roleSpans || role == roleLabels) && lookUp(s.span, inner).role != roleNone:
			wanted = append(wanted, i)
		}
	}
	if s.namesWindows(t.AllNames()) {
		return errWindows
	}
	if len(wanted) == 0 && t.Format != table.JSONL {
		return errors.New("it has no column of text or words; ‹text_field› or ‹words_field› names one")
	}
	field := func(dst []byte, column int) []byte {
		outer, inner, _ := strings.Cut(t.Schema[column].Name, ".")
		role, v := lookUp(s.record, outer).role, t.Value(column)
		switch {
		case v != nil && v.Holes > 0 && inner != "" && lookUp(s.span, inner).role > rolePosition: // a span can do without its quote
			return append(dst, "null"...)
		case v == nil && role != roleText && role != roleData && role != roleID && bytes.HasPrefix(t.Field(column), []byte("[")):
			return table.AppendLiteral(dst, t.Field(column))
		}
		return t.AppendField(dst, column)
	}
	var raw []byte
	for err = t.Select(wanted); err == nil; {
		if err = t.Next(); err != nil {
			break
		}
		raw = t.AppendRecord(raw[:0], field)
		if t.Count == 1 {
			err = s.learnRecord(raw)
		}
		if err == nil {
			err = s.give(text.Record{Raw: raw}, t.Line, nil)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

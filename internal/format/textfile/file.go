// Package textfile reads annotated text as users have it: JSON in the forms of the common tools, CoNLL
// and Parquet. docs/reference/files.md describes them.
package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/rowfile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/text"
)

// Formats lists those that are read.
func Formats() []string { return []string{"json", "conll", "parquet"} }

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
}

// A Reader reads any number of files in one way.
type Reader struct {
	opts         Options
	record, span map[string]key
	unannotated  atomic.Int64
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

var errStopped = errors.New("stopped")

func (s source) give(r text.Record, line int64, bad error) error {
	if r.Source, r.Line = s.name, line; bad != nil {
		bad = &text.BadRecord{Source: s.name, Line: line, Err: bad}
	}
	if !s.yield(r, bad) {
		return errStopped
	}
	return nil
}

// Read passes a file's records, or what is wrong with each, to yield until that returns false. Those that
// have Raw still need Parse. It returns what is wrong with the file, without naming it.
func (r *Reader) Read(in *infile.File, name string, note func(string), yield func(text.Record, error) bool) (err error) {
	s := source{r, name, note, yield}
	head, _, _ := table.ReadText(bytes.NewReader(in.Head), len(in.Head)) // reading the whole reports any fault
	switch head = bytes.TrimSpace(head); cmp.Or(r.opts.Format, detect(in.Head, head, name)) {
	case "parquet":
		err = s.readParquet(in)
	case "json":
		// spaCy's records are lists that start with the text.
		err = s.readJSON(in, bytes.HasPrefix(head, []byte("[")) && bytes.HasPrefix(bytes.TrimSpace(head[1:]), []byte(`"`)))
	default:
		err = s.readCoNLL(in)
	}
	if errors.Is(err, errStopped) {
		return nil
	}
	return err
}

func detect(raw, head []byte, name string) string {
	named, _ := rowfile.FormatOf(name)
	start := string(bytes.Join(bytes.Fields(head[:min(len(head), 200)]), nil))
	switch {
	case rowfile.IsParquet(raw) || named == rowfile.Parquet:
		return "parquet"
	case named == rowfile.JSONL:
		return "json"
	case strings.HasPrefix(strings.ToLower(filepath.Ext(name)), ".conll"):
		return "conll"
	}
	for _, prefix := range []string{`{"`, `[{"`, `["`, `[["`} {
		if strings.HasPrefix(start, prefix) {
			return "json"
		}
	}
	return "conll"
}

func (s source) readJSON(in io.Reader, lists bool) error {
	records, err := jsonrec.NewReader(in, lists)
	for err == nil {
		var raw []byte
		if raw, err = records.Next(); err == nil {
			err = s.give(text.Record{Raw: raw}, records.Line, nil)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

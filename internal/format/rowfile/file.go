// Package rowfile reads and writes tensors as tables, a row at a time: Parquet, CSV and JSON Lines.
//
// Text is read twice, first to learn the dtype and the kind of its keys, so no part of it is held in memory. Errors do
// not name the file; callers add that.
package rowfile

import (
	"bytes"
	"cmp"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/parquetfile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// A Format is a kind of file.
type Format string

// The formats.
const (
	Parquet Format = "parquet"
	CSV     Format = "csv"
	TSV     Format = "tsv"
	JSONL   Format = "jsonl"
)

const batchBytes = 1 << 20

func extension(name string) string {
	return filepath.Ext(strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(name), ".gz"), ".zst"))
}

// FormatOf gives the format that a file's name implies.
func FormatOf(name string) (Format, bool) {
	format, ok := map[string]Format{
		".parquet": Parquet, ".pq": Parquet, ".csv": CSV, ".tsv": TSV, ".jsonl": JSONL, ".ndjson": JSONL, ".json": JSONL,
	}[extension(name)]
	return format, ok
}

// IsParquet tells from the first bytes of a file.
func IsParquet(head []byte) bool {
	return bytes.HasPrefix(head, []byte(parquetfile.Magic)) || bytes.HasPrefix(head, []byte(parquetfile.EncryptedMagic))
}

// Options say how to read a table.
type Options struct {
	Name   string // of the file, for its extension
	Format Format // "" to detect it
	// Columns chooses the values: each is a name, a number from 1, or a range such as 2-9.
	Columns   []string
	DType     tensor.DType // 0 for that of the file
	Header    *bool        // nil to detect it
	Separator string
	Note      func(string)
	// Order, unless nil, keeps the names of the first file's values, so that later files give them in that order.
	Order *[]string

	keyed bool
	id    string // the column of keys; "" for the default
}

// A source gives the rows of a table in order.
type source struct {
	dtype tensor.DType
	shape tensor.Shape
	// next appends a row's values, and its key if keys were asked for. It may be called shape[0] times.
	next func(dst []byte, keys *tensor.Keys) ([]byte, error)
}

func openSource(in *infile.File, opts Options) (source, error) {
	whole, err := in.Section()
	if err != nil {
		return source{}, err
	}
	switch cmp.Or(opts.Format, detect(in.Head, opts.Name)) {
	case Parquet:
		return openParquet(whole, opts)
	case JSONL:
		return openJSON(whole, opts)
	}
	return openText(whole, opts, newCSVRows)
}

func detect(head []byte, name string) Format {
	named, _ := FormatOf(name)
	text, _, _ := table.ReadText(bytes.NewReader(head), len(head)) // reading the whole reports any fault
	text = bytes.TrimSpace(text)
	switch {
	case IsParquet(head):
		return Parquet
	case named == "" && len(text) > 0 && (text[0] == '{' || text[0] == '['):
		return JSONL
	}
	return cmp.Or(named, CSV)
}

// Open reads a table as one tensor.
func Open(in *infile.File, opts Options) (tensor.Stream, error) {
	s, err := openSource(in, opts)
	if err != nil {
		return tensor.Stream{}, err
	}
	_, err = s.shape.Bytes(s.dtype)
	return tensor.Stream{DType: s.dtype, Shape: s.shape, Reader: &rowReader{source: s, left: s.shape[0]}}, err
}

type rowReader struct {
	source
	left         int64
	batch, ready []byte
	err          error
}

// fill reads some rows into batch, and returns how many.
func (r *rowReader) fill(keys *tensor.Keys) (n int64, err error) {
	for r.batch = r.batch[:0]; r.left > 0 && err == nil && len(r.batch)+16*int(n) < batchBytes; r.left, n = r.left-1, n+1 {
		r.batch, err = r.next(r.batch, keys)
	}
	return n, err
}

func (r *rowReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 && r.err == nil {
		if r.left == 0 {
			return 0, io.EOF
		}
		if _, r.err = r.fill(nil); r.err == nil {
			r.ready = r.batch
		}
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, r.err
}

// Shards reads keyed rows in pieces, until use fails. The keys are in the column id, or by default in the one that
// [table.IsKeyName] accepts or that is a frame's index, or else in the first.
func Shards(in *infile.File, opts Options, id string, use func(tensor.Shard) error) error {
	opts.keyed, opts.id = true, id
	s, err := openSource(in, opts)
	if err != nil {
		return err
	}
	for r := (rowReader{source: s, left: s.shape[0]}); r.left > 0; {
		var keys tensor.Keys
		n, err := r.fill(&keys)
		if err == nil {
			err = use(tensor.Shard{Keys: keys, Rows: tensor.Array{DType: s.dtype, Shape: append(tensor.Shape{n}, s.shape[1:]...), Data: r.batch}})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// parseKey reads an integer key, in any spelling that [table.ParseWhole] accepts.
func parseKey(key []byte) (int64, bool) {
	digits, negative := bytes.CutPrefix(key, []byte("-"))
	v, ok := table.ParseWhole(digits)
	if negative {
		return -v, ok && v != 0
	}
	return v, ok
}

func spellKey(keys tensor.Keys, i int) string {
	if len(keys.Text) > 0 {
		return keys.Text[i]
	}
	return strconv.FormatInt(keys.Ints[i], 10)
}

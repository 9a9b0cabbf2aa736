package graph

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strconv"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/edgefile"
	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/wholefile"
	"github.com/ladle/ladle/store"
)

// A Source is a sequence of edges for Create, which reads it once.
type Source struct {
	ids  IDs // what AutoIDs means for this source; AutoIDs if its content decides
	feed func(context.Context, *collector) (edgefile.Info, error)
}

// undeclared is the Info of a source that says nothing about itself.
var undeclared = edgefile.Info{Nodes: [2]int64{-1, -1}}

// FromSlices gives the edges src[i] to dst[i]. The ids are indexes unless
// BuildOptions.IDs says otherwise.
func FromSlices(src, dst []int64) Source {
	return Source{ids: IndexIDs, feed: func(ctx context.Context, c *collector) (edgefile.Info, error) {
		if len(src) != len(dst) {
			return undeclared, invalid("there are %d sources but %d destinations", len(src), len(dst))
		}
		for at := 0; at < len(src); at += sourceBlock {
			end := min(at+sourceBlock, len(src))
			if err := c.checkedInts(ctx, src[at:end], dst[at:end]); err != nil {
				return undeclared, err
			}
		}
		return undeclared, nil
	}}
}

const sourceBlock = 1 << 14

// FromSeq gives the (source, destination) pairs of edges. The ids are indexes
// unless BuildOptions.IDs says otherwise.
func FromSeq(edges iter.Seq2[int64, int64]) Source {
	return Source{ids: IndexIDs, feed: func(ctx context.Context, c *collector) (edgefile.Info, error) {
		var src, dst []int64
		for s, d := range edges {
			if src, dst = append(src, s), append(dst, d); len(src) == sourceBlock {
				if err := c.checkedInts(ctx, src, dst); err != nil {
					return undeclared, err
				}
				src, dst = src[:0], dst[:0]
			}
		}
		return undeclared, c.checkedInts(ctx, src, dst)
	}}
}

// FromKeys gives the (source, destination) pairs of edges, by key. A key is 1 to
// 4,096 bytes of UTF-8.
func FromKeys(edges iter.Seq2[string, string]) Source {
	return Source{ids: KeyIDs, feed: func(ctx context.Context, c *collector) (edgefile.Info, error) {
		if c.ids == IndexIDs {
			return undeclared, invalid("edges given by key cannot have indexes as ids")
		}
		var a, b []byte
		for src, dst := range edges {
			for _, key := range [...]string{src, dst} {
				if key == "" || len(key) > edgefile.MaxKeyBytes || !utf8.ValidString(key) {
					return undeclared, invalid("edge %d: the key %.40q is not 1 to %d bytes of UTF-8", c.count(), key, edgefile.MaxKeyBytes)
				}
			}
			a, b = append(a[:0], src...), append(b[:0], dst...)
			if err := errors.Join(ctx.Err(), c.Text(a, b)); err != nil {
				return undeclared, err
			}
		}
		return undeclared, nil
	}}
}

// Header says whether a table's first row names its columns.
type Header int

// The choices of Header.
const (
	AutoHeader Header = iota // decide from the content, and fail if it is unclear
	HasHeader
	NoHeader
)

// FileOptions say how to read an edge list. The zero value detects everything;
// docs/graph-files.md has the rules.
type FileOptions struct {
	// Format is "text", "csv", "tsv", "mtx", "npy" or "npz".
	Format string
	// Src and Dst choose a table's columns, by name or by number from 1.
	Src, Dst  string
	Header    Header
	Separator string
}

// FromFile gives the edges in a file: SNAP text, CSV, TSV, Matrix Market, a
// NumPy edge index or a SciPy sparse matrix, gzipped or not.
func FromFile(path string, opts FileOptions) Source {
	return Source{feed: func(ctx context.Context, c *collector) (edgefile.Info, error) {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) {
			return undeclared, errs.New(store.ErrNotFound, "%s does not exist", path)
		}
		if err != nil {
			return undeclared, fmt.Errorf("cannot open %s: %w", path, wholefile.Cause(err))
		}
		defer f.Close()
		return FromReader(f, path, opts).feed(ctx, c)
	}}
}

// FromReader is FromFile for a stream. Errors call it name.
func FromReader(r io.Reader, name string, opts FileOptions) Source {
	return Source{feed: func(ctx context.Context, c *collector) (edgefile.Info, error) {
		header, ok := map[Header]edgefile.Header{
			AutoHeader: edgefile.HeaderAuto, HasHeader: edgefile.HeaderYes, NoHeader: edgefile.HeaderNo,
		}[opts.Header]
		if !ok {
			return undeclared, invalid("unknown Header %d", opts.Header)
		}
		ids := map[IDs]edgefile.IDs{AutoIDs: edgefile.IDsAuto, IndexIDs: edgefile.IDsIndex, KeyIDs: edgefile.IDsKey}[c.ids]
		return edgefile.Read(ctx, r, edgefile.Options{
			Name: name, Format: opts.Format, Src: opts.Src, Dst: opts.Dst, Header: header, Separator: opts.Separator,
			IDs:     [2]edgefile.IDs{ids, ids},
			Limit:   [2]int64{c.limit, c.limit},
			TempDir: c.dir,
			Progress: func(done, total int64) {
				c.progress(Progress{Phase: "reading", Done: done, Total: total})
			},
		}, &fileSink{c: c})
	}}
}

// fileSink passes a file's edges to a collector.
type fileSink struct {
	edgefile.Sink // the methods for times and weights, which are not asked for
	c             *collector
	keys          []string // of the next run of edges
}

func (s *fileSink) Key(_ int, text []byte) (int64, error) {
	s.keys = append(s.keys, string(text))
	return -int64(len(s.keys)), nil
}

func (s *fileSink) Edges(src, dst []int64) error {
	if len(s.keys) == 0 {
		return s.c.Ints(src, dst)
	}
	spell := func(id int64) []byte {
		if id < 0 {
			return []byte(s.keys[-id-1])
		}
		return strconv.AppendInt(nil, id, 10)
	}
	for i := range src {
		if err := s.c.Text(spell(src[i]), spell(dst[i])); err != nil {
			return err
		}
	}
	s.keys = s.keys[:0]
	return nil
}

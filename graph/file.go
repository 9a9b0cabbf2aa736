package graph

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/internal/remote"
)

// Header says whether a table's first row names its columns.
type Header int

// The choices of Header.
const (
	AutoHeader Header = iota // decide from the content, and fail if it is unclear
	HasHeader
	NoHeader
)

// FileOptions say how to read a file. The zero value detects everything;
// docs/reference/files.md has the rules.
type FileOptions struct {
	// Format is "text", "csv", "tsv", "jsonl", "parquet", "adjacency", "mtx", "npy" or "npz".
	Format string
	// Src and Dst choose a table's columns, by name or by number from 1. The
	// default is those named like the relation's two node types, if there are any.
	Src, Dst string
	// Time and Weight do so too, or name an array of a .npz; "value" is the
	// values of a matrix. Without them the edges have none.
	Time, Weight string
	Header       Header
	Separator    string
	// DateOrder is "dmy" or "mdy", for dates such as 01/02/2024. Empty means that
	// the file must show which.
	DateOrder string
	// AllowEmpty takes a file of no bytes, or of only comments, as one without rows,
	// with a note. Otherwise it is an error.
	AllowEmpty bool
}

// FromFile gives the edges in a file: a table, an adjacency list, Matrix Market, a NumPy edge index or a SciPy
// sparse matrix, compressed or not. Parquet needs package [github.com/ladle/ladle/parquet] to be imported.
//
// The path may also be a glob, or a folder of parts, whose key=value folders become columns. It may be a URL,
// once package [github.com/ladle/ladle/cloud] is imported.
func FromFile(path string, opts FileOptions) Source { return FromReader(nil, path, opts) }

// FromReader is FromFile for a stream. Errors call it name.
func FromReader(r io.Reader, name string, opts FileOptions) Source {
	return SideFile{Name: name, Reader: r, Options: opts}.edges()
}

// FromParts is FromFile for several files, which are read in turn as one. Errors call the whole name.
func FromParts(name string, parts []Part, opts FileOptions) Source {
	return SideFile{Name: name, Parts: append([]Part{}, parts...), Options: opts}.edges()
}

// A Part is one of several files that hold one list. Only one is open at a time.
type Part struct {
	// Name is the file's path or URL, or what errors call it if Open is set.
	Name string
	// Open gives the content, and a function that is called once that has been read.
	Open       func() (r io.Reader, release func(), err error)
	Partitions []Partition
}

// A Partition is a column that a file lacks, since all its rows have the same Value in it, or are Null.
type Partition = infile.Partition

func (f SideFile) edges() Source {
	return Source{timed: f.Options.Time != "", weighted: f.Options.Weight != "", feeds: []feed{func(c *collector) (err error) {
		c.name = remote.Redact(f.Name)
		c.timesName, c.weightsName = c.name, c.name
		c.info, err = f.read(c, edgefile.EdgeList)
		return err
	}}}
}

// A SideFile holds the times or the weights of edges, one to a row, or the times
// of nodes. Its options' Time or Weight choose among several columns, and Src is
// the column of node ids.
type SideFile struct {
	// Name is a path as FromFile takes it, or what errors call Reader or Parts if one of those is set.
	Name    string
	Reader  io.Reader
	Parts   []Part
	Options FileOptions
}

// WithTimeFile gives edge i the time in row i of a file.
func (s Source) WithTimeFile(f SideFile) Source {
	return s.withTimes(func(c *collector) error {
		c.timesName = remote.Redact(f.Name)
		_, err := f.read(c, edgefile.EdgeTimes)
		return err
	})
}

// WithWeightFile gives edge i the weight in row i of a file.
func (s Source) WithWeightFile(f SideFile) Source {
	return s.withWeights(func(c *collector) error {
		c.weightsName = remote.Redact(f.Name)
		_, err := f.read(c, edgefile.EdgeWeights)
		return err
	})
}

// read passes the file to a collector.
func (f SideFile) read(c *collector, content edgefile.Content) (edgefile.Info, error) {
	opts := f.Options
	header, ok := map[Header]table.Header{
		AutoHeader: table.HeaderAuto, HasHeader: table.HeaderYes, NoHeader: table.HeaderNo,
	}[opts.Header]
	if !ok {
		return edgefile.Info{}, invalid("unknown Header %d", opts.Header)
	}
	if err := timestamp.Order(opts.DateOrder).Check(); err != nil {
		return edgefile.Info{}, invalid("%v", err)
	}
	parts, err := f.list(remote.NewFiles(c.ctx))
	if err != nil {
		return edgefile.Info{}, err
	}
	src, dst := c.ends[0], c.ends[1]
	info, err := edgefile.ReadParts(c.ctx, content, openInTurn(parts), edgefile.Options{
		SplitTypes: c.splitTypes, Format: opts.Format, Src: opts.Src, Dst: opts.Dst, Header: header, Separator: opts.Separator,
		Time: opts.Time, Weight: opts.Weight, DateOrder: timestamp.Order(opts.DateOrder), AllowEmpty: opts.AllowEmpty,
		IDs: [2]edgefile.IDs{src.fileIDs(), dst.fileIDs()}, Limit: [2]int64{src.limit, dst.limit}, TempDir: c.dir,
		Types: [2]string{src.old.Name, dst.old.Name}, HasWords: [2]bool{src.kind == keyKind, dst.kind == keyKind},
		Progress: func(done, total int64) { c.progress(Progress{Phase: "reading", Done: done, Total: total}) },
	}, c)
	if c.notes = append(c.notes, info.Notes...); info.Times != nil {
		c.timeColumn = info.Times
	}
	if errors.Is(err, edgefile.ErrContent) {
		err = invalid("%w", err)
	}
	return info, err
}

func (f SideFile) list(files *remote.Files) (parts []Part, err error) {
	switch {
	case f.Reader != nil:
		return []Part{{Name: f.Name, Open: func() (io.Reader, func(), error) { return f.Reader, func() {}, nil }}}, nil
	case len(f.Parts) > 0:
		return f.Parts, nil
	case f.Parts != nil:
		return nil, invalid("%s has no parts", f.Name)
	}
	found, err := infile.List(files, []string{f.Name})
	for _, part := range found {
		parts = append(parts, Part{Name: part.Path, Open: part.Opener(files), Partitions: part.Partitions})
	}
	return parts, err
}

func openInTurn(parts []Part) iter.Seq2[edgefile.Part, error] {
	return func(yield func(edgefile.Part, error) bool) {
		for _, part := range parts {
			r, release, err := part.Reader()
			if err != nil {
				yield(edgefile.Part{}, err)
				return
			}
			more := yield(edgefile.Part{Name: remote.Redact(part.Name), Reader: r, Partitions: part.Partitions}, nil)
			release()
			if !more {
				return
			}
		}
	}
}

// Reader opens the part. Call release once it has been read.
func (p Part) Reader() (r io.Reader, release func(), err error) {
	if p.Open != nil {
		return p.Open()
	}
	return remote.NewFiles(context.Background()).Open(p.Name)
}

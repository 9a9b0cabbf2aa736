// Package edgefile reads and writes edge lists: tables, adjacency lists, Matrix Market, and NumPy's .npy and .npz. Times
// and weights come from the edge list or from a side file, and so do the times of nodes.
//
// Reading streams, in a few MiB of memory whatever the size of the input. Where a file could mean two things, [Read]
// either fails with the place, the cause and the flag that settles it, or says in [Info.Notes] what it assumed. An
// error may come after edges have reached the [Sink], which must then discard them.
package edgefile

import (
	"context"
	"errors"
	"io"
	"iter"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// MaxKeyBytes limits the length of an id.
const MaxKeyBytes = 4096

// IDs says what the ids of a file stand for.
type IDs int

// The meanings of ids.
const (
	IDsAuto  IDs = iota // the caller decides afterwards; ids that look like damaged numbers are refused
	IDsIndex            // every id is a non-negative whole number; [Sink.Key] is never called
	IDsKey              // any text is an id
)

// Formats lists those that are read.
var Formats = []string{"text", "csv", "tsv", "jsonl", "json", "parquet", "adjacency", "mtx", "npy", "npz"}

// Options says how to read an input. The zero value detects everything.
type Options struct {
	Format    string // one of Formats, or "" to detect it
	Src, Dst  string // a column's name, in any case, or its number from 1; "" for the default
	Header    table.Header
	Separator string   // "" to detect
	IDs       [2]IDs   // of the source and the destination
	Limit     [2]int64 // with IDsIndex, every id must be below it; 0 for no limit
	TempDir   string   // where to spool a stream that needs random access

	// Types names the node types of the source and the destination. If they differ, columns named like them are the
	// default.
	Types [2]string
	// SplitTypes is nil unless both ends have one node type merely by default. It is called before any edge if the file
	// shows that they are different things, and reports whether they now have a type each.
	SplitTypes func(src, dst string) bool
	// HasWords says that an end's keys are known to be text, so that with IDsAuto a word among integers is no fault.
	HasWords [2]bool
	// AllowEmpty takes an input of no bytes, or of only blank lines and comments, as one without rows.
	AllowEmpty bool

	// Time and Weight are "" for none. In a table each is a column, as Src is, and in a .npz an array's name. There
	// and in Matrix Market, "value" is the values of the matrix. In a side file they only choose among several.
	Time, Weight string
	DateOrder    timestamp.Order

	// Progress may be nil. It counts the bytes of the input itself, and the total is 0 when it is unknown.
	Progress func(bytesRead, bytesTotal int64)
}

// Sink receives what is read, in the order of the input. The slices are valid only during a call.
type Sink interface {
	// Key receives an id that is not a plain non-negative integer, as UTF-8 of 1 to MaxKeyBytes bytes. The end is 0
	// for a source or a node, and 1 for a destination. It returns a negative handle, which stands for the id in a later
	// call of Edges or Nodes.
	Key(end int, text []byte) (int64, error)
	// Edges receives a run of edges, whose ids are handles or plain integers: no sign and no leading zero.
	Edges(src, dst []int64) error
	// Nodes receives a run of such ids from a table of NodeTimes.
	Nodes(ids []int64) error
	// Times receives the two words of each time, which [Info.Times] converts. Its runs, like those of Weights, need
	// not match the runs of edges or nodes, and may come before or after them.
	Times(whole, rest []int64) error
	// Weights receives a run of weights from 0 to math.MaxFloat32.
	Weights(weights []float64) error
}

// Info is what an input says besides its rows.
type Info struct {
	Nodes     [2]int64          // the rows and columns that a matrix declares, or -1 and -1
	Symmetric bool              // each edge stands for its reverse too, which was not emitted
	FirstText [2]string         // for each end, the place and value of the first id that was not a plain integer, or ""
	Times     *timestamp.Column // nil unless times were asked for
	Isolated  []int64           // the ids of sources that are listed without an edge
	Notes     []string          // what was assumed, for the user to hear
}

// ErrContent is the class of the errors that lie in what an input holds.
var ErrContent = errors.New("the input is not as expected")

// Content is what an input is read for.
type Content int

// The kinds of content.
const (
	EdgeList Content = iota
	// EdgeTimes and EdgeWeights are side files with a value for each edge: a column, or an array of shape [N] or [N, 1].
	EdgeTimes
	EdgeWeights
	// NodeTimes is such a file whose row i is node i, or a table of ids and times. Src and Time choose the columns, and
	// the ids follow IDs[0] and Limit[0].
	NodeTimes
)

// A Part is one file of an input. A regular file is read from its current offset, which does not move.
type Part struct {
	Name       string // how messages name it; its extension is a hint only
	Reader     io.Reader
	Partitions []table.Partition
}

// ReadParts sends the rows of some files to sink, as if they were one. Errors from parts, from sink and from ctx are
// returned as they are; every other error starts with the name of a file.
func ReadParts(ctx context.Context, c Content, parts iter.Seq2[Part, error], o Options, sink Sink) (Info, error) {
	j := newJob(ctx, c, o, sink)
	for part, err := range parts {
		if err == nil {
			err = j.readPart(part)
		}
		if err != nil {
			return Info{}, err
		}
	}
	if err := j.finish(); err != nil {
		return Info{}, err
	}
	return j.info, nil
}

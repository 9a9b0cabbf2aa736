// Package edgefile reads and writes edge lists: delimited text, Matrix Market, and NumPy's .npy and .npz, each with or
// without gzip.
//
// Reading streams, in a few MiB of memory whatever the size of the input. Where a file could mean two things, [Read]
// either fails with the place, the cause and the flag that settles it, or says in [Info.Notes] what it assumed. An
// error may come after edges have reached the [Sink], which must then discard them.
package edgefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/table"
)

// MaxKeyBytes limits the length of an id.
const MaxKeyBytes = 4096

// Header says whether a text file has a row of column names.
type Header = table.Header

// The choices for a header.
const (
	HeaderAuto = table.HeaderAuto
	HeaderYes  = table.HeaderYes
	HeaderNo   = table.HeaderNo
)

// IDs says what the ids of a file stand for.
type IDs int

// The meanings of ids.
const (
	IDsAuto  IDs = iota // the caller decides afterwards; ids that look like damaged numbers are refused
	IDsIndex            // every id is a non-negative whole number; [Sink.Text] is never called
	IDsKey              // any text is an id
)

// Options says how to read an input. The zero value detects everything.
type Options struct {
	Name      string // how messages name the input; its extension is a hint only
	Format    string // "" to detect from content; or "text", "csv", "tsv", "mtx", "npy", "npz"
	Src, Dst  string // a column's name, in any case, or its number from 1; "" for the default
	Header    Header
	Separator string // "" to detect
	IDs       IDs
	Limit     int64  // with IDsIndex, every id must be below it
	TempDir   string // where to spool a stream that needs random access

	// Progress may be nil. It counts the bytes of the input itself, and the total is 0 when it is unknown.
	Progress func(bytesRead, bytesTotal int64)
}

// Sink receives edges in the order of the input. The slices are valid only during a call.
type Sink interface {
	// Ints receives a run of edges whose ids are all plain non-negative integers: no sign and no leading zero.
	Ints(src, dst []int64) error
	// Text receives one edge with at least one other id. Both are valid UTF-8 of 1 to MaxKeyBytes bytes.
	Text(src, dst []byte) error
}

// Info is what an input says besides its edges.
type Info struct {
	Format    string
	Nodes     int64    // the node count that the format declares, or -1
	Symmetric bool     // each edge stands for its reverse too, which was not emitted
	FirstText string   // the place and value of the first id that was not a plain integer, or ""
	Notes     []string // what was assumed, for the user to hear
}

// Read sends the edges of r to sink. Errors from sink and from ctx are returned as they are; every other error starts
// with the name of the input. A regular file is read from its current offset, which does not move.
func Read(ctx context.Context, r io.Reader, o Options, sink Sink) (Info, error) {
	if o.Name == "" {
		o.Name = "input"
	}
	j := &job{
		ctx: ctx, Options: o, sink: sink, info: Info{Nodes: -1}, maxID: math.MaxInt64,
		src: make([]int64, batchLen), dst: make([]int64, batchLen),
	}
	if o.IDs == IDsIndex && o.Limit > 0 {
		j.maxID = o.Limit - 1
	}
	err := j.read(r)
	var atLine *table.Error
	switch {
	case err == nil:
		return j.info, nil
	case j.sinkErr != nil:
		return Info{}, j.sinkErr
	case ctx.Err() != nil:
		return Info{}, ctx.Err()
	case errors.As(err, &atLine):
		return Info{}, fmt.Errorf("%s:%d: %w", o.Name, atLine.Line, atLine.Err)
	default:
		return Info{}, fmt.Errorf("%s: %w", o.Name, err)
	}
}

// batchLen is the most edges in a call of [Sink.Ints].
const batchLen = 8192

// job is the state of one call of Read.
type job struct {
	Options
	ctx     context.Context
	sink    Sink
	sinkErr error
	info    Info
	maxID   int64

	src, dst []int64 // a batch, of which the first pending edges are filled
	pending  int
	edges    int64 // sent to the sink
}

func (j *job) read(r io.Reader) error {
	if j.Format != "" && !slices.Contains([]string{"text", "csv", "tsv", "mtx", "npy", "npz"}, j.Format) {
		return fmt.Errorf("unknown format %s; --format takes text, csv, tsv, mtx, npy or npz", table.Quote(j.Format))
	}
	in, err := j.open(r)
	if err != nil {
		return err
	}
	format, err := sniff(in.head, j.Format)
	if err != nil {
		return err
	}
	switch format {
	case "npy":
		err = j.readNPY(in)
	case "npz":
		err = j.readNPZ(in)
	default:
		err = j.readText(in)
	}
	if err != nil {
		return err
	}
	in.meter.finish()
	return j.flush()
}

// setFixedFormat records a format that has no columns to choose from.
func (j *job) setFixedFormat(format string) error {
	j.info.Format = format
	if j.Src != "" || j.Dst != "" || j.Separator != "" || j.Header == HeaderYes {
		return fmt.Errorf("--src, --dst, --header and --separator are for tables, and this is a .%s file", format)
	}
	return nil
}

// advance adds the next n edges of the batch, which the caller has filled in, and sends the batch if it is full.
func (j *job) advance(n int) error {
	if j.pending += n; j.pending < batchLen {
		return nil
	}
	return j.flush()
}

func (j *job) add(src, dst int64) error {
	j.src[j.pending], j.dst[j.pending] = src, dst
	return j.advance(1)
}

func (j *job) flush() error {
	n := j.pending
	if n == 0 {
		return nil
	}
	j.pending, j.edges = 0, j.edges+int64(n)
	if j.sinkErr = j.sink.Ints(j.src[:n], j.dst[:n]); j.sinkErr != nil {
		return j.sinkErr
	}
	return j.ctx.Err()
}

func (j *job) addText(src, dst []byte) error {
	if err := j.flush(); err != nil {
		return err
	}
	if j.sinkErr = j.sink.Text(src, dst); j.sinkErr != nil {
		return j.sinkErr
	}
	if j.edges++; j.edges%batchLen == 0 {
		return j.ctx.Err()
	}
	return nil
}

// count returns the number of edges so far.
func (j *job) count() int64 { return j.edges + int64(j.pending) }

func (j *job) notef(format string, args ...any) {
	j.info.Notes = append(j.info.Notes, fmt.Sprintf(format, args...))
}

// beyondLimit says why an id above maxID is refused.
func (j *job) beyondLimit(id int64) error {
	return fmt.Errorf("the id %d is too large: indexes must be below %d (see --num-nodes, or pass --ids key)", id, j.Limit)
}

// plural spells a count of things.
func plural[T int | int64](n T, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

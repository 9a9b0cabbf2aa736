package edgefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// batchLen is the most rows in a call of the sink.
const batchLen = 8192

// A measure is a kind of value that a row may have besides its ids.
type measure int

const (
	times measure = iota
	weights
)

var (
	measureNames   = [2]string{"time", "weight"}
	measureOptions = [2]string{"‹time›", "‹weight›"}
)

// A job is the state of reading one input, which may have several parts.
type job struct {
	Options
	ctx     context.Context
	content Content
	sink    Sink
	sinkErr error
	info    Info
	maxID   [2]int64

	parts []string // the names of those that were begun
	empty []error  // the fault of each empty part, which counts only if all are empty
	first *plan    // of the first part that was a table
	total int64    // the rows of the parts that are finished

	// A batch, of which the first pending rows are filled. The columns that were not asked for are nil.
	ids         [2][]int64
	ends        int // how many of ids the rows have
	whole, rest []int64
	weights     *weightColumn
	pending     int
	sent        int64 // the rows of this part that the sink has
}

// A position, as times and weights are given it, is a part's number above the bits of a line or an element.
const (
	lineBits    = 40
	elementFlag = 1 << lineBits
)

func newJob(ctx context.Context, c Content, o Options, sink Sink) *job {
	switch c {
	case EdgeTimes:
		o.Src, o.Dst, o.Weight = "", "", ""
	case EdgeWeights:
		o.Src, o.Dst, o.Time = "", "", ""
	case NodeTimes:
		o.Dst = ""
		o.Weight = ""
		o.IDs[1] = o.IDs[0]
	}
	j := &job{Options: o, ctx: ctx, content: c, sink: sink, info: Info{Nodes: unbounded}, ends: 2}
	for end := range j.ids {
		j.ids[end] = make([]int64, batchLen)
		j.maxID[end] = math.MaxInt64
		if o.IDs[end] == IDsIndex && o.Limit[end] > 0 {
			j.maxID[end] = o.Limit[end] - 1
		}
	}
	if o.Time != "" || c == EdgeTimes || c == NodeTimes {
		j.whole = make([]int64, batchLen)
		j.rest = make([]int64, batchLen)
		j.info.Times = &timestamp.Column{Order: o.DateOrder, Place: j.place}
	}
	if o.Weight != "" || c == EdgeWeights {
		j.weights = &weightColumn{values: make([]float64, batchLen), ints: make([]int64, batchLen)}
	}
	return j
}

func (j *job) position(line int64) int64 { return int64(len(j.parts)-1)<<(lineBits+1) | line }

func (j *job) place(position int64) string {
	name, line := j.parts[position>>(lineBits+1)], position&(elementFlag-1)
	if position&elementFlag != 0 {
		return fmt.Sprintf("%s: element %d", name, line)
	}
	return fmt.Sprintf("%s:%d", name, line)
}

// readPart sends the rows of one file, and names the file in its errors.
func (j *job) readPart(part Part) error {
	j.parts = append(j.parts, part.Name)
	err := j.read(part)
	j.total, j.sent = j.total+j.sent, 0
	_, system := errors.AsType[*fs.PathError](err)
	switch atLine, placed := errors.AsType[*infile.LineError](err); {
	case err == nil:
		return nil
	case errors.Is(err, infile.ErrEmpty), errors.Is(err, table.ErrNoRows):
		j.empty = append(j.empty, errs.New(ErrContent, "%s: %w", part.Name, err))
		return nil
	case j.sinkErr != nil || j.ctx.Err() != nil:
		return cmp.Or(j.sinkErr, j.ctx.Err())
	case system:
		return fmt.Errorf("%s: %w", part.Name, err)
	case placed:
		return errs.New(ErrContent, "%s:%d: %w", part.Name, atLine.Line, atLine.Err)
	}
	return errs.New(ErrContent, "%s: %w", part.Name, err)
}

func (j *job) read(part Part) error {
	if j.Format != "" && !slices.Contains(Formats, j.Format) {
		return fmt.Errorf("unknown format %s; ‹format› takes %s", table.Quote(j.Format), strings.Join(Formats, ", "))
	}
	in, err := infile.Open(j.ctx, part.Reader, infile.Options{TempDir: j.TempDir, Progress: j.Progress})
	if err != nil {
		return err
	}
	defer in.Close()
	format, err := j.detect(in, part.Name)
	switch {
	case err != nil:
	case format == "":
		err = j.readTable(in, part)
	case j.Src != "" || j.Dst != "" || j.Separator != "" || j.Header == table.HeaderYes:
		err = fmt.Errorf("‹src›, ‹dst›, ‹header=true› and ‹separator› are for tables, and this file's format is %s", format)
	case format == "npy":
		err = j.readNPY(in)
	case format == "npz":
		err = j.readNPZ(in)
	case j.content != EdgeList:
		err = fmt.Errorf("a file of the format %s is no list of values; save them as one column, or as .npy", format)
	case format == "mtx":
		err = j.readMTX(in)
	default:
		err = j.readAdjacency(in)
	}
	if err != nil {
		return err
	}
	in.Finish()
	return j.flush()
}

// finish makes the checks and the notes that need every part.
func (j *job) finish() error {
	if p := j.first; p != nil {
		if line, err := j.checkWhole(p); err != nil {
			return errs.New(ErrContent, "%s: %w", j.place(line), err)
		}
	}
	switch allEmpty := len(j.empty) > 0 && len(j.empty) == len(j.parts); {
	case allEmpty && !j.AllowEmpty:
		return j.empty[0]
	case allEmpty:
		j.notef("%s is empty or has only comments, so it adds nothing", j.parts[0])
	case j.content == EdgeList && j.total == 0:
		j.notef("the file has no edges")
	}
	if j.timed() {
		j.info.Notes = append(j.info.Notes, j.info.Times.Notes()...)
	}
	if !j.weighted() {
		return nil
	}
	if position, err := j.weights.marks.Check(); err != nil {
		return errs.New(ErrContent, "%s: the weight %w", j.place(position), err)
	}
	if note := j.weights.marks.Note(); note != "" {
		j.notef("%s", note)
	}
	if n := j.weights.vanishing; n > 0 {
		j.notef("took %s as zero, being too small for a float32", plural.Count(n, "weight"))
	}
	return nil
}

func (o Options) anyEnd(ids IDs) bool { return o.IDs[0] == ids || o.IDs[1] == ids }
func (j *job) timed() bool            { return j.info.Times != nil }
func (j *job) weighted() bool         { return j.weights != nil }

// intColumn says where the shortcut for rows of integers puts a measure.
func (j *job) intColumn(m measure) table.IntColumn {
	if m == times {
		return table.IntColumn{Values: j.whole, Max: math.MaxInt64}
	}
	return table.IntColumn{Values: j.weights.ints, Max: math.MaxInt64}
}

// takeInts completes the next n rows of the batch, which that shortcut has filled from a line on.
func (j *job) takeInts(n int, line int64) {
	from := j.pending
	if j.timed() {
		j.info.Times.AddInts(j.whole[from:from+n], j.position(line))
		clear(j.rest[from : from+n])
	}
	if j.weighted() {
		for i, v := range j.weights.ints[from : from+n] {
			j.weights.values[from+i] = float64(v)
		}
	}
}

// setMeasure gives the next row of the batch its time or its weight.
func (j *job) setMeasure(m measure, text []byte, line int64) (err error) {
	if m == times {
		j.whole[j.pending], j.rest[j.pending], err = j.info.Times.Parse(text, j.position(line))
	} else {
		j.weights.values[j.pending], err = j.weights.parse(text, j.position(line))
	}
	return err
}

// advance adds the next n rows of the batch, which the caller has filled in, and sends the batch if it is full.
func (j *job) advance(n int) error {
	j.pending += n
	if j.pending < batchLen {
		return nil
	}
	return j.flush()
}

func (j *job) flush() (err error) {
	n := j.pending
	if n == 0 {
		return nil
	}
	j.pending, j.sent = 0, j.sent+int64(n)
	switch j.ends {
	case 2:
		j.first.watchRanges(j.ids[0][:n], j.ids[1][:n])
		err = j.sink.Edges(j.ids[0][:n], j.ids[1][:n])
	case 1:
		err = j.sink.Nodes(j.ids[0][:n])
	}
	if err == nil && j.timed() {
		err = j.sink.Times(j.whole[:n], j.rest[:n])
	}
	if err == nil && j.weighted() {
		err = j.sink.Weights(j.weights.values[:n])
	}
	return j.deliver(err)
}

// deliver takes the result of a call of the sink, and says whether to stop.
func (j *job) deliver(err error) error {
	j.sinkErr = err
	return cmp.Or(err, j.ctx.Err())
}

// count returns the number of this part's rows so far.
func (j *job) count() int64 { return j.sent + int64(j.pending) }

// maxNotes keeps thousands of parts from giving a note each.
const maxNotes = 32

func (j *job) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); len(j.info.Notes) < maxNotes && !slices.Contains(j.info.Notes, note) {
		j.info.Notes = append(j.info.Notes, note)
	}
}

// declare records the size of a matrix, and whether each edge stands for its reverse too.
func (j *job) declare(size [2]int64, symmetric bool) error {
	if j.total > 0 && symmetric != j.info.Symmetric {
		return errors.New("some parts declare their edges symmetric, and others do not")
	}
	j.info.Nodes = [2]int64{max(j.info.Nodes[0], size[0]), max(j.info.Nodes[1], size[1])}
	j.info.Symmetric = symmetric
	return nil
}

// beyondLimit says why an id above maxID is refused.
func (j *job) beyondLimit(end int, id int64) error {
	return fmt.Errorf("the id %d is too large: indexes must be below %d (see ‹num_nodes›, or pass ‹ids=key›)", id, j.Limit[end])
}

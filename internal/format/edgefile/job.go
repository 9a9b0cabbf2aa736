package edgefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// batchLen is the most rows in a call of the sink.
const batchLen = 8192

// content is what an input is read for.
type content int

const (
	edgeList content = iota
	edgeTimes
	edgeWeights
	nodeTimes
)

// job is the state of reading one input.
type job struct {
	Options
	ctx     context.Context
	content content
	sink    Sink
	sinkErr error
	info    Info
	maxID   [2]int64

	// A batch, of which the first pending rows are filled. The columns that were not asked for are nil.
	ids         [2][]int64
	ends        int // how many of ids the rows have
	whole, rest []int64
	weights     *weightColumn
	pending     int
	sent        int64 // rows
}

func newJob(ctx context.Context, o Options, sink Sink, c content) *job {
	if o.Name == "" {
		o.Name = "input"
	}
	j := &job{Options: o, ctx: ctx, content: c, sink: sink, info: Info{Nodes: unbounded}, ends: 2}
	for end := range j.ids {
		j.ids[end], j.maxID[end] = make([]int64, batchLen), math.MaxInt64
		if o.IDs[end] == IDsIndex && o.Limit[end] > 0 {
			j.maxID[end] = o.Limit[end] - 1
		}
	}
	if o.Time != "" || c == edgeTimes || c == nodeTimes {
		j.whole, j.rest = make([]int64, batchLen), make([]int64, batchLen)
		j.info.Times = &timestamp.Column{Order: o.DateOrder, Place: func(line int64) string { return fmt.Sprintf("%s:%d", o.Name, line) }}
	}
	if o.Weight != "" || c == edgeWeights {
		j.weights = &weightColumn{values: make([]float64, batchLen), ints: make([]int64, batchLen)}
	}
	return j
}

func (j *job) run(r io.Reader) (Info, error) {
	err := j.read(r)
	var atLine *table.Error
	var system *fs.PathError
	switch {
	case err == nil:
		return j.info, nil
	case j.AllowEmpty && errors.Is(err, infile.ErrEmpty):
		j.info.Notes = []string{j.Name + " is empty or has only comments, so it adds nothing"}
		return j.info, nil
	case j.sinkErr != nil:
		return Info{}, j.sinkErr
	case j.ctx.Err() != nil:
		return Info{}, j.ctx.Err()
	case errors.As(err, &system):
		return Info{}, fmt.Errorf("%s: %w", j.Name, err)
	case errors.As(err, &atLine):
		return Info{}, errs.New(ErrContent, "%s:%d: %w", j.Name, atLine.Line, atLine.Err)
	default:
		return Info{}, errs.New(ErrContent, "%s: %w", j.Name, err)
	}
}

func (j *job) read(r io.Reader) error {
	if j.Format != "" && !slices.Contains([]string{"text", "csv", "tsv", "mtx", "npy", "npz"}, j.Format) {
		return fmt.Errorf("unknown format %s; ‹format› takes text, csv, tsv, mtx, npy or npz", table.Quote(j.Format))
	}
	if err := j.DateOrder.Check(); err != nil {
		return err
	}
	in, err := infile.Open(j.ctx, r, infile.Options{TempDir: j.TempDir, Progress: j.Progress})
	if err != nil {
		return err
	}
	defer in.Close()
	format, err := sniff(in.Head, j.Format)
	if err != nil {
		return err
	}
	switch {
	case format == "npy" && j.content == edgeList:
		err = j.readNPY(in)
	case format == "npy":
		err = j.readSideNPY(in)
	case format == "npz":
		err = j.readNPZ(in)
	case j.content == edgeList:
		err = explainLongLine(j.readText(in))
	default:
		err = j.readText(in)
	}
	if err != nil {
		return err
	}
	if err := j.finishMeasures(); err != nil {
		return err
	}
	if j.content == edgeList && j.count() == 0 {
		j.notef("the file has no edges")
	}
	in.Finish()
	return j.flush()
}

// setFixedFormat records a format that has no columns to choose from.
func (j *job) setFixedFormat(format string) error {
	j.info.Format = format
	if j.Src != "" || j.Dst != "" || j.Separator != "" || j.Header == HeaderYes {
		return fmt.Errorf("‹src›, ‹dst›, ‹header=true› and ‹separator› are for tables, and this is a .%s file", format)
	}
	return nil
}

func (o Options) anyEnd(ids IDs) bool { return o.IDs[0] == ids || o.IDs[1] == ids }

// advance adds the next n rows of the batch, which the caller has filled in, and sends the batch if it is full.
func (j *job) advance(n int) error {
	if j.pending += n; j.pending < batchLen {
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
	if j.sinkErr = err; err != nil {
		return err
	}
	return j.ctx.Err()
}

// count returns the number of rows so far.
func (j *job) count() int64 { return j.sent + int64(j.pending) }

func (j *job) notef(format string, args ...any) {
	j.info.Notes = append(j.info.Notes, fmt.Sprintf(format, args...))
}

// beyondLimit says why an id above maxID is refused.
func (j *job) beyondLimit(end int, id int64) error {
	return fmt.Errorf("the id %d is too large: indexes must be below %d (see ‹num_nodes›, or pass ‹ids=key›)", id, j.Limit[end])
}

// plural spells a count of things.
func plural[T int | int64](n T, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

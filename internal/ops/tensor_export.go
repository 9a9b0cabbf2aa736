package ops

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/format/rowfile"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/tensor"
)

// A TensorOutput is a file to write.
type TensorOutput struct {
	Output io.Writer
	Format string
	Gzip   bool
}

// write writes content in the output's format. keys gives the keys of a single tensor's rows, and may be nil.
func (o TensorOutput) write(ctx context.Context, c tensorfile.Content, keys func(first, n int64) (tensor.Keys, error)) error {
	if !slices.Contains(TensorFormats(), o.Format) {
		return invalid("the format must be one of %s, not %.40q", strings.Join(TensorFormats(), ", "), o.Format)
	}
	return o.compressed(func(w io.Writer) error {
		if holdsArrays(o.Format) {
			return tensorfile.Write(ctx, w, tensorfile.Format(o.Format), c)
		}
		return rowfile.Write(ctx, w, table.Format(o.Format), rowfile.Table{Rows: c.Members[0].Stream(), Keys: keys})
	})
}

// compressed has fill write the content, through gzip if that is wanted.
func (o TensorOutput) compressed(fill func(io.Writer) error) error {
	if !o.Gzip {
		return fill(o.Output)
	}
	w := gzip.NewWriter(o.Output)
	if err := fill(w); err != nil {
		return err
	}
	return w.Close()
}

// WriteArray writes the array of a reply.
func (o TensorOutput) WriteArray(ctx context.Context, a Array) error {
	return o.write(ctx, tensorfile.Content{Members: []tensor.Member{{Source: a.Array}}}, nil)
}

func (o TensorOutput) takesGroups() bool { return slices.Contains(NamedFormats(), o.Format) }

func (o TensorOutput) writeNamed(ctx context.Context, c tensorfile.Content) error {
	if !o.takesGroups() {
		return invalid("the format must be one of %s, not %.40q", strings.Join(NamedFormats(), ", "), o.Format)
	}
	return o.write(ctx, c, nil)
}

// A Range is part of a dimension.
type Range tensor.Range

// SetDefaults implements wire.Defaulter.
func (r *Range) SetDefaults() { r.End = End }

func sliceOf(ctx context.Context, t *tensor.Tensor, slice []Range) (tensor.Stream, error) {
	ranges := make([]tensor.Range, len(slice))
	for i, r := range slice {
		ranges[i] = tensor.Range(r)
	}
	return t.Slice(ctx, ranges...)
}

// End is the end of any dimension.
const End = tensor.End

// TensorExportRequest writes a tensor, part of one, or a group.
type TensorExportRequest struct {
	TensorRef
	TensorOutput
	Slice    []Range
	DType    string // to convert to
	Progress Progress
}

// TensorExportReply describes what was written.
type TensorExportReply struct {
	TensorSummary
	Notes []string `json:"notes"`
}

// TensorExport streams a tensor, a slice of one or a group to the output.
func TensorExport(ctx context.Context, call *Call, req TensorExportRequest) (*TensorExportReply, error) {
	dtype, err := parseDType(req.DType)
	if err != nil {
		return nil, err
	}
	o, err := req.openEither(call)
	if err != nil {
		return nil, err
	}
	defer o.release()
	t, g := o.object.tensor, o.object.group
	if g != nil && (!req.takesGroups() || req.Slice != nil) {
		t, err = only(g)
	}
	if err != nil {
		return nil, err
	}
	reply := &TensorExportReply{Notes: []string{}}
	var c tensorfile.Content
	var keys func(first, n int64) (tensor.Keys, error)
	if t == nil {
		c = contentOf(g)
		reply.TensorSummary = summarizeGroup(g, req.Name)
	} else {
		s, err := sliceOf(ctx, t, req.Slice)
		if err != nil {
			return nil, err
		}
		c.Members = []tensor.Member{{Name: req.Key, Source: s}}
		reply.TensorSummary = summarizeTensor(t, req.Name)
		keys = req.keys(t)
		if t.Keyed() && holdsArrays(req.Format) {
			reply.Notes = append(reply.Notes, fmt.Sprintf("the keys of %s were left out; Parquet, CSV and JSON Lines hold them", t))
		}
	}
	castMembers(c, dtype)
	reply.describe(c)
	reply.Version = o.version
	req.Progress.watch("writing", c.Members)
	return reply, req.write(ctx, c, keys)
}

func contentOf(g *tensor.Group) tensorfile.Content {
	c := tensorfile.Content{Grouped: true, Metadata: g.Metadata()}
	for _, name := range g.Names() {
		t, _ := g.Tensor(name) // it has just been listed
		c.Members = append(c.Members, tensor.Member{Name: name, Source: t})
	}
	return c
}

// describe makes the summary that of the output.
func (r *TensorExportReply) describe(c tensorfile.Content) {
	var total int64
	for i, m := range c.Members {
		of, s := &r.TensorSummary, m.Stream()
		if c.Grouped {
			of = &r.Tensors[i]
		}
		of.DType, of.Shape = s.DType, s.Shape
		of.Bytes, _ = s.Shape.Bytes(s.DType) // writing reports that
		total += of.Bytes
	}
	r.Bytes = total
}

// keys returns nil if the exported rows need none: a row's place in the output is its key.
func (req *TensorExportRequest) keys(t *tensor.Tensor) func(first, n int64) (tensor.Keys, error) {
	start := firstRow(t, req.Slice)
	if !t.Keyed() && (start == 0 || req.Format != "jsonl") {
		return nil
	}
	return func(first, n int64) (tensor.Keys, error) { return t.Keys(consecutive(start+first, n)) }
}

func firstRow(t *tensor.Tensor, slice []Range) int64 {
	switch {
	case len(slice) == 0:
		return 0
	case slice[0].Start < 0:
		return max(0, slice[0].Start+t.Len())
	}
	return min(slice[0].Start, t.Len())
}

func consecutive(first, n int64) []int64 {
	rows := make([]int64, n)
	for i := range rows {
		rows[i] = first + int64(i)
	}
	return rows
}

func (p Progress) report(phase string, done, total int64) {
	if p != nil {
		p(phase, done, total)
	}
}

// watch makes the reading of some tensors report its bytes.
func (p Progress) watch(phase string, members []tensor.Member) {
	if p == nil {
		return
	}
	var done, total int64
	for i, m := range members {
		s := m.Stream()
		size, _ := s.Shape.Bytes(s.DType) // zero if the rows are unknown
		s.Reader = watchedReader{s.Reader, func(n int) {
			done += int64(n)
			p(phase, done, total)
		}}
		members[i].Source, total = s, total+size
	}
}

type watchedReader struct {
	io.Reader
	read func(n int)
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.read(n)
	return n, err
}

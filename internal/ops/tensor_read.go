package ops

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// TensorShowRequest describes a tensor or a group.
type TensorShowRequest struct {
	TensorRef
	Slice []Range // nil for a corner of the tensor
	// FromKey, unless nil, moves the slice's rows so that they start at the row with that key.
	FromKey *string
}

// TensorShowReply has, for a tensor, some of its values.
type TensorShowReply struct {
	TensorSummary
	// Columns has the names of a table's columns.
	Columns []string `json:"columns,omitzero"`
	// Shown is the shape of Values, whose rows start at FirstRow and have the given Keys.
	Shown    tensor.Shape `json:"shown,omitzero"`
	FirstRow int64        `json:"first_row,omitzero"`
	Values   Array        `json:"values,omitzero"`
	Keys     []string     `json:"keys,omitzero"`
}

// TensorShow describes a tensor or a group. It reads only the values that it shows.
func TensorShow(ctx context.Context, call *Call, req TensorShowRequest) (*TensorShowReply, error) {
	o, err := req.openEither(call)
	if err != nil {
		return nil, err
	}
	defer o.release()
	t, g := o.object.tensor, o.object.group
	if g != nil && req.Slice != nil {
		t, err = only(g)
	}
	if err != nil {
		return nil, err
	}
	reply := new(TensorShowReply)
	if t == nil {
		reply.TensorSummary = summarizeGroup(g, req.Name)
	} else {
		reply.TensorSummary = summarizeTensor(t, req.Name)
		reply.Columns = t.Columns()
		if req.Slice == nil {
			req.Slice = previewRanges(t.Shape())
		}
		if err = req.moveToKey(t); err == nil {
			err = reply.read(ctx, call, t, req.Slice)
		}
	}
	if err != nil {
		return nil, err
	}
	reply.Version = o.version
	return reply, nil
}

func (req *TensorShowRequest) moveToKey(t *tensor.Tensor) error {
	if req.FromKey == nil {
		return nil
	}
	rows, err := t.Find(tensor.Keys{Text: []string{*req.FromKey}})
	if err != nil {
		return err
	}
	req.Slice = slices.Clone(req.Slice)
	if len(req.Slice) == 0 {
		req.Slice = []Range{{End: End}}
	}
	r := req.Slice[0]
	if r.Start < 0 || r.End < r.Start {
		return invalid("rows that start at a key cannot count from the end")
	}
	req.Slice[0] = Range{Start: rows[0], End: rows[0] + min(r.End-r.Start, t.Len())}
	return nil
}

// previewRanges selects all of a small tensor, and otherwise a corner of up to 100 elements.
func previewRanges(shape tensor.Shape) []Range {
	ranges := make([]Range, len(shape))
	all := int64(1)
	room := int64(100)
	for d := len(shape) - 1; d >= 0; d-- {
		ranges[d].End = min(shape[d], 10, room)
		all *= max(shape[d], 1)
		room /= max(ranges[d].End, 1)
	}
	if all <= 256 {
		return nil
	}
	return ranges
}

func (r *TensorShowReply) read(ctx context.Context, call *Call, t *tensor.Tensor, slice []Range) error {
	s, err := sliceOf(ctx, t, slice)
	if err == nil {
		err = Array{tensor.Array{Shape: s.Shape}}.CheckPrintable()
	}
	size, _ := s.Shape.Bytes(s.DType)
	if err == nil {
		r.Values.Data, err = call.allocate(size, 1)
	}
	if err == nil {
		err = r.Values.Load(s)
	}
	r.Shown, r.FirstRow = s.Shape, firstRow(t, slice)
	if err == nil && t.Keyed() {
		r.Keys, err = keysOf(t, consecutive(r.FirstRow, s.Shape[0]))
	}
	return err
}

// A RowChoice names rows in one of three ways.
type RowChoice struct {
	Rows     []int64
	Keys     wire.IntsOrTexts
	RowsFile *Input // integers in one dimension
}

func (c RowChoice) rows(ctx context.Context, t *tensor.Tensor) ([]int64, error) {
	switch {
	case c.Keys.Ints != nil || c.Keys.Texts != nil:
		return t.Find(tensor.Keys{Ints: c.Keys.Ints, Text: c.Keys.Texts})
	case c.RowsFile == nil:
		return c.Rows, nil
	}
	a, err := readIndexes(ctx, *c.RowsFile)
	if err == nil && (len(a.Shape) == 0 || int64(len(a.Data)) != 8*a.Shape[0]) {
		err = invalid("%s has the shape %v, but rows must be one list of numbers", c.RowsFile.Name, a.Shape)
	}
	if err != nil {
		return nil, err
	}
	return tensor.Values[int64](a)
}

// readIndexes reads a file of integers as int64.
func readIndexes(ctx context.Context, in Input) (tensor.Array, error) {
	src, release, err := (&tensorReader{textDType: tensor.Int64}).openOne(ctx, in)
	if err != nil {
		return tensor.Array{}, err
	}
	defer release()
	s := src.Stream()
	if !s.DType.IsInteger() {
		return tensor.Array{}, invalid("%s holds %v, but indexes must be integers", in.Name, s.DType)
	}
	a, err := tensor.ReadAll(s.Cast(tensor.Int64))
	return a, about(in.Name, err)
}

// TensorGatherRequest reads chosen rows, or what lies at some locations.
type TensorGatherRequest struct {
	TensorRef
	RowChoice
	Locations *Input
	Dims      int // how many columns of the locations to use; 0 for all
}

// TensorGatherReply has the result.
type TensorGatherReply struct {
	Version store.Version `json:"version"`
	DType   tensor.DType  `json:"dtype"`
	Shape   tensor.Shape  `json:"shape"`
	Values  Array         `json:"values,omitzero"`
}

// TensorGather reads some rows or locations of a tensor.
func TensorGather(ctx context.Context, call *Call, req TensorGatherRequest) (*TensorGatherReply, error) {
	o, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer o.release()
	t := o.object
	var out tensor.Array
	if err := req.gather(ctx, call, t, &out); err != nil {
		return nil, err
	}
	return &TensorGatherReply{Version: o.version, DType: out.DType, Shape: out.Shape, Values: Array{out}}, nil
}

func (req *TensorGatherRequest) gather(ctx context.Context, call *Call, t *tensor.Tensor, out *tensor.Array) error {
	if req.Locations == nil {
		rows, err := req.rows(ctx, t)
		if err != nil {
			return err
		}
		if out.Data, err = call.allocate(t.Bytes()/max(t.Len(), 1), int64(len(rows))); err != nil {
			return err
		}
		return t.Gather(ctx, out, rows)
	}
	locations, err := readIndexes(ctx, *req.Locations)
	if err != nil {
		return err
	}
	if len(locations.Shape) == 1 {
		locations.Shape = append(locations.Shape, 1)
	}
	shape := t.Shape()
	if len(locations.Shape) == 2 {
		each, _ := shape[min(len(shape), max(0, cmp.Or(req.Dims, int(locations.Shape[1])))):].Bytes(t.DType())
		if out.Data, err = call.allocate(each, locations.Shape[0]); err != nil {
			return err
		}
	}
	if err := t.GatherAt(ctx, out, locations, req.Dims); err != nil {
		return fmt.Errorf("%s: %w", req.Locations.Name, err)
	}
	return nil
}

// TensorLookupRequest finds the rows whose IDs start with a prefix.
type TensorLookupRequest struct {
	TensorRef
	Prefix []int64
	Limit  int // 0 for all
}

// TensorLookupReply has up to Limit of the Total rows, in the order of their IDs.
type TensorLookupReply struct {
	Version store.Version `json:"version"`
	Total   int64         `json:"total"`
	Rows    []int64       `json:"rows"`
	IDs     Array         `json:"ids"`
	Keys    []string      `json:"keys,omitzero"`
}

// TensorLookup finds rows by a prefix of their IDs, through the tensor's index.
func TensorLookup(ctx context.Context, call *Call, req TensorLookupRequest) (*TensorLookupReply, error) {
	o, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer o.release()
	t := o.object
	reply := &TensorLookupReply{Version: o.version}
	if reply.Rows, reply.Total, err = t.Lookup(ctx, req.Prefix, req.Limit); err == nil {
		err = t.Gather(ctx, &reply.IDs.Array, reply.Rows)
	}
	if err == nil {
		reply.Keys, err = keysOf(t, reply.Rows)
	}
	if err != nil {
		return nil, err
	}
	return reply, nil
}

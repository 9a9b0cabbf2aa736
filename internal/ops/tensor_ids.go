package ops

import (
	"context"
	"slices"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// readCodes reads integers whose last dimension has the codes of one ID or prefix. A line of text is one, even if it
// has a single code.
func readCodes(ctx context.Context, in Input) (tensor.Array, error) {
	src, release, err := (&tensorReader{textDType: tensor.Int64, textRow: tensor.Shape{1}}).openOne(ctx, in)
	if err != nil {
		return tensor.Array{}, err
	}
	defer release()
	a, err := tensor.ReadAll(src)
	return a, about(in.Name, err)
}

// TensorLookupIDsRequest finds the row of each whole ID in a batch.
type TensorLookupIDsRequest struct {
	TensorRef
	IDs Input // integers of the shape [..., L]
}

// TensorLookupIDsReply has a row for each ID, or -1, in the shape of the batch.
type TensorLookupIDsReply struct {
	Version store.Version `json:"version"`
	Rows    Array         `json:"rows"`
	// Keys has the key of each row in turn if the tensor has keys, with "" for -1.
	Keys []string `json:"keys,omitzero"`
	// IntegerKeys says that the tensor's keys are integers, which Keys has in decimal.
	IntegerKeys bool `json:"integer_keys,omitzero"`
}

// TensorLookupIDs turns generated IDs back into rows.
func TensorLookupIDs(ctx context.Context, call *Call, req TensorLookupIDsRequest) (*TensorLookupIDsReply, error) {
	o, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer o.release()
	ids, err := readCodes(ctx, req.IDs)
	if err != nil {
		return nil, err
	}
	rows, err := o.object.LookupIDs(ctx, ids)
	if err != nil {
		return nil, err
	}
	reply := &TensorLookupIDsReply{Version: o.version, Rows: Array{tensor.Of(rows)}}
	reply.Rows.Shape = ids.Shape[:len(ids.Shape)-1]
	if !o.object.Keyed() {
		return reply, call.reserve(8 * float64(len(rows)))
	}
	if err := call.reserve(64 * float64(len(rows))); err != nil {
		return nil, err
	}
	keys, err := keysOf(o.object, slices.DeleteFunc(slices.Clone(rows), func(row int64) bool { return row < 0 }))
	if err != nil {
		return nil, err
	}
	none, err := o.object.Keys([]int64{})
	if err != nil {
		return nil, err
	}
	reply.Keys, reply.IntegerKeys = make([]string, len(rows)), none.Text == nil
	for i, row := range rows {
		if row >= 0 {
			reply.Keys[i], keys = keys[0], keys[1:]
		}
	}
	return reply, nil
}

// TensorNextCodesRequest asks which codes may follow each prefix in a batch.
type TensorNextCodesRequest struct {
	TensorRef
	// Prefixes is integers of the shape [..., D]. Values and Offsets give prefixes of any lengths instead.
	Prefixes        *Input
	Values, Offsets []int64
	// CodebookSize, unless it is 0, asks for a mask of that width.
	CodebookSize int64
}

// TensorNextCodesReply has Values[Offsets[i]:Offsets[i+1]] for prefix i, or else a mask with a row for each prefix.
type TensorNextCodesReply struct {
	Version store.Version `json:"version"`
	Values  []int64       `json:"values,omitzero"`
	Offsets []int64       `json:"offsets,omitzero"`
	Mask    Array         `json:"mask,omitzero"`
}

// TensorNextCodes gives what one step of a constrained beam search needs.
func TensorNextCodes(ctx context.Context, call *Call, req TensorNextCodesRequest) (*TensorNextCodesReply, error) {
	o, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer o.release()
	prefixes, err := req.prefixes(ctx)
	if err != nil {
		return nil, err
	}
	reply := &TensorNextCodesReply{Version: o.version}
	if req.CodebookSize != 0 {
		if reply.Mask.Data, err = call.allocate(max(req.CodebookSize, 0), int64(prefixes.Len())); err != nil {
			return nil, err
		}
		return reply, o.object.NextCodeMask(ctx, &reply.Mask.Array, prefixes, req.CodebookSize)
	}
	next, err := o.object.NextCodes(ctx, prefixes)
	if err != nil {
		return nil, err
	}
	reply.Values, reply.Offsets = next.Values, next.Offsets
	return reply, call.reserve(8 * float64(len(next.Values)+len(next.Offsets)))
}

func (req *TensorNextCodesRequest) prefixes(ctx context.Context) (tensor.CodeLists, error) {
	switch listed := len(req.Values)+len(req.Offsets) > 0; {
	case listed == (req.Prefixes != nil):
		return tensor.CodeLists{}, invalid("give the prefixes either as one array, or as values and offsets")
	case listed:
		return tensor.CodeLists{Values: req.Values, Offsets: req.Offsets}, nil
	}
	a, err := readCodes(ctx, *req.Prefixes)
	if err != nil {
		return tensor.CodeLists{}, err
	}
	prefixes, err := tensor.CodeListsOf(a)
	return prefixes, about(req.Prefixes.Name, err)
}

package ops

import (
	"context"
	"fmt"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A Derivation makes a new tensor from a stored one.
type Derivation struct {
	From      TensorRef
	Name      string
	Overwrite bool
	TempDir   string `wire:"-"`
	Write
}

func (d Derivation) run(ctx context.Context, call *Call, fn func(*store.Tx, *tensor.Tensor, tensor.Options) error) (TensorWriteReply, error) {
	o, err := d.From.open(call)
	if err != nil {
		return TensorWriteReply{}, err
	}
	defer o.release()
	from := o.object
	return d.writeTensor(ctx, call, d.Name, TensorReading{}, func(tx *store.Tx, _ *tensorReader) error {
		if d.From.Name == d.Name && d.From.At == "" { // a change made meanwhile would be lost
			if err := tx.Expect(d.Name, o.version); err != nil {
				return err
			}
		}
		return fn(tx, from, tensor.Options{Overwrite: d.Overwrite, TempDir: d.TempDir})
	})
}

// TensorTransposeRequest swaps two dimensions.
type TensorTransposeRequest struct {
	Derivation
	Dims [2]int
}

// SetDefaults implements wire.Defaulter.
func (r *TensorTransposeRequest) SetDefaults() { r.Dims = [2]int{-2, -1} }

// TensorTranspose stores a transposed copy of a tensor in one commit.
func TensorTranspose(ctx context.Context, call *Call, req TensorTransposeRequest) (*TensorWriteReply, error) {
	var lost []string
	reply, err := req.run(ctx, call, func(tx *store.Tx, from *tensor.Tensor, opts tensor.Options) error {
		if from.Keyed() {
			lost = []string{fmt.Sprintf("%q has no keys, since the rows of %s have moved to another dimension; their order is kept", req.Name, from)}
		}
		return tensor.Transpose(ctx, tx, req.Name, from, req.Dims[0], req.Dims[1], opts)
	})
	if err != nil {
		return nil, err
	}
	if !reply.Keyed {
		reply.Notes = append(reply.Notes, lost...)
	}
	return &reply, nil
}

// TensorDedupRequest makes IDs of codes.
type TensorDedupRequest struct {
	Derivation
	Numbering string // "collision" or empty, or "arrival"
	// CodebookSize, unless zero, is how many values the model has for the added column.
	CodebookSize int64
}

// TensorDedupReply has the statistics of the collisions.
type TensorDedupReply struct {
	TensorWriteReply
	Rows            int64   `json:"rows"`
	Distinct        int64   `json:"distinct"`
	CollidingRows   int64   `json:"colliding_rows"`
	CollisionGroups int64   `json:"collision_groups"`
	CollisionRate   float64 `json:"collision_rate"` // the share of the rows that equal another
	LargestGroup    int64   `json:"largest_group"`
	MaxSuffix       int64   `json:"max_suffix"`
}

// TensorDedup stores a tensor of unique IDs in one commit.
func TensorDedup(ctx context.Context, call *Call, req TensorDedupRequest) (*TensorDedupReply, error) {
	numbering, ok := map[string]tensor.Numbering{"": tensor.Collision, "collision": tensor.Collision, "arrival": tensor.Arrival}[req.Numbering]
	if !ok {
		return nil, invalid("the numbering must be collision or arrival, not %.40q", req.Numbering)
	}
	var c tensor.Collisions
	var was tensor.DType
	written, err := req.run(ctx, call, func(tx *store.Tx, from *tensor.Tensor, opts tensor.Options) (err error) {
		was = from.DType()
		c, err = tensor.Dedup(ctx, tx, req.Name, from, tensor.DedupOptions{Options: opts, Numbering: numbering})
		return err
	})
	if err != nil {
		return nil, err
	}
	if written.DType != was {
		written.Notes = append(written.Notes, fmt.Sprintf("the last column reaches %d, which %v cannot hold, so the IDs are %v", c.MaxSuffix, was, written.DType))
	}
	if req.CodebookSize > 0 && c.MaxSuffix >= req.CodebookSize {
		written.Notes = append(written.Notes, fmt.Sprintf("the last column reaches %d, which lies outside a codebook of %d", c.MaxSuffix, req.CodebookSize))
	}
	rows := written.Shape[0]
	return &TensorDedupReply{
		TensorWriteReply: written, Rows: rows, Distinct: c.Distinct, CollidingRows: c.Rows, CollisionGroups: c.Groups,
		CollisionRate: float64(c.Rows) / float64(max(rows, 1)), LargestGroup: c.Largest, MaxSuffix: c.MaxSuffix,
	}, nil
}

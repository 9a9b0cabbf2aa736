package ops

import (
	"context"
	"math"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// TensorProfileRequest asks for the statistics of a tensor, and of up to Columns of its columns from FirstColumn on.
type TensorProfileRequest struct {
	TensorRef
	FirstColumn, Columns int64
	// Collisions asks for those of a tensor of IDs instead.
	Collisions bool
}

// TensorProfileReply has the statistics or the collisions.
type TensorProfileReply struct {
	Version    store.Version     `json:"version"`
	All        *Statistics       `json:"all,omitempty"`
	Columns    []Statistics      `json:"columns,omitzero"`
	Collisions *CollisionProfile `json:"collisions,omitempty"`
}

// Statistics are tensor.Statistics, without the figures that do not exist or have overflowed. FirstNaN and
// FirstInfinite are places in the row-major order of the whole tensor.
type Statistics struct {
	Read     int64    `json:"read"`
	NaN      int64    `json:"nan"`
	Infinite int64    `json:"infinite"`
	Zero     int64    `json:"zero"`
	Min      Array    `json:"min,omitzero"`
	Max      Array    `json:"max,omitzero"`
	Mean     *float64 `json:"mean,omitempty"`
	Std      *float64 `json:"std,omitempty"`

	FirstNaN      *int64 `json:"first_nan,omitempty"`
	FirstInfinite *int64 `json:"first_infinite,omitempty"`
}

// A CollisionProfile is a tensor.CollisionProfile.
type CollisionProfile struct {
	RowsRead int64            `json:"rows_read"`
	Groups   int64            `json:"groups"`
	Rows     int64            `json:"rows"`
	Largest  []CollisionGroup `json:"largest"`
}

// A CollisionGroup is a tensor.CollisionGroup.
type CollisionGroup struct {
	Codes Array `json:"codes"`
	Rows  int64 `json:"rows"`
}

// TensorProfile describes the values of a tensor at a bounded cost.
func TensorProfile(ctx context.Context, call *Call, req TensorProfileRequest) (*TensorProfileReply, error) {
	o, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer o.release()
	reply := &TensorProfileReply{Version: o.version}
	if req.Collisions {
		reply.Collisions, err = collisionsOf(ctx, o.object)
		return reply, err
	}
	columns, err := o.object.ProfileColumns(ctx, req.FirstColumn, req.Columns)
	if err != nil {
		return nil, err
	}
	all, err := o.object.Profile(ctx)
	if err != nil {
		return nil, err
	}
	reply.All, reply.Columns = new(statisticsOf(all)), []Statistics{}
	for _, column := range columns {
		reply.Columns = append(reply.Columns, statisticsOf(column))
	}
	return reply, nil
}

func statisticsOf(s tensor.Statistics) Statistics {
	known := func(v float64) *float64 {
		if s.Read == s.NaN+s.Infinite || math.IsNaN(v) || math.IsInf(v, 0) {
			return nil
		}
		return &v
	}
	place := func(count, first int64) *int64 {
		if count == 0 {
			return nil
		}
		return &first
	}
	return Statistics{
		Read: s.Read, NaN: s.NaN, Infinite: s.Infinite, Zero: s.Zero,
		Min: Array{s.Min}, Max: Array{s.Max}, Mean: known(s.Mean), Std: known(s.Std),
		FirstNaN: place(s.NaN, s.FirstNaN), FirstInfinite: place(s.Infinite, s.FirstInfinite),
	}
}

func collisionsOf(ctx context.Context, t *tensor.Tensor) (*CollisionProfile, error) {
	p, err := t.ProfileCollisions(ctx)
	if err != nil {
		return nil, err
	}
	collisions := &CollisionProfile{RowsRead: p.RowsRead, Groups: p.Groups, Rows: p.Rows, Largest: []CollisionGroup{}}
	for _, group := range p.Largest {
		collisions.Largest = append(collisions.Largest, CollisionGroup{Array{group.Codes}, group.Rows})
	}
	return collisions, nil
}

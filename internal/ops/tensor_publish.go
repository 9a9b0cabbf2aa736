package ops

import (
	"context"
	"errors"
	"time"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// TensorPublishRequest replaces a group with the tensors of a file, and frees the group's earlier states.
type TensorPublishRequest struct {
	Name  string
	Input Input
	TensorReading
	Number *int64 // nil for one more than the last, or 0 at first
	Write
	Progress Progress
}

// TensorPublish commits the group, and then expires its earlier states. If the second step is cut short, the next
// publication makes up for it.
func TensorPublish(ctx context.Context, call *Call, req TensorPublishRequest) (*TensorWriteReply, error) {
	reply, err := req.writeTensor(ctx, call, req.Name, req.TensorReading, func(tx *store.Tx, r *tensorReader) error {
		c, release, err := r.open(ctx, req.Input)
		if err != nil {
			return err
		}
		defer release()
		if !c.Grouped {
			return invalid("%s gives one tensor without a name, but only a group can be published", req.Input.Name)
		}
		req.Progress.watch("reading", c.Members)
		_, err = tensor.PublishTx(ctx, tx, req.Name, c.Members, tensor.PublishOptions{Number: req.Number, Metadata: c.Metadata})
		return about(req.Input.Name, err)
	})
	if err == nil {
		err = tensor.ExpirePublished(ctx, call.DB, req.Name)
	}
	if err != nil {
		return nil, err
	}
	return &reply, nil
}

const maxWatchSeconds = 3600

// WatchRequest asks whether a version after Since has written an object, and waits up to Timeout seconds for one.
type WatchRequest struct {
	Name    string
	Since   store.Version
	Timeout float64
}

// MayWait reports whether the call can be held up until another client writes.
func (r *WatchRequest) MayWait() bool { return r.Timeout > 0 }

// WatchReply has the version that last wrote the object, unless there is nothing new.
type WatchReply struct {
	Changed store.Version `json:"changed,omitzero"`
}

// Watch waits for an object to be created or changed. Unlike a read, it flushes no buffered writes.
func Watch(ctx context.Context, call *Call, req WatchRequest) (*WatchReply, error) {
	if !(req.Timeout >= 0 && req.Timeout <= maxWatchSeconds) {
		return nil, invalid("the timeout is %v; it must be from 0 to %d seconds", req.Timeout, maxWatchSeconds)
	}
	limited, cancel := context.WithTimeout(ctx, time.Duration(req.Timeout*float64(time.Second)))
	defer cancel()
	changed, err := call.DB.WaitForChange(limited, req.Name, req.Since)
	if errors.Is(err, context.DeadlineExceeded) {
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	return &WatchReply{changed}, nil
}

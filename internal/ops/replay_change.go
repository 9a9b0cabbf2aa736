package ops

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A replayChange changes the rows that have some ids, by itself or in a transaction.
type replayChange struct {
	bytes int // what a transaction holds for it
	keyed func(store.RetryKey) (replay.Updated, error)
	inTx  func(*store.Tx) (*replay.Updated, error)
}

// changeReplay makes the change that prepare returns. It makes no version if every row is gone.
func changeReplay[T any](
	ctx context.Context, call *Call, w ReplayWrite, prepare func(*replay.Buffer) (replayChange, error), describe func(replay.Updated) *T,
) (*T, error) {
	buf, alone, err := w.open(call, false)
	if err != nil {
		return nil, err
	}
	change, err := prepare(buf)
	if err != nil {
		return nil, err
	}
	u := new(replay.Updated)
	if alone {
		return join(ctx, call, w, change.bytes, func(tx *store.Tx) (err error) {
			u, err = change.inTx(tx)
			return err
		}, func() *T { return describe(*u) })
	}
	if *u, err = change.keyed(call.Retry); err != nil {
		return nil, err
	}
	return describe(*u), nil
}

// ReplayUpdateRequest sets priorities.
type ReplayUpdateRequest struct {
	ReplayWrite
	IDs        []int64
	Priorities []float64
}

// ReplayUpdateReply counts the ids whose items were there, and those that were gone.
type ReplayUpdateReply struct {
	Version store.Version `json:"version"`
	Updated int           `json:"updated"`
	Skipped int           `json:"skipped"`
}

func describeUpdate(u replay.Updated) *ReplayUpdateReply {
	return &ReplayUpdateReply{u.Version, u.Applied, u.Skipped}
}

// ReplayUpdate sets priorities.
func ReplayUpdate(ctx context.Context, call *Call, req ReplayUpdateRequest) (*ReplayUpdateReply, error) {
	return changeReplay(ctx, call, req.ReplayWrite, func(buf *replay.Buffer) (replayChange, error) {
		return replayChange{
			bytes: 16 * len(req.IDs),
			keyed: func(key store.RetryKey) (replay.Updated, error) { return buf.UpdateKeyed(req.IDs, req.Priorities, key) },
			inTx:  func(tx *store.Tx) (*replay.Updated, error) { return buf.UpdateTx(tx, req.IDs, req.Priorities) },
		}, nil
	}, describeUpdate)
}

// ReplaySetRequest gives the rollouts that have some IDs the fields that it has, or those of a file with the array ids.
type ReplaySetRequest struct {
	ReplayWrite
	IDs []int64
	ReplayRows
	Input   *Input
	TempDir string `wire:"-"`
}

// ReplaySet fills in or replaces fields.
func ReplaySet(ctx context.Context, call *Call, req ReplaySetRequest) (*ReplayUpdateReply, error) {
	return changeReplay(ctx, call, req.ReplayWrite, func(buf *replay.Buffer) (replayChange, error) {
		if err := req.readInput(ctx, call, buf); err != nil {
			return replayChange{}, err
		}
		rows, bytes, err := req.rows(buf)
		return replayChange{
			bytes: bytes + 8*len(req.IDs),
			keyed: func(key store.RetryKey) (replay.Updated, error) { return buf.SetKeyed(req.IDs, rows, key) },
			inTx:  func(tx *store.Tx) (*replay.Updated, error) { return buf.SetTx(tx, req.IDs, rows) },
		}, err
	}, describeUpdate)
}

// readInput puts the arrays of the request's file, if it has one, in the place of its ids and rows.
func (req *ReplaySetRequest) readInput(ctx context.Context, call *Call, buf *replay.Buffer) error {
	if req.Input == nil {
		return nil
	}
	if req.IDs != nil || req.Rows != nil || req.Texts != nil {
		return invalid("a file goes with no other ids or rows")
	}
	spec, err := buf.Spec()
	if err != nil {
		return err
	}
	r := &tensorReader{TensorReading: TensorReading{TempDir: cmp.Or(req.TempDir, filepath.Dir(call.DB.Path()))}}
	c, release, err := r.openNamed(ctx, *req.Input)
	if err != nil {
		return err
	}
	defer release()
	i := slices.IndexFunc(c.Members, func(m tensor.Member) bool { return m.Name == idsArray })
	if i < 0 {
		return about(req.Input.Name, invalid("it has no array called ids"))
	}
	if req.IDs, err = valuesOf[int64](c.Members[i].Source, tensor.Int64); err != nil {
		return about(req.Input.Name, err)
	}
	streams, err := streamsOf(spec, c.Members, false)
	if err == nil && len(streams.Filled) > 0 {
		err = invalid("it lacks values for some of its rows")
	}
	req.Rows, req.Offsets = map[string]GivenArray{}, streams.Offsets
	for name, src := range streams.Fields {
		if err == nil {
			var a tensor.Array
			a, err = tensor.ReadAll(src)
			req.Rows[name] = GivenArray{Array: a}
		}
	}
	if err != nil {
		return about(req.Input.Name, err)
	}
	return nil
}

// ReplayDeleteRequest deletes rows.
type ReplayDeleteRequest struct {
	ReplayWrite
	IDs []int64
}

// ReplayDeleteReply counts the ids whose rows were there, and those that were gone.
type ReplayDeleteReply struct {
	Version store.Version `json:"version"`
	Deleted int           `json:"deleted"`
	Skipped int           `json:"skipped"`
}

// ReplayDelete deletes rows.
func ReplayDelete(ctx context.Context, call *Call, req ReplayDeleteRequest) (*ReplayDeleteReply, error) {
	return changeReplay(ctx, call, req.ReplayWrite, func(buf *replay.Buffer) (replayChange, error) {
		return replayChange{
			bytes: 8 * len(req.IDs),
			keyed: func(key store.RetryKey) (replay.Updated, error) { return buf.DeleteKeyed(req.IDs, key) },
			inTx:  func(tx *store.Tx) (*replay.Updated, error) { return buf.DeleteTx(tx, req.IDs) },
		}, nil
	}, func(u replay.Updated) *ReplayDeleteReply { return &ReplayDeleteReply{u.Version, u.Applied, u.Skipped} })
}

// ReplayCountRequest has a row's id once for each draw of it that was not counted when it was made.
type ReplayCountRequest struct {
	ReplayWrite
	IDs []int64
}

// ReplayCount counts draws towards a buffer's max_draws.
func ReplayCount(ctx context.Context, call *Call, req ReplayCountRequest) (*ReplayUpdateReply, error) {
	return changeReplay(ctx, call, req.ReplayWrite, func(buf *replay.Buffer) (replayChange, error) {
		return replayChange{
			bytes: 8 * len(req.IDs),
			keyed: func(key store.RetryKey) (replay.Updated, error) { return buf.CountKeyed(req.IDs, key) },
			inTx:  func(tx *store.Tx) (*replay.Updated, error) { return buf.CountTx(tx, req.IDs) },
		}, nil
	}, describeUpdate)
}

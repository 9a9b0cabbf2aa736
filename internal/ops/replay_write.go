package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// A ReplayWrite is what every write to a buffer takes.
type ReplayWrite struct {
	Name string
	// Buffered replies before the write is durable.
	Buffered bool
	Write
}

// IsBuffered reports whether the reply comes before the write is durable.
func (w ReplayWrite) IsBuffered() bool { return w.Buffered }

// open opens the buffer. The handle is never closed, so that the next operation finds the buffer loaded. alone
// reports that the write needs a transaction of its own, and cannot share a flush with others.
func (w ReplayWrite) open(call *Call, fromFile bool) (buf *replay.Buffer, alone bool, err error) {
	if alone = fromFile || w.Write != (Write{}) || call.Transaction != nil; alone && w.Buffered {
		return nil, false, invalid("a buffered write cannot have a file, a message, a condition or a transaction")
	}
	buf, err = replay.Open(call.DB, w.Name, replay.Options{Buffered: w.Buffered})
	return buf, alone, err
}

// join commits fn's write, or adds it to the call's transaction. In a transaction the result is incomplete, and the
// commit's reply has the final one.
func join[T any](ctx context.Context, call *Call, w ReplayWrite, bytes int, fn func(*store.Tx) error, result func() *T) (*T, error) {
	t := call.Transaction
	if t != nil {
		if err := t.hold(bytes); err != nil {
			return nil, err
		}
	}
	if _, err := w.update(ctx, call, fn, w.Name); err != nil {
		return nil, err
	}
	if t != nil {
		t.results = append(t.results, func() any { return result() })
	}
	return result(), nil
}

// A Resend describes an add that is sent again.
type Resend = replay.Resend

// ReplayAddRequest adds Rows, or those of a file that has an array for each field.
type ReplayAddRequest struct {
	ReplayWrite
	ReplayRows
	Frames      *GivenArray        // the bytes of the fields that have Starts
	Starts      map[string][]int64 // of each row's value in Frames
	Priorities  []float64
	Input       *Input
	NewEpisodes bool
	Consecutive bool    // the rows are steps of one environment
	Ends        []int64 // the rows up to the end of each add that a client has joined in this one
	TempDir     string  `wire:"-"`
	Progress    Progress
}

// MayWait reports whether the call can be held up until another client draws.
func (req *ReplayAddRequest) MayWait() bool { return req.Input == nil && req.Write == Write{} }

// ReplayAddReply has the new rows' ids.
type ReplayAddReply struct {
	Version store.Version `json:"version"`
	IDs     IDRange       `json:"ids"`
	Added   int64         `json:"added"`
	Size    int64         `json:"size"`
	Notes   []string      `json:"notes"`
}

// An IDRange is consecutive ids. In JSON it is a list of them.
type IDRange struct{ First, Count int64 }

// MarshalJSON implements json.Marshaler.
func (r IDRange) MarshalJSON() ([]byte, error) { return json.Marshal(consecutive(r.First, r.Count)) }

// MarshalWire implements wire.Marshaler.
func (r IDRange) MarshalWire(e *wire.Encoder) any {
	if e.Verbatim {
		return nil
	}
	return consecutive(r.First, r.Count)
}

// ReplayAdd adds rows to a buffer. Rows that came as arrays may share their version with other writes.
func ReplayAdd(ctx context.Context, call *Call, req ReplayAddRequest) (*ReplayAddReply, error) {
	if req.Input != nil && (req.Rows != nil || req.Texts != nil || req.Starts != nil || req.Priorities != nil || call.Transaction != nil) {
		return nil, invalid("a file goes with no other rows or priorities, and in no transaction")
	}
	buf, alone, err := req.open(call, req.Input != nil)
	if err != nil {
		return nil, err
	}
	added, notes := new(replay.Added), []string{}
	result := func() *ReplayAddReply {
		size, _ := buf.Len() // the rows are stored, whatever has become of the buffer since
		return &ReplayAddReply{added.Version, IDRange{added.First, added.Count}, added.Count, size, notes}
	}
	if req.Input != nil {
		if added, notes, err = req.addFile(ctx, call, buf); err != nil {
			return nil, err
		}
		return result(), nil
	}
	rows, bytes, err := req.rows(buf)
	rows.Priorities, rows.NewEpisodes, rows.Consecutive = req.Priorities, req.NewEpisodes, req.Consecutive
	rows.Starts, rows.Ends = req.Starts, req.Ends
	if frames := req.Frames; frames != nil {
		if frames.DType != tensor.Uint8 {
			return nil, invalid("frames must be an array of uint8, not of %v", frames.DType)
		}
		rows.Frames = frames.Data
		bytes += len(frames.Data)
	}
	if err == nil && alone {
		return join(ctx, call, req.ReplayWrite, bytes, func(tx *store.Tx) (err error) {
			added, err = buf.AddTx(tx, rows)
			return err
		}, result)
	}
	if err == nil {
		*added, err = buf.AddAgain(ctx, rows, call.Retry, call.Resend)
	}
	if err != nil {
		return nil, err
	}
	return result(), nil
}

func (req *ReplayAddRequest) addFile(ctx context.Context, call *Call, buf *replay.Buffer) (added *replay.Added, notes []string, err error) {
	r := &tensorReader{TensorReading: TensorReading{TempDir: cmp.Or(req.TempDir, filepath.Dir(call.DB.Path()))}, sameRows: true}
	c, release, err := r.openNamed(ctx, *req.Input)
	if err != nil {
		return nil, nil, err
	}
	defer release()
	req.Progress.watch("reading", c.Members)
	_, err = req.update(ctx, call, func(tx *store.Tx) error {
		spec, err := buf.Spec()
		if err != nil {
			return err
		}
		rows, err := streamsOf(spec, c.Members, req.Cast)
		if err != nil {
			return about(req.Input.Name, err)
		}
		rows.NewEpisodes = req.NewEpisodes
		added, err = buf.Import(tx, rows)
		return err
	}, req.Name)
	if err != nil && added != nil { // the rows were being read
		err = about(req.Input.Name, err)
	}
	return added, r.notes.list(), err
}

// ReplayFlushRequest names a buffer.
type ReplayFlushRequest struct {
	Name string
	// Writers are the prefixes of the caller's retry keys. The flush fails if any of their writes are
	// lost, even if another caller has been told of that.
	Writers []string
}

// ReplayFlushReply has a version with every write so far.
type ReplayFlushReply struct {
	Version store.Version `json:"version"`
	Size    int64         `json:"size"`
}

// ReplayFlush makes buffered writes durable, or reports that some were lost.
func ReplayFlush(ctx context.Context, call *Call, req ReplayFlushRequest) (reply *ReplayFlushReply, err error) {
	buf, err := replay.Open(call.DB, req.Name, replay.Options{})
	reply = new(ReplayFlushReply)
	if err == nil {
		reply.Version, err = buf.FlushKeyed(ctx, call.Retry)
	}
	for i := 0; err == nil && i < len(req.Writers); i++ {
		err = buf.CheckWriter(req.Writers[i])
	}
	if err == nil {
		reply.Size, err = buf.Len()
	}
	return reply, err
}

package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"

	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// The arrays of a buffer's file that are not fields.
const (
	priorityArray = "priority"
	idsArray      = "ids"
)

// changeReplay commits fn's change of a buffer. Its handle is left open, so that the next operation
// finds the buffer loaded.
func (w Write) changeReplay(ctx context.Context, db *store.DB, name string, fn func(*store.Tx, *replay.Buffer) error) (store.Version, error) {
	buf, err := replay.Open(db, name, replay.Options{})
	if err != nil {
		return 0, err
	}
	return w.update(ctx, db, func(tx *store.Tx) error { return fn(tx, buf) }, name)
}

// ReplayAddRequest adds the rows of a file that has an array for each field.
type ReplayAddRequest struct {
	Name        string
	Input       Input
	Cast        bool // convert each array to its field's dtype
	NewEpisodes bool
	TempDir     string
	Write
	Progress Progress
}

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

// ReplayAdd makes one version.
func ReplayAdd(ctx context.Context, db *store.DB, req ReplayAddRequest) (*ReplayAddReply, error) {
	r := &tensorReader{TensorReading: TensorReading{TempDir: cmp.Or(req.TempDir, filepath.Dir(db.Path()))}}
	c, release, err := r.openNamed(ctx, req.Input)
	if err != nil {
		return nil, err
	}
	defer release()
	req.Progress.watch("reading", c.Members)
	var added *replay.Added
	var buffer *replay.Buffer
	version, err := req.changeReplay(ctx, db, req.Name, func(tx *store.Tx, buf *replay.Buffer) error {
		spec, err := buf.Spec()
		if buffer = buf; err == nil {
			added, err = buf.Import(tx, req.streams(spec, c.Members))
		}
		return err
	})
	if err != nil && added != nil { // the rows were being read
		err = about(req.Input.Name, err)
	}
	if err != nil {
		return nil, err
	}
	size, _ := buffer.Len() // the rows are stored, whatever has become of the buffer since
	return &ReplayAddReply{version, IDRange{added.First, added.Count}, added.Count, size, orEmpty(r.notes)}, nil
}

func (req *ReplayAddRequest) streams(spec replay.Spec, members []tensor.Member) replay.Streams {
	rows := replay.Streams{Fields: map[string]tensor.Source{}, NewEpisodes: req.NewEpisodes}
	for _, m := range members {
		rows.Fields[m.Name] = m.Source
	}
	rows.Priorities = rows.Fields[priorityArray]
	delete(rows.Fields, priorityArray)
	delete(rows.Fields, idsArray)
	for _, f := range spec.Fields {
		if src := rows.Fields[f.Name]; src != nil && req.Cast {
			rows.Fields[f.Name] = src.Stream().Cast(f.DType)
		}
	}
	return rows
}

// ReplayUpdateRequest sets priorities.
type ReplayUpdateRequest struct {
	Name       string
	IDs        []int64
	Priorities []float64
	Write
}

// ReplayUpdateReply counts the ids whose items were there, and those that were gone.
type ReplayUpdateReply struct {
	Version store.Version `json:"version"`
	Updated int           `json:"updated"`
	Skipped int           `json:"skipped"`
}

// ReplayUpdate makes a version, unless every item is gone.
func ReplayUpdate(ctx context.Context, db *store.DB, req ReplayUpdateRequest) (*ReplayUpdateReply, error) {
	var u *replay.Updated
	version, err := req.changeReplay(ctx, db, req.Name, func(tx *store.Tx, buf *replay.Buffer) (err error) {
		u, err = buf.UpdateTx(tx, req.IDs, req.Priorities)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &ReplayUpdateReply{version, u.Applied, u.Skipped}, nil
}

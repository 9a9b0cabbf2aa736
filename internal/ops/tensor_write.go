package ops

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// TensorWriteReply describes a tensor or group as a change has left it.
type TensorWriteReply struct {
	TensorSummary
	Notes []string `json:"notes"`
}

// writeTensor commits fn's change of one tensor or group.
func (w Write) writeTensor(ctx context.Context, call *Call, name string, how TensorReading, fn func(*store.Tx, *tensorReader) error) (reply TensorWriteReply, err error) {
	how.TempDir = cmp.Or(how.TempDir, filepath.Dir(call.DB.Path()))
	r := &tensorReader{TensorReading: how}
	version, err := w.update(ctx, call, func(tx *store.Tx) (err error) {
		if err = fn(tx, r); err == nil {
			reply.TensorSummary, err = summarizeWritten(tx, name)
		}
		return err
	}, name)
	reply.Version, reply.Notes = version, r.notes.list()
	return reply, err
}

// addTo reports whether there is a tensor to add to. Text is then read in its dtype.
func (r *tensorReader) addTo(tx *store.Tx, name string) (exists bool, err error) {
	t, err := tensor.Open(tx, name)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	if err == nil {
		r.fit(t)
	}
	return true, err
}

// TensorImportRequest stores a file as a tensor, or as a group if it names its tensors.
type TensorImportRequest struct {
	Name  string
	Input Input
	TensorReading
	Append, Overwrite bool
	// By records what a new tensor's rows stand for in a graph: "node", "edge" or "graph".
	By string
	// Columns names the columns of a new tensor that comes as an array. A table has its own.
	Columns []string
	Write
	Progress Progress
}

// TensorImportReply also says which rows an append has added.
type TensorImportReply struct {
	TensorWriteReply
	Added    *int64 `json:"added,omitempty"`
	FirstRow *int64 `json:"first_row,omitempty"`
}

// TensorImport stores a file's tensors, or appends its rows, in one commit.
func TensorImport(ctx context.Context, call *Call, req TensorImportRequest) (reply *TensorImportReply, err error) {
	if req.Append && req.Overwrite {
		return nil, invalid("an import cannot both append and overwrite")
	}
	var first int64
	written, err := req.writeTensor(ctx, call, req.Name, req.TensorReading, func(tx *store.Tx, r *tensorReader) (err error) {
		first, err = req.store(ctx, tx, r)
		return err
	})
	if err != nil {
		return nil, err
	}
	reply = (&TensorImportReply{TensorWriteReply: written})
	if req.Append && len(written.Shape) > 0 {
		reply.Added = new(written.Shape[0] - first)
		reply.FirstRow = &first
	}
	return reply, nil
}

func (req *TensorImportRequest) store(ctx context.Context, tx *store.Tx, r *tensorReader) (first int64, err error) {
	exists := false
	if req.Append {
		exists, err = r.addTo(tx, req.Name)
	} else if !req.Overwrite {
		err = mustBeFree(tx, req.Name) // before any input is read
	}
	if err != nil {
		return 0, err
	}
	c, release, err := r.open(ctx, req.Input)
	if err != nil {
		return 0, err
	}
	defer release()
	req.Progress.watch("reading", c.Members)
	switch {
	case req.Append && len(c.Members) != 1:
		return 0, errWhichMember(req.Input.Name, memberNames(c))
	case req.By != "" && c.Grouped && !req.Append:
		return 0, invalid("%s names its tensors, so it would be a group, which cannot go by %.40s: choose one of them", req.Input.Name, req.By)
	case exists:
		if err := req.checkBy(tx); err != nil {
			return 0, err
		}
		first, err = tensor.Append(ctx, tx, req.Name, c.Members[0].Source)
		return first, about(req.Input.Name, err)
	case c.Grouped && !req.Append:
		err = tensor.CreateGroup(ctx, tx, req.Name, c.Members, tensor.GroupOptions{Overwrite: req.Overwrite, Metadata: c.Metadata})
	default:
		opts := tensor.Options{Overwrite: req.Overwrite, By: tensor.By(req.By), Columns: req.Columns}
		if r.order.Names != nil {
			opts.Columns = r.order.Names
		}
		err = tensor.Create(ctx, tx, req.Name, c.Members[0].Source, opts)
	}
	return 0, about(req.Input.Name, err)
}

// checkBy refuses to append rows that stand for something else than the stored ones.
func (req *TensorImportRequest) checkBy(tx *store.Tx) error {
	if req.By == "" {
		return nil
	}
	t, err := tensor.Open(tx, req.Name)
	if err == nil && t.By() != tensor.By(req.By) {
		err = invalid("%s does not go by %.40s, and appending cannot change that", t, req.By)
	}
	return err
}

// TensorSetRequest overwrites the chosen rows with those of a file.
type TensorSetRequest struct {
	Name string
	RowChoice
	Input Input
	TensorReading
	Write
}

// TensorSet overwrites rows in one commit.
func TensorSet(ctx context.Context, call *Call, req TensorSetRequest) (*TensorWriteReply, error) {
	reply, err := req.writeTensor(ctx, call, req.Name, req.TensorReading, func(tx *store.Tx, r *tensorReader) error {
		t, err := tensor.Open(tx, req.Name)
		if err != nil {
			return err
		}
		rows, err := req.rows(ctx, t)
		if err != nil {
			return err
		}
		r.fit(t)
		values, release, err := r.openOne(ctx, req.Input)
		if err != nil {
			return err
		}
		defer release()
		return about(req.Input.Name, tensor.SetRows(ctx, tx, req.Name, rows, values))
	})
	if err != nil {
		return nil, err
	}
	return &reply, nil
}

// TensorMergeRequest stores the keyed rows of some files as one tensor.
type TensorMergeRequest struct {
	Name   string
	Inputs []Input
	// Keys has, for each input that holds only rows, a list of their keys. The others have none.
	Keys []*Input
	TensorReading
	ID         string   // the column or array of keys
	Duplicates string   // "error" or empty, "first" or "last"
	Fill       *float64 // for the rows of missing keys
	Sparse     bool
	Rows       int64

	Append, Overwrite bool
	Write
	Progress Progress
}

// TensorMergeReply also counts rows.
type TensorMergeReply struct {
	TensorWriteReply
	Read       int64 `json:"read"`
	Added      int64 `json:"added"`
	Filled     int64 `json:"filled"`
	Duplicates int64 `json:"duplicates"`
}

// TensorMerge merges keyed rows in one commit.
func TensorMerge(ctx context.Context, call *Call, req TensorMergeRequest) (*TensorMergeReply, error) {
	opts := tensor.MergeOptions{Options: tensor.Options{Overwrite: req.Overwrite, TempDir: req.TempDir}, Rows: req.Rows, Append: req.Append}
	var ok bool
	opts.Duplicates, ok = map[string]tensor.Duplicates{
		"": tensor.RefuseDuplicates, "error": tensor.RefuseDuplicates, "first": tensor.KeepFirst, "last": tensor.KeepLast,
	}[req.Duplicates]
	switch {
	case !ok:
		return nil, invalid("the rule for duplicates must be error, first or last, not %.40q", req.Duplicates)
	case len(req.Keys) > len(req.Inputs):
		return nil, invalid("there are more lists of keys than inputs")
	case req.Sparse && req.Fill != nil:
		return nil, invalid("keys cannot be both sparse and filled")
	case req.Sparse:
		opts.Missing = tensor.Sparse
	case req.Fill != nil:
		opts.Missing, opts.Fill = tensor.FillMissing, *req.Fill
	}
	var s tensor.MergeSummary
	written, err := req.writeTensor(ctx, call, req.Name, req.TensorReading, func(tx *store.Tx, r *tensorReader) (err error) {
		if req.Append {
			_, err = r.addTo(tx, req.Name)
		}
		if err == nil {
			s, err = tensor.Merge(ctx, tx, req.Name, r.shards(ctx, req.Inputs, req.Keys, req.ID, req.Progress), opts)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &TensorMergeReply{TensorWriteReply: written, Read: s.Read, Added: s.Added, Filled: s.Filled, Duplicates: s.Duplicates}, nil
}

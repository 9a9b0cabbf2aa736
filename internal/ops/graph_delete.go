package ops

import (
	"cmp"
	"context"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

// GraphDeleteRequest deletes the edges that have the given ids, or if there are
// none, those in the input.
type GraphDeleteRequest struct {
	Name string
	EdgeInput
	EdgeIDs       []int64
	IDs           string // as in an import
	TimeUnit      string
	IgnoreMissing bool
	Write
	TempDir  string `wire:"-"`
	Progress Progress
}

// GraphDeleteReply describes the graph as it now is.
type GraphDeleteReply struct {
	GraphSummary
	Deleted int64 `json:"deleted"` // not counting reverses
}

// GraphDelete deletes edges in one commit. It makes no version if it deletes nothing.
func GraphDelete(ctx context.Context, call *Call, req GraphDeleteRequest) (*GraphDeleteReply, error) {
	opts := graph.DeleteOptions{IgnoreMissing: req.IgnoreMissing, TimeUnit: req.TimeUnit, TempDir: req.TempDir, Progress: req.Progress.ofGraph()}
	var err error
	if opts.Type, err = parseEdgeType(req.Type); err != nil {
		return nil, err
	}
	if opts.IDs, err = parseIDs(req.IDs); err != nil {
		return nil, err
	}
	if (req.Edges.Open == nil) == (len(req.EdgeIDs) == 0) {
		return nil, invalid("give either the ids of the edges to delete or a list of their ends")
	}
	reply := new(GraphDeleteReply)
	version, err := req.update(ctx, call, func(tx *store.Tx) (err error) {
		if reply.Deleted, err = req.delete(ctx, tx, opts); err != nil {
			return err
		}
		g, err := graph.Open(tx, req.Name)
		if err == nil {
			reply.GraphSummary = summarize(g, req.Name)
		}
		return err
	}, req.Name)
	if err != nil {
		return nil, err
	}
	reply.Version = version
	return reply, nil
}

func (req *GraphDeleteRequest) delete(ctx context.Context, tx *store.Tx, opts graph.DeleteOptions) (int64, error) {
	if len(req.EdgeIDs) > 0 {
		return graph.DeleteEdgeIDs(ctx, tx, req.Name, req.EdgeIDs, opts)
	}
	var files opened
	defer files.release()
	edges := req.source(&files)
	if files.err != nil {
		return 0, files.err
	}
	n, err := graph.DeleteEdges(ctx, tx, req.Name, edges, opts)
	return n, cmp.Or(files.err, err)
}

package ops

import (
	"cmp"
	"context"
	"slices"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/store"
)

// GraphAddNodesRequest adds nodes of one type: Count of them, or one for each key.
type GraphAddNodesRequest struct {
	Name  string
	Type  string // empty for the graph's only one
	Count int64
	// Keys has a few keys. KeyList takes any number, as a list of keys.
	Keys    []string
	KeyList *Input
	// Times has a time for each.
	Times               *Input
	TimeUnit, DateOrder string
	// New makes a graph of only these nodes, which with Overwrite replaces any object of that name.
	New, Overwrite bool
	Write
}

// GraphAddNodesReply describes the graph as it now is. The new nodes have the numbers from FirstNode on.
type GraphAddNodesReply struct {
	GraphSummary
	Added     int64 `json:"added"`
	FirstNode int64 `json:"first_node"`
}

// GraphAddNodes adds nodes in one commit. It makes no version if it adds nothing.
func GraphAddNodes(ctx context.Context, call *Call, req GraphAddNodesRequest) (*GraphAddNodesReply, error) {
	reply := new(GraphAddNodesReply)
	version, err := req.update(ctx, call, func(tx *store.Tx) (err error) {
		if reply.FirstNode, err = req.add(ctx, tx); err != nil {
			return err
		}
		g, err := graph.Open(tx, req.Name)
		if err != nil {
			return err
		}
		t, err := g.NodeType(req.Type)
		reply.GraphSummary = summarize(g, req.Name)
		reply.Added = t.Count - reply.FirstNode
		return err
	}, req.Name)
	if err != nil {
		return nil, err
	}
	reply.Version = version
	return reply, nil
}

func (req *GraphAddNodesRequest) add(ctx context.Context, tx *store.Tx) (first int64, err error) {
	var files opened
	defer files.release()
	nodes := graph.NewNodes{Type: req.Type, Count: req.Count, TimeUnit: req.TimeUnit}
	switch {
	case req.Keys != nil && req.KeyList != nil:
		return 0, invalid("the keys are given twice")
	case req.Keys != nil:
		nodes.Keys = slices.Values(req.Keys)
	case req.KeyList != nil:
		nodes.Keys = listedKeys(files.reader(*req.KeyList), req.KeyList.Name, &files.err)
	}
	if req.Times != nil {
		nodes.TimeFile = new(files.open(*req.Times, graph.FileOptions{DateOrder: req.DateOrder}))
	}
	switch {
	case files.err != nil:
	case req.New:
		err = graph.CreateNodes(ctx, tx, req.Name, nodes, req.Overwrite)
	default:
		first, err = graph.AddNodes(ctx, tx, req.Name, nodes)
	}
	return first, cmp.Or(files.err, err)
}

// GraphNodesRequest chooses nodes of one type: by their keys, by their numbers, or else up to Limit of
// them from the number First on.
type GraphNodesRequest struct {
	GraphRef
	Type         string // empty for the graph's only one
	Keys         []string
	Numbers      []int64
	First, Limit int64
	// NoKeys and NoTimes leave those out of the reply.
	NoKeys, NoTimes bool
}

// GraphNodesReply has the keys and the times too, if the type has them. Times are as they are stored.
type GraphNodesReply struct {
	Version  store.Version `json:"version"`
	Total    int64         `json:"total"` // of the type
	Node     []int64       `json:"node"`
	Key      []string      `json:"key,omitzero"`
	Time     []int64       `json:"time,omitzero"`
	TimeUnit string        `json:"time_unit,omitempty"`
}

// GraphNodes turns keys into numbers, and numbers into keys and times.
func GraphNodes(_ context.Context, call *Call, req GraphNodesRequest) (*GraphNodesReply, error) {
	o, err := openNamed(call, req.At, req.Name, graph.Open)
	if err != nil {
		return nil, err
	}
	defer o.release()
	g := o.object
	t, err := g.NodeType(req.Type)
	if err != nil {
		return nil, err
	}
	reply := &GraphNodesReply{Version: o.version, Total: t.Count}
	if reply.Node, err = req.choose(call, g, t); err != nil {
		return nil, err
	}
	if t.Keyed && !req.NoKeys {
		if reply.Key, err = g.Keys(req.Type, reply.Node); err != nil {
			return nil, err
		}
	}
	if t.Timed && !req.NoTimes {
		reply.TimeUnit = g.Clock().Unit
		reply.Time, err = g.NodeTimes(req.Type, reply.Node)
	}
	return reply, err
}

func (req *GraphNodesRequest) choose(call *Call, g *graph.Graph, t graph.NodeType) ([]int64, error) {
	switch {
	case len(req.Keys) > 0 && len(req.Numbers) > 0:
		return nil, invalid("give the keys of the nodes or their numbers, not both")
	case req.First < 0 || req.Limit < 0:
		return nil, invalid("the first node and the limit cannot be negative")
	case len(req.Keys) > 0:
		return g.Lookup(req.Type, req.Keys)
	}
	for _, node := range req.Numbers {
		if node < 0 || node >= t.Count {
			return nil, errs.New(store.ErrNotFound, "graph %q has no %s %d: it has %d", req.Name, t.Name, node, t.Count)
		}
	}
	if len(req.Numbers) > 0 {
		return req.Numbers, nil
	}
	count := max(0, min(req.Limit, t.Count-req.First))
	if err := cmp.Or(call.reserve(64*float64(count)), memory.Check(64*count)); err != nil {
		return nil, err
	}
	nodes := make([]int64, count)
	for i := range nodes {
		nodes[i] = req.First + int64(i)
	}
	return nodes, nil
}

package ops

import (
	"context"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/store"
)

// Sampling is what sampling and its benchmark have in common.
type Sampling struct {
	Fanout   []int
	Replace  bool
	Disjoint bool
	Subgraph string  // "directional" or empty, "bidirectional" or "induced"
	Seed     *uint64 // nil to have one chosen
	Threads  int
}

func (s Sampling) options() (graph.SampleOptions, error) {
	opts := graph.SampleOptions{Fanout: s.Fanout, Replace: s.Replace, Disjoint: s.Disjoint, Seed: chooseSeed(s.Seed), Threads: s.Threads}
	for opts.Subgraph = graph.Directional; opts.Subgraph <= graph.Induced; opts.Subgraph++ {
		if s.Subgraph == "" || s.Subgraph == opts.Subgraph.String() {
			return opts, nil
		}
	}
	return opts, invalid("the subgraph must be directional, bidirectional or induced, not %q", s.Subgraph)
}

// chooseSeed picks a seed that every JSON reader keeps exactly.
func chooseSeed(seed *uint64) uint64 {
	if seed != nil {
		return *seed
	}
	return uint64(rand.Uint32())
}

// GraphSampleRequest draws one batch.
type GraphSampleRequest struct {
	GraphRef
	Sampling
	Nodes []string // keys on a keyed graph, and otherwise decimal indexes
}

// GraphSampleReply is a batch in PyG's layout.
type GraphSampleReply struct {
	Version         store.Version `json:"version"`
	Seed            uint64        `json:"seed"`
	Node            []int64       `json:"node"`
	Key             []string      `json:"key,omitzero"`
	Row             []int64       `json:"row"`
	Col             []int64       `json:"col"`
	Edge            []int64       `json:"edge"`
	Batch           []int64       `json:"batch,omitzero"`
	NumSampledNodes []int64       `json:"num_sampled_nodes"`
	NumSampledEdges []int64       `json:"num_sampled_edges"`
}

// GraphSample draws one batch.
func GraphSample(ctx context.Context, db *store.DB, req GraphSampleRequest) (*GraphSampleReply, error) {
	opts, err := req.options()
	if err != nil {
		return nil, err
	}
	g, release, err := req.open(db)
	if err != nil {
		return nil, err
	}
	defer release()
	nodes, err := resolveNodes(g, req.Name, req.Nodes)
	if err != nil {
		return nil, err
	}
	s, err := g.Sample(ctx, nodes, opts)
	if err != nil {
		return nil, err
	}
	reply := &GraphSampleReply{
		Version: g.Version(), Seed: opts.Seed,
		Node: orEmpty(s.Node), Row: orEmpty(s.Row), Col: orEmpty(s.Col), Edge: orEmpty(s.Edge),
		NumSampledNodes: s.NodesPerHop, NumSampledEdges: orEmpty(s.EdgesPerHop),
	}
	if opts.Disjoint {
		reply.Batch = orEmpty(s.Batch)
	}
	if g.Keyed() {
		if reply.Key, err = g.Keys(s.Node); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

func resolveNodes(g *graph.Graph, name string, ids []string) ([]int64, error) {
	if g.Keyed() {
		return g.Lookup(ids)
	}
	nodes := make([]int64, len(ids))
	for i, id := range ids {
		var err error
		if nodes[i], err = strconv.ParseInt(strings.TrimSpace(id), 10, 64); err != nil {
			return nil, errs.New(store.ErrNotFound, "graph %q has no node %.100q: its node ids are indexes below %d", name, id, g.NumNodes())
		}
	}
	return nodes, nil
}

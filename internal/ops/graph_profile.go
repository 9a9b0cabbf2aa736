package ops

import (
	"context"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

// GraphProfileRequest names an edge type, or with NodeType the nodes whose times are wanted.
type GraphProfileRequest struct {
	GraphRef
	Type     string // empty for the graph's only one
	NodeType string
}

// GraphProfileReply is a graph.Profile. For a node type it has only Times.
type GraphProfileReply struct {
	Version   store.Version  `json:"version"`
	InDegree  *Degrees       `json:"in_degree,omitempty"`
	NodesRead int64          `json:"nodes_read"`
	Busiest   []int64        `json:"busiest"`
	Times     *TimeHistogram `json:"times,omitempty"`
}

// A TimeHistogram is a graph.TimeHistogram.
type TimeHistogram struct {
	First  int64   `json:"first"`
	Last   int64   `json:"last"`
	Width  uint64  `json:"width"`
	Counts []int64 `json:"counts"`
}

// GraphProfile describes one type of a graph at a bounded cost.
func GraphProfile(ctx context.Context, call *Call, req GraphProfileRequest) (*GraphProfileReply, error) {
	if req.Type != "" && req.NodeType != "" {
		return nil, invalid("a profile is of an edge type or of a node type, not both")
	}
	o, err := openNamed(call, req.At, req.Name, graph.Open)
	if err != nil {
		return nil, err
	}
	defer o.release()
	t, err := parseEdgeType(req.Type)
	if err != nil {
		return nil, err
	}
	var p graph.Profile
	reply := &GraphProfileReply{Version: o.version}
	if req.NodeType != "" {
		p.Times, err = o.object.ProfileNodeTimes(ctx, req.NodeType)
	} else {
		p, err = o.object.Profile(ctx, t)
		reply.InDegree = new(degreesOf(p.Degrees))
	}
	if err != nil {
		return nil, err
	}
	reply.NodesRead, reply.Busiest = p.NodesRead, orEmpty(p.Busiest)
	if len(p.Times.Counts) > 0 {
		reply.Times = new(TimeHistogram(p.Times))
	}
	return reply, nil
}

package ops

import (
	"context"
	"io"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
)

// GraphRef names a graph at a version or tag, or at the newest if At is empty.
type GraphRef struct {
	Name string
	At   string
}

func (ref GraphRef) open(db *store.DB) (g *graph.Graph, release func(), err error) {
	snap, err := snapshot(db, ref.At)
	if err != nil {
		return nil, nil, err
	}
	if g, err = graph.Open(snap, ref.Name); err != nil {
		snap.Close()
		return nil, nil, err
	}
	return g, snap.Close, nil
}

// GraphStatsReply describes a graph.
type GraphStatsReply struct {
	Version    store.Version `json:"version"`
	Name       string        `json:"name"`
	Nodes      int64         `json:"nodes"`
	Edges      int64         `json:"edges"`
	IDs        string        `json:"ids"`
	Undirected bool          `json:"undirected"`
	InDegree   Degrees       `json:"in_degree"`
}

// Degrees is a distribution of degrees.
type Degrees struct {
	Min       int64       `json:"min"`
	Max       int64       `json:"max"`
	Mean      float64     `json:"mean"`
	Histogram []DegreeBin `json:"histogram"`
}

// DegreeBin counts the nodes whose degree is from Min to Max.
type DegreeBin struct {
	Min   int64 `json:"min"`
	Max   int64 `json:"max"`
	Nodes int64 `json:"nodes"`
}

// GraphStats describes a graph.
func GraphStats(ctx context.Context, db *store.DB, req GraphRef) (*GraphStatsReply, error) {
	g, release, err := req.open(db)
	if err != nil {
		return nil, err
	}
	defer release()
	d, err := g.Degrees(ctx)
	if err != nil {
		return nil, err
	}
	degrees := Degrees{Min: d.Min, Max: d.Max, Mean: d.Mean, Histogram: []DegreeBin{}}
	for i, nodes := range d.Histogram {
		degrees.Histogram = append(degrees.Histogram, DegreeBin{Min: 1 << i >> 1, Max: 1<<i - 1, Nodes: nodes})
	}
	return &GraphStatsReply{
		Version: g.Version(), Name: req.Name, Nodes: g.NumNodes(), Edges: g.NumEdges(),
		IDs: idsName(g.Keyed()), Undirected: g.Undirected(), InDegree: degrees,
	}, nil
}

// GraphExportRequest writes a graph's edges to Output.
type GraphExportRequest struct {
	GraphRef
	Output  io.Writer
	Format  string
	Gzip    bool
	TempDir string
}

// GraphExportReply says what was written.
type GraphExportReply struct {
	Version store.Version `json:"version"`
	Name    string        `json:"name"`
	Nodes   int64         `json:"nodes"`
	Edges   int64         `json:"edges"`
	IDs     string        `json:"ids"` // in the output
}

// GraphExport writes a graph's edges in the order of their ids.
func GraphExport(ctx context.Context, db *store.DB, req GraphExportRequest) (*GraphExportReply, error) {
	g, release, err := req.open(db)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := g.Export(ctx, req.Output, graph.ExportOptions{Format: req.Format, Gzip: req.Gzip, TempDir: req.TempDir}); err != nil {
		return nil, err
	}
	keyed := g.Keyed() && req.Format != "npy" && req.Format != "mtx"
	return &GraphExportReply{Version: g.Version(), Name: req.Name, Nodes: g.NumNodes(), Edges: g.NumEdges(), IDs: idsName(keyed)}, nil
}

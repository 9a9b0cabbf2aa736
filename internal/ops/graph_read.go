package ops

import (
	"context"
	"io"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/format/tensorfile"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// GraphRef names a graph at a version or tag, or at the newest if At is empty.
type GraphRef struct {
	Name string
	At   string
}

// open opens the graph without the cache, so that its Version is the one that was asked for.
func (ref GraphRef) open(call *Call) (g *graph.Graph, release func(), err error) {
	v, err := openView(call, ref.At)
	if err != nil {
		return nil, nil, err
	}
	if g, err = graph.Open(v, ref.Name); err != nil {
		v.Close()
		return nil, nil, err
	}
	return g, v.Close, nil
}

// GraphDescribe gives a graph's types and sizes, without reading any array.
func GraphDescribe(_ context.Context, call *Call, req GraphRef) (*GraphSummary, error) {
	g, release, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer release()
	return new(summarize(g, req.Name)), nil
}

// GraphStatsReply describes a graph.
type GraphStatsReply struct {
	GraphSummary
	Undirected ByType[bool]    `json:"undirected"`
	InDegree   ByType[Degrees] `json:"in_degree"`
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

func degreesOf(d graph.Degrees) Degrees {
	degrees := Degrees{Min: d.Min, Max: d.Max, Mean: d.Mean, Histogram: []DegreeBin{}}
	for i, nodes := range d.Histogram {
		degrees.Histogram = append(degrees.Histogram, DegreeBin{Min: 1 << i >> 1, Max: 1<<i - 1, Nodes: nodes})
	}
	return degrees
}

// GraphStats describes a graph.
func GraphStats(ctx context.Context, call *Call, req GraphRef) (*GraphStatsReply, error) {
	g, release, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer release()
	reply := &GraphStatsReply{GraphSummary: summarize(g, req.Name), Undirected: ByType[bool]{Flat: isFlat(g)}, InDegree: ByType[Degrees]{Flat: isFlat(g)}}
	for _, r := range g.Relations() {
		d, err := g.Degrees(ctx, r.Type)
		if err != nil {
			return nil, err
		}
		reply.Undirected.add(r.Type.String(), r.Undirected)
		reply.InDegree.add(r.Type.String(), degreesOf(d))
	}
	return reply, nil
}

// GraphExportRequest writes the edges of one type to Output.
type GraphExportRequest struct {
	GraphRef
	Type    string // empty for the graph's only one
	Output  io.Writer
	Format  string
	Column  string // as in graph.ExportOptions
	Gzip    bool
	TempDir string `wire:"-"`
	// PageSize has the reply list pages of that many edges, and nothing is written.
	PageSize int64
	// Page is one of those pages, which is written as the arrays src, dst, id, time and weight.
	Page *EdgePage
}

// An EdgePage is a graph.EdgePage.
type EdgePage struct {
	Node  int64 `json:"node"`
	Skip  int64 `json:"skip"`
	Edges int64 `json:"edges"`
}

// GraphExportReply says what was written.
type GraphExportReply struct {
	Version store.Version  `json:"version"`
	Name    string         `json:"name"`
	Type    string         `json:"type"`
	Nodes   int64          `json:"nodes"` // of the types at its ends
	Edges   int64          `json:"edges"`
	IDs     ByType[string] `json:"ids"` // in the output
	Pages   []EdgePage     `json:"pages,omitzero"`
}

// GraphExport writes a graph's edges in the order of their ids. For parallel readers it lists pages, or writes one.
func GraphExport(ctx context.Context, call *Call, req GraphExportRequest) (*GraphExportReply, error) {
	g, release, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer release()
	r, err := relationOf(g, req.Type)
	if err != nil {
		return nil, err
	}
	reply := &GraphExportReply{Version: g.Version(), Name: req.Name, Type: r.Type.String(), Edges: r.Edges, IDs: ByType[string]{Flat: isFlat(g)}}
	paged := req.Page != nil || req.PageSize != 0
	switch {
	case req.Page != nil && req.PageSize != 0:
		err = invalid("a call lists the pages or writes one, not both")
	case paged && req.Column != "":
		err = invalid("a page has every column")
	case req.Page != nil:
		reply.Edges = req.Page.Edges
		err = req.writePage(ctx, call, g, r)
	case paged:
		reply.Pages, err = edgePages(ctx, g, r, req.PageSize)
	default:
		err = g.Export(ctx, req.Output, graph.ExportOptions{Type: r.Type, Format: req.Format, Column: req.Column, Gzip: req.Gzip, TempDir: req.TempDir})
	}
	if err != nil {
		return nil, err
	}
	for _, n := range g.NodeTypes() {
		if n.Name == r.Type.Src || n.Name == r.Type.Dst {
			reply.Nodes += n.Count
			reply.IDs.add(n.Name, idsName(n.Keyed && !paged && req.Format != "npy" && req.Format != "mtx"))
		}
	}
	return reply, nil
}

func edgePages(ctx context.Context, g *graph.Graph, r graph.Relation, size int64) ([]EdgePage, error) {
	pages, err := g.EdgePages(ctx, r.Type, size)
	listed := make([]EdgePage, len(pages))
	for i, page := range pages {
		listed[i] = EdgePage(page)
	}
	return listed, err
}

func (req *GraphExportRequest) writePage(ctx context.Context, call *Call, g *graph.Graph, r graph.Relation) error {
	if err := call.reserve(64 * float64(max(0, min(req.Page.Edges, r.Edges)))); err != nil {
		return err
	}
	b, err := g.ReadEdgePage(ctx, r.Type, graph.EdgePage(*req.Page))
	if err != nil {
		return err
	}
	members := []tensor.Member{{Name: "src", Source: tensor.Of(b.Src)}, {Name: "dst", Source: tensor.Of(b.Dst)}, {Name: "id", Source: tensor.Of(b.ID)}}
	if r.Timed {
		members = append(members, tensor.Member{Name: "time", Source: tensor.Of(b.Time)})
	}
	if r.Weighted {
		members = append(members, tensor.Member{Name: "weight", Source: tensor.Of(b.Weight)})
	}
	output := TensorOutput{Output: req.Output, Format: req.Format, Gzip: req.Gzip}
	return output.writeNamed(ctx, tensorfile.Content{Grouped: true, Members: members})
}

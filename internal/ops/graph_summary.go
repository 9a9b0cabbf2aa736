package ops

import (
	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/store"
)

// A GraphSummary describes a graph without reading its arrays.
type GraphSummary struct {
	Version   store.Version        `json:"version"`
	Name      string               `json:"name"`
	Nodes     int64                `json:"nodes"`
	Edges     int64                `json:"edges"`
	IDs       ByType[string]       `json:"ids"`
	NodeTypes ByType[NodeTypeInfo] `json:"node_types"`
	EdgeTypes ByType[EdgeTypeInfo] `json:"edge_types"`
	Time      *TimeInfo            `json:"time,omitempty"`
	// Overwrites counts the times that the edges of a type have been replaced. To tell whether a graph has been
	// replaced, compare this and the object of the route stat. Appends and deletes change neither, and a rollback
	// gives both the values that they had then.
	Overwrites int64 `json:"overwrites,omitzero"`
}

// A NodeTypeInfo describes the nodes of one type.
type NodeTypeInfo struct {
	Nodes int64 `json:"nodes"`
	Timed bool  `json:"timed"`
	Keyed bool  `json:"keyed"`
}

// An EdgeTypeInfo describes the edges of one type.
type EdgeTypeInfo struct {
	Edges      int64 `json:"edges"`
	IDs        int64 `json:"edge_ids"` // given out so far
	Undirected bool  `json:"undirected"`
	Reverse    bool  `json:"reverse"`
	Timed      bool  `json:"timed"`
	Weighted   bool  `json:"weighted"`
	// These are as in graph.Relation.
	Opposite  string `json:"opposite,omitempty"`
	Paired    bool   `json:"paired,omitzero"`
	SharesIDs bool   `json:"shares_ids,omitzero"`
}

// A TimeInfo gives the range of a graph's times, in the format that a seed time takes.
type TimeInfo struct {
	Unit  string `json:"unit"`
	First string `json:"first"`
	Last  string `json:"last"`
}

func summarize(g *graph.Graph, name string) GraphSummary {
	s := GraphSummary{Version: g.Version(), Name: name, Nodes: g.NumNodes(), Edges: g.NumEdges(), Overwrites: g.Overwrites(), IDs: ByType[string]{Flat: isFlat(g)}}
	for _, t := range g.NodeTypes() {
		s.IDs.add(t.Name, idsName(t.Keyed))
		s.NodeTypes.add(t.Name, NodeTypeInfo{Nodes: t.Count, Timed: t.Timed, Keyed: t.Keyed})
	}
	for _, r := range g.Relations() {
		info := EdgeTypeInfo{
			Edges: r.Edges, IDs: r.IDs, Undirected: r.Undirected, Reverse: r.Reverse, Timed: r.Timed, Weighted: r.Weighted,
			Paired: r.Paired, SharesIDs: r.SharesIDs,
		}
		if r.Opposite != (graph.EdgeType{}) {
			info.Opposite = r.Opposite.String()
		}
		s.EdgeTypes.add(r.Type.String(), info)
	}
	if c := g.Clock(); c.First <= c.Last {
		s.Time = &TimeInfo{Unit: c.Unit, First: FormatTime(c.First, c.Unit), Last: FormatTime(c.Last, c.Unit)}
	}
	return s
}

// FormatTime writes a stored time as a file of that unit would have it.
func FormatTime(t int64, unit string) string {
	return string(timestamp.Append(nil, t, timestamp.Unit(unit)))
}

func clockOf(g *graph.Graph) timestamp.Clock {
	c := g.Clock()
	return timestamp.Clock{Unit: timestamp.Unit(c.Unit), First: c.First, Last: c.Last}
}

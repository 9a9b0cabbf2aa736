package ops

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/service/wire"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// SeedNodes are seeds of one type: keys if it has them, or else indexes.
type SeedNodes struct {
	Type string // empty for the graph's only one
	IDs  wire.IntsOrTexts
	// Indexes gives the nodes by their numbers instead, even if they have keys.
	Indexes []int64
}

// SeedLinks are seeds for link prediction, with ids as in SeedNodes.
type SeedLinks struct {
	Type                   string
	Src, Dst               wire.IntsOrTexts
	SrcIndexes, DstIndexes []int64
	Negatives              float64
	Triplet, Checked       bool
	Exclude                bool
	// These are as in graph.Links.
	ExcludeIn              []string
	LabelOnly              bool
	SrcWeights, DstWeights *Array
}

func (req *GraphSampleRequest) seeds(g *graph.Graph) (graph.Seeds, error) {
	if req.Links != nil && len(req.Nodes) > 0 {
		return nil, invalid("the seeds must be nodes or links, not both")
	}
	if req.Links != nil {
		return req.links(g)
	}
	var mixed graph.Mixed
	total := 0
	for _, some := range req.Nodes {
		some = some.asOneKey(g)
		nodes, err := resolveNodes(g, req.Name, some.Type, some.IDs, some.Indexes)
		if err != nil {
			return nil, err
		}
		mixed = append(mixed, graph.Nodes{Type: some.Type, IDs: nodes})
		total += len(nodes)
	}
	times, err := req.seedTimes(g, total)
	for i := 0; i < len(mixed) && times != nil; i++ {
		mixed[i].Times, times = times[:len(mixed[i].IDs)], times[len(mixed[i].IDs):]
	}
	return mixed, err
}

// asOneKey handles a seed "a=b" that the command has split into a type and an id. If the whole is a key of the
// graph's only node type, it is taken as that key.
func (s SeedNodes) asOneKey(g *graph.Graph) SeedNodes {
	if s.Type == "" || len(s.IDs.Texts) == 0 {
		return s
	}
	key := []string{s.Type + "=" + s.IDs.Texts[0]}
	if _, err := g.Lookup("", key); err != nil {
		return s
	}
	return SeedNodes{IDs: wire.IntsOrTexts{Texts: slices.Concat(key, s.IDs.Texts[1:])}, Indexes: s.Indexes}
}

func (req *GraphSampleRequest) links(g *graph.Graph) (graph.Seeds, error) {
	l := req.Links
	links := graph.Links{
		LabelOnly: l.LabelOnly, Negatives: graph.Negatives{Amount: l.Negatives, Triplet: l.Triplet, Checked: l.Checked}, Exclude: l.Exclude,
	}
	var err error
	if links.Type, err = parseEdgeType(l.Type); err == nil && !l.LabelOnly {
		var r graph.Relation
		r, err = g.Relation(links.Type)
		links.Type = r.Type
	}
	if err != nil {
		return nil, err
	}
	for _, text := range l.ExcludeIn {
		t, err := graph.ParseEdgeType(text)
		if err != nil {
			return nil, err
		}
		links.ExcludeIn = append(links.ExcludeIn, t)
	}
	if links.SrcWeights, err = nodeWeights(l.SrcWeights); err != nil {
		return nil, err
	}
	if links.DstWeights, err = nodeWeights(l.DstWeights); err != nil {
		return nil, err
	}
	if links.Src, err = resolveNodes(g, req.Name, links.Type.Src, l.Src, l.SrcIndexes); err != nil {
		return nil, err
	}
	if links.Dst, err = resolveNodes(g, req.Name, links.Type.Dst, l.Dst, l.DstIndexes); err != nil {
		return nil, err
	}
	links.Times, err = req.seedTimes(g, len(links.Src))
	return links, err
}

func nodeWeights(given *Array) ([]float32, error) {
	if given == nil {
		return nil, nil
	}
	a := given.Array
	if a.DType != tensor.Float32 {
		var err error
		if a, err = a.Cast(tensor.Float32); err != nil {
			return nil, err
		}
	}
	return tensor.Values[float32](a)
}

func resolveNodes(g *graph.Graph, name, nodeType string, ids wire.IntsOrTexts, indexes []int64) ([]int64, error) {
	t, err := g.NodeType(nodeType)
	if err != nil {
		return nil, err
	}
	if len(indexes) > 0 && ids.Len() > 0 {
		return nil, invalid("the seeds must be ids or indexes, not both")
	}
	if len(indexes) > 0 {
		return indexes, nil
	}
	if t.Keyed {
		return g.Lookup(nodeType, ids.AsTexts())
	}
	if ids.Ints != nil {
		return ids.Ints, nil
	}
	nodes := make([]int64, len(ids.Texts))
	for i, id := range ids.Texts {
		if nodes[i], err = strconv.ParseInt(strings.TrimSpace(id), 10, 64); err != nil {
			return nil, errs.New(store.ErrNotFound, "graph %q has no %s %.100q: its %s ids are indexes below %d", name, t.Name, id, t.Name, t.Count)
		}
	}
	return nodes, nil
}

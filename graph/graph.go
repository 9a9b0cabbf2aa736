package graph

import (
	"sync"

	"github.com/ladle/ladle/internal/errs"
	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/internal/pack"
	"github.com/ladle/ladle/store"
)

// Kind is what the store calls a graph.
const Kind store.Kind = "graph"

// A Graph reads one version of a graph. It is safe for concurrent use. Keep it
// between samples: it remembers where its pages are, and reuses its scratch.
type Graph struct {
	object   *store.Object
	nodes    nodeType
	edges    relation
	samplers sync.Pool
}

type nodeType struct {
	count  int64
	keys   *keyTable // nil if the ids are indexes
	hashed bool      // too many for a dense table of labels
}

type relation struct {
	ids        int64
	undirected bool
	columns    array
	edges      array
}

func (r *relation) start() mapped.Field  { return r.columns.fields[0] }
func (r *relation) source() mapped.Field { return r.edges.fields[0] }
func (r *relation) id() mapped.Field     { return r.edges.fields[1] }

// Open opens the graph called name. It reads only the manifest.
func Open(from store.Reader, name string) (*Graph, error) {
	o, err := from.Object(name, Kind)
	if err != nil {
		return nil, err
	}
	var m manifest
	if err := pack.Unmarshal(o.Manifest().Data, &m); err != nil {
		return nil, o.Damaged("its manifest cannot be decoded: %v", err)
	}
	if len(m.NodeTypes) != 1 || len(m.Relations) != 1 || len(o.Log()) > 0 {
		return nil, errs.New(store.ErrFormat, "%s has types or changes that this Ladle cannot read: upgrade Ladle", o)
	}
	nodes, edges := m.NodeTypes[0], m.Relations[0]
	if nodes.Count < 0 || nodes.Count > maxNodes || edges.IDs < 0 || edges.IDs > edges.Edges.Len {
		return nil, o.Damaged("its manifest has impossible counts")
	}
	arrays := arrayOpener{object: o, chunks: o.Manifest().Chunks}
	g := &Graph{
		object: o,
		nodes:  nodeType{count: nodes.Count, keys: openKeys(&arrays, nodes), hashed: nodes.Count > maxDenseNodes},
		edges: relation{
			ids:        edges.IDs,
			undirected: edges.Undirected,
			columns:    arrays.open("columns", edges.Columns, 1, nodes.Count+1),
			edges:      arrays.open("edges", edges.Edges, 2, -1),
		},
	}
	if arrays.err != nil {
		return nil, arrays.err
	}
	return g, nil
}

// Version is the version of the file that the graph was opened at.
func (g *Graph) Version() store.Version { return g.object.Version() }

// NumNodes is the number of nodes.
func (g *Graph) NumNodes() int64 { return g.nodes.count }

// NumEdges is the number of directed edges, added reverses included.
func (g *Graph) NumEdges() int64 { return g.edges.edges.Len() }

// Undirected reports whether every edge is stored with its reverse.
func (g *Graph) Undirected() bool { return g.edges.undirected }

// Keyed reports whether the nodes have keys.
func (g *Graph) Keyed() bool { return g.nodes.keys != nil }

// checkNodes reports the first of nodes that the graph does not have.
func (g *Graph) checkNodes(nodes []int64) error {
	for _, node := range nodes {
		if uint64(node) < uint64(g.nodes.count) {
			continue
		}
		if g.nodes.count == 0 {
			return errs.New(store.ErrNotFound, "%s has no node %d: it is empty", g.object, node)
		}
		return errs.New(store.ErrNotFound, "%s has no node %d: its nodes are 0 to %d", g.object, node, g.nodes.count-1)
	}
	return nil
}

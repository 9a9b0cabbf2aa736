package graph

import (
	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// Kind is what the store calls a graph.
const Kind store.Kind = "graph"

// A Graph reads one version of a graph. It is safe for concurrent use. Versions share
// what they have read, so opening the next after a change costs about as much as that change.
//
// Where a method takes the name of a node type, "" means the graph's only one.
type Graph struct {
	object    *store.Object // nil for the empty graph that a new one is built on
	specs     *manifestState
	nodeTypes []*nodeType
	relations []*relation
	timed     bool // some node type or relation has times
	weighted  bool // some relation has weights

	shared  *shared
	tensors tensors
}

// Open opens the graph called name. It reads no array.
func Open(from store.Reader, name string) (*Graph, error) {
	o, err := from.Object(name, Kind)
	if err != nil {
		return nil, err
	}
	g := &Graph{object: o, shared: store.Shared[shared](o), tensors: tensors{from: from, opened: map[string]*tensor.Tensor{}}}
	if g.specs, err = g.shared.applyLog(o); err != nil {
		return nil, err
	}
	arrays := &arrayOpener{object: o, shared: g.shared}
	arrays.expect(len(g.specs.NodeTypes) > 0 && timestamp.Unit(g.specs.TimeUnit).Valid(), "content")
	for place, spec := range g.specs.NodeTypes {
		g.nodeTypes = append(g.nodeTypes, arrays.openNodeType(spec, place))
		g.timed = g.timed || spec.Timed
	}
	for place, spec := range g.specs.Relations {
		src, dst := g.findNodeType(spec.Src), g.findNodeType(spec.Dst)
		if !arrays.expect(src != nil && dst != nil, "relations") {
			break
		}
		r := arrays.openRelation(spec, place, src, dst)
		g.relations = append(g.relations, r)
		src.outgoing = append(src.outgoing, r)
		g.timed = g.timed || spec.Timed
		g.weighted = g.weighted || spec.Weighted
	}
	if arrays.err != nil {
		return nil, arrays.err
	}
	g.findOpposites()
	return g, nil
}

// read runs fn, which may read the map.
func (g *Graph) read(fn func() error) error {
	if g.object == nil {
		return fn()
	}
	return g.object.Read(fn)
}

// Version is the version of the file that the graph was opened at.
func (g *Graph) Version() store.Version { return g.object.Version() }

// Overwrites counts the times that Append has replaced the edges of a relation. While it
// stays the same, an edge id keeps its meaning.
func (g *Graph) Overwrites() int64 { return g.specs.Overwrites }

// NumNodes is the number of nodes, of all types.
func (g *Graph) NumNodes() (n int64) {
	for _, t := range g.nodeTypes {
		n += t.count
	}
	return n
}

// NumEdges is the number of directed edges, of all types, reverses included.
func (g *Graph) NumEdges() (n int64) {
	for _, r := range g.relations {
		n += r.count
	}
	return n
}

// NodeTypes describes the node types, in the order of their creation. A graph
// that was given no type has one, called "node".
func (g *Graph) NodeTypes() (types []NodeType) {
	for _, t := range g.nodeTypes {
		types = append(types, t.public())
	}
	return types
}

// NodeType describes one node type. An unknown one is store.ErrNotFound.
func (g *Graph) NodeType(name string) (NodeType, error) {
	t, err := g.nodeType(name)
	if err != nil {
		return NodeType{}, err
	}
	return t.public(), nil
}

func (t *nodeType) public() NodeType {
	return NodeType{Name: t.Name, Count: t.count, Keyed: t.keyed(), Timed: t.Timed}
}

// Relations describes the relations, in the order of their creation. A graph
// that was given no type has one, node:edge:node.
func (g *Graph) Relations() (relations []Relation) {
	for _, r := range g.relations {
		relations = append(relations, r.public())
	}
	return relations
}

// Relation describes one relation. An unknown one is store.ErrNotFound.
func (g *Graph) Relation(t EdgeType) (Relation, error) {
	r, err := g.relation(t)
	if err != nil {
		return Relation{}, err
	}
	return r.public(), nil
}

func (r *relation) public() Relation {
	p := Relation{
		Type: r.edgeType(), Edges: r.count, IDs: r.IDs,
		Undirected: r.Undirected, Timed: r.Timed, Weighted: r.Weighted, Reverse: r.Reverse,
	}
	if r.opposite != nil {
		p.Opposite = r.opposite.edgeType()
		p.SharesIDs = r.sharesIDs()
		p.Paired = r.paired()
	}
	return p
}

func (g *Graph) findNodeType(name string) *nodeType {
	if i, ok := g.specs.nodeTypeAt[name]; ok && i < len(g.nodeTypes) {
		return g.nodeTypes[i]
	}
	return nil
}

func (g *Graph) findRelation(t EdgeType) *relation {
	if i, ok := g.specs.relationAt[t]; ok && i < len(g.relations) {
		return g.relations[i]
	}
	return nil
}

// nodeType finds the type that a caller names.
func (g *Graph) nodeType(name string) (*nodeType, error) {
	if name == "" && len(g.nodeTypes) == 1 {
		return g.nodeTypes[0], nil
	}
	if t := g.findNodeType(name); t != nil {
		return t, nil
	}
	known := listed(g.nodeTypes, func(t *nodeType) string { return t.Name })
	if name == "" {
		return nil, errs.New(ErrWhichNodeType, "%s has several node types, so one must be named: %s", g.object, known)
	}
	return nil, notFound("%s has no node type %.100q; it has %s", g.object, name, known)
}

// relation finds the relation that a caller names.
func (g *Graph) relation(t EdgeType) (*relation, error) {
	if t == (EdgeType{}) && g.hasOneRelation() {
		return g.relations[0], nil
	}
	if r := g.findRelation(t); r != nil {
		return r, nil
	}
	return nil, g.errNoRelation(t)
}

func (g *Graph) errNoRelation(t EdgeType) error {
	known := listed(g.relations, func(r *relation) string { return r.edgeType().String() })
	if len(g.relations) == 0 {
		return notFound("%s has no edge types", g.object)
	}
	if t == (EdgeType{}) {
		return errs.New(ErrWhichEdgeType, "%s has several edge types, so one must be named: %s", g.object, known)
	}
	return notFound("%s has no edge type %.100q; it has %s", g.object, t, known)
}

// hasOneRelation reports whether the graph has a single relation, not counting its reverse.
func (g *Graph) hasOneRelation() bool {
	return len(g.relations) == 1 || len(g.relations) == 2 && g.relations[1].Reverse
}

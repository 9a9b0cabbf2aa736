package graph

import (
	"context"

	"github.com/ladle/ladle/store"
)

// Numbered is for Ladle's import of tables. It has nodes and edges of several types that its maker has numbered and
// checked already: each key is valid and new, and each end is a node.
type Numbered struct {
	// New makes a graph, which with Overwrite replaces any object of that name.
	New, Overwrite bool
	// TimeUnit is that of Clock. All times are given as they are stored.
	TimeUnit string
	Nodes    []NumberedNodes
	Edges    []NumberedEdges
	TempDir  string
	Progress func(Progress)
}

// NumberedNodes are the new nodes of one type.
type NumberedNodes struct {
	Type  string
	Count int64
	// Keys is nil for a type that has indexes. It is called twice. Whole says that every key is a whole number.
	Keys  func(fn func(key []byte)) error
	Whole bool
	// Times is nil for a type that has none.
	Times func(fn func(times []int64) error) error
}

// NumberedEdges are the new edges of one relation, which has its reverse beside it.
type NumberedEdges struct {
	Type  EdgeType
	Count int64
	Timed bool
	// Blocks gives their ends, and their times if they are Timed. It is called twice.
	Blocks func(fn func(EdgeBlock) error) error
}

// CheckName is for Ladle's import of tables. It refuses what cannot be the name of a node type or of a relation.
func CheckName(name string) error {
	if !validName(name) {
		return invalid("a name %s", nameRule)
	}
	return nil
}

// AddNumbered is for Ladle's import of tables. It makes one record of all the nodes and edges.
func AddNumbered(ctx context.Context, tx *store.Tx, name string, n Numbered) (err error) {
	g, exists := &Graph{specs: newManifestState()}, false
	if n.New {
		exists, err = checkFree(tx, name, n.Overwrite)
	} else {
		g, err = Open(tx, name)
	}
	if err != nil {
		return err
	}
	e := newEdit(ctx, tx, g, n.TempDir, n.Progress, tuning{})
	if n.New {
		e.chunks.reuseFrom(name)
	}
	defer func() {
		for _, d := range e.drafts {
			d.close()
		}
	}()
	e.record.TimeUnit = n.TimeUnit
	for _, nodes := range n.Nodes {
		if err := e.addNumberedNodes(nodes); err != nil {
			return err
		}
	}
	for _, edges := range n.Edges {
		if err := e.addNumberedEdges(edges); err != nil {
			return err
		}
	}
	if n.New {
		return e.create(name, exists)
	}
	return e.commit(name)
}

func (e *edit) addNumberedNodes(nodes NumberedNodes) (err error) {
	old := e.old.findNodeType(nodes.Type)
	switch {
	case old == nil && len(e.old.nodeTypes)+len(e.drafts) >= maxNodeTypes:
		return invalid("a graph can have at most %d node types", maxNodeTypes)
	case old == nil:
		old = &nodeType{nodeTypeSpec: nodeTypeSpec{Name: nodes.Type, Timed: nodes.Times != nil}}
	case nodes.Count == 0:
		return nil
	}
	if nodes.Count > maxNodes-old.count {
		return errTooManyNodes
	}
	d := newDraft(e.emptyIDs(old))
	e.drafts[old.Name] = d
	d.count, d.givenKeys = old.count+nodes.Count, nodes.Keys
	switch {
	case nodes.Keys == nil:
		d.kind = indexKind
	case nodes.Whole:
		d.kind = numberKind
	default:
		d.kind = keyKind
	}
	if nodes.Times != nil {
		if err := nodes.Times(func(times []int64) error { return d.timeArray.Add(times...) }); err != nil {
			return err
		}
		if d.times, err = d.timeArray.Finish(); err != nil {
			return err
		}
	}
	spec, err := d.write(e.old, e.chunks)
	e.record.NodeTypes = append(e.record.NodeTypes, spec)
	return err
}

func (e *edit) addNumberedEdges(edges NumberedEdges) error {
	t, old := edges.Type, e.old.findRelation(edges.Type)
	spec := relationSpec{Src: t.Src, Name: t.Name, Dst: t.Dst, Timed: edges.Timed}
	switch {
	case old == nil && len(e.old.relations)+len(e.record.Relations)+2 > maxRelations:
		return invalid("a graph can have at most %d edge types", maxRelations)
	case old == nil:
	case old.mirror() == nil || old.Timed != edges.Timed || old.Weighted:
		return invalid("the %s edges of %s have been replaced, so they no longer fit their table", t, e.old.object)
	case edges.Count == 0:
		return nil
	default:
		spec = old.relationSpec
	}
	first := spec.IDs
	spec.IDs += edges.Count
	added := func(fn func(*block) error) error {
		var b block
		next := first
		return edges.Blocks(func(some EdgeBlock) error {
			b.reset()
			b.src = append(b.src, some.Src...)
			b.dst = append(b.dst, some.Dst...)
			b.own = append(b.own, some.Time...)
			b.id = resize(b.id, len(some.Src))
			for i := range b.id {
				b.id[i] = next + int64(i)
			}
			next += int64(len(b.id))
			return fn(&b)
		})
	}
	forward := revision{spec: spec, old: old, added: added, adding: edges.Count, inOrder: true}
	if err := e.revise(forward); err != nil {
		return err
	}
	return e.revise(forward.mirrored(t.Reversed()))
}

// FindKeys is for Ladle's import of tables. It sets each nodes[i] that is -1 to the node that has key(i), if one does.
func (g *Graph) FindKeys(nodeType string, nodes []int64, key func(i int) []byte) error {
	t, err := g.keyedType(nodeType)
	if err != nil {
		return err
	}
	return g.read(func() error {
		t.findAll(nodes, key)
		return nil
	})
}

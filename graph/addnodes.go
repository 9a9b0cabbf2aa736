package graph

import (
	"cmp"
	"context"
	"iter"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/store"
)

// NewNodes are nodes of one type, which have no edges yet.
type NewNodes struct {
	// Type may be empty if the graph has only one. One that the graph lacks is added.
	Type string
	// Count is how many there are of a type that has indexes. One that has keys takes Keys
	// instead, each of which must be new.
	Count int64
	Keys  iter.Seq[string]
	// Times, or else TimeFile, has a time for each, which a type with times needs.
	// TimeUnit is as in BuildOptions.
	Times    []int64
	TimeFile *SideFile
	TimeUnit string
}

// CreateNodes builds a graph called name, with some nodes and no relation. With overwrite it
// replaces any object of that name.
func CreateNodes(ctx context.Context, tx *store.Tx, name string, nodes NewNodes, overwrite bool) error {
	exists, err := checkFree(tx, name, overwrite)
	if err != nil {
		return err
	}
	e := newEdit(ctx, tx, &Graph{specs: newManifestState()}, "", nil, tuning{})
	e.chunks.reuseFrom(name)
	nodes.Type = cmp.Or(nodes.Type, defaultType.Src)
	if _, err := e.addNodes(nodes); err != nil {
		return err
	}
	return e.create(name, exists)
}

// AddNodes adds nodes to the graph called name, and returns the number of the first.
func AddNodes(ctx context.Context, tx *store.Tx, name string, nodes NewNodes) (first int64, err error) {
	g, err := Open(tx, name)
	if err != nil {
		return 0, err
	}
	e := newEdit(ctx, tx, g, "", nil, tuning{})
	if nodes.Type == "" {
		only, err := g.nodeType("")
		if err != nil {
			return 0, err
		}
		nodes.Type = only.Name
	} else if g.findNodeType(nodes.Type) == nil {
		e.chunks.reuseFrom(name)
	}
	if first, err = e.addNodes(nodes); err != nil {
		return 0, err
	}
	return first, e.commit(name)
}

func (e *edit) addNodes(nodes NewNodes) (first int64, err error) {
	g := e.old
	old := g.findNodeType(nodes.Type)
	if old == nil {
		if !validName(nodes.Type) {
			return 0, invalid("the node type %.100q is malformed: a name %s", nodes.Type, nameRule)
		}
		if len(g.nodeTypes) >= maxNodeTypes {
			return 0, invalid("a graph can have at most %d node types", maxNodeTypes)
		}
		old = &nodeType{nodeTypeSpec: nodeTypeSpec{Name: nodes.Type}}
	}
	d := newDraft(e.emptyIDs(old))
	defer d.close()
	if err := e.draftNodes(d, nodes); err != nil {
		return 0, err
	}
	if nodes.Times != nil || nodes.TimeFile != nil {
		d.table = e.newCollector(d.nodeIDs, d.nodeIDs)
		defer d.table.close()
		if err := e.timeNodes(d, nodes); err != nil {
			return 0, errs.ForGo(err, fileNames(d.table)...)
		}
	} else if err := d.placeTimes(g); err != nil {
		return 0, err
	}
	if old.IDs != "" && d.count == old.count {
		return old.count, nil
	}
	spec, err := d.write(g, e.chunks)
	e.record.NodeTypes = append(e.record.NodeTypes, spec)
	e.drafts[old.Name] = d
	// The relations that start at the type's first nodes are empty, and now need their times.
	for i := 0; err == nil && d.gainsTimes() && i < len(old.outgoing); i++ {
		err = e.revise(revision{spec: old.outgoing[i].relationSpec, old: old.outgoing[i]})
	}
	return old.count, err
}

// draftNodes numbers the new nodes.
func (e *edit) draftNodes(d *nodeDraft, nodes NewNodes) error {
	g, old := e.old, d.old
	switch {
	case nodes.Keys != nil && nodes.Count != 0:
		return invalid("give either the keys of the new nodes or their number")
	case nodes.Count < 0 || nodes.Count > maxNodes-old.count:
		return invalid("cannot add %d %ss to %d; the limit is %d", nodes.Count, old.noun(), old.count, int64(maxNodes))
	case old.count > 0 && old.keyed() && nodes.Count > 0:
		return invalid("%s has keys for its %ss, so new ones need keys too", g.object, old.noun())
	case old.count > 0 && !old.keyed() && nodes.Keys != nil:
		return invalid("%s has indexes for its %ss, so new ones cannot have keys", g.object, old.noun())
	case nodes.Keys == nil:
		d.kind = indexKind
		d.count = old.count + nodes.Count
		return nil
	case old.count == 0:
		d.kind = keyKind
	}
	c := e.newCollector(d.nodeIDs, d.nodeIDs)
	defer c.close()
	for key := range nodes.Keys {
		id, err := d.checkedKey(key)
		if err != nil {
			return invalid("new node %d: %v", c.pairs.Len(), err)
		}
		if err := c.Nodes([]int64{id}); err != nil {
			return err
		}
	}
	if err := g.numberRows(c); err != nil {
		return err
	}
	d.count = old.count
	return c.pairs.Replay(e.ctx, func(_ int, numbers, _ []int64) error {
		for _, node := range numbers {
			if node != d.count {
				return g.read(func() error {
					return errs.New(store.ErrExists, "the key %.100q is taken, by %s %d", d.keyOf(node), old.noun(), node)
				})
			}
			d.count++
		}
		return nil
	})
}

// timeNodes reads the times of the new nodes into the draft.
func (e *edit) timeNodes(d *nodeDraft, nodes NewNodes) (err error) {
	g, c := e.old, d.table
	switch {
	case !d.old.Timed && d.old.count > 0:
		return invalid("the %ss of %s have no times, so new ones cannot", d.old.noun(), g.object)
	case nodes.TimeFile == nil:
		c.name = "the slice of times"
		err = c.Times(nodes.Times, nodes.Times)
	case nodes.Times != nil:
		return invalid("the times of the %ss are given twice", d.old.noun())
	default:
		c.name = nodes.TimeFile.Name
		_, err = nodes.TimeFile.read(c, edgefile.EdgeTimes)
	}
	if err = cmp.Or(err, validateUnit(nodes.TimeUnit)); err != nil {
		return err
	}
	if added := d.count - d.old.count; c.times.Len() != added {
		return invalid("%s has %s for %s", c.name, plural.Count(c.times.Len(), "time"), plural.Count(added, "new node"))
	}
	e.record.TimeUnit, err = g.prepareTimes(nodes.TimeUnit, []*collector{c}, nil)
	var times []int64
	for block := 0; err == nil && d.timeArray.Len() < c.times.Len(); block++ {
		if times, err = c.timesAt(times[:0], block); err == nil {
			err = d.timeArray.Add(times...)
		}
	}
	if err == nil {
		d.times, err = d.timeArray.Finish()
	}
	return err
}

package graph

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// An importer does the work of one Create or Append. It reads the whole input before it writes anything.
type importer struct {
	*edit
	opts    BuildOptions
	spec    relationSpec // of the relation, as it will be
	current *relation    // the stored relation whose edges stay; nil if there is none
	reverse EdgeType     // the type of the relation that mirrors it; zero if none will
	types   []*nodeDraft // the node types that the import touches, the relation's own first
	edges   *collector
	summary Summary
}

var errNoSource = invalid("the source of edges is empty: make it with FromSlices, FromSeq, FromKeys, FromFile or FromReader")

func (e *edit) importEdges(edges Source, opts BuildOptions) (Summary, error) {
	if len(edges.feeds) == 0 {
		return Summary{}, errNoSource
	}
	im := &importer{edit: e, opts: opts, summary: Summary{Type: opts.Type}}
	defer func() {
		for _, c := range im.collectors() {
			c.close()
		}
		for _, d := range im.types {
			d.close()
		}
	}()
	steps := [...]func() error{
		// Check the options against the graph.
		func() error { return im.planRelation(edges) },
		func() error { return im.planNodes(edges.ids) },
		// Spool the input.
		func() error { return im.read(edges) },
		// Decide what its ids and times mean.
		im.numberNodes,
		im.prepareTimes,
		// Write the arrays.
		im.writeNodes,
		im.writeEdges,
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return Summary{}, errs.ForGo(err, fileNames(im.collectors()...)...)
		}
	}
	names := fileNames(im.collectors()...)
	for _, c := range im.collectors() {
		for _, note := range c.notes {
			im.summary.markedNotes = append(im.summary.markedNotes, note)
			im.summary.Notes = append(im.summary.Notes, errs.Reword(errs.QuoteNames(note, names), errs.AsField))
		}
	}
	return im.summary, nil
}

// fileNames lists what the messages of some collectors call their inputs.
func fileNames(collectors ...*collector) (names []string) {
	for _, c := range collectors {
		names = append(names, c.name, c.timesName, c.weightsName)
	}
	return names
}

func (im *importer) collectors() (all []*collector) {
	if im.edges != nil {
		all = append(all, im.edges)
	}
	for _, d := range im.types {
		if d.table != nil {
			all = append(all, d.table)
		}
	}
	return all
}

// planRelation refuses what does not fit the graph, before any input is read.
func (im *importer) planRelation(edges Source) error {
	g, o, t := im.old, &im.opts, im.opts.Type
	if err := cmp.Or(t.validate(), validateUnit(o.TimeUnit)); err != nil {
		return err
	}
	o.Undirected = o.Undirected || o.Interleave
	o.Reverse = o.Reverse || o.ReverseName != ""
	if o.Undirected && t.Src != t.Dst {
		o.Undirected = false
		o.Interleave = false
		o.Reverse = true
	}
	im.spec = relationSpec{
		Src: t.Src, Name: t.Name, Dst: t.Dst, Undirected: o.Undirected, Interleaved: o.Interleave, Timed: edges.timed, Weighted: edges.weighted,
	}
	r := g.findRelation(t)
	if err := im.planPair(r); err != nil {
		return err
	}
	switch {
	case r == nil && len(g.relations)+2 > maxRelations:
		return invalid("a graph can have at most %d edge types", maxRelations)
	case r == nil:
	case o.Overwrite:
		im.record.Overwrites = g.specs.Overwrites + 1
	case o.Undirected && !r.Undirected:
		return invalid("%s has directed %s edges, so the new ones cannot be undirected", g.object, t)
	default:
		im.current, im.spec = r, r.relationSpec
	}
	if im.spec.Undirected && o.Reverse {
		return invalid("the %s edges cannot both be undirected and have a reverse relation", t)
	}
	return nil
}

// planPair decides which relation, if any, gets the reverses of the new edges. r is nil
// if they are the first of their type.
func (im *importer) planPair(r *relation) error {
	g, o, t := im.old, &im.opts, im.opts.Type
	if r != nil && o.Alone {
		im.unpair(r)
	} else if r != nil && !o.Overwrite {
		if err := im.pairByName(r); err != nil {
			return err
		}
	}
	switch {
	case r != nil && r.Reverse:
		return errMirror(g, r)
	case r != nil && r.mirror() != nil:
		o.Reverse, im.reverse = true, r.mirror().edgeType()
		if o.ReverseName != "" && o.ReverseName != im.reverse.Name {
			return errs.New(store.ErrExists, "the %s edges of %s already have their reverses in %s", t, g.object, im.reverse)
		}
		return nil
	case r != nil && r.paired() && o.Overwrite:
		return invalid("%s has the reverses of its %s edges in %s, with other times or weights, so neither can be replaced alone: replace the whole graph",
			g.object, t, r.opposite.edgeType())
	case r != nil && r.paired():
		return invalid("%s has the reverses of its %s edges in %s, with other times or weights: give the edges of both in one call",
			g.object, t, r.opposite.edgeType())
	case !o.Reverse:
		return nil
	}
	im.reverse = t.Reversed()
	im.reverse.Name = cmp.Or(o.ReverseName, im.reverse.Name)
	if im.reverse == t {
		return invalid("the reverses of the %s edges need another name, or else the edges can be undirected", t)
	}
	if g.findRelation(im.reverse) != nil {
		return errs.New(store.ErrExists, "%s already has the edge type %s, with edges of its own", g.object, im.reverse)
	}
	return im.reverse.validate()
}

func (im *importer) planNodes(fallback IDs) error {
	g, t := im.old, im.opts.Type
	settings := maps.Clone(im.opts.Nodes)
	if only, ok := settings[""]; ok {
		if _, twice := settings[t.Src]; twice || t.Src != t.Dst {
			return invalid("a setting for nodes must name its node type: %s", listed(slices.Compact([]string{t.Src, t.Dst}), func(s string) string { return s }))
		}
		delete(settings, "")
		settings[t.Src] = only
	}
	added := 0
	for _, name := range slices.Concat([]string{t.Src, t.Dst}, slices.Sorted(maps.Keys(settings))) {
		if im.drafts[name] != nil {
			continue
		}
		o := settings[name]
		old := g.findNodeType(name)
		source := AutoIDs
		if name == t.Src || name == t.Dst {
			other := t.Src
			if name == t.Src {
				other = t.Dst
			}
			o.IDs = cmp.Or(o.IDs, idsOfEnd(im.opts.IDs, old, g.findNodeType(other)))
			o.Count = cmp.Or(o.Count, im.opts.NumNodes)
			source = fallback
		} else if old == nil {
			return notFound("there is no node type %.100q: it is not an end of %s, nor in the graph already", name, t)
		}
		if old == nil {
			added++
			if len(g.nodeTypes)+added > maxNodeTypes {
				return invalid("a graph can have at most %d node types", maxNodeTypes)
			}
			old = &nodeType{nodeTypeSpec: nodeTypeSpec{Name: name}}
		}
		if o.Count < 0 || o.Count > maxNodes {
			return invalid("the number of %ss is %d; it must be from 0 to %d", old.noun(), o.Count, int64(maxNodes))
		}
		ids, err := im.newNodeIDs(old, o.IDs, source, o.Count)
		if err != nil {
			return err
		}
		im.drafts[name] = newDraft(ids)
		im.drafts[name].opts = o
		im.types = append(im.types, im.drafts[name])
	}
	return nil
}

func (im *importer) read(edges Source) error {
	for _, d := range im.types {
		if err := d.readTimes(im.workspace); err != nil {
			return err
		}
	}
	t, spec := im.opts.Type, &im.spec
	c := im.newCollector(im.drafts[t.Src].nodeIDs, im.drafts[t.Dst].nodeIDs)
	im.edges = c
	if im.opts.typeByDefault {
		c.splitTypes = func(src, dst string) bool { return im.splitTypes(edges, src, dst) }
	}
	if err := c.collect(edges); err != nil {
		return err
	}
	im.summary.FirstID = spec.IDs
	im.summary.Added = c.pairs.Len()
	spec.IDs += c.pairs.Len()
	if spec.IDs > maxEdges {
		return invalid("a relation can have at most %d edges", int64(maxEdges))
	}
	if c.pairs.Len() > 0 {
		if err := cmp.Or(im.matches("times", spec.Timed, edges.timed), im.matches("weights", spec.Weighted, edges.weighted)); err != nil {
			return err
		}
	}
	t = im.opts.Type // the file may have had two node types
	if c.info.Symmetric && !spec.Undirected {
		if im.current != nil || t.Src != t.Dst || im.opts.Reverse {
			return invalid("%s declares that its edges are undirected, but the %s edges are directed", c.name, t)
		}
		spec.Undirected = true
	}
	return nil
}

// splitTypes plans again for two node types. It reports false if a setting was given for the one type.
func (im *importer) splitTypes(edges Source, src, dst string) bool {
	if im.opts.NumNodes != 0 || im.opts.Undirected || slices.ContainsFunc(im.types, func(d *nodeDraft) bool { return d.table != nil || d.opts.Count != 0 }) {
		return false
	}
	im.opts.IDs, im.opts.Nodes = im.types[0].opts.IDs, nil
	im.opts.Type = EdgeType{Src: src, Name: "to", Dst: dst}
	im.summary.Type, im.types = im.opts.Type, nil
	clear(im.drafts)
	if im.planRelation(edges) != nil || im.planNodes(edges.ids) != nil {
		return false
	}
	im.edges.ends = [2]*nodeIDs{im.drafts[src].nodeIDs, im.drafts[dst].nodeIDs}
	return true
}

func (im *importer) matches(what string, stored, given bool) error {
	switch {
	case stored && !given:
		return invalid("the %s edges of %s have %s, but none were given for those of %s", im.opts.Type, im.old.object, what, im.edges.name)
	case given && !stored:
		return invalid("the %s edges of %s have no %s, so those of %s cannot", im.opts.Type, im.old.object, what, im.edges.name)
	}
	return nil
}

func (im *importer) numberNodes() error {
	declared := map[*nodeIDs]int64{}
	for end, ids := range im.edges.ends {
		if size := im.edges.info.Nodes[end]; size >= 0 {
			declared[ids] = max(declared[ids], size)
		}
	}
	for _, d := range im.types {
		var reason string
		var err error
		switch _, matrix := declared[d.nodeIDs]; {
		case matrix && d.kind == "":
			d.kind, reason = indexKind, "the file is a matrix"
		case matrix && d.kind != indexKind && d.opts.IDs != KeyIDs:
			err = invalid("%s is a matrix, whose ids are indexes, but the %ss have keys", im.edges.name, d.old.noun())
		default:
			reason, err = d.chooseKind(im.collectors())
		}
		if err != nil {
			return err
		}
		if d.old.count == 0 {
			im.summary.Choices = append(im.summary.Choices, IDChoice{NodeType: d.old.Name, Keyed: d.kind != indexKind, Reason: reason})
		}
	}
	if err := im.old.numberRows(im.collectors()...); err != nil {
		return err
	}
	for _, d := range im.types {
		if err := d.countNodes(declared[d.nodeIDs], im.edges.pairs.Len()); err != nil {
			return err
		}
	}
	return im.old.read(func() error {
		for _, d := range im.types {
			note, err := d.sameNumberNote()
			if err != nil {
				return err
			}
			if note != "" {
				im.edges.notes = append(im.edges.notes, note)
			}
		}
		return nil
	})
}

func (im *importer) prepareTimes() (err error) {
	var replaced *relation
	if im.current == nil {
		replaced = im.old.findRelation(im.opts.Type)
	}
	if im.record.TimeUnit, err = im.old.prepareTimes(im.opts.TimeUnit, im.collectors(), replaced); err != nil {
		return err
	}
	for _, d := range im.types {
		if err := d.placeTimes(im.old); err != nil {
			return err
		}
	}
	return nil
}

func (im *importer) writeNodes() error {
	for _, d := range im.types {
		if d.old.IDs != "" && d.count == d.old.count && !d.gainsTimes() {
			continue
		}
		spec, err := d.write(im.old, im.chunks)
		if err != nil {
			return err
		}
		im.record.NodeTypes = append(im.record.NodeTypes, spec)
		d.nodeIDs.close() // sorting the edges needs the memory
	}
	return nil
}

func (im *importer) writeEdges() error {
	g, t := im.old, im.opts.Type
	added := im.edges.edges(im.summary.FirstID)
	forward := revision{spec: im.spec, old: im.current, added: added, adding: im.summary.Added, inOrder: true}
	if im.spec.Undirected {
		forward.added = added.bothWays(im.spec.Interleaved)
		forward.adding = 2 * forward.adding
	}
	revisions := []revision{forward}
	if im.opts.Reverse {
		back := forward.mirrored(im.reverse)
		if im.current != nil && back.old == nil { // the reverse is asked for only now
			back.added = g.edgesOf(im.ctx, im.current).then(added).reversed()
			back.adding += im.current.count
			back.inOrder = false
		}
		revisions = append(revisions, back)
	}
	for _, r := range g.relations {
		if own := r.edgeType(); own != t && own != im.reverse {
			revisions = append(revisions, revision{spec: r.relationSpec, old: r})
		}
	}
	for _, v := range revisions {
		if v.old != nil && v.adding == 0 && !im.nodes(v.spec.Src).gainsTimes() {
			continue
		}
		if err := im.revise(v); err != nil {
			return err
		}
	}
	return nil
}

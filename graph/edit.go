package graph

import (
	"cmp"
	"context"
	"path/filepath"

	"github.com/ladle/ladle/store"
)

// tuning has the sizes that tests shrink, so that small graphs take the paths of
// large ones. Zero means the usual.
type tuning struct {
	runWords, pagesPerChunk int
	// changes is how many edges a relation may hold outside its base.
	changes int64
	// keyBytes is the size of the table of a node type's keys.
	keyBytes int64
}

const (
	// foldEvery is the most records that Open has to apply.
	foldEvery = 64
	// mergeUpTo is the size up to which small sets of changes are merged.
	mergeUpTo = 1 << 13
)

// An edit builds one record of a graph's log. It changes nothing until commit.
type edit struct {
	workspace
	tuning
	tx     *store.Tx
	old    *Graph
	chunks *chunkWriter
	drafts map[string]*nodeDraft
	record manifest
}

func newEdit(ctx context.Context, tx *store.Tx, old *Graph, dir string, progress func(Progress), t tuning) *edit {
	if progress == nil {
		progress = func(Progress) {}
	}
	if n := tx.Tuning().ChunkBytes; n > 0 {
		t.pagesPerChunk = max(1, n>>16)
	}
	return &edit{
		workspace: workspace{ctx: ctx, dir: cmp.Or(dir, filepath.Dir(tx.Path())), progress: progress},
		tuning:    t, tx: tx, old: old, drafts: map[string]*nodeDraft{},
		chunks: &chunkWriter{ctx: ctx, tx: tx, pagesPerChunk: cmp.Or(t.pagesPerChunk, pagesPerChunk)},
	}
}

func (e *edit) nodes(name string) *nodeDraft {
	if d := e.drafts[name]; d != nil {
		return d
	}
	t := e.old.findNodeType(name)
	d := newDraft(e.emptyIDs(t))
	d.count = t.count
	return d
}

// A revision is what an edit does to one relation. Its edges have stored ids and their own times, but no sort times
// yet.
type revision struct {
	spec relationSpec // the names, the flags and IDs, as they will be
	old  *relation    // nil if the relation starts empty

	added   edgeStream // nil if there are none
	adding  int64      // an upper bound on the number of added edges
	inOrder bool       // whether the added edges come in order of id
	deleted block
}

// revise adds one relation's changes to the record. While the changes are few they are written beside the base.
// Otherwise a new base is written. That takes time in proportion to the relation, but happens only once for each
// sixteenth of it that changes.
func (e *edit) revise(v revision) (err error) {
	src, dst := e.nodes(v.spec.Src), e.nodes(v.spec.Dst)
	s := shape{edgeTimed: v.spec.Timed, nodeTimed: src.timed(), weighted: v.spec.Weighted}
	spec := v.spec
	spec.Base = nil
	spec.Added = list[edgesSpec]{}
	spec.Deleted = list[edgesSpec]{}

	// Update the digest. The added edges join it as they stream past.
	spec.Digest = -v.deleted.digest()
	if v.old != nil {
		spec.Digest += v.old.Digest
	}
	added := e.withTimes(src, v.added.each(func(b *block) { spec.Digest += b.digest() }))

	// Write the edges.
	e.chunks.reusable.offerEdges(spec.edgeType())
	deleting := int64(v.deleted.len())
	if v.old == nil || src.gainsTimes() || v.old.changes+v.adding+deleting > e.changeLimit(v.old) {
		spec.Base, err = e.writeBase(v, s, added)
	} else {
		spec.Added, err = e.addChanges(v.old, s, v.old.Added.Items, dst, added, v.adding)
		if err == nil {
			deleted := e.withTimes(src, v.deleted.stream())
			spec.Deleted, err = e.addChanges(v.old, s.tombstoneShape(), v.old.Deleted.Items, dst, deleted, deleting)
		}
	}
	e.record.Relations = append(e.record.Relations, spec)
	return err
}

// writeBase sorts the old edges that stay together with the added ones, and writes them as a new base.
func (e *edit) writeBase(v revision, s shape, added edgeStream) (*edgesSpec, error) {
	src, dst := e.nodes(v.spec.Src), e.nodes(v.spec.Dst)
	sorter := newEdgeSorter(s, v.inOrder && (v.old == nil || !src.gainsTimes()), e.dir, e.runWords)
	defer sorter.close()
	total := v.adding
	var kept edgeStream
	if v.old != nil {
		total += v.old.count - int64(v.deleted.len())
		kept = e.withTimes(src, e.old.edgesOf(e.ctx, v.old).without(v.deleted.id))
	}
	sorter.sorter.Reserve(total)
	if err := e.sort(sorter, total, kept, added); err != nil {
		return nil, err
	}
	return e.chunks.base(sorter, dst.count, e.progress)
}

// changeLimit is how many added and deleted edges a relation may hold outside its base.
func (e *edit) changeLimit(r *relation) int64 {
	return cmp.Or(e.changes, min(max(r.base.edges.Len()/16, 2*mergeUpTo), maxChanges))
}

// withTimes gives edges the times that they are ordered by.
func (e *edit) withTimes(src *nodeDraft, edges edgeStream) edgeStream {
	if edges == nil || !src.timed() {
		return edges.each(func(b *block) { b.setTimes(nil) })
	}
	return func(fn func(*block) error) error {
		return edges(func(b *block) error {
			err := e.old.read(func() error {
				b.setTimes(src.time)
				return nil
			})
			src.timeArray.Used(b.len())
			if err != nil {
				return err
			}
			return fn(b)
		})
	}
}

func (e *edit) sort(sorter *edgeSorter, total int64, streams ...edgeStream) error {
	for _, edges := range streams {
		if edges == nil {
			continue
		}
		err := edges(func(b *block) error {
			e.progress(Progress{Phase: "sorting", Done: sorter.count + int64(b.len()), Total: total})
			return sorter.add(b)
		})
		if err != nil {
			return err
		}
	}
	if sorter.count < total { // total counted a reverse for each self-loop
		e.progress(Progress{Phase: "sorting", Done: total, Total: total})
	}
	return nil
}

// addChanges writes n edges as a new set after sets. It merges the last of those into the new one if they are
// small.
func (e *edit) addChanges(r *relation, s shape, sets []edgesSpec, dst *nodeDraft, edges edgeStream, n int64) (list[edgesSpec], error) {
	if n == 0 {
		return list[edgesSpec]{Keep: int64(len(sets))}, nil
	}
	keep := keepBefore(sets, func(set edgesSpec) int64 { return set.Edges.Len }, n, mergeUpTo)
	var merged block
	err := e.old.read(func() error {
		r.eachChange(sets[keep:], s, func(b *block) { merged.append(b, 0, b.len()) })
		return nil
	})
	sorter := newEdgeSorter(s, false, e.dir, e.runWords)
	defer sorter.close()
	sorter.sorter.Reserve(n + int64(merged.len()))
	if err == nil {
		err = e.sort(sorter, n+int64(merged.len()), merged.stream(), edges)
	}
	if err != nil {
		return list[edgesSpec]{}, err
	}
	spec, err := e.chunks.change(sorter, dst.count)
	return list[edgesSpec]{Keep: int64(keep), Items: []edgesSpec{spec}}, err
}

// create stores the record as a new graph, in place of any object of that name.
func (e *edit) create(name string, replace bool) error {
	entry, err := e.record.encode()
	if err == nil && replace {
		err = e.tx.Remove(name)
	}
	if err != nil {
		return err
	}
	return e.tx.Create(name, Kind, entry)
}

// commit adds the record to the old graph's log, unless it is empty.
func (e *edit) commit(name string) error {
	if len(e.record.NodeTypes)+len(e.record.Relations) == 0 {
		return nil
	}
	record, err := e.record.encode()
	if err != nil {
		return err
	}
	fold := len(e.old.object.Log()) >= foldEvery
	for _, r := range e.record.Relations {
		fold = fold || r.Base != nil // so that the version does not hold on to the old base
	}
	if !fold {
		return e.tx.Append(name, Kind, record)
	}
	specs, err := applyLog(e.old.object) // encoding changes them, so they cannot be the shared ones
	if err == nil {
		err = specs.apply(&e.record)
	}
	if err != nil {
		return err
	}
	whole, err := specs.encode()
	if err == nil {
		err = e.tx.Append(name, Kind, record)
	}
	if err != nil {
		return err
	}
	return e.tx.Fold(name, Kind, whole)
}

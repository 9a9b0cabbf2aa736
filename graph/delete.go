package graph

import (
	"cmp"
	"context"
	"slices"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/store"
)

// DeleteOptions are the settings of DeleteEdges and DeleteEdgeIDs.
type DeleteOptions struct {
	Type EdgeType
	// IgnoreMissing skips what matches no edge. Otherwise that is store.ErrNotFound,
	// and nothing is deleted.
	IgnoreMissing bool
	// These are as in BuildOptions.
	IDs      IDs
	TimeUnit string
	TempDir  string
	Progress func(Progress)

	tuning tuning
}

// A finder returns the edges to delete.
type finder func(e *edit, r *relation) (block, error)

// DeleteEdges deletes every edge that has the ends of one of edges, and also its
// time if the source has times. It returns how many, not counting reverses, which
// go too. Nodes stay, and the other edges keep their ids. It reads only the
// columns of the given destinations, and holds the given edges in memory.
func DeleteEdges(ctx context.Context, tx *store.Tx, name string, edges Source, opts DeleteOptions) (int64, error) {
	if len(edges.feeds) == 0 {
		return 0, errNoSource
	}
	return deleteFound(ctx, tx, name, opts, func(e *edit, r *relation) (block, error) { return e.findByEnds(r, edges, opts) })
}

// DeleteEdgeIDs is DeleteEdges for edges given by id. It writes as little, but
// finding them takes one pass over the relation.
func DeleteEdgeIDs(ctx context.Context, tx *store.Tx, name string, ids []int64, opts DeleteOptions) (int64, error) {
	return deleteFound(ctx, tx, name, opts, func(e *edit, r *relation) (block, error) { return e.findByID(r, ids, opts) })
}

func deleteFound(ctx context.Context, tx *store.Tx, name string, opts DeleteOptions, find finder) (int64, error) {
	g, err := Open(tx, name)
	if err != nil {
		return 0, err
	}
	r, err := g.relation(opts.Type)
	if err != nil {
		return 0, err
	}
	e := newEdit(ctx, tx, g, opts.TempDir, opts.Progress, opts.tuning)
	if err := e.pairByName(r); err != nil {
		return 0, err
	}
	if r.Reverse {
		return 0, errMirror(g, r)
	}
	v := revision{spec: r.relationSpec, old: r, inOrder: true}
	if v.deleted, err = find(e, r); err != nil || v.deleted.len() == 0 {
		return 0, err
	}
	if err = e.revise(v); err == nil && r.paired() {
		err = e.deleteReverses(r, v.deleted)
	}
	if err == nil {
		err = e.commit(name)
	}
	if err != nil {
		return 0, err
	}
	var n int64
	for _, id := range v.deleted.id {
		if !r.Undirected || id&1 == 0 {
			n++
		}
	}
	return n, nil
}

func (e *edit) findByID(r *relation, ids []int64, opts DeleteOptions) (found block, err error) {
	if len(ids) == 0 {
		return block{}, nil
	}
	wanted := newIDSet(ids)
	seen := make([]bool, len(wanted.sorted))
	err = e.old.edgesOf(e.ctx, r)(func(b *block) error {
		for i, id := range b.id {
			if r.Undirected {
				id >>= 1
			}
			if at := wanted.find(id); at >= 0 {
				found.append(b, i, i+1)
				seen[at] = true
			}
		}
		return nil
	})
	if at := slices.Index(seen, false); err == nil && at >= 0 && !opts.IgnoreMissing {
		err = errs.New(ErrNoEdge, "%s has no %s edge with the id %d", e.old.object, r.edgeType(), wanted.sorted[at])
	}
	return found, err
}

// A target is an edge that a caller wants deleted.
type target struct {
	dst, src, time int64
	row            int64 // in the source
	seen           bool
}

func compareTargets(a, b target) int {
	return cmp.Or(cmp.Compare(a.dst, b.dst), cmp.Compare(a.src, b.src), cmp.Compare(a.time, b.time))
}

func (e *edit) findByEnds(r *relation, edges Source, opts DeleteOptions) (found block, err error) {
	g := e.old
	if edges.timed && !r.Timed {
		return block{}, invalid("the %s edges of %s have no times to match", r.edgeType(), g.object)
	}
	var ends [2]*nodeIDs
	types := [...]*nodeType{r.src, r.dst}
	for end, t := range types {
		if ends[end], err = e.newNodeIDs(t, idsOfEnd(opts.IDs, t, types[1-end]), edges.ids, 0); err != nil {
			return block{}, err
		}
		defer ends[end].close()
		ends[end].kind = cmp.Or(ends[end].kind, keyKind) // of a type without nodes
	}
	c := e.newCollector(ends[0], ends[1])
	defer c.close()
	targets, err := e.readTargets(r, c, edges, opts.TimeUnit)
	if err != nil {
		return block{}, errs.ForGo(err, fileNames(c)...)
	}
	var nodes []int64
	for _, t := range targets {
		if t.dst < r.dst.count && (len(nodes) == 0 || nodes[len(nodes)-1] != t.dst) {
			nodes = append(nodes, t.dst)
		}
	}
	rest := targets // the targets of the later columns
	var column []target
	err = g.edgesInto(e.ctx, r, slices.Chunk(nodes, scanBlock))(func(b *block) error {
		for i, dst := range b.dst {
			for len(column) == 0 || column[0].dst < dst {
				n := 1
				for n < len(rest) && rest[n].dst == rest[0].dst {
					n++
				}
				column, rest = rest[:n], rest[n:]
			}
			edge := target{dst: dst, src: b.src[i]}
			if edges.timed {
				edge.time = b.own[i]
			}
			if at, ok := slices.BinarySearchFunc(column, edge, compareTargets); ok {
				found.append(b, i, i+1)
				column[at].seen = true
			}
		}
		return nil
	})
	if err != nil || opts.IgnoreMissing {
		return found, err
	}
	return found, e.reportMissing(r, c, targets, edges.timed)
}

// readTargets reads the edges to delete, and returns them sorted and without repeats.
func (e *edit) readTargets(r *relation, c *collector, edges Source, unit string) (targets []target, err error) {
	if err = validateUnit(unit); err == nil {
		err = c.collect(edges)
	}
	if err == nil {
		err = e.old.numberRows(c)
	}
	if err == nil {
		_, err = e.old.prepareTimes(unit, []*collector{c}, nil)
	}
	if err != nil {
		return nil, err
	}
	err = c.edges(0)(func(b *block) error {
		for i, row := range b.id {
			t := target{dst: b.dst[i], src: b.src[i], row: row}
			if edges.timed {
				t.time = b.own[i]
			}
			targets = append(targets, t)
			if r.Undirected && t.src < r.src.count && t.dst < r.dst.count {
				t.src, t.dst, t.row = t.dst, t.src, maxEdges+row
				targets = append(targets, t)
			}
		}
		return nil
	})
	slices.SortFunc(targets, func(a, b target) int { return cmp.Or(compareTargets(a, b), cmp.Compare(a.row, b.row)) })
	return slices.CompactFunc(targets, func(a, b target) bool { return compareTargets(a, b) == 0 }), err
}

// reportMissing names the first of the targets that matched no edge.
func (e *edit) reportMissing(r *relation, c *collector, targets []target, timed bool) error {
	missing := slices.DeleteFunc(targets, func(t target) bool { return t.seen })
	if len(missing) == 0 {
		return nil
	}
	t := slices.MinFunc(missing, func(a, b target) int { return cmp.Compare(a.row, b.row) })
	when := ""
	if timed {
		when = " at that time"
	}
	return e.old.read(func() error {
		return errs.New(ErrNoEdge, "%s has no %s edge from %s to %s%s, which is edge %d of %s, counting from 0",
			e.old.object, r.edgeType(), c.ends[0].describe(t.src), c.ends[1].describe(t.dst), when, t.row, c.name)
	})
}

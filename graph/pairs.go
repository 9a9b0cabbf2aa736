package graph

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/engine/rng"
	"github.com/ladle/ladle/store"
)

// Two relations are a pair when one holds the reverses of the other's edges, and the manifest records that. A
// delete then changes both. The second is a mirror if it also has the same times and weights, and then an append
// changes both too.

// findOpposites links the two relations of each pair. Of the rest, it links those
// that PyG would take for each other's reverses by their names.
func (g *Graph) findOpposites() {
	for _, r := range g.relations {
		if r.Of == "" && r.Reverse {
			r.Of = strings.TrimPrefix(r.Name, "rev_")
		}
		if of := g.findRelation(EdgeType{Src: r.Dst, Name: r.Of, Dst: r.Src}); of != nil && of != r {
			r.opposite, of.opposite = of, r
		}
	}
	// The shortest name goes first, so that x takes rev_x before rev_x can take rev_rev_x.
	for _, r := range slices.SortedStableFunc(slices.Values(g.relations), func(a, b *relation) int { return len(a.Name) - len(b.Name) }) {
		if rev := g.findRelation(r.edgeType().Reversed()); rev != nil && r.opposite == nil && rev.opposite == nil {
			r.opposite, rev.opposite = rev, r
		}
	}
}

func (r *relation) paired() bool { return r.opposite != nil && (r.Of != "" || r.opposite.Of != "") }

// sharesIDs reports whether each edge has the id of its reverse in the opposite relation.
func (r *relation) sharesIDs() bool { return r.paired() && !r.OwnIDs && !r.opposite.OwnIDs }

// mirror returns the relation that gets the reverses of r's new edges, or nil.
func (r *relation) mirror() *relation {
	if r.opposite != nil && r.opposite.Reverse {
		return r.opposite
	}
	return nil
}

func errMirror(g *Graph, r *relation) error {
	if r.opposite == nil {
		return g.object.Damaged("%s is the reverse of no relation", r.edgeType())
	}
	return invalid("the %s edges of %s are the reverses of %s: change those instead, and these follow", r.edgeType(), g.object, r.opposite.edgeType())
}

// PairReverses finds the relations of a graph that have another's edges reversed, in any
// order, and keeps each two in step from now on. It reads those whose sizes match.
//
// A relation called rev_X goes with X. Under any other name it needs some edges, which
// exactly one other relation has reversed.
func PairReverses(ctx context.Context, tx *store.Tx, name string) error {
	g, err := Open(tx, name)
	if err != nil {
		return err
	}
	e := newEdit(ctx, tx, g, "", nil, tuning{})
	alike := map[relationSize][]*relation{}
	for _, r := range g.relations {
		if err := e.pairByName(r); err != nil {
			return err
		}
		if r.opposite == nil && !r.Undirected && r.count > 0 {
			alike[r.size()] = append(alike[r.size()], r)
		}
	}
	// Only relations that may have an opposite are read, and then matched by their fingerprints.
	type ends struct {
		relationSize
		hash uint64
	}
	prints, withEnds := map[*relation]fingerprints{}, map[ends][]*relation{}
	for _, r := range g.relations {
		others := alike[r.size().reversed()]
		if r.opposite != nil || r.Undirected || !slices.ContainsFunc(others, func(other *relation) bool { return other != r }) {
			continue
		}
		if prints[r], err = e.fingerprints(r); err != nil {
			return err
		}
		key := ends{r.size(), prints[r].own.ends}
		withEnds[key] = append(withEnds[key], r)
	}
	for _, r := range g.relations {
		p, read := prints[r]
		same := withEnds[ends{r.size(), p.own.ends}]
		reverses := withEnds[ends{r.size().reversed(), p.reversed.ends}]
		if read && r.opposite == nil && len(same) == 1 && len(reverses) == 1 && reverses[0] != r {
			e.pair(r, reverses[0], p.reversed, prints[reverses[0]].own)
		}
	}
	return e.commit(name)
}

// A relationSize is what two relations must have in common, crosswise, to be a pair.
type relationSize struct {
	src, dst   *nodeType
	edges, ids int64
}

func (r *relation) size() relationSize { return relationSize{r.src, r.dst, r.count, r.IDs} }

func (s relationSize) reversed() relationSize { return relationSize{s.dst, s.src, s.edges, s.ids} }

// A fingerprint has four sums of hashes of some edges: of their ends alone, with their
// times and weights, with their ids, and with both.
type fingerprint struct{ ends, values, ids, all uint64 }

type fingerprints struct{ own, reversed fingerprint }

func (f *fingerprint) add(b *block) {
	for i, id := range b.id {
		ends := rng.Root(uint64(b.dst[i])<<32 | uint64(b.src[i]))
		f.ends += ends
		f.ids += rng.Derive(ends, uint64(id))
		for salt, values := range [...][]int64{b.own, b.weight} {
			if len(values) > 0 {
				ends = rng.Derive(rng.Derive(ends, uint64(salt)), uint64(values[i]))
			}
		}
		f.values += ends
		f.all += rng.Derive(ends, uint64(id))
	}
}

func (e *edit) fingerprints(r *relation) (f fingerprints, err error) {
	err = e.old.edgesOf(e.ctx, r)(func(b *block) error {
		f.own.add(b)
		b.reverse()
		f.reversed.add(b)
		b.reverse()
		return nil
	})
	return f, err
}

// pairByName pairs r with the relation that its name makes its opposite, if that does have
// the reverses of its edges.
func (e *edit) pairByName(r *relation) error {
	rev := r.opposite
	if rev == nil || r.paired() || r.Undirected || rev.Undirected || r.size().reversed() != rev.size() {
		return nil
	}
	if len(rev.Name) < len(r.Name) {
		r, rev = rev, r
	}
	ours, err := e.fingerprints(r)
	if err != nil {
		return err
	}
	theirs, err := e.fingerprints(rev)
	if err == nil && ours.reversed.ends == theirs.own.ends {
		e.pair(r, rev, ours.reversed, theirs.own)
	}
	return err
}

// pair records that rev holds the reverses of r's edges. want is the fingerprint that rev would have as a mirror,
// and have is its actual one. The edit's own graph sees the pair at once.
func (e *edit) pair(r, rev *relation, want, have fingerprint) {
	r.opposite, rev.opposite = rev, r
	rev.Of = r.Name
	rev.Reverse = want.values == have.values && r.Timed == rev.Timed && r.Weighted == rev.Weighted
	rev.OwnIDs = want.ids != have.ids || rev.Reverse && want.all != have.all
	e.recordFlags(rev)
}

// unpair makes two relations independent again.
func (e *edit) unpair(r *relation) {
	if !r.paired() {
		return
	}
	for _, one := range [...]*relation{r, r.opposite} {
		one.Of = ""
		one.Reverse = false
		one.OwnIDs = false
		e.recordFlags(one)
	}
}

// recordFlags records the names and flags of a relation as they are now, and keeps its edges.
func (e *edit) recordFlags(r *relation) {
	spec := r.relationSpec
	spec.Base = nil
	spec.Added = list[edgesSpec]{Keep: int64(len(r.Added.Items))}
	spec.Deleted = list[edgesSpec]{Keep: int64(len(r.Deleted.Items))}
	e.record.Relations = append(e.record.Relations, spec)
}

// mirrored turns the appending of some edges into that of their reverses, which have the type t.
func (v revision) mirrored(t EdgeType) revision {
	v.spec.Of, v.spec.Reverse = v.spec.Name, true
	v.spec.Src = t.Src
	v.spec.Name = t.Name
	v.spec.Dst = t.Dst
	v.added = v.added.reversed()
	if v.old != nil {
		v.old = v.old.mirror()
	}
	v.spec.OwnIDs = v.old != nil && v.old.OwnIDs
	return v
}

// deleteReverses deletes from the opposite relation what has just been deleted from r.
func (e *edit) deleteReverses(r *relation, deleted block) (err error) {
	rev := r.opposite
	deleted.reverse()
	if !rev.Reverse || rev.OwnIDs {
		if deleted, err = e.findMatching(rev, deleted); err != nil {
			return err
		}
	}
	return e.revise(revision{spec: rev.relationSpec, old: rev, inOrder: true, deleted: deleted})
}

// findMatching returns one edge of r for each of others. It has the same ends, and in a mirror also the same time
// and weight. Among parallel edges, one with the same id is preferred.
func (e *edit) findMatching(r *relation, others block) (found block, err error) {
	keyOf := func(b *block, i int) (key [4]int64) {
		key[0], key[1] = b.src[i], b.dst[i]
		if r.Reverse && r.Timed {
			key[2] = b.own[i]
		}
		if r.Reverse && r.Weighted {
			key[3] = b.weight[i]
		}
		return key
	}
	wanted, keyOfID := map[[4]int64]int{}, map[int64][4]int64{}
	for i, id := range others.id {
		wanted[keyOf(&others, i)]++
		keyOfID[id] = keyOf(&others, i)
	}
	var candidates block
	columns := slices.Compact(slices.Sorted(slices.Values(others.dst)))
	err = e.old.edgesInto(e.ctx, r, slices.Chunk(columns, scanBlock))(func(b *block) error {
		for i := range b.id {
			if wanted[keyOf(b, i)] > 0 {
				candidates.append(b, i, i+1)
			}
		}
		return nil
	})
	taken := make([]bool, candidates.len())
	for _, needsID := range [...]bool{true, false} {
		for i, id := range candidates.id {
			key := keyOf(&candidates, i)
			theirs, known := keyOfID[id]
			if !taken[i] && wanted[key] > 0 && (!needsID || known && theirs == key) {
				taken[i] = true
				wanted[key]--
			}
		}
	}
	candidates.keep(taken)
	if candidates.len() != others.len() {
		err = cmp.Or(err, e.old.object.Damaged("%s lacks the reverses of some %s edges", r.edgeType(), r.opposite.edgeType()))
	}
	return candidates, err
}

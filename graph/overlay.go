package graph

import "slices"

// maxChanges bounds the edges that a relation holds outside its base, and so the
// memory of its overlay.
const maxChanges = 1 << 23

// An overlay is a relation's changes since its base was written, in memory. It is a stack of layers, each built from
// some sets of changes. Layers never change, so a version takes those of another that it has the sets of, and builds
// only the rest. The layers shrink quickly towards the top, so there are few.
type overlay struct {
	spec   *relationSpec
	layers []*layer // the oldest first
}

// An extent counts the leading sets of a relation's added and deleted edges.
type extent struct{ added, deleted int }

// A tier is a rule for building one layer. An append merges the last small sets, which outdates any layer that has
// them, so the sets go into separate layers by how soon that can happen.
type tier struct {
	// tail leaves out the last sets, as long as they have fewer edges than this together.
	tail int64
	// growth has the new layer absorb the one below it, unless that is more than this many times as large.
	growth int64
}

// tiers has a layer for the sets that no append can merge, one for those that are merged now and then, and one for
// the last few edges.
var tiers = []tier{{tail: mergeUpTo, growth: 8}, {tail: 256, growth: 8}, {tail: 0, growth: 512}}

// buildOverlay reads the map.
func (r *relation) buildOverlay() *overlay {
	return r.shared.overlays.of(r.edgeType()).derive(r.object.Seq(), func(offered []*overlay) *overlay {
		var layers []*layer
		for _, other := range offered {
			if usable := r.usableLayers(other); r.edgesIn(topOf(usable).upTo) > r.edgesIn(topOf(layers).upTo) {
				layers = usable
			}
		}
		for _, t := range r.tiers {
			layers = r.addLayer(layers, t)
		}
		return &overlay{spec: new(r.relationSpec), layers: layers}
	})
}

// dropOverlay frees the overlay of an earlier version, for a relation that has no changes.
func (r *relation) dropOverlay() {
	r.shared.overlays.of(r.edgeType()).derive(r.object.Seq(), func([]*overlay) *overlay { return nil })
}

// usableLayers returns the layers of another version's overlay that hold for this one too.
func (r *relation) usableLayers(other *overlay) []*layer {
	if !r.sameBase(other.spec) {
		return nil
	}
	added := commonPrefix(r.Added.Items, other.spec.Added.Items, (*edgesSpec).equal)
	deleted := commonPrefix(r.Deleted.Items, other.spec.Deleted.Items, (*edgesSpec).equal)
	n := countLeading(len(other.layers), func(i int) bool {
		upTo := other.layers[i].upTo
		return upTo.added <= added && upTo.deleted <= deleted
	})
	return other.layers[:n]
}

// addLayer returns layers with a new one on top, if the tier has sets that they lack. It does not change layers.
func (r *relation) addLayer(layers []*layer, t tier) []*layer {
	had := topOf(layers).upTo
	upTo := extent{
		added:   max(had.added, setsBeforeTail(r.Added.Items, t.tail)),
		deleted: max(had.deleted, setsBeforeTail(r.Deleted.Items, t.tail)),
	}
	if upTo == had {
		return layers
	}
	for len(layers) > 0 {
		top, lower := topOf(layers), layers[:len(layers)-1]
		size := r.edgesIn(top.upTo) - r.edgesIn(topOf(lower).upTo)
		if top.tail > t.tail || size > t.growth*(r.edgesIn(upTo)-r.edgesIn(top.upTo)) {
			break
		}
		layers = lower
	}
	top := r.buildLayer(layers, upTo)
	top.tail = t.tail
	return append(slices.Clip(layers), top)
}

// topOf returns the last layer, or an empty one.
func topOf(layers []*layer) *layer {
	if len(layers) == 0 {
		return &noLayer
	}
	return layers[len(layers)-1]
}

var noLayer layer

// setsBeforeTail counts the sets that have at least tail edges together with those after them.
func setsBeforeTail(sets []edgesSpec, tail int64) int {
	n := len(sets)
	for ; n > 0 && sets[n-1].Edges.Len < tail; n-- {
		tail -= sets[n-1].Edges.Len
	}
	return n
}

func (r *relation) edgesIn(e extent) int64 {
	return countEdges(r.Added.Items[:e.added]) + countEdges(r.Deleted.Items[:e.deleted])
}

func countEdges(sets []edgesSpec) (n int64) {
	for i := range sets {
		n += sets[i].Edges.Len
	}
	return n
}

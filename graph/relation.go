package graph

import (
	"math"

	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/store"
)

// A relation is the edges of one type, readable in place.
//
// Every edge has a position. The base's edges have their index in its arrays. The edges appended since the base was
// written follow, from addedAt on.
type relation struct {
	relationSpec
	shape
	place    int // among the graph's
	src, dst *nodeType
	opposite *relation // the one that holds its reverses, if any does
	count    int64     // of live edges

	// These have the values of their names, unless a test has changed them.
	hubDegree int64
	tiers     []tier

	object    *store.Object
	shared    *shared
	base      edgeSet
	changes   int64 // how many edges Added and Deleted hold
	addedAt   int64
	overlay   lazy[*overlay]
	edgeOrder lazy[*edgeOrder]
}

// tombstoneShape is the shape of a deleted edge, which keeps only what is needed to find it in its column.
func (s shape) tombstoneShape() shape { return shape{nodeTimed: s.timed()} }

func (o *arrayOpener) openRelation(spec relationSpec, place int, src, dst *nodeType) *relation {
	r := &relation{relationSpec: spec, place: place, src: src, dst: dst, hubDegree: hubDegree, tiers: tiers, object: o.object, shared: o.shared}
	r.shape = shape{edgeTimed: spec.Timed, nodeTimed: src.Timed, weighted: spec.Weighted}
	if !o.expect(spec.Base != nil && spec.IDs >= 0 && spec.IDs <= maxEdges && (!spec.Undirected || src == dst), "relations") {
		return r
	}
	r.base = o.openBase(spec.Base, r.shape)
	added, deleted := o.countChanges(spec.Added.Items), o.countChanges(spec.Deleted.Items)
	r.count = spec.Base.Edges.Len + added - deleted
	r.changes = added + deleted
	r.addedAt = positionsFor(spec.Base.Edges.Len)
	o.expect(o.err == nil && r.count >= 0 && r.changes <= maxChanges && r.baseNodes() >= 0 && r.baseNodes() <= dst.count, "edges")
	if r.changes == 0 {
		r.dropOverlay()
	}
	return r
}

// baseNodes is how many destinations there were when the base was written.
func (r *relation) baseNodes() int64 { return r.base.columns.Len() - 1 }

// decodeIDs turns stored ids into edge ids.
func (r *relation) decodeIDs(ids []int64) {
	if r.Undirected {
		for i := range ids {
			ids[i] >>= 1
		}
	}
}

// A reader reads the edges of a relation by position. It reads the map, so it must be used within Graph.read.
type reader struct {
	*relation
	layers []*layer // none if there are no changes
}

func (r *relation) reader() reader {
	if r.changes == 0 {
		return reader{relation: r}
	}
	return reader{r, r.overlay.get(r.buildOverlay).layers}
}

// layerAt returns the layer that has a position from addedAt on.
func (r reader) layerAt(pos int64) *layer {
	i := 0
	for pos >= r.layers[i].end { // the first is the largest
		i++
	}
	return r.layers[i]
}

// addedEdge returns the block that has a position from addedAt on, and its place there.
func (r reader) addedEdge(pos int64) (added *block, at int64) {
	y := r.layerAt(pos)
	return &y.added, pos - y.first
}

// gather reads the sources and stored ids of edges. Either output may be pos.
func (r reader) gather(pos, src, ids []int64) {
	edges := r.base.edges
	if edges.TryGather(pos, edges.fields[0], edges.fields[1], src, ids) {
		return
	}

	const step = 512
	var places [step]uint16
	var skipped [step]int64
	for first := 0; first < len(pos); first += step {
		end := min(first+step, len(pos))

		// List the edges that were skipped. They were appended, or are on pages that are new to the process. Most
		// groups of eight have none, and within the others there is no branch.
		n := 0
		for at := first; at < end; at += 8 {
			group := ids[at:min(at+8, end)]
			if g := group; len(g) == 8 && (g[0]|g[1]|g[2]|g[3]|g[4]|g[5]|g[6]|g[7])&mapped.Skipped == 0 {
				continue
			}
			for i, id := range group {
				places[n%step] = uint16(at - first + i)
				skipped[n%step] = id&^mapped.Skipped - r.addedAt
				n += int(uint64(id&mapped.Skipped) >> 63)
			}
		}

		// Read them. Most of those that were appended are in the first layer.
		if len(r.layers) > 0 {
			r.layers[0].prefetch(skipped[:n])
		}
		for k, at := range skipped[:n] {
			i := first + int(places[k])
			ids[i] = r.addedAt + at
			if at < 0 {
				edges.Gather(ids[i:i+1], edges.fields[0], edges.fields[1], src[i:], ids[i:])
				continue
			}
			added, at := r.addedEdge(ids[i])
			src[i] = added.src[at]
			ids[i] = added.id[at]
		}
	}
}

// gatherValues reads the edges' own times and their weights into out, from place at on.
func (r reader) gatherValues(pos []int64, want values, out *EdgeSet, at int) {
	if want.time {
		r.gatherTimes(pos, out.Time[at:])
	}
	var bits [2 * stepEdges]int64
	for first := 0; want.weight && first < len(pos); first += len(bits) {
		some := pos[first:min(first+len(bits), len(pos))]
		for i := 0; i < len(some); i++ {
			i += r.base.weights.gatherWithin(some[i:], bits[i:])
			if i < len(some) {
				added, at := r.addedEdge(some[i])
				bits[i] = added.weight[at]
			}
		}
		for i := range some {
			out.Weight[at+first+i] = math.Float32frombits(uint32(bits[i]))
		}
	}
}

func (r reader) gatherTimes(pos, times []int64) {
	for i := 0; i < len(pos); i++ {
		for end := i + r.base.own.gatherWithin(pos[i:], times[i:]); i < end; i++ {
			times[i] = r.base.own.decode(times[i])
		}
		if i < len(pos) {
			added, at := r.addedEdge(pos[i])
			times[i] = added.own[at]
		}
	}
}

// prefetchValues starts loading what gatherValues will read.
func (r reader) prefetchValues(pos []int64, want values) {
	if want.time {
		r.base.own.Prefetch(pos)
	}
	if want.weight {
		r.base.weights.Prefetch(pos)
	}
}

// scanSources reads the sources of consecutive edges.
func (r reader) scanSources(first int64, src []int64) {
	if first < r.addedAt {
		r.base.edges.Scan(uint64(first), r.base.edges.fields[0], src)
	} else {
		added, at := r.addedEdge(first)
		copy(src, added.src[at:])
	}
}

// scanWeights reads the weights of consecutive edges, as float32 bits.
func (r reader) scanWeights(first int64, weights []int64) {
	if first < r.addedAt {
		r.base.weights.Scan(uint64(first), r.base.weights.fields[0], weights)
	} else {
		added, at := r.addedEdge(first)
		copy(weights, added.weight[at:])
	}
}

// checkpoint is the sum of the weights before position i*sumEvery, among those
// of the base or among those of one layer.
func (r reader) checkpoint(i int64) (sum wide) {
	if i*sumEvery >= r.addedAt {
		y := r.layerAt(i * sumEvery)
		return y.sums[i-y.first/sumEvery]
	}
	for word, f := range r.base.sums.fields {
		sum[word] = r.base.sums.Get(uint64(i), f)
	}
	return sum
}

// appendTo appends consecutive edges to b, without their destinations.
func (r reader) appendTo(b *block, first, n int64) {
	if first < r.addedAt {
		r.base.appendTo(b, first, n)
	} else {
		added, at := r.addedEdge(first)
		b.append(added, int(at), int(at+n))
	}
}

var errBadSource = mapped.Inconsistent("an edge has an end that is not a node")

func checkEnds(nodes []int64, t *nodeType) {
	for _, node := range nodes {
		if uint64(node) >= uint64(t.count) {
			mapped.Fail(errBadSource)
		}
	}
}

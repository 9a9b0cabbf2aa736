package graph

import (
	"context"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/engine/rng"
)

// Check reads the whole graph and verifies that its arrays agree with each
// other. What it finds is store.ErrDamaged.
func (g *Graph) Check(ctx context.Context) error {
	if err := g.rebuildIndexes(); err != nil {
		return err
	}
	for _, t := range g.nodeTypes {
		if err := g.checkKeys(ctx, t); err != nil {
			return err
		}
		if err := g.checkNodeTimes(ctx, t); err != nil {
			return err
		}
	}
	for _, r := range g.relations {
		if err := g.checkEdges(ctx, r); err != nil {
			return err
		}
		if err := g.checkSums(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

// rebuildIndexes lets a salvage recompute the arrays that are derived from others: the indexes of keys and the sums
// of weights.
func (g *Graph) rebuildIndexes() error {
	for _, t := range g.nodeTypes {
		for i := 0; t.keyed() && i < len(t.parts); i++ {
			spec := &t.Parts.Items[i].Keys.Index
			if err := g.object.Rebuild(spec.chunks, func() []byte { return t.parts[i].keys.computeIndex(spec) }); err != nil {
				return err
			}
		}
	}
	for _, r := range g.relations {
		if r.weighted {
			if err := g.object.Rebuild(r.Base.Sums.chunks, r.computeSums); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *keyTable) computeIndex(spec *arraySpec) (data []byte) {
	var key []byte
	order := make([]uint64, spec.Len)
	for place := range spec.Len {
		key = t.append(key[:0], place)
		order[place] = hashKey(key)<<32 | uint64(place)
	}
	slices.Sort(order)
	for _, entry := range order {
		data = spec.appendRecord(data, entry>>32, entry&math.MaxUint32)
	}
	return data
}

func (r *relation) computeSums() []byte {
	var builder sumBuilder
	var weights []int64
	data := r.Base.Sums.appendRecord(nil, builder.total[:]...)
	for first, n := int64(0), r.base.edges.Len(); first < n; first += scanBlock {
		weights = r.base.weights.appendTo(weights[:0], 0, first, min(scanBlock, n-first))
		for _, sum := range builder.add(nil, weights) {
			data = r.Base.Sums.appendRecord(data, sum[:]...)
		}
	}
	return data
}

func (a *arraySpec) appendRecord(dst []byte, fields ...uint64) []byte {
	for i, v := range fields {
		dst = binary.LittleEndian.AppendUint64(dst, v)[:len(dst)+int(a.Widths[i])]
	}
	return dst
}

func (g *Graph) checkKeys(ctx context.Context, t *nodeType) error {
	if !t.keyed() {
		return nil
	}
	var key []byte
	for nodes := range allNodes(t) {
		err := g.read(func() error {
			for _, node := range nodes {
				key = t.appendKey(key[:0], node)
				if t.find(key) != node {
					inconsistent("its index of keys does not lead to every node")
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// digestTimes sums a hash of the times of the nodes from first on.
func digestTimes(first int64, times []int64) (sum uint64) {
	for i, time := range times {
		sum += rng.Derive(rng.Mix(uint64(time)), uint64(first)+uint64(i))
	}
	return sum
}

func (g *Graph) checkNodeTimes(ctx context.Context, t *nodeType) error {
	var times []int64
	for i := 0; t.Timed && i < len(t.parts); i++ {
		part, spec := &t.parts[i], t.Parts.Items[i]
		var digest uint64
		for at := int64(0); at < spec.Count; at += scanBlock {
			err := g.read(func() error {
				times = part.times.appendTo(times[:0], at, min(scanBlock, spec.Count-at))
				return ctx.Err()
			})
			if err != nil {
				return err
			}
			digest += digestTimes(part.first+at, times)
		}
		if digest != spec.Digest {
			return g.object.Damaged("the times of its %ss are not those that were written", t.noun())
		}
	}
	return nil
}

// checkEdges verifies the order of each column, the times that it is ordered by,
// and that the edges are those that were written.
func (g *Graph) checkEdges(ctx context.Context, r *relation) error {
	var (
		digest  uint64
		count   int64
		last    order
		lastDst = int64(-1)
		stored  []int64
	)
	err := g.edgesOf(ctx, r)(func(b *block) error {
		digest, count = digest+b.digest(), count+int64(b.len())
		for i, dst := range b.dst {
			if dst == lastDst && !last.before(b.order(i)) {
				return g.object.Damaged("the %s edges of node %d are out of order", r.edgeType(), dst)
			}
			lastDst, last = dst, b.order(i)
		}
		if !r.nodeTimed {
			return nil
		}
		stored = append(stored[:0], b.time...)
		return g.read(func() error {
			b.setTimes(r.src.time)
			if !slices.Equal(stored, b.time) {
				inconsistent("the times of its edges do not match those of their sources")
			}
			return nil
		})
	})
	if err == nil && (digest != r.Digest || count != r.count) {
		return g.object.Damaged("its %s edges are not those that were written", r.edgeType())
	}
	return err
}

func (g *Graph) checkSums(ctx context.Context, r *relation) error {
	if !r.weighted {
		return nil
	}
	var builder sumBuilder
	var weights []int64
	edges := reader{relation: r}
	next := int64(0)
	due := []wide{{}}
	for first, n := int64(0), r.base.edges.Len(); first < n; first += scanBlock {
		err := g.read(func() error {
			weights = r.base.weights.appendTo(weights[:0], 0, first, min(scanBlock, n-first))
			for _, sum := range builder.add(due, weights) {
				if edges.checkpoint(next) != sum {
					inconsistent("the sums of its weights are wrong")
				}
				next++
			}
			due = nil
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

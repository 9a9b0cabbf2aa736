package graph

import (
	"math"
	"slices"
)

// write stores the new nodes as one part, merged with the small parts before it.
func (d *nodeDraft) write(g *Graph, c *chunkWriter) (_ nodeTypeSpec, err error) {
	old := d.old
	keep := 0
	if !d.gainsTimes() {
		keep = keepBefore(old.Parts.Items, func(p nodePartSpec) int64 { return p.Count }, d.count-old.count, math.MaxInt64)
	}
	spec := nodeTypeSpec{Name: old.Name, IDs: d.kind, Timed: d.timed(), Parts: list[nodePartSpec]{Keep: int64(keep)}}
	first := old.count
	if keep < len(old.parts) {
		first = old.parts[keep].first
	}
	if first == d.count {
		return spec, nil
	}
	c.reusable.offerNodes(old.Name, keep)
	part := nodePartSpec{Count: d.count - first}
	if d.kind != indexKind {
		part.Keys, err = c.keys(d.dir, part.Count, func(fn func([]byte)) error { return d.eachKey(g, first, fn) })
	}
	if err == nil && d.timed() {
		err = d.writeTimes(g, c, first, &part)
	}
	if err != nil {
		return spec, err
	}
	spec.Parts.Items = []nodePartSpec{part}
	return spec, c.err
}

// eachKey passes the keys of the nodes from first on to fn.
func (d *nodeDraft) eachKey(g *Graph, first int64, fn func(key []byte)) error {
	const step = 1 << 10
	var keys [step][]byte
	for ; first < d.old.count; first += step {
		some := keys[:min(step, d.old.count-first)]
		err := g.read(func() error {
			for i := range some {
				some[i] = d.old.appendKey(some[i][:0], first+int64(i))
			}
			return d.ctx.Err()
		})
		if err != nil {
			return err
		}
		for _, key := range some {
			fn(key)
		}
	}
	if d.givenKeys != nil {
		return d.givenKeys(fn)
	}
	for key := range d.newKeys() {
		fn(key)
	}
	return d.ctx.Err()
}

func (d *nodeDraft) writeTimes(g *Graph, c *chunkWriter, first int64, part *nodePartSpec) error {
	var span timeRange
	if err := d.eachTimes(g, first, span.add); err != nil {
		return err
	}
	w, node := c.times(part.Count, span), first
	err := d.eachTimes(g, first, func(times []int64) {
		w.addAll(times)
		part.Digest += digestTimes(node, times)
		node += int64(len(times))
	})
	part.Times = w.finish()
	return err
}

// eachTimes passes the times of the nodes from first on to fn, in blocks.
func (d *nodeDraft) eachTimes(g *Graph, first int64, fn func(times []int64)) error {
	var times []int64
	for ; first < d.timesFrom; first += scanBlock {
		times = resize(times[:0], int(min(scanBlock, d.timesFrom-first)))
		err := g.read(func() error {
			for i := range times {
				times[i] = d.old.time(first + int64(i))
			}
			return d.ctx.Err()
		})
		if err != nil {
			return err
		}
		fn(times)
	}
	for some := range slices.Chunk(d.times, scanBlock) {
		fn(some)
		d.timeArray.Used(len(some))
	}
	return nil
}

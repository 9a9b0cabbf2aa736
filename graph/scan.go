package graph

import (
	"context"

	"github.com/ladle/ladle/internal/mapped"
)

const scanBlock = 1 << 14

// eachDegrees passes the degrees of all nodes to fn, in order and in blocks. fn
// runs outside the guard, so Close does not wait for it.
func (g *Graph) eachDegrees(ctx context.Context, fn func(first int64, degrees []int64) error) error {
	r := &g.edges
	buf := make([]int64, min(scanBlock, g.nodes.count)+1)
	for first := int64(0); first == 0 || first < g.nodes.count; first += scanBlock {
		n := min(scanBlock, g.nodes.count-first)
		err := g.object.Read(func() error {
			r.columns.Scan(uint64(first), r.start(), buf[:n+1])
			sound := (first > 0 || buf[0] == 0) && (first+n < g.nodes.count || buf[n] == r.edges.Len()) && buf[n] <= r.edges.Len()
			for i := range n {
				sound = sound && buf[i] >= 0 && buf[i+1] >= buf[i]
				buf[i] = buf[i+1] - buf[i]
			}
			if !sound {
				return mapped.Inconsistent("its columns are out of order")
			}
			return ctx.Err()
		})
		if err == nil {
			err = fn(first, buf[:n])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachEdges passes all edges to fn as they are stored, in blocks.
func (g *Graph) eachEdges(ctx context.Context, fn func(src, dst, storedID []int64) error) error {
	r := &g.edges
	size := min(scanBlock, r.edges.Len())
	src, dst, ids := make([]int64, size), make([]int64, 0, size), make([]int64, size)
	var at uint64
	flush := func() error {
		n := len(dst)
		err := g.object.Read(func() error {
			r.edges.Scan(at, r.source(), src[:n])
			r.edges.Scan(at, r.id(), ids[:n])
			for _, node := range src[:n] {
				if uint64(node) >= uint64(g.nodes.count) {
					return mapped.Inconsistent("an edge has a source that is not a node")
				}
			}
			return ctx.Err()
		})
		if err == nil {
			err = fn(src[:n], dst, ids[:n])
		}
		at, dst = at+uint64(n), dst[:0]
		return err
	}
	err := g.eachDegrees(ctx, func(first int64, degrees []int64) error {
		for i, degree := range degrees {
			for range degree {
				if dst = append(dst, first+int64(i)); len(dst) == cap(dst) {
					if err := flush(); err != nil {
						return err
					}
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

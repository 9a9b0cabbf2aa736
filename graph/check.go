package graph

import (
	"context"

	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/internal/rng"
)

// Check reads the whole graph and verifies that its arrays agree with each
// other. What it finds is store.ErrDamaged.
func (g *Graph) Check(ctx context.Context) error {
	if err := g.checkEdges(ctx); err != nil || !g.Keyed() {
		return err
	}
	var key []byte
	for first := int64(0); first < g.nodes.count; first += scanBlock {
		err := g.object.Read(func() error {
			for node := first; node < min(first+scanBlock, g.nodes.count); node++ {
				if key = g.nodes.keys.append(key[:0], uint64(node)); g.nodes.keys.find(key) != node {
					return mapped.Inconsistent("its index of keys does not lead to every node")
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

// checkEdges verifies the order of each column, that each id occurs once and
// that each reverse matches its edge. The last two compare sums of hashes, which
// needs no memory.
func (g *Graph) checkEdges(ctx context.Context) error {
	var ids, pairs uint64
	lastDst, lastID := int64(-1), int64(0)
	err := g.eachEdges(ctx, func(src, dst, stored []int64) error {
		for i, id := range stored {
			if dst[i] == lastDst && id <= lastID {
				return g.object.Damaged("the edges of node %d are out of order", dst[i])
			}
			lastDst, lastID = dst[i], id
			s, d := uint64(src[i]), uint64(dst[i])
			switch {
			case !g.edges.undirected:
				ids += rng.Derive(0, uint64(id))
			case id&1 == 1:
				pairs -= rng.Derive(rng.Mix(d<<32|s), uint64(id>>1))
			default:
				ids += rng.Derive(0, uint64(id>>1))
				if s != d {
					pairs += rng.Derive(rng.Mix(s<<32|d), uint64(id>>1))
				}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for id := range uint64(g.edges.ids) {
		ids -= rng.Derive(0, id)
	}
	if ids != 0 || pairs != 0 {
		return g.object.Damaged("its edge ids are not each used once")
	}
	return nil
}

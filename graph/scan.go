package graph

import (
	"context"
	"iter"
)

const scanBlock = 1 << 14

// allNodes yields the nodes of a type, in blocks.
func allNodes(t *nodeType) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		var nodes []int64
		for first := int64(0); first < t.count; first += scanBlock {
			nodes = resize(nodes[:0], int(min(scanBlock, t.count-first)))
			for i := range nodes {
				nodes[i] = first + int64(i)
			}
			if !yield(nodes) {
				return
			}
		}
	}
}

// eachColumns finds the columns of each block of nodes. fn runs outside the guard
// of the map, so Close does not wait for it.
func (g *Graph) eachColumns(ctx context.Context, r *relation, blocks iter.Seq[[]int64], fn func([]int64, *columns) error) error {
	var c columns
	for nodes := range blocks {
		err := g.read(func() error {
			c.find(r, nodes, nil, nil)
			return ctx.Err()
		})
		if err == nil {
			err = fn(nodes, &c)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// edgesOf streams a relation's live edges, in column order.
func (g *Graph) edgesOf(ctx context.Context, r *relation) edgeStream {
	return g.edgesInto(ctx, r, allNodes(r.dst))
}

// edgesInto streams the live edges that point to some nodes, column by column.
func (g *Graph) edgesInto(ctx context.Context, r *relation, blocks iter.Seq[[]int64]) edgeStream {
	return func(fn func(*block) error) error {
		s := scanner{ctx: ctx, g: g, r: r, fn: fn}
		var spare [2]run
		err := g.eachColumns(ctx, r, blocks, func(nodes []int64, c *columns) error {
			for i, node := range nodes {
				l, lo, hi := c.layout(i, &spare)
				for pos, n := range l.spans(lo, hi) {
					if err := s.add(node, pos, n); err != nil {
						return err
					}
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		return s.flush()
	}
}

// A scanner gathers stretches of edges until they fill a block.
type scanner struct {
	ctx     context.Context
	g       *Graph
	r       *relation
	fn      func(*block) error
	pending []stretch
	block   block
}

type stretch struct{ pos, n int64 }

func (s *scanner) add(dst, pos, n int64) error {
	for n > 0 {
		had := len(s.block.dst)
		step := min(n, int64(scanBlock-had))
		if last := len(s.pending) - 1; last >= 0 && s.pending[last].pos+s.pending[last].n == pos {
			s.pending[last].n += step
		} else {
			s.pending = append(s.pending, stretch{pos, step})
		}
		s.block.dst = extend(s.block.dst, int(step))
		fill(s.block.dst[had:], dst)
		pos, n = pos+step, n-step
		if len(s.block.dst) == scanBlock {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *scanner) flush() error {
	if len(s.pending) == 0 {
		return nil
	}
	err := s.g.read(func() error {
		edges := s.r.reader()
		for _, p := range s.pending {
			edges.appendTo(&s.block, p.pos, p.n)
		}
		checkEnds(s.block.src, s.r.src)
		return s.ctx.Err()
	})
	if err == nil {
		err = s.fn(&s.block)
	}
	s.block.reset()
	s.pending = s.pending[:0]
	return err
}

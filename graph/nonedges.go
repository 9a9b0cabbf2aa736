package graph

import (
	"cmp"
	"slices"
	"sort"
)

// drawFromNonEdges draws the pending negatives without rejection, from a list of the pairs that are taken. It is
// reached only when nearly all pairs are taken, and reads each column once.
//
// The possible pairs of a negative form a grid. A row is a rank in the pool of sources, or a triplet's one source.
// A column is a rank in the pool of destinations.
func (ns *negativeSampler) drawFromNonEdges() error {
	type grid struct{ firstRow, rows, columns uint64 }
	gridOf := func(p negative) grid {
		size := ns.sizes[p.at%ns.links]
		if ns.triplet {
			return grid{uint64(ns.src[p.at]), 1, uint64(size[1])}
		}
		return grid{0, uint64(size[0]), uint64(size[1])}
	}
	slices.SortFunc(ns.pending, func(a, b negative) int {
		x, y := gridOf(a), gridOf(b)
		return cmp.Or(cmp.Compare(x.firstRow, y.firstRow), cmp.Compare(x.rows, y.rows), cmp.Compare(x.columns, y.columns), a.at-b.at)
	})
	taken, err := ns.takenPairs()
	if err != nil {
		return err
	}
	var current grid
	var cells []uint64 // the taken cells of the current grid, ascending
	for _, p := range ns.pending {
		if g := gridOf(p); g != current {
			current, cells = g, cells[:0]
			first, _ := slices.BinarySearch(taken, g.firstRow<<32)
			for _, pair := range taken[first:] {
				row, column := pair>>32-g.firstRow, uint64(uint32(pair))
				if row >= g.rows {
					break
				}
				if column < g.columns {
					cells = append(cells, row*g.columns+column)
				}
			}
			if err := ns.s.ctx.Err(); err != nil {
				return err
			}
		}
		free := current.rows*current.columns - uint64(len(cells))
		if free == 0 {
			return ns.errNoNegative(p)
		}
		_, cell := p.stream.Below(free)
		cell += uint64(sort.Search(len(cells), func(i int) bool { return cells[i]-uint64(i) > cell }))
		ns.src[p.at] = ns.pools[0].node(int64(current.firstRow + cell/current.columns))
		ns.dst[p.at] = ns.pools[1].node(int64(cell % current.columns))
	}
	return nil
}

// takenPairs lists the edges and links in any pending negative's grid, as sorted
// row<<32|column.
func (ns *negativeSampler) takenPairs() (taken []uint64, err error) {
	var largest [2]int64
	var sources []int64
	for _, p := range ns.pending {
		size := ns.sizes[p.at%ns.links]
		largest = [2]int64{max(largest[0], size[0]), max(largest[1], size[1])}
		sources = append(sources, ns.src[p.at])
	}
	wanted := newIDSet(sources)
	add := func(src, column int64) {
		if row := ns.pools[0].rank(src); row < largest[0] && (!ns.triplet || wanted.find(src) >= 0) {
			taken = append(taken, uint64(row)<<32|uint64(column))
		}
	}
	for _, link := range ns.given {
		add(int64(uint32(link)), ns.pools[1].rank(int64(link>>32)))
	}
	c := &ns.s.columns
	var spare [2]run
	for first := int64(0); first < largest[1]; first += scanBlock {
		ns.nodes = resize(ns.nodes[:0], int(min(scanBlock, largest[1]-first)))
		for i := range ns.nodes {
			ns.nodes[i] = ns.pools[1].node(first + int64(i))
		}
		c.find(ns.r, ns.nodes, nil, nil)
		for i := range ns.nodes {
			l, _, _ := c.layout(i, &spare)
			c.eachSource(l, func(_ int64, sources []int64) {
				checkEnds(sources, ns.r.src)
				for _, src := range sources {
					add(src, first+int64(i))
				}
			})
		}
		if err := ns.s.ctx.Err(); err != nil {
			return nil, err
		}
	}
	slices.Sort(taken)
	return slices.Compact(taken), nil
}

func (ns *negativeSampler) errNoNegative(p negative) error {
	who, when := "every "+ns.r.src.noun(), ""
	if ns.triplet {
		who = ns.r.src.describe(ns.src[p.at])
	}
	if ns.pools[0].order != nil || ns.pools[1].order != nil {
		when = " that exists by its time"
	}
	return invalid("no true negative can be drawn for link %d: in %s, %s is linked to every %s%s", p.at%ns.links, ns.r.edgeType(), who, ns.r.dst.noun(), when)
}

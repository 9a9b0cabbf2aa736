package graph

import (
	"cmp"
	"slices"
	"sort"
)

// drawExactly draws the pending negatives from lists of the pairs that are taken.
// It is reached only where nearly all pairs are, and reads each column once.
//
// The pairs that a negative may be form a grid. A row is a rank in the pool of
// sources, which for a triplet is its one source, and a column is a rank in the
// pool of destinations.
func (k *linker) drawExactly() error {
	type grid struct{ firstRow, rows, columns uint64 }
	gridOf := func(p negative) grid {
		size := k.sizes[p.at%k.links]
		if k.triplet {
			return grid{uint64(k.src[p.at]), 1, uint64(size[1])}
		}
		return grid{0, uint64(size[0]), uint64(size[1])}
	}
	slices.SortFunc(k.pending, func(a, b negative) int {
		x, y := gridOf(a), gridOf(b)
		return cmp.Or(cmp.Compare(x.firstRow, y.firstRow), cmp.Compare(x.rows, y.rows), cmp.Compare(x.columns, y.columns), a.at-b.at)
	})
	taken, err := k.takenPairs()
	if err != nil {
		return err
	}
	var current grid
	var cells []uint64 // the taken ones of current, ascending
	for _, p := range k.pending {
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
			if err := k.s.ctx.Err(); err != nil {
				return err
			}
		}
		free := current.rows*current.columns - uint64(len(cells))
		if free == 0 {
			return k.errNoNegative(p)
		}
		_, cell := p.stream.Below(free)
		cell += uint64(sort.Search(len(cells), func(i int) bool { return cells[i]-uint64(i) > cell }))
		k.src[p.at] = k.pools[0].node(int64(current.firstRow + cell/current.columns))
		k.dst[p.at] = k.pools[1].node(int64(cell % current.columns))
	}
	return nil
}

// takenPairs lists the edges and links in any pending negative's grid, as sorted
// row<<32|column.
func (k *linker) takenPairs() (taken []uint64, err error) {
	var largest [2]int64
	var sources []int64
	for _, p := range k.pending {
		size := k.sizes[p.at%k.links]
		largest = [2]int64{max(largest[0], size[0]), max(largest[1], size[1])}
		sources = append(sources, k.src[p.at])
	}
	wanted := newIDSet(sources)
	add := func(src, column int64) {
		if row := k.pools[0].rank(src); row < largest[0] && (!k.triplet || wanted.find(src) >= 0) {
			taken = append(taken, uint64(row)<<32|uint64(column))
		}
	}
	for _, link := range k.given {
		add(int64(uint32(link)), k.pools[1].rank(int64(link>>32)))
	}
	c := &k.s.columns
	var spare [2]run
	for first := int64(0); first < largest[1]; first += scanBlock {
		k.nodes = resize(k.nodes[:0], int(min(scanBlock, largest[1]-first)))
		for i := range k.nodes {
			k.nodes[i] = k.pools[1].node(first + int64(i))
		}
		c.find(k.r, k.nodes, nil, nil)
		for i := range k.nodes {
			l, _, _ := c.layout(i, &spare)
			c.eachSource(l, func(_ int64, sources []int64) {
				checkEnds(sources, k.r.src)
				for _, src := range sources {
					add(src, first+int64(i))
				}
			})
		}
		if err := k.s.ctx.Err(); err != nil {
			return nil, err
		}
	}
	slices.Sort(taken)
	return slices.Compact(taken), nil
}

func (k *linker) errNoNegative(p negative) error {
	who, when := "every "+k.r.src.noun(), ""
	if k.triplet {
		who = k.r.src.describe(k.src[p.at])
	}
	if k.pools[0].order != nil || k.pools[1].order != nil {
		when = " that exists by its time"
	}
	return invalid("no true negative can be drawn for link %d: in %s, %s is linked to every %s%s", p.at%k.links, k.r.edgeType(), who, k.r.dst.noun(), when)
}

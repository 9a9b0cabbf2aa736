package graph

import "slices"

// exclusions holds the edges that a sample must not take, by relation.
type exclusions map[*relation]exclusion

// An exclusion holds the excluded edges of one relation, by destination.
type exclusion map[int64]*trimmedColumn

// A trimmedColumn is a column without the edges from some sources.
type trimmedColumn struct {
	sources []int64
	// These are made when the sample first meets the column.
	ranks []int64
	rest  *keptLayout
}

// excludeLinks excludes every edge between the ends of each link of r, in either direction, from the given
// relations.
func excludeLinks(r *relation, in []*relation, src, dst []int64) exclusions {
	all := exclusions{}
	add := func(r *relation, src, dst []int64) {
		if all[r] == nil {
			all[r] = make(exclusion, len(dst))
		}
		for i, node := range dst {
			column := all[r][node]
			if column == nil {
				column = new(trimmedColumn)
				all[r][node] = column
			}
			column.sources = append(column.sources, src[i])
		}
	}
	for _, other := range in {
		if other.src == r.src && other.dst == r.dst {
			add(other, src, dst)
		}
		if other.src == r.dst && other.dst == r.src {
			add(other, dst, src)
		}
	}
	return all
}

// apply takes the edges out of the columns of nodes, before any is drawn.
func (x exclusion) apply(c *columns, nodes []int64) {
	if len(x) == 0 {
		return
	}
	var spare [2]run
	for i, node := range nodes {
		t := x[node]
		if t == nil {
			continue
		}
		l, lo, hi := c.layout(i, &spare)
		if t.rest == nil {
			slices.Sort(t.sources)
			c.eachMatch(l, t.sources, func(rank int64, _ int) { t.ranks = append(t.ranks, rank) })
			t.rest = keepLayout(l.without(t.ranks), nil)
		}
		if len(t.ranks) > 0 {
			belowLo, _ := slices.BinarySearch(t.ranks, lo)
			belowHi, _ := slices.BinarySearch(t.ranks, hi)
			trimmed, _, _ := c.fragment(i)
			*trimmed = t.rest.layout
			c.lo[i], c.hi[i] = lo-int64(belowLo), hi-int64(belowHi)
		}
	}
}

// eachMatch calls fn for each edge of a column whose source is among some sorted sources. It passes the edge's
// rank, and the first index of that source.
func (c *columns) eachMatch(l layout, sources []int64, fn func(rank int64, at int)) {
	var filter [16]uint64
	for _, node := range sources {
		filter[node>>6&15] |= 1 << (node & 63)
	}
	c.eachSource(l, func(first int64, src []int64) {
		for i, node := range src {
			if filter[node>>6&15]>>(node&63)&1 == 0 {
				continue
			}
			if at, ok := slices.BinarySearch(sources, node); ok {
				fn(first+int64(i), at)
			}
		}
	})
}

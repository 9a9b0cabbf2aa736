package graph

import (
	"context"
	"math/bits"
)

// Degrees summarises how many edges of one type point to each node, which is how
// many a sample can draw from.
type Degrees struct {
	Min, Max int64
	Mean     float64
	// Histogram counts the nodes of degree 0, 1, 2 to 3, 4 to 7 and so on, up to
	// the bin that has Max.
	Histogram []int64
}

// Degrees reads the degree of every destination of a relation.
func (g *Graph) Degrees(ctx context.Context, t EdgeType) (Degrees, error) {
	r, err := g.relation(t)
	if err != nil || r.dst.count == 0 {
		return Degrees{}, err
	}
	var bins [64]int64
	d := Degrees{Min: r.count, Mean: float64(r.count) / float64(r.dst.count)}
	err = g.eachColumns(ctx, r, allNodes(r.dst), func(_ []int64, c *columns) error {
		for i, hi := range c.hi {
			degree := hi - c.lo[i]
			d.Min, d.Max = min(d.Min, degree), max(d.Max, degree)
			bins[bits.Len64(uint64(degree))]++
		}
		return nil
	})
	if err != nil {
		return Degrees{}, err
	}
	d.Histogram = bins[:bits.Len64(uint64(d.Max))+1]
	return d, nil
}

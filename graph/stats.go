package graph

import (
	"context"
	"math/bits"
)

// Degrees summarises how many edges point to each node, which is how many a
// sample can draw from.
type Degrees struct {
	Min, Max int64
	Mean     float64
	// Histogram counts the nodes of degree 0, 1, 2 to 3, 4 to 7 and so on, up to
	// the bin that has Max.
	Histogram []int64
}

// Degrees reads the degree of every node, and no edge.
func (g *Graph) Degrees(ctx context.Context) (Degrees, error) {
	var bins [64]int64
	d := Degrees{Min: g.NumEdges()}
	err := g.eachDegrees(ctx, func(_ int64, degrees []int64) error {
		for _, degree := range degrees {
			d.Min, d.Max = min(d.Min, degree), max(d.Max, degree)
			bins[bits.Len64(uint64(degree))]++
		}
		return nil
	})
	if err != nil || g.NumNodes() == 0 {
		return Degrees{}, err
	}
	d.Mean = float64(g.NumEdges()) / float64(g.NumNodes())
	d.Histogram = bins[:bits.Len64(uint64(d.Max))+1]
	return d, nil
}

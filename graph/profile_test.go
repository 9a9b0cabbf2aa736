package graph

import (
	"math"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestAProfileReadsTheLiveEdges(t *testing.T) {
	db := newDB(t)
	timed := func(src, dst, times []int64) Source {
		return FromSlices(src, dst).WithTimes(times)
	}
	create(t, db, timed([]int64{0, 1, 2, 3}, []int64{1, 2, 2, 2}, []int64{10, 20, 20, 90}), BuildOptions{})
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		must(Append(t.Context(), tx, "g", timed([]int64{0, 0}, []int64{2, 3}, []int64{40, 10}), BuildOptions{}))
		_, err := DeleteEdgeIDs(t.Context(), tx, "g", []int64{3}, DeleteOptions{})
		return err
	}))
	g := openHead(t, db)
	p := must(g.Profile(t.Context(), EdgeType{}))
	equal(t, "degrees", p.Degrees.Histogram, must(g.Degrees(t.Context(), EdgeType{})).Histogram)
	equal(t, "busiest", p.Busiest, []int64{2, 1, 3})
	equal(t, "range", []int64{p.NodesRead, p.Times.First, p.Times.Last, int64(p.Times.Width)}, []int64{4, 10, 40, 10})
	equal(t, "times", p.Times.Counts, []int64{2, 2, 0, 1})

	p = must(g.profile(t.Context(), g.relations[0], 2, 1))
	equal(t, "a part", append(p.Times.Counts, p.NodesRead), []int64{1, 2})
}

func TestATimeHistogramTakesAnyRange(t *testing.T) {
	equal(t, "one time", histogramOf([]int64{5, 5}).Counts, []int64{2})
	equal(t, "the ends", histogramOf([]int64{math.MinInt64, math.MaxInt64}).Counts, []int64{1, 1})
	if n := len(histogramOf([]int64{math.MinInt64, 0, 1, math.MaxInt64}).Counts); n != timeBins {
		t.Errorf("there are %d bins", n)
	}
}

func TestMaxEdgesRefusesALargerSample(t *testing.T) {
	g := create(t, newDB(t), star(10), BuildOptions{})
	must(g.Sample(t.Context(), Nodes{IDs: []int64{0}}, SampleOptions{Fanout: []int{All}, MaxEdges: 10}))
	_, err := g.Sample(t.Context(), Nodes{IDs: []int64{0}}, SampleOptions{Fanout: []int{All}, MaxEdges: 9})
	wantError(t, err, store.ErrInvalid, "more than 9 edges")
}

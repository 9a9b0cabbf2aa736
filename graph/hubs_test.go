package graph

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestAHubsIndexGivesWhatScanningDoes(t *testing.T) {
	const edges = 4 * hubDegree
	r := rand.New(rand.NewPCG(1, 2))
	src, times := make([]int64, edges), make([]int64, edges)
	for i := range src {
		src[i], times[i] = r.Int64N(20), r.Int64N(100)
	}
	db := newDB(t)
	indexed := create(t, db, FromSlices(src, make([]int64, edges)).WithTimes(times), BuildOptions{})
	scanned := openHead(t, db)
	scanned.relations[0].hubDegree = math.MaxInt32
	for _, opts := range []SampleOptions{{}, {Window: 40}, {IgnoreTime: true}, {IgnoreTime: true, Disjoint: true}} {
		seeds := Nodes{IDs: make([]int64, 6)}
		if !opts.IgnoreTime {
			seeds.Times = []int64{90, 99, 5, 60, 70, 80}
		}
		opts.Fanout, opts.Subgraph, opts.EdgeTimes = []int{10}, Induced, true
		sameSample(t, "a hub", must(indexed.Sample(t.Context(), seeds, opts)), must(scanned.Sample(t.Context(), seeds, opts)))
	}
}

func TestAHubIsIndexedOnceItsScansPassItsLength(t *testing.T) {
	g := create(t, newDB(t), star(10), BuildOptions{})
	h := hubs{sampled: []int64{7, 0, 3, 7}}
	var early, late []uint64
	err := g.read(func() error {
		var c columns
		c.find(g.relations[0], []int64{0}, nil, nil)
		l, _, _ := c.layout(0, new([2]run))
		early, late = h.indexFor(&c, 0, l, 10), h.indexFor(&c, 0, l, 1)
		return nil
	})
	if err != nil || early != nil {
		t.Fatalf("the first visit gave %v, %v", early, err)
	}
	equal(t, "the index", late, []uint64{3<<32 | 2, 7<<32 | 6})
}

package graph

import (
	"fmt"
	"testing"
)

func TestThreadsChangeNoSampleOfSeveralTypes(t *testing.T) {
	db := newDB(t)
	g := largeShop(t, db)
	hashed := openHead(t, db)
	for _, nodeType := range hashed.nodeTypes {
		nodeType.hashed = true
	}
	users := Nodes{Type: "user", IDs: make([]int64, 8000)}
	for i := range users.IDs {
		users.IDs[i] = int64(i % (shopUsers / 2))
	}
	for flags := range 4 {
		opts := SampleOptions{
			Fanout: []int{8, 8}, IgnoreTime: true, EdgeTimes: true, EdgeWeights: true, Weighted: flags&1 != 0, Replace: flags&2 != 0,
		}
		want := must(hashed.Sample(t.Context(), users, opts))
		if most := max(want.Edges[1].PerHop[0], want.Edges[2].PerHop[0]); most < 3*edgesPerThread {
			t.Fatalf("%d edges are too few for three threads", most)
		}
		for opts.Threads = 1; opts.Threads <= 3; opts.Threads++ {
			sameSample(t, fmt.Sprint(opts.Threads, " threads"), must(g.Sample(t.Context(), users, opts)), want)
		}
	}
}

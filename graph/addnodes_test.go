package graph

import (
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
)

func TestAddNodesRefusesWhatDoesNotFit(t *testing.T) {
	db := newDB(t)
	smallShop(t, db)
	commitChange(t, db, func(tx *store.Tx) { must(AddNodes(t.Context(), tx, "g", NewNodes{Type: "shelf", Count: 2})) })
	users := func(times []int64, keys ...string) NewNodes {
		return NewNodes{Type: "user", Keys: slices.Values(keys), Times: times}
	}
	for _, c := range []struct {
		nodes NewNodes
		class error
		words string
	}{
		{NewNodes{Count: 1}, ErrWhichNodeType, "several node types"},
		{NewNodes{Type: "a:b", Count: 1}, store.ErrInvalid, "malformed"},
		{NewNodes{Type: "user", Count: 1}, store.ErrInvalid, "need keys too"},
		{NewNodes{Type: "shelf", Count: -1}, store.ErrInvalid, "cannot add -1"},
		{NewNodes{Type: "shelf", Count: maxNodes - 1}, store.ErrInvalid, "the limit is"},
		{NewNodes{Type: "shelf", Keys: slices.Values([]string{"top"})}, store.ErrInvalid, "cannot have keys"},
		{NewNodes{Type: "shelf", Count: 1, Times: []int64{1}}, store.ErrInvalid, "have no times"},
		{users([]int64{1, 2}, "flo", "bo"), store.ErrExists, `"bo" is taken`},
		{users([]int64{1, 2}, "flo", "flo"), store.ErrExists, `"flo" is taken`},
		{users([]int64{1}, ""), store.ErrInvalid, "bytes of UTF-8"},
		{users(nil, "flo"), store.ErrInvalid, "has no time"},
		{users([]int64{1, 2}, "flo"), store.ErrInvalid, "2 times for 1 new node"},
	} {
		wantRefused(t, db, c.class, c.words, func(tx *store.Tx) error {
			_, err := AddNodes(t.Context(), tx, "g", c.nodes)
			return err
		})
	}
	wantRefused(t, db, store.ErrInvalid, "5", func(tx *store.Tx) error {
		edge := FromSlices([]int64{5}, []int64{0})
		_, err := Append(t.Context(), tx, "g", edge, BuildOptions{Type: EdgeType{Src: "user", Name: "stocks", Dst: "shelf"}, IDs: NodeIDs})
		return err
	})
}

func TestTheFirstNodesOfAnEmptyTypeMayBringTimes(t *testing.T) {
	db := newDB(t)
	create(t, db, FromSlices([]int64{}, []int64{}), BuildOptions{})
	commitChange(t, db, func(tx *store.Tx) {
		must(AddNodes(t.Context(), tx, "g", NewNodes{Count: 3, Times: []int64{5, 1, 9}}))
		must(Append(t.Context(), tx, "g", star(2), BuildOptions{}))
	})
	s := must(openHead(t, db).Sample(t.Context(), Nodes{IDs: []int64{0}}, SampleOptions{Fanout: []int{All}}))
	equal(t, "nodes", s.Nodes[0].Node, []int64{0, 1})
}

// After a resume on more ranks than there are seeds left, some batches have none.
func TestALoaderOfAGraphWithoutEdgesMakesEvenEmptyBatches(t *testing.T) {
	db, times := newDB(t), []int64{1, 2, 3}
	commitChange(t, db, func(tx *store.Tx) {
		must(0, CreateNodes(t.Context(), tx, "g", NewNodes{Count: 3, Times: times}, false))
	})
	g, ends := openHead(t, db), []int64{0, 1, 2}
	for _, seeds := range []Seeds{Nodes{}, Links{LabelOnly: true, Src: ends, Dst: ends, Times: times, Negatives: Negatives{Amount: 1}}} {
		var inputs []int64
		for rank := range 2 {
			l := must(g.NewLoader(t.Context(), seeds, SampleOptions{Fanout: []int{2}}, loader.Options{BatchSize: 2, Rank: rank, Ranks: 2}))
			must(0, l.Resume(loader.State{Version: g.Version(), Batch: 1, Done: 2, Ranks: 1}))
			for b, err := range l.Epoch(t.Context()) {
				if inputs = append(inputs, must(b, err).Input...); (len(b.Nodes[0].Node) == 0) != (rank == 1) {
					t.Errorf("rank %d got the nodes %v", rank, b.Nodes[0].Node)
				}
			}
		}
		equal(t, "inputs", inputs, []int64{2})
	}
}

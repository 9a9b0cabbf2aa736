package graph

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
	"github.com/ladle/ladle/tensor"
)

// putCounting stores a tensor whose row i is first+i.
func putCounting(t *testing.T, db *store.DB, name string, first, n int64) {
	t.Helper()
	values := make([]int64, n)
	for i := range values {
		values[i] = first + int64(i)
	}
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		return tensor.Create(t.Context(), tx, name, tensor.Of(values, n, 1), tensor.Options{Overwrite: true})
	}))
}

func expectCounting(t *testing.T, features []Feature, name string, first int64, ids []int64) {
	t.Helper()
	want := slices.Clone(ids)
	for i, id := range ids {
		want[i] = first + id
	}
	if len(features) != 1 || features[0].Name != name || !slices.Equal(features[0].Shape, tensor.Shape{int64(len(ids)), 1}) ||
		!slices.Equal(must(tensor.Values[int64](features[0].Array)), want) {
		t.Errorf("the features are %v, want %v of %q", features, want, name)
	}
}

func TestALoaderGathersFeaturesAtItsOwnVersion(t *testing.T) {
	db := newDB(t)
	putCounting(t, db, "x", 100, 4)
	putCounting(t, db, "e", 200, 5)
	g := create(t, db, FromSlices([]int64{1, 2, 3, 0, 2}, []int64{0, 0, 1, 2, 3}), BuildOptions{})
	putCounting(t, db, "x", 900, 4)
	opts := SampleOptions{Fanout: []int{1, 2}, NodeFeatures: map[string][]string{"": {"x"}}, EdgeFeatures: map[EdgeType][]string{{}: {"e"}}}
	batches := 0
	for b, err := range must(g.NewLoader(t.Context(), Nodes{}, opts, loader.Options{Shuffle: true, Workers: 2})).Epoch(t.Context()) {
		if batches++; err != nil {
			t.Fatal(err)
		}
		expectCounting(t, b.Nodes[0].Features, "x", 100, b.Nodes[0].Node)
		expectCounting(t, b.Edges[0].Features, "e", 200, b.Edges[0].Edge)
	}
	if batches != 4 {
		t.Errorf("%d batches", batches)
	}
	putCounting(t, db, "x", 0, 3)
	for words, features := range map[string][]string{"has the shape [3, 1]": {"x"}, `no object "y"`: {"y"}, "not a tensor": {"g"}, "twice": {"e", "e"}} {
		_, err := openHead(t, db).Sample(t.Context(), Nodes{IDs: []int64{0}}, SampleOptions{NodeFeatures: map[string][]string{"": features}})
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%v: got %v, want %q", features, err, words)
		}
	}
}

func TestReversesHaveTheFeaturesOfTheirEdges(t *testing.T) {
	buys := EdgeType{Src: "user", Name: "buys", Dst: "item"}
	edges := FromSlices([]int64{0, 1, 1}, []int64{0, 0, 1})
	for _, reverse := range []string{"kept", "made by the sample", "a relation of its own"} {
		db := newDB(t)
		putCounting(t, db, "e", 200, 3)
		create(t, db, edges, BuildOptions{Type: buys, Reverse: reverse == "kept"})
		opts := SampleOptions{Fanout: []int{All}, Subgraph: Bidirectional, EdgeFeatures: map[EdgeType][]string{buys: {"e"}}}
		if reverse == "a relation of its own" {
			must(db.Update(t.Context(), "", func(tx *store.Tx) error {
				_, err := Append(t.Context(), tx, "g", FromSlices([]int64{1}, []int64{0}), BuildOptions{Type: buys.Reversed()})
				return err
			}))
			opts.EdgeFeatures[buys.Reversed()] = []string{"e"}
		}
		s, err := openHead(t, db).Sample(t.Context(), Mixed{{Type: "item", IDs: []int64{0}}, {Type: "user", IDs: []int64{0}}}, opts)
		if reverse == "a relation of its own" {
			wantError(t, err, store.ErrInvalid, "has ids of its own")
			continue
		}
		if len(must(s, err).Edges) != 2 {
			t.Fatalf("%s: the edges are %v", reverse, s.Edges)
		}
		for _, set := range s.Edges {
			expectCounting(t, set.Features, "e", 200, set.Edge)
		}
	}
}

func TestFeaturesWithKeysFollowTheNodesKeys(t *testing.T) {
	db := newDB(t)
	putCounting(t, db, "by number", 0, 901)
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		_, err := tensor.Merge(t.Context(), tx, "x", func(yield func(tensor.Shard, error) bool) {
			yield(tensor.Shard{Keys: tensor.Keys{Ints: []int64{35, 500, 900}}, Rows: tensor.Of([]int64{35, 500, 900}, 3, 1)}, nil)
		}, tensor.MergeOptions{Missing: tensor.Sparse})
		return err
	}))
	g := create(t, db, FromReader(strings.NewReader("900 35\n500 35\n7 900\n"), "cites.txt", FileOptions{}), BuildOptions{})
	sample := func(hops int, name string) (*Sample, error) {
		opts := SampleOptions{Fanout: slices.Repeat([]int{All}, hops), NodeFeatures: map[string][]string{"": {name}}}
		return g.Sample(t.Context(), Nodes{IDs: must(g.Lookup("", []string{"35"}))}, opts)
	}
	expectCounting(t, must(sample(1, "x")).Nodes[0].Features, "x", 0, []int64{35, 900, 500})
	if _, err := sample(2, "x"); !errors.Is(err, store.ErrNotFound) || !strings.Contains(err.Error(), `no key "7"`) {
		t.Errorf("a node without a row gave %v", err)
	}
	if _, err := sample(1, "by number"); !errors.Is(err, ErrNodeOrder) {
		t.Errorf("rows that are numbered by key gave %v", err)
	}
}

func TestRowsGoByPositionOnKeyedNodesOnlyIfSomeoneSaysSo(t *testing.T) {
	for _, c := range []struct {
		by        tensor.By
		nodeOrder bool
		class     error
		words     string
	}{
		{by: tensor.ByNode}, {nodeOrder: true},
		{class: ErrNodeOrder, words: "has no keys"},
		{tensor.ByEdge, true, store.ErrInvalid, "goes by edge"},
		{tensor.ByGraph, false, store.ErrInvalid, "goes by graph"},
	} {
		db := newDB(t)
		commitChange(t, db, func(tx *store.Tx) {
			must(0, tensor.Create(t.Context(), tx, "x", tensor.Of([]int64{100, 101}, 2, 1), tensor.Options{By: c.by}))
		})
		opts := SampleOptions{Fanout: []int{All}, NodeFeatures: map[string][]string{"": {"x"}}, NodeOrder: c.nodeOrder}
		s, err := create(t, db, keyPairs("ann", "bo"), BuildOptions{}).Sample(t.Context(), Nodes{IDs: []int64{1}}, opts)
		if c.class != nil {
			wantError(t, err, c.class, c.words)
		} else {
			expectCounting(t, must(s, err).Nodes[0].Features, "x", 100, []int64{1, 0})
		}
	}
}

package graph

import (
	"context"
	"math"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
)

// wantRefused commits whatever a failing change leaves in its transaction, which
// must be nothing.
func wantRefused(t *testing.T, db *store.DB, class error, words string, change func(*store.Tx) error) {
	t.Helper()
	head, before := db.Head(), graphContent(t, openHead(t, db))
	commitChange(t, db, func(tx *store.Tx) { wantError(t, change(tx), class, words) })
	if after := graphContent(t, openHead(t, db)); db.Head() != head || after != before {
		t.Fatalf("%q took version %d to %d, and\n%s\nto\n%s", words, head, db.Head(), before, after)
	}
}

func inlineSideFile(text string) SideFile {
	return SideFile{Name: "side.txt", Reader: strings.NewReader(text)}
}

func inlineTable(text string, opts FileOptions) Source {
	return FromReader(strings.NewReader(text), "edges.csv", opts)
}

func TestCreateRefusesBadTypesTimesAndWeights(t *testing.T) {
	db := newDB(t)
	smallShop(t, db)
	nodes := func(o NodeOptions) BuildOptions { return BuildOptions{Nodes: map[string]NodeOptions{"": o}} }
	weighing := func(w float64) Source { return star(2).WithWeights([]float32{1, float32(w)}) }
	timed, weighted := FileOptions{Time: "at"}, FileOptions{Weight: "w"}
	for _, c := range []struct {
		edges Source
		opts  BuildOptions
		class error
		words string
	}{
		{star(1), BuildOptions{Type: EdgeType{Src: "a", Dst: "b"}}, store.ErrInvalid, `"a::b" is malformed`},
		{star(1), BuildOptions{Type: EdgeType{Src: "a", Name: strings.Repeat("n", maxNameBytes), Dst: "b"}, Reverse: true}, store.ErrInvalid, "rev_nnn"},
		{star(1), BuildOptions{Undirected: true, Reverse: true}, store.ErrInvalid, "both be undirected and have a reverse"},
		{star(1), BuildOptions{IDs: 4}, store.ErrInvalid, "unknown IDs 4"},
		{star(1), BuildOptions{Type: shopBuys, Nodes: map[string]NodeOptions{"": {Count: 5}}}, store.ErrInvalid, "must name its node type: user, item"},
		{star(1), BuildOptions{Type: shopBuys, Nodes: map[string]NodeOptions{"shop": {Count: 5}}}, store.ErrNotFound, `no node type "shop"`},

		{star(2).WithTimes([]int64{1}), BuildOptions{}, store.ErrInvalid, "has 1 time, but the source has 2 edges"},
		{star(2).WithTimes(nil), BuildOptions{}, store.ErrInvalid, "has 0 times"},
		{star(2).WithTimeFile(inlineSideFile("1\n2\n3\n")), BuildOptions{}, store.ErrInvalid, "side.txt has 3 times"},
		{star(1).WithTimes([]int64{1}).WithTimes([]int64{1}), BuildOptions{}, store.ErrInvalid, "times of the edges are given twice"},
		{star(1).WithTimeFile(SideFile{Name: "testdata/none.txt"}), BuildOptions{}, store.ErrNotFound, "testdata/none.txt does not exist"},
		{star(1), BuildOptions{TimeUnit: "days"}, store.ErrInvalid, `unknown time unit "days"`},
		{inlineTable("src,dst,at\n0,1,5\n1,2,\n", timed), BuildOptions{}, nil, `edges.csv:3: column 3 ("at"): missing time`},
		{inlineTable("src,dst,at\n0,1,01/02/2024\n", timed), BuildOptions{}, nil, `edges.csv:2: ambiguous date "01/02/2024"`},
		{inlineTable("src,dst,when\n0,1,5\n", timed), BuildOptions{}, nil, `no column "at"`},

		{weighing(-1), BuildOptions{}, store.ErrInvalid, "edge 1: the weight is -1"},
		{weighing(math.NaN()), BuildOptions{}, store.ErrInvalid, "edge 1: the weight is NaN"},
		{weighing(math.Inf(1)), BuildOptions{}, store.ErrInvalid, "edge 1: the weight is +Inf"},
		{star(1).WithWeights([]float32{1, 2}), BuildOptions{}, store.ErrInvalid, "has 2 weights"},
		{inlineTable("src,dst,w\n0,1,1\n1,2,-2\n", weighted), BuildOptions{}, nil, "edges.csv:3"},
		{star(2).WithWeightFile(inlineSideFile("1\nnan\n")), BuildOptions{}, nil, "side.txt:2"},

		{star(2), nodes(NodeOptions{Times: []int64{1, 2}}), store.ErrInvalid, "no time for node 2"},
		{star(1), nodes(NodeOptions{Times: []int64{1, 2, 3}, Count: 2}), store.ErrInvalid, "3 times, but the graph has only 2 nodes"},
		{star(1), nodes(NodeOptions{Times: []int64{1, 2}, Indexes: []int64{0}}), store.ErrInvalid, "have 2 times"},
		{star(1), nodes(NodeOptions{Times: []int64{1, 2}, Indexes: []int64{0, -1}}), store.ErrInvalid, "node time 1: the node id -1 is negative"},
		{star(1), nodes(NodeOptions{Times: []int64{1, 2, 3}, Indexes: []int64{0, 1, 0}}), store.ErrInvalid, "node 0 two different times"},
		{star(1), nodes(NodeOptions{Times: []int64{1, 2}, TimeFile: new(inlineSideFile("1\n2\n"))}), store.ErrInvalid, "given twice"},
		{keyPairs("a", "b"), nodes(NodeOptions{Times: []int64{1, 2}}), store.ErrInvalid, "give each time its key"},
		{keyPairs("a", "b"), nodes(NodeOptions{Times: []int64{1}, Keys: []string{"a"}}), store.ErrInvalid, `no time for node "b"`},
	} {
		c.opts.Overwrite = true
		wantRefused(t, db, c.class, c.words, func(tx *store.Tx) error {
			_, err := Create(t.Context(), tx, "g", c.edges, c.opts)
			return err
		})
	}
}

func TestAppendRefusals(t *testing.T) {
	db := newDB(t)
	smallShop(t, db)
	tagged := EdgeType{Src: "tag", Name: "near", Dst: "tag"}
	commitChange(t, db, func(tx *store.Tx) {
		must(Append(t.Context(), tx, "g", star(3), BuildOptions{Type: tagged}))
		must(Append(t.Context(), tx, "g", star(1), BuildOptions{Type: tagged.Reversed()}))
	})
	buys, follows, one := BuildOptions{Type: shopBuys}, BuildOptions{Type: shopFollows}, []float32{1}
	userTime := func(key string, time int64) BuildOptions {
		return BuildOptions{Type: shopFollows, Nodes: map[string]NodeOptions{"user": {Keys: []string{key}, Times: []int64{time}}}}
	}
	for _, c := range []struct {
		edges Source
		opts  BuildOptions
		class error
		words string
	}{
		{Source{}, buys, store.ErrInvalid, "FromSlices"},
		{keyPairs("ann", "tea"), BuildOptions{}, store.ErrInvalid, "several edge types, so one must be named: user:buys:item, "},
		{keyPairs("tea", "ann"), BuildOptions{Type: shopBuys.Reversed()}, store.ErrInvalid, "are the reverses of user:buys:item"},
		{keyPairs("ann", "tea").WithWeights(one), buys, store.ErrInvalid, "have times, but none were given"},
		{keyPairs("ann", "tea").WithTimes([]int64{1}), buys, store.ErrInvalid, "have weights, but none were given"},
		{keyPairs("ann", "bo").WithTimes([]int64{1}), follows, store.ErrInvalid, "have no times"},
		{keyPairs("ann", "bo").WithWeights(one), follows, store.ErrInvalid, "have no weights"},
		{keyPairs("ann", "bo"), BuildOptions{Type: shopFollows, TimeUnit: "s"}, store.ErrInvalid, "are plain integers"},
		{keyPairs("ann", "tea").WithWeights(one).WithTimeFile(inlineSideFile("2024-01-31\n")), buys, store.ErrInvalid, "plain integers"},
		{keyPairs("ann", "bo"), BuildOptions{Type: shopFollows, Reverse: true}, store.ErrInvalid, "both be undirected and have a reverse"},
		{star(1), follows, store.ErrInvalid, `has keys for its "user" nodes, but the new ids are indexes`},
		{keyPairs("ann", "bo"), BuildOptions{Type: shopFollows, NumNodes: 9}, store.ErrInvalid, "when their ids are keys"},
		{keyPairs("ann", "flo"), follows, store.ErrInvalid, `the new "user" node "flo" has no time`},
		{keyPairs("ann", "flo"), BuildOptions{Type: shopFollows, Overwrite: true}, store.ErrInvalid, `"flo" has no time`},
		{keyPairs("flo", "gus"), userTime("flo", 3), store.ErrInvalid, `no time for "user" node "gus"`},
		{keyPairs("ann", "bo"), userTime("ann", 2), store.ErrInvalid, "a node's time cannot change"},
		{star(1), BuildOptions{Type: tagged, IDs: KeyIDs}, store.ErrInvalid, "the new ids cannot be keys"},
		{keyPairs("1", "x"), BuildOptions{Type: tagged}, store.ErrInvalid, `"x" is not an index`},
		{star(1), BuildOptions{Type: tagged, NumNodes: 2}, store.ErrInvalid, "given as 2, but there are 4 already"},
		{star(1), BuildOptions{Type: tagged, Undirected: true}, store.ErrInvalid, "the new ones cannot be undirected"},
		{star(1), BuildOptions{Type: tagged, Reverse: true}, store.ErrExists, "tag:rev_near:tag, with edges of its own"},
		{fromText("%%MatrixMarket matrix coordinate pattern symmetric\n4 4 1\n2 1\n"), BuildOptions{Type: tagged}, store.ErrInvalid, "declares that its edges are undirected"},
		{fromText("0 1\n1 2\n2\n"), BuildOptions{Type: tagged}, nil, "edges.txt:3"},
	} {
		wantRefused(t, db, c.class, c.words, func(tx *store.Tx) error {
			_, err := Append(t.Context(), tx, "g", c.edges, c.opts)
			return err
		})
	}
}

func TestDeleteRefusals(t *testing.T) {
	db := newDB(t)
	smallShop(t, db)
	buys := DeleteOptions{Type: shopBuys}
	for _, c := range []struct {
		edges Source
		ids   []int64 // if set, these are deleted instead
		opts  DeleteOptions
		class error
		words string
	}{
		{Source{}, nil, buys, store.ErrInvalid, "FromSlices"},
		{keyPairs("ann", "tea"), nil, DeleteOptions{}, store.ErrInvalid, "several edge types"},
		{keyPairs("ann", "tea"), nil, DeleteOptions{Type: defaultType}, store.ErrNotFound, `no edge type "node:edge:node"`},
		{keyPairs("tea", "ann"), nil, DeleteOptions{Type: shopBuys.Reversed()}, store.ErrInvalid, "are the reverses of user:buys:item"},
		{keyPairs("ann", "tea", "cy", "jam"), nil, buys, store.ErrNotFound, `from "user" node "cy" to "item" node "jam", which is edge 1`},
		{keyPairs("ann", "tea", "flo", "ale"), nil, buys, store.ErrNotFound, `from "user" node "flo" to "item" node "ale"`},
		{keyPairs("bo", "tea"), nil, buys, store.ErrNotFound, `from "user" node "bo" to "item" node "tea"`},
		{keyPairs("ann", "tea").WithTimes([]int64{16}), nil, buys, store.ErrNotFound, `"tea" at that time`},
		{keyPairs("ann", "bo").WithTimes([]int64{4}), nil, DeleteOptions{Type: shopFollows}, store.ErrInvalid, "no times to match"},
		{keyPairs("ann", "tea"), nil, DeleteOptions{Type: shopBuys, TimeUnit: "days"}, store.ErrInvalid, `unknown time unit "days"`},
		{star(1), nil, buys, store.ErrInvalid, "the new ids are indexes"},
		{fromText("ann tea\nann jam\nbo\n"), nil, DeleteOptions{Type: shopBuys, IgnoreMissing: true}, nil, "edges.txt:3"},

		{Source{}, []int64{0}, DeleteOptions{}, store.ErrInvalid, "several edge types"},
		{Source{}, []int64{0}, DeleteOptions{Type: defaultType}, store.ErrNotFound, `no edge type "node:edge:node"`},
		{Source{}, []int64{0}, DeleteOptions{Type: shopBuys.Reversed()}, store.ErrInvalid, "are the reverses of user:buys:item"},
		{Source{}, []int64{0, 9}, buys, store.ErrNotFound, "no user:buys:item edge with the id 9"},
		{Source{}, []int64{0, 7}, buys, store.ErrNotFound, "with the id 7"},
		{Source{}, []int64{0, -1}, buys, store.ErrNotFound, "with the id -1"},
		{Source{}, []int64{math.MinInt64, math.MaxInt64}, buys, store.ErrNotFound, "with the id -9223372036854775808"},
		{Source{}, []int64{3}, DeleteOptions{Type: shopFollows}, store.ErrNotFound, "with the id 3"},
	} {
		wantRefused(t, db, c.class, c.words, func(tx *store.Tx) (err error) {
			if c.ids != nil {
				_, err = DeleteEdgeIDs(t.Context(), tx, "g", c.ids, c.opts)
			} else {
				_, err = DeleteEdges(t.Context(), tx, "g", c.edges, c.opts)
			}
			return err
		})
	}
}

func TestChangesNeedAGraphAndALiveContext(t *testing.T) {
	db := newDB(t)
	create(t, db, star(3), BuildOptions{})
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, change := range []func(context.Context, *store.Tx, string) error{
		func(ctx context.Context, tx *store.Tx, name string) error {
			_, err := Append(ctx, tx, name, star(1), BuildOptions{})
			return err
		},
		func(ctx context.Context, tx *store.Tx, name string) error {
			_, err := DeleteEdges(ctx, tx, name, star(1), DeleteOptions{})
			return err
		},
		func(ctx context.Context, tx *store.Tx, name string) error {
			_, err := DeleteEdgeIDs(ctx, tx, name, []int64{0}, DeleteOptions{})
			return err
		},
	} {
		wantRefused(t, db, store.ErrNotFound, `no object "h"`, func(tx *store.Tx) error { return change(t.Context(), tx, "h") })
		wantRefused(t, db, context.Canceled, "", func(tx *store.Tx) error { return change(cancelled, tx, "g") })
	}
}

func TestSamplesAndLoadersRefuseAlike(t *testing.T) {
	db := newDB(t)
	shop := smallShop(t, db)
	bare := create(t, db, star(2), BuildOptions{})
	edgeTimed := create(t, db, star(2).WithTimes([]int64{1, 2}), BuildOptions{})
	zero, two := []int64{0}, []int64{0, 1}
	node, user := Nodes{IDs: zero}, Nodes{Type: "user", IDs: zero}
	negatives := func(n Negatives) Links { return Links{Src: zero, Dst: zero, Negatives: n} }
	type fanouts = map[EdgeType][]int
	for _, c := range []struct {
		g     *Graph
		seeds Seeds
		opts  SampleOptions
		class error
		words string
	}{
		{shop, nil, SampleOptions{}, store.ErrInvalid, "no seeds"},
		{shop, node, SampleOptions{}, store.ErrInvalid, "several node types, so one must be named: user, item"},
		{shop, Nodes{Type: "shop", IDs: zero}, SampleOptions{}, store.ErrNotFound, `no node type "shop"; it has user, item`},
		{shop, Mixed{user, {Type: "item", IDs: []int64{4}}}, SampleOptions{}, store.ErrNotFound, `no "item" node 4`},

		{shop, user, SampleOptions{Fanouts: fanouts{defaultType: {1}}}, store.ErrNotFound, `no edge type "node:edge:node"`},
		{shop, user, SampleOptions{Fanouts: fanouts{shopBuys: {1}}}, store.ErrInvalid, "no fan-out for item:rev_buys:user"},
		{shop, user, SampleOptions{Fanout: []int{1}, Fanouts: fanouts{shopBuys: {-2}}}, store.ErrInvalid, "hop 1 for user:buys:item is -2"},
		{shop, user, SampleOptions{Fanout: []int{1}, Fanouts: fanouts{shopBuys: {1, 1}}}, store.ErrInvalid, "user:buys:item has 2, but the default has 1"},
		{shop, user, SampleOptions{Fanouts: fanouts{shopBuys: {1}, shopFollows: {1, 1}}}, store.ErrInvalid, "user:follows:user has 2, but that of user:buys:item has 1"},

		{edgeTimed, node, SampleOptions{}, store.ErrInvalid, "give a seed time, or ignore time"},
		{edgeTimed, Nodes{IDs: zero, Times: two}, SampleOptions{}, store.ErrInvalid, "2 seed times for 1 seed"},
		{shop, user, SampleOptions{Window: -1}, store.ErrInvalid, "the window is -1"},
		{shop, user, SampleOptions{Strategy: 2}, store.ErrInvalid, "unknown Strategy 2"},
		{shop, user, SampleOptions{IgnoreTime: true, Strategy: Last}, store.ErrInvalid, `"last" has no meaning when time is ignored`},
		{edgeTimed, Nodes{IDs: zero, Times: zero}, SampleOptions{IgnoreTime: true}, store.ErrInvalid, "a seed time has no meaning when time is ignored"},
		{bare, Nodes{IDs: zero, Times: zero}, SampleOptions{}, store.ErrInvalid, `a seed time has no meaning here: graph "g" has no times`},
		{bare, node, SampleOptions{Strategy: Last}, store.ErrInvalid, `"last" has no meaning here`},
		{bare, node, SampleOptions{Before: true}, store.ErrInvalid, `"strictly before" has no meaning here`},
		{bare, node, SampleOptions{Window: 1}, store.ErrInvalid, "a window has no meaning here"},
		{bare, node, SampleOptions{Weighted: true}, store.ErrInvalid, "no weights to draw by"},

		{shop, Links{Src: zero, Dst: zero, Times: zero}, SampleOptions{}, store.ErrInvalid, "several edge types"},
		{shop, Links{Type: defaultType}, SampleOptions{}, store.ErrNotFound, `no edge type "node:edge:node"`},
		{shop, Links{Type: shopBuys, Src: []int64{4}, Dst: []int64{4}, Times: zero}, SampleOptions{}, store.ErrNotFound, `no "item" node 4`},
		{bare, Links{Src: []int64{-1}, Dst: zero}, SampleOptions{}, store.ErrNotFound, "no node -1"},
		{bare, Links{Src: two, Dst: zero}, SampleOptions{}, store.ErrInvalid, "2 sources but 1 destination"},
		{bare, Links{Src: zero, Dst: zero, Times: zero}, SampleOptions{}, store.ErrInvalid, "the time of a link has no meaning"},
		{edgeTimed, Links{Src: zero, Dst: zero}, SampleOptions{}, store.ErrInvalid, "the links have none"},
		{edgeTimed, Links{Src: zero, Dst: zero, Times: two}, SampleOptions{}, store.ErrInvalid, "2 seed times for 1 link"},
		{bare, negatives(Negatives{Amount: -1}), SampleOptions{}, store.ErrInvalid, "negatives is -1"},
		{bare, negatives(Negatives{Amount: math.NaN()}), SampleOptions{}, store.ErrInvalid, "negatives is NaN"},
		{bare, negatives(Negatives{Amount: math.Inf(1)}), SampleOptions{}, store.ErrInvalid, "negatives is +Inf"},
		{bare, negatives(Negatives{Amount: maxNegatives + 1}), SampleOptions{}, store.ErrInvalid, "from 0 to 16777216"},
		{bare, negatives(Negatives{Amount: 1.5, Triplet: true}), SampleOptions{}, store.ErrInvalid, "whole number"},
		{bare, negatives(Negatives{Checked: true}), SampleOptions{}, store.ErrInvalid, "their amount is 0"},
	} {
		out := must(shop.Sample(t.Context(), Links{Type: shopBuys, Src: zero, Dst: zero, Times: []int64{50}}, SampleOptions{Fanout: []int{1}}))
		wantError(t, c.g.SampleInto(t.Context(), out, c.seeds, c.opts), c.class, c.words)
		sameSample(t, c.words, out, &Sample{})
		_, err := c.g.NewLoader(t.Context(), c.seeds, c.opts, loader.Options{})
		wantError(t, err, c.class, c.words)
	}

	_, err := bare.Sample(t.Context(), Links{Src: two, Dst: two, Negatives: Negatives{Amount: maxNegatives/2 + 0.5}}, SampleOptions{})
	wantError(t, err, store.ErrInvalid, "16777217 negatives; the limit is 16777216")
	_, err = edgeTimed.NewLoader(t.Context(), Nodes{}, SampleOptions{}, loader.Options{})
	wantError(t, err, store.ErrInvalid, "give a seed time")
	_, err = edgeTimed.NewLoader(t.Context(), Nodes{Times: two}, SampleOptions{}, loader.Options{})
	wantError(t, err, store.ErrInvalid, "2 seed times for 3 seeds")
	_, err = shop.NewLoader(t.Context(), Links{Type: shopFollows}, SampleOptions{}, loader.Options{})
	wantError(t, err, store.ErrInvalid, "the links have none")
}

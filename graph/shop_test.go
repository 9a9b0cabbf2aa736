package graph

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/ladle/ladle/store"
)

var (
	shopBuys    = EdgeType{Src: "user", Name: "buys", Dst: "item"}
	shopFollows = EdgeType{Src: "user", Name: "follows", Dst: "user"}
)

// keyPairs gives the edges keys[0] to keys[1], keys[2] to keys[3] and so on.
func keyPairs(keys ...string) Source {
	return FromKeys(func(yield func(string, string) bool) {
		for i := 0; i < len(keys); i += 2 {
			if !yield(keys[i], keys[i+1]) {
				return
			}
		}
	})
}

func commitChange(t testing.TB, db *store.DB, change func(*store.Tx)) {
	t.Helper()
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		change(tx)
		return nil
	}))
}

// smallShop builds a graph that has every kind of array: two node types with keys
// and times, times and weights on edges, a reverse relation, an undirected one,
// and a log that adds nodes and edges and deletes edges.
//
// The users ann, bo, cy, di and ed and the items tea, jam, pie and rye are numbered
// in that order. Of the ids 0 to 8 of shopBuys, 1 and 7 are deleted.
func smallShop(t testing.TB, db *store.DB) *Graph {
	t.Helper()
	ctx := t.Context()
	commitChange(t, db, func(tx *store.Tx) {
		edges := keyPairs("ann", "tea", "bo", "tea", "cy", "tea", "ann", "jam", "di", "pie", "bo", "jam").
			WithTimes([]int64{15, 11, 12, 30, 21, 12}).WithWeights([]float32{1, 2, 0, 0.5, 3, 7})
		must(Create(ctx, tx, "g", edges, BuildOptions{Type: shopBuys, Reverse: true, Overwrite: true, Nodes: map[string]NodeOptions{
			"user": {Keys: []string{"ann", "bo", "cy", "di"}, Times: []int64{1, 4, 13, 8}},
			"item": {Keys: []string{"tea", "jam", "pie"}, Times: []int64{2, 14, 5}},
		}}))
		must(Append(ctx, tx, "g", keyPairs("ann", "bo", "cy", "cy", "di", "ann"), BuildOptions{Type: shopFollows, Undirected: true}))
	})
	commitChange(t, db, func(tx *store.Tx) {
		edges := keyPairs("ed", "tea", "ann", "rye", "ed", "rye").WithTimes([]int64{13, 40, 26}).WithWeights([]float32{4, 1, 2})
		must(Append(ctx, tx, "g", edges, BuildOptions{Type: shopBuys, Nodes: map[string]NodeOptions{
			"user": {Keys: []string{"ed"}, Times: []int64{9}},
			"item": {Keys: []string{"rye"}, Times: []int64{25}},
		}}))
	})
	commitChange(t, db, func(tx *store.Tx) {
		must(DeleteEdges(ctx, tx, "g", keyPairs("bo", "tea", "ann", "rye"), DeleteOptions{Type: shopBuys}))
	})
	return openHead(t, db)
}

const shopUsers, shopItems = 3000, 200

// largeShop builds a graph with the relations of smallShop, and with indexes. Its
// times are below 1000, and item 0 is a hub.
func largeShop(t testing.TB, db *store.DB) *Graph {
	t.Helper()
	r := rand.NewPCG(8, 8) // unlike the methods of a Rand, its output is specified
	column := func(n int, below uint64) (values []int64) {
		for range n {
			values = append(values, int64(r.Uint64()%below))
		}
		return values
	}
	purchases := func(n int) Source {
		items, weights := column(n, shopItems), make([]float32, n)
		for i, w := range column(n, 9) {
			items[i], weights[i] = items[i]*int64(i%2), float32(w)/4
		}
		return FromSlices(column(n, shopUsers), items).WithTimes(column(n, 1000)).WithWeights(weights)
	}
	commitChange(t, db, func(tx *store.Tx) {
		must(Create(t.Context(), tx, "g", purchases(20000), BuildOptions{Type: shopBuys, Reverse: true, Overwrite: true, Nodes: map[string]NodeOptions{
			"user": {Times: column(shopUsers, 500)}, "item": {Count: shopItems},
		}}))
		must(Append(t.Context(), tx, "g", FromSlices(column(9000, shopUsers), column(9000, shopUsers)), BuildOptions{Type: shopFollows, Undirected: true}))
		must(Append(t.Context(), tx, "g", purchases(500), BuildOptions{Type: shopBuys}))
		must(DeleteEdgeIDs(t.Context(), tx, "g", column(300, 20500), DeleteOptions{Type: shopBuys}))
	})
	return openHead(t, db)
}

// everyRequest calls fn with each mode that suits g, for nodes and for links of
// every type. The seeds are the first and the last node of their type.
func everyRequest(g *Graph, fanout []int, fn func(Seeds, SampleOptions)) {
	ends := func(nodeType string) []int64 { return []int64{0, must(g.NodeType(nodeType)).Count - 1} }
	kinds := []SampleOptions{{IgnoreTime: true}, {IgnoreTime: true, Weighted: true}}
	if g.Clock().Timed {
		kinds = append(kinds, SampleOptions{}, SampleOptions{Weighted: true}, SampleOptions{Strategy: Last}, SampleOptions{Before: true, Window: 20})
	}
	for _, kind := range kinds {
		if kind.Weighted && !g.weighted {
			continue
		}
		var times []int64
		if !kind.IgnoreTime {
			times = []int64{20, 35}
		}
		var nodes Mixed
		for _, t := range g.NodeTypes() {
			nodes = append(nodes, Nodes{Type: t.Name, IDs: ends(t.Name)})
			if !t.Timed || kind.Strategy == Uniform {
				nodes[len(nodes)-1].Times = times
			}
		}
		all := []Seeds{nodes}
		for i, r := range g.Relations() {
			all = append(all, Links{
				Type: r.Type, Src: ends(r.Type.Src), Dst: ends(r.Type.Dst), Times: times,
				Negatives: Negatives{Amount: 1, Triplet: i == 1, Checked: i != 1}, Exclude: true,
			})
		}
		everyMode(fanout, 0, func(mode SampleOptions) {
			opts := kind
			opts.Fanout, opts.Subgraph, opts.Replace, opts.Disjoint, opts.EdgeTimes = fanout, mode.Subgraph, mode.Replace, mode.Disjoint, true
			for _, seeds := range all {
				fn(seeds, opts)
			}
		})
	}
}

// graphContent spells out the types, the keys and the edges of g.
func graphContent(t testing.TB, g *Graph) string {
	t.Helper()
	text := fmt.Sprintln(g.NodeTypes(), g.Relations(), g.Clock())
	for _, nodeType := range g.NodeTypes() {
		for node := int64(0); nodeType.Keyed && node < nodeType.Count; node++ {
			text += fmt.Sprint(must(g.Keys(nodeType.Name, []int64{node})))
		}
	}
	for _, r := range g.Relations() {
		err := g.Edges(t.Context(), ExportOptions{Type: r.Type}, func(b EdgeBlock) error {
			text += fmt.Sprintln(b)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return text
}

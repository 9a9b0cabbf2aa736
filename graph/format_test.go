package graph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

func manifestOf(t testing.TB, g *Graph) (m manifest) {
	t.Helper()
	if err := pack.Unmarshal(g.object.Manifest().Data, &m); err != nil {
		t.Fatal(err)
	}
	return m
}

func TestFieldsAreAsNarrowAsTheyCanBe(t *testing.T) {
	db := newDB(t)
	for _, c := range []struct {
		nodes, edges int
		want         []int64 // column starts, sources, ids
	}{
		{256, 255, []int64{1, 1, 1}},
		{257, 256, []int64{2, 2, 1}},
		{65536, 257, []int64{2, 2, 2}},
		{65537, 65537, []int64{3, 3, 3}},
	} {
		src, dst := skewed(rand.New(rand.NewPCG(6, 6)), c.nodes, c.edges)
		src[0] = int64(c.nodes - 1)
		g := create(t, db, FromSlices(src, dst), BuildOptions{})
		r := manifestOf(t, g).Relations[0]
		equal(t, "widths", slices.Concat(r.Base.Columns.Widths, r.Base.Edges.Widths), c.want)
		got, _ := allEdges(t, g)
		equal(t, "sources", got, src)
	}
}

// The edges are one chunk listed many times, which gives 2^33 of them in a small
// file. Node 1 has all but the last two.
func TestMoreEdgesThanFitIn32Bits(t *testing.T) {
	const perChunk, edges, firstID = 1 << 19, 1 << 33, 1 << 32
	db := newDB(t)
	must(db.Update(t.Context(), "", func(tx *store.Tx) error {
		e := &chunkWriter{ctx: t.Context(), tx: tx, pagesPerChunk: pagesPerChunk}
		columns, rows := e.array(4, edges), e.array(perChunk, 2, edges)
		for _, start := range []uint64{0, 0, edges - 2, edges} {
			columns.add(start)
		}
		for i := range uint64(perChunk) {
			rows.add(i%2, firstID+i)
		}
		base := &edgesSpec{Columns: columns.finish(), Edges: *rows.finish()}
		base.Edges.Len, base.Edges.chunks = edges, slices.Repeat(base.Edges.chunks, edges/perChunk)
		m := manifest{
			NodeTypes: []nodeTypeSpec{{Name: defaultType.Src, IDs: indexKind, Parts: list[nodePartSpec]{Items: []nodePartSpec{{Count: 3}}}}},
			Relations: []relationSpec{{Src: defaultType.Src, Name: defaultType.Name, Dst: defaultType.Dst, IDs: edges, Base: base}},
		}
		return tx.Create("g", Kind, must(m.encode()))
	}))
	snap := must(db.Snapshot())
	defer snap.Close()
	g := must(Open(snap, "g"))
	s := must(g.Sample(t.Context(), Nodes{IDs: []int64{2}}, SampleOptions{Fanout: []int{All, 1000}}))
	equal(t, "counts", s.Edges[0].PerHop, []int64{2, 1000})
	equal(t, "the last two edges", s.Edges[0].Edge[:2], []int64{firstID + perChunk - 2, firstID + perChunk - 1})
	for i, id := range s.Edges[0].Edge {
		if id < firstID || s.Nodes[0].Node[s.Edges[0].Row[i]] != id%2 {
			t.Fatalf("edge %d comes from node %d", id, s.Nodes[0].Node[s.Edges[0].Row[i]])
		}
	}
	if d := must(g.Degrees(t.Context(), EdgeType{})); g.NumEdges() != edges || d.Max != edges-2 {
		t.Errorf("%d edges, degrees %+v", g.NumEdges(), d)
	}
	_, err := g.Sample(t.Context(), Nodes{IDs: []int64{1}}, SampleOptions{Fanout: []int{All}})
	wantError(t, err, store.ErrInvalid, "fewer seeds or smaller fan-outs")
}

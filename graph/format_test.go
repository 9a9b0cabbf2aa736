package graph

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/internal/pack"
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
			NodeTypes: []nodeTypeSpec{{Name: plain.Src, IDs: indexKind, Parts: list[nodePartSpec]{Items: []nodePartSpec{{Count: 3}}}}},
			Relations: []relationSpec{{Src: plain.Src, Name: plain.Name, Dst: plain.Dst, IDs: edges, Base: base}},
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

func TestDamageIsReportedOnlyWhereItLies(t *testing.T) {
	const nodes = 60000
	src, dst := make([]int64, nodes), make([]int64, nodes)
	for i := range int64(nodes) {
		src[i], dst[i] = i, i
	}
	db := newDB(t)
	create(t, db, FromSlices(src, dst), BuildOptions{})
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	file := must(os.ReadFile(db.Path()))
	records := must(binary.Append(nil, binary.LittleEndian, []uint16{50000, 50000, 50001, 50001}))
	file[bytes.Index(file, records)] ^= 1
	if err := os.WriteFile(db.Path(), file, 0o600); err != nil {
		t.Fatal(err)
	}

	db = must(store.Open(t.Context(), db.Path(), store.Options{ReadOnly: true}))
	defer db.Close()
	g, opts := must(Open(must(db.Snapshot()), "g")), SampleOptions{Fanout: []int{1}, Threads: 2}
	equal(t, "an edge in a sound block", must(g.Sample(t.Context(), Nodes{IDs: []int64{7}}, opts)).Edges[0].Edge, []int64{7})
	for _, seeds := range [][]int64{{50000}, {50000}, src} {
		_, err := g.Sample(t.Context(), Nodes{IDs: seeds}, opts)
		wantError(t, err, store.ErrDamaged, `test.ladle is damaged: graph "g": chunk`)
	}
	wantError(t, g.Export(t.Context(), io.Discard, ExportOptions{}), store.ErrDamaged, "wrong checksum")
}

// rewrite stores a manifest and chunks, with valid checksums, as the graph "g"
// of a transaction that is never committed.
func rewrite(t *testing.T, db *store.DB, data []byte, chunks [][]byte) (*Graph, error) {
	tx := must(db.Begin())
	t.Cleanup(tx.Abort)
	entry := store.Entry{Data: data}
	for _, chunk := range chunks {
		entry.Chunks = append(entry.Chunks, must(tx.Put(t.Context(), chunk)))
	}
	if err := errors.Join(tx.Remove("g"), tx.Create("g", Kind, entry)); err != nil {
		t.Fatal(err)
	}
	return Open(tx, "g")
}

func chunksOf(g *Graph) (chunks [][]byte) {
	for _, c := range g.object.Manifest().Chunks {
		chunks = append(chunks, must(g.object.ReadChunk(c)))
	}
	return chunks
}

const smallKeyedGraph = "src,dst\nann,bo\nbo,cy\ncy,ann\nann,ann\ndi,bo\n"

func TestCheckNoticesEveryWrongByte(t *testing.T) {
	db := newDB(t)
	sound := create(t, db, fromText(smallKeyedGraph), BuildOptions{Undirected: true})
	chunks := chunksOf(sound)
	for i, chunk := range chunks {
		for j := range chunk {
			chunk[j] ^= 2
			err := must(rewrite(t, db, sound.object.Manifest().Data, chunks)).Check(t.Context())
			if !errors.Is(err, store.ErrDamaged) {
				t.Errorf("chunk %d, byte %d: %v", i, j, err)
			}
			chunk[j] ^= 2
		}
	}
}

// Whatever the manifest and the arrays say, reading them gives an error or a
// sample that refers only to its own nodes.
func FuzzStoredGraph(f *testing.F) {
	db := newDB(f)
	sound := create(f, db, fromText(smallKeyedGraph), BuildOptions{Undirected: true})
	f.Add(sound.object.Manifest().Data, uint8(0), uint8(0), uint8(0))
	f.Add(sound.object.Manifest().Data, uint8(4), uint8(0), uint8(200))
	f.Fuzz(func(t *testing.T, data []byte, chunk, at, flip uint8) {
		chunks := chunksOf(sound)
		c := chunks[int(chunk)%len(chunks)]
		c[int(at)%len(c)] ^= flip
		g, err := rewrite(t, db, data, chunks)
		if err != nil {
			if !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrFormat) {
				t.Fatal(err)
			}
			return
		}
		checked := g.Check(t.Context())
		everyMode([]int{2, All}, 0, func(opts SampleOptions) {
			s, err := g.Sample(t.Context(), Nodes{IDs: []int64{0}}, opts)
			if err != nil {
				if checked == nil && errors.As(err, new(mapped.Inconsistent)) {
					t.Fatalf("the check passed, but: %v", err)
				}
				return
			}
			if slices.Max(s.Nodes[0].Node) >= g.NumNodes() || len(s.Edges[0].Row) > 0 && slices.Max(s.Edges[0].Row) >= int64(len(s.Nodes[0].Node)) {
				t.Fatalf("%+v", s)
			}
		})
	})
}

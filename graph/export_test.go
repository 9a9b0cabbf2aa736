package graph

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

// spellEdges gives a line for each edge of a block.
func spellEdges(b EdgeBlock) (lines []string) {
	for i := range b.Src {
		lines = append(lines, fmt.Sprint(b.Src[i], b.Dst[i], b.ID[i], b.Time[i], b.Weight[i]))
	}
	return lines
}

func timedEdges(r *rand.Rand, nodes, edges int) Source {
	text := []string{"src,dst,at,w"}
	src, dst := skewed(r, nodes, edges)
	for i := range src {
		text = append(text, fmt.Sprintf("%d,%d,%d,%d.5", src[i], dst[i], r.IntN(1000), r.IntN(9)))
	}
	return FromReader(strings.NewReader(strings.Join(text, "\n")), "edges.csv", FileOptions{Time: "at", Weight: "w"})
}

func TestPagesHaveEveryEdgeOnce(t *testing.T) {
	const nodes = 2*scanBlock + 5
	for _, opts := range []BuildOptions{{}, {Undirected: true}, {Undirected: true, Interleave: true}} {
		ctx, db, r := t.Context(), newDB(t), rand.New(rand.NewPCG(1, 2))
		opts.NumNodes = nodes
		create(t, db, timedEdges(r, nodes, 20_000), opts)
		must(db.Update(ctx, "", func(tx *store.Tx) error {
			must(Append(ctx, tx, "g", timedEdges(r, 20, 300), BuildOptions{}))
			_, err := DeleteEdgeIDs(ctx, tx, "g", []int64{0, 7, 19_999, 20_100}, DeleteOptions{})
			return err
		}))
		g := openHead(t, db)
		var want []string
		err := g.Edges(ctx, ExportOptions{}, func(b EdgeBlock) error {
			want = append(want, spellEdges(b)...)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		slices.Sort(want)

		// The smallest size cuts the hubs' columns.
		for _, size := range []int64{37, scanBlock + 1, 1 << 62} {
			var got []string
			for _, page := range must(g.EdgePages(ctx, EdgeType{}, size)) {
				lines := spellEdges(must(g.ReadEdgePage(ctx, EdgeType{}, page)))
				if full := min(size, int64(len(want)-len(got))); int64(len(lines)) != full {
					t.Fatalf("the page %+v has %d edges, not %d", page, len(lines), full)
				}
				got = append(got, lines...)
			}
			slices.Sort(got)
			equal(t, fmt.Sprint("pages of ", size), got, want)
		}
	}
}

func TestPagesThatWereNotListedAreRefused(t *testing.T) {
	g := create(t, newDB(t), star(5), BuildOptions{})
	for _, page := range []EdgePage{{Node: -1}, {Skip: -1}, {Edges: -1}, {Edges: 6}, {Skip: 6}, {Skip: 3, Edges: 3}, {Node: 9, Edges: 1}} {
		_, err := g.ReadEdgePage(t.Context(), EdgeType{}, page)
		wantError(t, err, store.ErrInvalid, "no such page")
	}
	_, err := g.EdgePages(t.Context(), EdgeType{}, 0)
	wantError(t, err, store.ErrInvalid, "at least 1")
}

package graph

import (
	"cmp"
	"context"
	"io"
	"math"

	"github.com/ladle/ladle/internal/edgefile"
	"github.com/ladle/ladle/internal/spill"
)

// ExportOptions are the settings of Graph.Export and Graph.Edges.
type ExportOptions struct {
	// Format is "csv" (the default), "tsv", "text", "mtx" or "npy". The first
	// three have a keyed graph's keys, and the others its nodes' numbers.
	Format string
	Gzip   bool
	// TempDir is where a large graph is sorted. Empty means the system's
	// temporary folder.
	TempDir string
}

// Edges passes every edge to fn, in blocks that it must not keep. Edge i comes
// i-th, and the reverses of an undirected graph follow the last, in the same
// order.
func (g *Graph) Edges(ctx context.Context, opts ExportOptions, fn func(src, dst []int64) error) error {
	// A record is the edge's place in that order, then source<<32|destination.
	sorter := spill.NewSorter(spill.SortOptions{Dir: opts.TempDir, Width: 2})
	defer sorter.Close()
	var records []uint64
	err := g.eachEdges(ctx, func(src, dst, ids []int64) error {
		records = records[:0]
		for i, place := range ids {
			if g.edges.undirected {
				place = place>>1 + place&1*g.edges.ids
			}
			records = append(records, uint64(place), uint64(src[i])<<32|uint64(dst[i]))
		}
		return sorter.Add(records)
	})
	if err != nil {
		return err
	}
	var src, dst []int64
	return sorter.Drain(ctx, func(records []uint64) error {
		src, dst = src[:0], dst[:0]
		for i := 1; i < len(records); i += 2 {
			src, dst = append(src, int64(records[i]>>32)), append(dst, int64(records[i]&math.MaxUint32))
		}
		return fn(src, dst)
	})
}

// Export writes the edges to w, in the order of Edges.
func (g *Graph) Export(ctx context.Context, w io.Writer, opts ExportOptions) error {
	edges := edgefile.Edges{
		Nodes: [2]int64{g.NumNodes(), g.NumNodes()}, Count: g.NumEdges(),
		Each: func(fn func(edgefile.Run) error) error {
			return g.Edges(ctx, opts, func(src, dst []int64) error { return fn(edgefile.Run{Src: src, Dst: dst}) })
		},
	}
	if g.Keyed() {
		edges.Key[0] = func(dst []byte, node int64) ([]byte, error) {
			err := g.object.Read(func() error {
				dst = g.nodes.keys.append(dst, uint64(node))
				return nil
			})
			return dst, err
		}
		edges.Key[1] = edges.Key[0]
	}
	return edgefile.Write(w, cmp.Or(opts.Format, "csv"), opts.Gzip, edges)
}

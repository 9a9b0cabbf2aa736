package graph

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/tensor"
)

// ExportOptions are the settings of Graph.Export and Graph.Edges.
type ExportOptions struct {
	Type EdgeType
	// Format is "csv" (the default), "tsv", "text", "mtx" or "npy". The first
	// three have keys, times and weights. The others have the nodes' numbers, and
	// "mtx" has weights.
	Format string
	// Column, if it is "id", "time" or "weight", makes "npy" hold that for each edge
	// in place of its ends.
	Column string
	Gzip   bool
	// TempDir is where a large graph is sorted. Empty means the system's
	// temporary folder.
	TempDir string
}

// An EdgeBlock is some edges of one relation. Time and Weight are empty unless it
// has them.
type EdgeBlock struct {
	Src, Dst, ID, Time []int64
	Weight             []float32
}

// Edges passes every edge of a relation to fn, in blocks that it must not keep.
// They come in order of id, and the reverses of an undirected relation follow the
// last, in the same order, unless it was made with BuildOptions.Interleave.
func (g *Graph) Edges(ctx context.Context, opts ExportOptions, fn func(EdgeBlock) error) error {
	r, err := g.relation(opts.Type)
	if err != nil {
		return err
	}
	// A record is the edge's place in that order, source<<32|destination, and
	// then its time and weight if it has them.
	width := shape{edgeTimed: r.Timed, weighted: r.Weighted}.recordWidth()
	sorter := spill.NewSorter(spill.SortOptions{Dir: opts.TempDir, Width: width})
	defer sorter.Close()
	var records []uint64
	err = g.edgesOf(ctx, r)(func(b *block) error {
		records = records[:0]
		for i, place := range b.id {
			if r.Undirected && !r.Interleaved {
				place = place>>1 + place&1*r.IDs
			}
			records = append(records, uint64(place), uint64(b.src[i])<<32|uint64(b.dst[i]))
			if r.Timed {
				records = append(records, uint64(b.own[i]))
			}
			if r.Weighted {
				records = append(records, uint64(b.weight[i]))
			}
		}
		return sorter.Add(records)
	})
	if err != nil {
		return err
	}
	var b EdgeBlock
	return sorter.Drain(ctx, func(records []uint64) error {
		b = EdgeBlock{Src: b.Src[:0], Dst: b.Dst[:0], ID: b.ID[:0], Time: b.Time[:0], Weight: b.Weight[:0]}
		for ; len(records) > 0; records = records[width:] {
			id := int64(records[0])
			if r.Interleaved {
				id >>= 1
			} else if id >= r.IDs {
				id -= r.IDs
			}
			b.ID = append(b.ID, id)
			b.Src = append(b.Src, int64(records[1]>>32))
			b.Dst = append(b.Dst, int64(records[1]&math.MaxUint32))
			if r.Timed {
				b.Time = append(b.Time, int64(records[2]))
			}
			if r.Weighted {
				b.Weight = append(b.Weight, math.Float32frombits(uint32(records[width-1])))
			}
		}
		return fn(b)
	})
}

// Export writes the edges of a relation to w, in the order of Edges.
func (g *Graph) Export(ctx context.Context, w io.Writer, opts ExportOptions) error {
	r, err := g.relation(opts.Type)
	if err != nil {
		return err
	}
	if !slices.Contains([]string{"", "csv", "tsv", "text", "mtx", "npy"}, opts.Format) {
		return invalid("cannot write the format %.40q; choose csv, tsv, text, mtx or npy", opts.Format)
	}
	if opts.Column != "" {
		return g.exportColumn(ctx, w, r, opts)
	}
	edges := edgefile.Edges{
		Nodes: [2]int64{r.src.count, r.dst.count}, Count: r.count,
		Timed: r.Timed, Weighted: r.Weighted, Unit: timestamp.Unit(g.specs.TimeUnit),
		Each: func(fn func(edgefile.Run) error) error {
			return g.Edges(ctx, opts, func(b EdgeBlock) error {
				return fn(edgefile.Run{Src: b.Src, Dst: b.Dst, Time: b.Time, Weight: b.Weight})
			})
		},
	}
	for end, t := range [...]*nodeType{r.src, r.dst} {
		if !t.keyed() {
			continue
		}
		edges.Key[end] = func(dst []byte, node int64) ([]byte, error) {
			err := g.read(func() error {
				dst = t.appendKey(dst, node)
				return nil
			})
			return dst, err
		}
	}
	return edgefile.Write(w, cmp.Or(opts.Format, "csv"), opts.Gzip, edges)
}

func (g *Graph) exportColumn(ctx context.Context, w io.Writer, r *relation, opts ExportOptions) error {
	has, known := map[string]bool{"id": true, "time": r.Timed, "weight": r.Weighted}[opts.Column]
	switch {
	case !known:
		return invalid("the column must be id, time or weight, not %.40q", opts.Column)
	case !has:
		return invalid("the %s edges of %s have no %ss", r.edgeType(), g.object, opts.Column)
	case opts.Format != "npy" || opts.Gzip:
		return invalid("one column can only be written as .npy, without gzip")
	}
	header := npy.Header{DType: npy.Int64, Shape: []int64{r.count}}
	if opts.Column == "weight" {
		header.DType = npy.DType{Kind: npy.Float, Size: 4}
	}
	if err := npy.WriteHeader(w, header); err != nil {
		return err
	}
	return g.Edges(ctx, opts, func(b EdgeBlock) error {
		column := map[string]tensor.Array{"id": tensor.Of(b.ID), "time": tensor.Of(b.Time), "weight": tensor.Of(b.Weight)}[opts.Column]
		_, err := w.Write(column.Data)
		return err
	})
}

package graph

import (
	"cmp"
	"context"
	"errors"
	"io"
	"iter"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/engine/memory"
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

// An EdgePage is some consecutive edges of a relation, in order of destination. It starts after the first Skip edges
// that point to Node. A page belongs to the version that it was listed at.
type EdgePage struct{ Node, Skip, Edges int64 }

// maxEdgePages bounds the list that EdgePages returns.
const maxEdgePages = 1 << 22

// EdgePages cuts a relation into pages of size edges, of which the last may have fewer. It reads each node's degree
// and no edge. Unlike Edges, the pages need no sorting, and can be read side by side.
func (g *Graph) EdgePages(ctx context.Context, t EdgeType, size int64) ([]EdgePage, error) {
	r, err := g.relation(t)
	if err != nil {
		return nil, err
	}
	if least := r.count/maxEdgePages + 1; size < least {
		return nil, invalid("the size of a page is %d; it must be at least %d", size, least)
	}
	size = min(size, r.count)
	var pages []EdgePage
	var passed, next int64 // the edges into earlier nodes, and the place of the next page's first edge
	err = g.eachColumns(ctx, r, allNodes(r.dst), func(nodes []int64, c *columns) error {
		for i, node := range nodes {
			end := passed + c.hi[i] - c.lo[i]
			for ; next < min(end, r.count); next += size {
				pages = append(pages, EdgePage{Node: node, Skip: next - passed, Edges: min(size, r.count-next)})
			}
			passed = end
		}
		return nil
	})
	return pages, err
}

// errPageFull ends the scan of a page.
var errPageFull = errors.New("the page is full")

// ReadEdgePage reads one of the pages that EdgePages lists.
func (g *Graph) ReadEdgePage(ctx context.Context, t EdgeType, page EdgePage) (EdgeBlock, error) {
	r, err := g.relation(t)
	if err != nil {
		return EdgeBlock{}, err
	}
	noSuchPage := invalid("%s has no such page of %s edges at this version", g.object, r.edgeType())
	if page.Node < 0 || page.Skip < 0 || page.Edges < 0 || page.Edges > r.count {
		return EdgeBlock{}, noSuchPage
	}
	if err := memory.Check(64 * page.Edges); err != nil {
		return EdgeBlock{}, err
	}
	var out EdgeBlock
	s := scanner{ctx: ctx, g: g, r: r, fn: func(b *block) error {
		out.append(r, b)
		return nil
	}}
	skip, left := page.Skip, page.Edges
	var spare [2]run
	err = g.eachColumns(ctx, r, nodesFrom(r.dst, page.Node), func(nodes []int64, c *columns) error {
		for i, node := range nodes {
			l, lo, hi := c.layout(i, &spare)
			if skip > hi-lo {
				return noSuchPage
			}
			count := min(hi-lo-skip, left)
			for pos, n := range l.spans(lo+skip, lo+skip+count) {
				if err := s.add(node, pos, n); err != nil {
					return err
				}
			}
			skip = 0
			left -= count
			if left == 0 {
				return errPageFull
			}
		}
		return nil
	})
	switch {
	case err != nil && !errors.Is(err, errPageFull):
		return EdgeBlock{}, err
	case left > 0:
		return EdgeBlock{}, noSuchPage
	}
	err = s.flush()
	return out, err
}

// append adds stored edges of r.
func (e *EdgeBlock) append(r *relation, b *block) {
	e.Src = append(e.Src, b.src...)
	e.Dst = append(e.Dst, b.dst...)
	for i, id := range b.id {
		if r.Undirected {
			id >>= 1
		}
		e.ID = append(e.ID, id)
		if r.Timed {
			e.Time = append(e.Time, b.own[i])
		}
		if r.Weighted {
			e.Weight = append(e.Weight, math.Float32frombits(uint32(b.weight[i])))
		}
	}
}

// nodesFrom yields the nodes of a type from the number first on. The blocks are small, since a page may end soon.
func nodesFrom(t *nodeType, first int64) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		nodes := make([]int64, 0, 1024)
		for next := first; next < t.count; {
			for nodes = nodes[:0]; next < t.count && len(nodes) < cap(nodes); next++ {
				nodes = append(nodes, next)
			}
			if !yield(nodes) {
				return
			}
		}
	}
}

package graph

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/ladle/ladle/internal/mapped"
	"github.com/ladle/ladle/internal/rng"
)

// A sampler is the scratch of one sample at a time.
//
// A hop is a few tight passes over its whole frontier, so that cache misses
// overlap: read the column bounds, draw positions, read the edges there, and
// relabel their sources. The output slices double as the passes' buffers.
type sampler struct {
	graph *Graph

	// For each node of the frontier: where its column starts, how long that is,
	// and where its drawn edges start in the output (one more, for the end).
	starts, degrees, offsets []int64

	drawers []drawer // one for each thread
	labels  labeller
	pairs   pairSorter
}

func (s *sampler) run(ctx context.Context, out *Sample, seeds []int64, opts *SampleOptions) error {
	out.reset()
	out.Node = append(out.Node, seeds...)
	out.NodesPerHop = append(out.NodesPerHop, int64(len(seeds)))
	s.labels.start(out, s.graph.nodes.count, opts.Disjoint, s.graph.nodes.hashed)

	root, first := rng.Root(opts.Seed), 0
	for i, fanout := range opts.Fanout {
		if err := ctx.Err(); err != nil {
			return err
		}
		nodes, edges := len(out.Node), len(out.Edge)
		// The second position is the relation's.
		h := hop{first: first, fanout: int64(fanout), replace: opts.Replace, seed: rng.Derive(rng.Derive(root, uint64(i)), 0)}
		if err := s.plan(out, h); err != nil {
			return err
		}
		if err := s.fill(ctx, out, h, opts.Threads); err != nil {
			return err
		}
		s.labels.relabel(out, edges)
		out.NodesPerHop = append(out.NodesPerHop, int64(len(out.Node)-nodes))
		out.EdgesPerHop = append(out.EdgesPerHop, int64(len(out.Edge)-edges))
		first = nodes
	}

	var err error
	switch opts.Subgraph {
	case Directional:
		return nil
	case Bidirectional:
		err = s.pairs.addReverses(out)
	case Induced:
		err = s.induce(ctx, out)
	}
	out.EdgesPerHop = append(out.EdgesPerHop[:0], int64(len(out.Edge)))
	return err
}

// A hop expands the frontier, which is the nodes from first on.
type hop struct {
	first   int
	fanout  int64
	replace bool
	seed    uint64
}

// readColumns finds the columns of nodes.
func (s *sampler) readColumns(nodes []int64) {
	r := &s.graph.edges
	s.starts, s.degrees = resize(s.starts[:0], len(nodes)), resize(s.degrees[:0], len(nodes))
	r.columns.Ranges(nodes, r.start(), s.starts, s.degrees)
	stored := uint64(r.edges.Len())
	for i, start := range s.starts {
		if end := uint64(s.degrees[i]); end > stored || uint64(start) > end {
			mapped.Fail(mapped.Inconsistent("its columns are out of order"))
		}
		s.degrees[i] -= start
	}
}

// plan counts the hop's edges and makes room for them, so that a sample past
// the limit is refused before it takes any memory.
func (s *sampler) plan(out *Sample, h hop) error {
	frontier := out.Node[h.first:]
	if h.fanout == 0 {
		frontier = nil
	}
	s.readColumns(frontier)
	s.offsets = resize(s.offsets[:0], len(frontier)+1)
	most := min(uint64(h.fanout), maxSampleSize+1) // All becomes the largest
	exact := h.replace && h.fanout != All
	total := uint64(len(out.Edge))
	for i, degree := range s.degrees {
		s.offsets[i] = int64(total)
		if exact {
			total += min(uint64(degree), 1) * most
		} else {
			total += min(uint64(degree), most)
		}
	}
	s.offsets[len(frontier)] = int64(total)
	if total > maxSampleSize {
		return errTooLarge
	}
	out.resizeEdges(int(total))
	return nil
}

var errTooLarge = invalid("the sample would have more than %d edges: use fewer seeds or smaller fan-outs", maxSampleSize)

// edgesPerThread is the least work that is worth another goroutine.
const edgesPerThread = 1 << 14

// fill draws the hop's edges, leaving the sources' own numbers in Row.
func (s *sampler) fill(ctx context.Context, out *Sample, h hop, threads int) error {
	n := len(s.degrees)
	threads = max(1, min(threads, int(s.offsets[n]-s.offsets[0])/edgesPerThread))
	for len(s.drawers) < threads {
		s.drawers = append(s.drawers, drawer{})
	}
	if threads == 1 {
		return s.fillRange(ctx, out, h, &s.drawers[0], 0, n)
	}
	var group errgroup.Group
	for t := range threads {
		group.Go(func() error {
			return s.graph.object.Read(func() error {
				return s.fillRange(ctx, out, h, &s.drawers[t], n*t/threads, n*(t+1)/threads)
			})
		})
	}
	return group.Wait()
}

// stepEdges is about how many edges are drawn while those of the step before
// arrive from memory.
const stepEdges = 64

// fillRange is fill for the nodes from lo to hi of the frontier.
func (s *sampler) fillRange(ctx context.Context, out *Sample, h hop, d *drawer, lo, hi int) error {
	r := &s.graph.edges
	read := func(from, to int64) {
		r.edges.Gather(out.Edge[from:to], r.source(), r.id(), out.Row[from:to], out.Edge[from:to])
	}
	first := s.offsets[lo]
	unread, checked := first, first
	for lo < hi {
		from, end := s.offsets[lo], lo+1
		for end < hi && s.offsets[end]-from < stepEdges {
			end++
		}
		d.draw(h, h.first+lo, s.starts[lo:end], s.degrees[lo:end], s.offsets[lo:end+1], out.Edge, out.Col)
		r.edges.Prefetch(out.Edge[from:min(s.offsets[end], from+4*stepEdges)])
		read(unread, from)
		unread, lo = from, end
		if from-checked > 1<<16 {
			if err := ctx.Err(); err != nil {
				return err
			}
			checked = from
		}
	}
	read(unread, s.offsets[hi])
	r.decodeIDs(out.Edge[first:s.offsets[hi]])
	return nil
}

// decodeIDs turns stored ids into edge ids.
func (r *relation) decodeIDs(ids []int64) {
	if r.undirected {
		for i := range ids {
			ids[i] >>= 1
		}
	}
}

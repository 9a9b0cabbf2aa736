package graph

import (
	"context"
	"iter"
	"math/bits"
	"slices"

	"github.com/ladle/ladle/internal/base/spread"
)

// A profile reads at most so many nodes' degrees, and so many times.
const (
	profileNodes = 1 << 22
	profileTimes = 1 << 20
)

const (
	busiestNodes = 5
	timeBins     = 40
)

// A Profile describes a relation at a bounded cost. Of a large one it describes only parts that are spread over it.
type Profile struct {
	// Degrees are those of NodesRead of the destinations.
	Degrees   Degrees
	NodesRead int64
	// Busiest has a few of those with the most edges, the busiest first. None has no edge.
	Busiest []int64
	// Times are the edges' own, if they have any.
	Times TimeHistogram
}

// A TimeHistogram counts some times, which lie from First to Last. Bin i starts at First + i*Width.
type TimeHistogram struct {
	First, Last int64
	Width       uint64
	Counts      []int64
}

// Profile describes the degrees and the times of a relation.
func (g *Graph) Profile(ctx context.Context, t EdgeType) (Profile, error) {
	r, err := g.relation(t)
	if err != nil {
		return Profile{}, err
	}
	return g.profile(ctx, r, profileNodes, profileTimes)
}

func (g *Graph) profile(ctx context.Context, r *relation, maxNodes, maxTimes int64) (Profile, error) {
	var p Profile
	var bins [64]int64
	var edges int64
	var most [busiestNodes]int64 // the degrees of p.Busiest
	blocks := nodesIn(spread.Runs(r.dst.count, maxNodes))
	p.Degrees.Min = r.count
	err := g.eachColumns(ctx, r, blocks, func(nodes []int64, c *columns) error {
		p.NodesRead += int64(len(nodes))
		for i, node := range nodes {
			degree := c.hi[i] - c.lo[i]
			edges += degree
			p.Degrees.Min = min(p.Degrees.Min, degree)
			bins[bits.Len64(uint64(degree))]++
			if degree > most[busiestNodes-1] {
				at := slices.IndexFunc(most[:], func(other int64) bool { return degree > other })
				copy(most[at+1:], most[at:])
				most[at] = degree
				p.Busiest = slices.Insert(p.Busiest, at, node)
				p.Busiest = p.Busiest[:min(len(p.Busiest), busiestNodes)]
			}
		}
		return nil
	})
	if err != nil || p.NodesRead == 0 {
		return Profile{}, err
	}
	p.Degrees.Max = most[0]
	p.Degrees.Mean = float64(r.count) / float64(r.dst.count)
	p.Degrees.Histogram = bins[:bits.Len64(uint64(most[0]))+1]
	if r.Timed {
		times, err := g.edgeTimesIn(ctx, r, blocks, spread.Runs(edges, maxTimes))
		if err != nil {
			return Profile{}, err
		}
		p.Times = histogramOf(times)
	}
	return p, nil
}

// edgeTimesIn reads the times of some runs of edges. The runs count the live edges that point to the given nodes.
func (g *Graph) edgeTimesIn(ctx context.Context, r *relation, blocks iter.Seq[[]int64], runs []spread.Run) ([]int64, error) {
	var positions []int64
	var spare [2]run
	var start int64 // the number of edges before the current column
	err := g.eachColumns(ctx, r, blocks, func(nodes []int64, c *columns) error {
		for i := range nodes {
			end := start + c.hi[i] - c.lo[i]
			for len(runs) > 0 && runs[0].First < end {
				l, lo, _ := c.layout(i, &spare)
				taken := min(runs[0].Len, end-runs[0].First)
				rank := lo + runs[0].First - start
				for pos, n := range l.spans(rank, rank+taken) {
					for k := range n {
						positions = append(positions, pos+k)
					}
				}
				runs[0] = spread.Run{First: runs[0].First + taken, Len: runs[0].Len - taken}
				if runs[0].Len == 0 {
					runs = runs[1:]
				}
			}
			start = end
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	times := make([]int64, len(positions))
	return times, g.read(func() error {
		r.reader().gatherTimes(positions, times)
		return nil
	})
}

// ProfileNodeTimes counts the times of a type's nodes, or of parts that are spread over them if there are many.
func (g *Graph) ProfileNodeTimes(ctx context.Context, nodeType string) (TimeHistogram, error) {
	t, err := g.nodeType(nodeType)
	if err != nil {
		return TimeHistogram{}, err
	}
	var times []int64
	for nodes := range nodesIn(spread.Runs(t.count, profileTimes)) {
		some, err := g.NodeTimes(nodeType, nodes)
		if err != nil {
			return TimeHistogram{}, err
		}
		times = append(times, some...)
	}
	return histogramOf(times), ctx.Err()
}

// nodesIn yields the nodes of each run as a block.
func nodesIn(runs []spread.Run) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		var nodes []int64
		for _, run := range runs {
			nodes = resize(nodes[:0], int(run.Len))
			for i := range nodes {
				nodes[i] = run.First + int64(i)
			}
			if !yield(nodes) {
				return
			}
		}
	}
}

// histogramOf makes the bins a whole number of the times' common step wide, so that with times that are whole days no
// bin has more days than another.
func histogramOf(times []int64) TimeHistogram {
	if len(times) == 0 {
		return TimeHistogram{}
	}
	h := TimeHistogram{First: slices.Min(times), Last: slices.Max(times)}
	span := uint64(h.Last - h.First)
	step := span
	for _, time := range times {
		for rest := uint64(time - h.First); rest != 0 && step != 1; {
			step, rest = rest, step%rest
		}
	}
	step = max(step, 1)
	h.Width = (span/step/timeBins + 1) * step
	h.Counts = make([]int64, span/h.Width+1)
	for _, time := range times {
		h.Counts[uint64(time-h.First)/h.Width]++
	}
	return h
}

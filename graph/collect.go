package graph

import (
	"context"
	"math"
	"slices"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/internal/format/timestamp"
)

// A workspace has what a long job needs: its context, a folder for temporary files, and where to report progress.
type workspace struct {
	ctx      context.Context
	dir      string
	progress func(Progress)
}

// A collector receives the rows of a source, or of a table of node times. It is an edgefile.Sink. The meaning of
// the ids and times can depend on the last line of a stream, so it spools the rows until all have been read.
type collector struct {
	workspace
	ends [2]*nodeIDs
	// splitTypes gives each end a node type of its own, if it can. It is nil unless they share one merely by default.
	splitTypes func(src, dst string) bool

	pairs          *spill.Pairs // the ends of edges, or each node twice
	times, weights *spill.Pairs // two words of a time; float32 bits twice
	scratch        []int64

	name, timesName, weightsName string // for messages
	info                         edgefile.Info
	notes                        []string
	timeColumn                   *timestamp.Column             // nil if the times were given as they are stored
	convert                      func(whole, rest int64) int64 // converts a time from timeColumn to the graph's unit; nil if timeColumn is
}

func (w workspace) newCollector(src, dst *nodeIDs) *collector {
	return &collector{
		workspace: w, ends: [2]*nodeIDs{src, dst}, name: "the source", info: edgefile.Info{Nodes: [2]int64{-1, -1}},
		pairs: spill.NewPairs(w.dir), times: spill.NewPairs(w.dir), weights: spill.NewPairs(w.dir),
	}
}

func (c *collector) close() {
	c.pairs.Close()
	c.times.Close()
	c.weights.Close()
}

func (c *collector) collect(s Source) error {
	for _, feed := range s.feeds {
		if err := feed(c); err != nil {
			return err
		}
	}
	c.ends[0].noteLargest(c.info.Isolated)
	switch n := c.pairs.Len(); {
	case s.timed && c.times.Len() != n:
		return invalid("%s has %s, but %s has %s", c.timesName, plural.Count(c.times.Len(), "time"), c.name, plural.Count(n, "edge"))
	case s.weighted && c.weights.Len() != n:
		return invalid("%s has %s, but %s has %s", c.weightsName, plural.Count(c.weights.Len(), "weight"), c.name, plural.Count(n, "edge"))
	}
	return nil
}

func (c *collector) Key(end int, text []byte) (int64, error) { return c.ends[end].texts.handle(text) }

func (c *collector) Edges(src, dst []int64) error {
	if c.pairs.Len()+int64(len(src)) > maxEdges {
		return invalid("a relation can have at most %d edges", int64(maxEdges))
	}
	if err := c.ctx.Err(); err != nil {
		return err
	}
	c.ends[0].noteLargest(src)
	c.ends[1].noteLargest(dst)
	return c.pairs.Add(src, dst)
}

func (c *collector) Nodes(ids []int64) error { return c.Edges(ids, ids) }

func (c *collector) Times(whole, rest []int64) error { return c.times.Add(whole, rest) }

func (c *collector) Weights(weights []float64) error {
	c.scratch = resize(c.scratch[:0], len(weights))
	for i, w := range weights {
		c.scratch[i] = 0
		if w > 0 { // however small, it can still be drawn
			c.scratch[i] = max(1, int64(math.Float32bits(float32(w))))
		}
	}
	return c.weights.Add(c.scratch, c.scratch)
}

// checkedEdges is Edges for ids that no reader has checked.
func (c *collector) checkedEdges(src, dst []int64) error {
	for i := range src {
		for end, id := range [...]int64{src[i], dst[i]} {
			if err := c.ends[end].checkInt(id); err != nil {
				return invalid("edge %d: %v", c.pairs.Len()+int64(i), err)
			}
		}
	}
	return c.Edges(src, dst)
}

func (c *collector) checkedWeights(weights []float32) error {
	var run []float64
	for some := range slices.Chunk(weights, scanBlock) {
		run = run[:0]
		for i, w := range some {
			if !(w >= 0 && w <= math.MaxFloat32) {
				return invalid("edge %d: the weight is %v; it must be finite and not negative", c.weights.Len()+int64(i), w)
			}
			run = append(run, float64(w))
		}
		if err := c.Weights(run); err != nil {
			return err
		}
	}
	return nil
}

// timesAt appends the times of one block of rows to dst.
func (c *collector) timesAt(dst []int64, block int) ([]int64, error) {
	whole, rest, err := c.times.Block(block)
	if c.convert != nil {
		for i := range whole {
			whole[i] = c.convert(whole[i], rest[i])
		}
	}
	return append(dst, whole...), err
}

// edges streams what was collected and numbered, with ids from firstID on.
func (c *collector) edges(firstID int64) edgeStream {
	return func(fn func(*block) error) error {
		var b block
		next := firstID
		return c.pairs.Replay(c.ctx, func(at int, src, dst []int64) (err error) {
			b.reset()
			b.src = append(b.src, src...)
			b.dst = append(b.dst, dst...)
			b.id = resize(b.id, len(src))
			for i := range b.id {
				b.id[i] = next + int64(i)
			}
			next += int64(len(src))
			if c.times.Len() > 0 {
				if b.own, err = c.timesAt(b.own, at); err != nil {
					return err
				}
			}
			if c.weights.Len() > 0 {
				weights, _, err := c.weights.Block(at)
				if err != nil {
					return err
				}
				b.weight = append(b.weight, weights...)
			}
			return fn(&b)
		})
	}
}

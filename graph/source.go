package graph

import (
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/edgefile"
)

// A Source is a sequence of edges, which is read once.
type Source struct {
	ids             IDs // what AutoIDs means for this source; AutoIDs if its content decides
	timed, weighted bool
	feeds           []feed // the edges' first, then those of any times and weights given apart
}

type feed func(*collector) error

// FromSlices gives the edges src[i] to dst[i]. The ids are indexes unless the
// options say otherwise.
func FromSlices(src, dst []int64) Source {
	return Source{ids: IndexIDs, feeds: []feed{func(c *collector) error {
		if len(src) != len(dst) {
			return invalid("the edges have %s but %s", plural.Count(len(src), "source"), plural.Count(len(dst), "destination"))
		}
		for at := 0; at < len(src); at += scanBlock {
			end := min(at+scanBlock, len(src))
			if err := c.checkedEdges(src[at:end], dst[at:end]); err != nil {
				return err
			}
		}
		return nil
	}}}
}

// FromSeq gives the (source, destination) pairs of edges. The ids are indexes
// unless the options say otherwise.
func FromSeq(edges iter.Seq2[int64, int64]) Source {
	return Source{ids: IndexIDs, feeds: []feed{func(c *collector) error {
		var src, dst []int64
		for s, d := range edges {
			src, dst = append(src, s), append(dst, d)
			if len(src) == scanBlock {
				if err := c.checkedEdges(src, dst); err != nil {
					return err
				}
				src, dst = src[:0], dst[:0]
			}
		}
		return c.checkedEdges(src, dst)
	}}}
}

// FromKeys gives the (source, destination) pairs of edges, by key. A key is 1 to
// 4,096 bytes of UTF-8. At an end whose nodes have indexes it is a number.
func FromKeys(edges iter.Seq2[string, string]) Source {
	return Source{ids: KeyIDs, feeds: []feed{func(c *collector) error {
		var ids [2][1]int64
		for src, dst := range edges {
			for end, key := range [...]string{src, dst} {
				var err error
				if ids[end][0], err = c.ends[end].checkedKey(key); err != nil {
					return invalid("edge %d: %v", c.pairs.Len(), err)
				}
			}
			if err := c.Edges(ids[0][:], ids[1][:]); err != nil {
				return err
			}
		}
		return nil
	}}}
}

func validKey(key string) bool {
	return key != "" && len(key) <= edgefile.MaxKeyBytes && utf8.ValidString(key)
}

// WithTimes gives edge i the time times[i], which is stored as it is.
func (s Source) WithTimes(times []int64) Source {
	return s.withTimes(func(c *collector) error {
		c.timesName = "the slice of times"
		return c.Times(times, times)
	})
}

// WithWeights gives edge i the weight weights[i], which must be finite and not
// negative.
func (s Source) WithWeights(weights []float32) Source {
	return s.withWeights(func(c *collector) error {
		c.weightsName = "the slice of weights"
		return c.checkedWeights(weights)
	})
}

func (s Source) withTimes(f feed) Source { return s.with(f, s.timed, "times", true, s.weighted) }

func (s Source) withWeights(f feed) Source { return s.with(f, s.weighted, "weights", s.timed, true) }

func (s Source) with(f feed, had bool, what string, timed, weighted bool) Source {
	if len(s.feeds) == 0 {
		return s
	}
	if had {
		s.feeds = nil
		f = func(*collector) error { return invalid("the %s of the edges are given twice", what) }
	}
	return Source{ids: s.ids, timed: timed, weighted: weighted, feeds: slices.Concat(s.feeds, []feed{f})}
}

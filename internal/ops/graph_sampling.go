package ops

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/base/plural"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/internal/service/wire"
)

// Sampling is what sampling and its benchmark have in common.
type Sampling struct {
	Fanout     []int
	Fanouts    map[string][]int // by SRC:REL:DST
	Replace    bool
	Weighted   bool
	Disjoint   bool
	Subgraph   string // "directional" or empty, "bidirectional" or "induced"
	Strategy   string // "uniform" or empty, or "last"
	Before     bool
	Window     string // a length of time, such as 3600 or 7d
	IgnoreTime bool
	// Times has a time for each seed, or one for all, written as in a file.
	Times     wire.IntsOrTexts
	DateOrder string
	// SeedTime has one for each seed instead, as it is stored and as a reply gives it.
	SeedTime []int64
	Seed     *uint64 // nil to have one chosen
	Threads  int     // 0 for a share of the cores
	// NodeFeatures and EdgeFeatures name tensors to gather, by type; "" is the only type.
	NodeFeatures, EdgeFeatures map[string][]string
	NodeOrder                  bool // as in graph.SampleOptions
}

func (s Sampling) featureNames() []string {
	names := slices.Concat(append(slices.Collect(maps.Values(s.NodeFeatures)), slices.Collect(maps.Values(s.EdgeFeatures))...)...)
	slices.Sort(names)
	return names
}

func (s Sampling) options(g *graph.Graph) (opts graph.SampleOptions, err error) {
	opts = graph.SampleOptions{
		Fanout: s.Fanout, Fanouts: map[graph.EdgeType][]int{}, Replace: s.Replace, Weighted: s.Weighted, Disjoint: s.Disjoint,
		Before: s.Before, IgnoreTime: s.IgnoreTime, Seed: chooseSeed(s.Seed), Threads: min(s.Threads, 1024),
		NodeFeatures: s.NodeFeatures, NodeOrder: s.NodeOrder, EdgeFeatures: map[graph.EdgeType][]string{},
	}
	var ok bool
	if opts.Subgraph, ok = map[string]graph.Subgraph{
		"": graph.Directional, "directional": graph.Directional, "bidirectional": graph.Bidirectional, "induced": graph.Induced,
	}[s.Subgraph]; !ok {
		return opts, invalid("the subgraph must be directional, bidirectional or induced, not %q", s.Subgraph)
	}
	if opts.Strategy, ok = map[string]graph.Strategy{"": graph.Uniform, "uniform": graph.Uniform, "last": graph.Last}[s.Strategy]; !ok {
		return opts, invalid("the strategy must be uniform or last, not %q", s.Strategy)
	}
	for text, fanout := range s.Fanouts {
		t, err := graph.ParseEdgeType(text)
		if err != nil {
			return opts, err
		}
		opts.Fanouts[t] = fanout
	}
	for text, names := range s.EdgeFeatures {
		t, err := parseEdgeType(text)
		if err != nil {
			return opts, err
		}
		opts.EdgeFeatures[t] = names
	}
	switch {
	case s.Window == "":
	case !g.Clock().Timed:
		opts.Window = 1 // which the graph refuses, saying why
	case clockOf(g).Unit == timestamp.Date && strings.Trim(s.Window, "0123456789. ") == "":
		return opts, invalid("the window %q has no unit, but the graph's times are dates: write it as in 90s, 12h or 7d", s.Window)
	default:
		if opts.Window, err = timestamp.ParseSpan(s.Window, clockOf(g)); err != nil {
			return opts, invalid("the window: %v", err)
		}
	}
	return opts, nil
}

// seedTimes returns one for each of n seeds, or nil if none was given.
func (s Sampling) seedTimes(g *graph.Graph, n int) ([]int64, error) {
	switch {
	case len(s.SeedTime) > 0 && (s.Times.Len() > 0 || len(s.SeedTime) != n):
		return nil, invalid("seed_time must have a time for each of the %s, and goes with no other times", plural.Count(n, "seed"))
	case len(s.SeedTime) > 0:
		return s.SeedTime, nil
	case s.Times.Len() == 0:
		return nil, nil
	case !g.Clock().Timed:
		return make([]int64, n), nil // which the graph refuses, saying why
	case s.Times.Len() != 1 && n == 1:
		return nil, invalid("there are %d seed times for 1 seed", s.Times.Len())
	case s.Times.Len() != 1 && s.Times.Len() != n:
		return nil, invalid("there are %d seed times for %d seeds: give one for each, or one for all", s.Times.Len(), n)
	}
	times, err := parseTimes(clockOf(g), s.Times, s.DateOrder)
	if err != nil {
		return nil, err
	}
	for len(times) < n {
		times = append(times, times[0])
	}
	return times[:n], nil
}

// chooseSeed picks a seed that every JSON reader keeps exactly.
func chooseSeed(seed *uint64) uint64 {
	if seed != nil {
		return *seed
	}
	return uint64(rand.Uint32())
}

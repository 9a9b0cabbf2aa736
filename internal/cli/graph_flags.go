package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/edgefile"
	"github.com/ladle/ladle/internal/format/timestamp"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/remote"
)

func (f *flags) edgeType(p *string) {
	f.text(p, "type", "SRC:REL:DST", "the edge type, if the graph has several")
}

func (f *flags) dateOrder(p *string) {
	f.choice(p, "date-order", "what comes first in a date such as 01/02/2024", "dmy", "mdy")
}

func (f *flags) timeUnit(p *string) {
	f.choice(p, "time-unit", "what a time that is a bare number counts since 1970", "s", "ms", "us", "ns", "date")
}

// byType declares a flag that may be repeated, with "TYPE=" before each value.
func (f *flags) byType(name, placeholder, usage string, parse func(typeName, value string) error) {
	f.Var(value{placeholder: "[TYPE=]" + placeholder, parse: func(s string) error {
		typeName, rest, ok := strings.Cut(s, "=")
		if !ok || typeName == "" || strings.ContainsAny(typeName, `,"`) || strings.Contains(typeName, "://") {
			typeName, rest = "", s
		}
		return parse(typeName, rest)
	}}, name, usage)
}

// edgeList declares the flags that say how to read an edge list. What it returns
// completes in, once they are parsed.
func (f *flags) edgeList(in *ops.EdgeInput, timeFile *string) func(e *env, paths []string) error {
	f.text(&in.Src, "src", "COLUMN", "the column of sources, by name or by number from 1")
	f.text(&in.Dst, "dst", "COLUMN", "the column of destinations")
	f.text(&in.Time, "time", "COLUMN", "the column of times: integers, fractional seconds or dates")
	f.text(timeFile, "time-file", "INPUT", "a file with the time of each edge")
	f.dateOrder(&in.DateOrder)
	f.choice(&in.Format, "format", "the format, if detection fails", edgefile.Formats...)
	f.header(&in.Header)
	f.separator(&in.Separator)
	return func(e *env, paths []string) (err error) {
		if in.TimeFile, err = e.sideInput(*timeFile); err == nil && len(paths) > 0 {
			in.Edges, err = e.joinedInput(paths)
		}
		return err
	}
}

// input returns nil for an empty path.
func (e *env) input(path string) *ops.Input {
	if path == "" {
		return nil
	}
	e.files() // before any other goroutine opens the input
	in := &ops.Input{Name: remote.Redact(path), Open: func() (io.Reader, func(), error) { return e.openInput(path) }}
	if path == "-" {
		in.Name = "standard input"
	}
	return in
}

// sampling declares the flags that say how to sample.
func (f *flags) sampling(s *ops.Sampling) {
	s.Fanouts = map[string][]int{}
	f.byType("fanout", "K,...", "how many edges to draw for a node at each hop, -1 for all; TYPE is SRC:REL:DST", func(edgeType, text string) (err error) {
		if edgeType == "" {
			s.Fanout, err = parseFanout(text)
		} else {
			s.Fanouts[edgeType], err = parseFanout(text)
		}
		return err
	})
	f.require("fanout")
	s.NodeFeatures = map[string][]string{}
	s.EdgeFeatures = map[string][]string{}
	for what, names := range [...]map[string][]string{s.NodeFeatures, s.EdgeFeatures} {
		f.byType([...]string{"node-features", "edge-features"}[what], "NAME,...", "tensors to gather by the sample's "+[...]string{"nodes", "edge ids"}[what],
			func(typeName, text string) error {
				tensors, err := parseList(text)
				names[typeName] = append(names[typeName], tensors...)
				return err
			})
	}
	f.BoolVar(&s.NodeOrder, "node-order", false, "take row i of each node feature for node number i, though the nodes have keys")
	f.BoolVar(&s.Replace, "replace", false, "draw with replacement")
	f.BoolVar(&s.Weighted, "weighted", false, "draw in proportion to the weights")
	f.BoolVar(&s.Disjoint, "disjoint", false, "give each seed a subgraph of its own")
	s.Subgraph, s.Strategy = "directional", "uniform"
	f.choice(&s.Subgraph, "subgraph", "which edges to return", "directional", "bidirectional", "induced")
	f.Var(value{placeholder: "T,...", parse: func(text string) (err error) {
		times := []string{text}
		if !timestamp.IsOneDate(text) {
			times, err = parseList(text)
		}
		s.Times.Texts = append(s.Times.Texts, times...)
		return err
	}}, "time", "the time of each seed, or one for all, spelled as in the input (default the seed's own)")
	f.choice(&s.Strategy, "strategy", "which of the edges up to that time to draw", "uniform", "last")
	f.BoolVar(&s.Before, "before", false, "leave out edges at the seed's time itself")
	f.text(&s.Window, "window", "SPAN", "leave out edges more than this much older, as in 3600 or 7d")
	f.BoolVar(&s.IgnoreTime, "ignore-time", false, "sample as if the graph had no times")
	f.dateOrder(&s.DateOrder)
	f.seed(&s.Seed)
}

func parseFanout(s string) ([]int, error) {
	var fanout []int
	for item := range strings.SplitSeq(s, ",") {
		k, err := strconv.Atoi(strings.TrimSpace(item))
		if err != nil || k < -1 {
			return nil, fmt.Errorf("%q is not a fan-out: give -1 (all), 0 or more for each hop, as in 15,10", item)
		}
		fanout = append(fanout, k)
	}
	return fanout, nil
}

// links declares the flags of seeds that are links. What it returns gives those,
// or nil, once they are parsed.
func (f *flags) links() func() (*ops.SeedLinks, error) {
	var l ops.SeedLinks
	f.list(&l.Src.Texts, "link-src", "ID,...", "the sources of seed links")
	f.list(&l.Dst.Texts, "link-dst", "ID,...", "their destinations")
	f.text(&l.Type, "link-type", "SRC:REL:DST", "their edge type, if the graph has several")
	f.Var(value{placeholder: "AMOUNT", parse: func(s string) (err error) {
		if l.Negatives, err = strconv.ParseFloat(s, 64); err != nil || l.Negatives < 0 {
			return errors.New("it must be a number, 0 or more")
		}
		return nil
	}}, "negatives", "how many false links to draw for each")
	f.BoolVar(&l.Triplet, "triplet", false, "draw only the negatives' destinations")
	f.BoolVar(&l.Checked, "true-negatives", false, "draw only negatives that are not edges")
	f.BoolVar(&l.Exclude, "exclude-links", false, "keep the links and their reverses out of the sample")
	f.list(&l.ExcludeIn, "exclude-in", "SRC:REL:DST,...", "keep them out of these edge types too")
	return func() (*ops.SeedLinks, error) {
		if l.Src.Len() == 0 || l.Dst.Len() == 0 {
			return nil, cmp.Or(f.needs(false, "--link-dst", "link-src"), f.needs(false, "--link-src", "link-dst"),
				f.needs(false, "--link-src and --link-dst", "link-type", "negatives", "triplet", "true-negatives", "exclude-links", "exclude-in"))
		}
		if (l.Triplet || l.Checked) && !f.Changed("negatives") {
			l.Negatives = 1
		}
		l.Exclude = l.Exclude || l.ExcludeIn != nil
		return &l, nil
	}
}

package cli

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/ladle/ladle/internal/npy"
	"github.com/ladle/ladle/internal/ops"
)

var graphSampleCommand = command{
	name:    "graph sample",
	args:    "FILE NAME",
	summary: "Sample the neighbourhood of some nodes",
	details: "Edge i runs from node[row[i]], the neighbour, to node[col[i]], and edge[i] is its position\n" +
		"in the input. The same version, flags and seed always give the same batch.",
	example: "ladle graph sample run.ladle follows --nodes 3,7 --fanout 15,10 --seed 1",
	setup: func(f *flags) runner {
		var req ops.GraphSampleRequest
		f.list(&req.Nodes, "nodes", "ID,...", "the seed nodes: indexes, or keys on a keyed graph")
		f.require("nodes")
		f.sampling(&req.Sampling)
		count(f, &req.Threads, "threads", 1, "share a large sample among this many; it changes no result")
		f.at(&req.At)
		output := f.StringP("output", "o", "", "write the arrays to `OUT.npz`")
		return func(e *env, args []string) error {
			if f.Changed("output") && !strings.EqualFold(filepath.Ext(*output), ".npz") {
				return usagef("the output must be a .npz file, not %q", *output)
			}
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.GraphSample, req)
			if err == nil && *output != "" {
				err = writeOutput(*output, args[0], func(w io.Writer) error { return writeSample(w, r) })
			}
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("version %d, seed %d: %s, %s", r.Version, r.Seed, counted(len(r.Node), "node"), counted(len(r.Edge), "edge"))
				if *output != "" {
					e.printf("wrote %s", *output)
				} else {
					printSample(e, r)
				}
			})
		}
	},
}

// sampling declares the flags that say how to sample.
func (f *flags) sampling(s *ops.Sampling) {
	f.Var(value{placeholder: "K,...", parse: func(text string) (err error) {
		s.Fanout, err = parseFanout(text)
		return err
	}}, "fanout", "how many edges to draw for a node, at each hop; -1 takes all")
	f.require("fanout")
	f.BoolVar(&s.Replace, "replace", false, "draw with replacement")
	f.BoolVar(&s.Disjoint, "disjoint", false, "give each seed a subgraph of its own")
	s.Subgraph = "directional"
	f.choice(&s.Subgraph, "subgraph", "which edges to return", "directional", "bidirectional", "induced")
	f.seed(&s.Seed)
}

type namedArray struct {
	name   string
	values []int64
}

func sampleArrays(r *ops.GraphSampleReply) []namedArray {
	arrays := []namedArray{{"node", r.Node}}
	if r.Batch != nil {
		arrays = append(arrays, namedArray{"batch", r.Batch})
	}
	return append(arrays,
		namedArray{"row", r.Row}, namedArray{"col", r.Col}, namedArray{"edge", r.Edge},
		namedArray{"num_sampled_nodes", r.NumSampledNodes}, namedArray{"num_sampled_edges", r.NumSampledEdges})
}

func writeSample(w io.Writer, r *ops.GraphSampleReply) error {
	archive := npy.NewArchive(w)
	err := errors.Join(archive.Int64s("version", nil, []int64{int64(r.Version)}), archive.Uint64("seed", r.Seed))
	for _, a := range sampleArrays(r) {
		if err == nil {
			err = archive.Int64s(a.name, []int64{int64(len(a.values))}, a.values)
		}
	}
	if err == nil && r.Key != nil {
		err = archive.Strings("key", r.Key)
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

// shownValues is how many values of an array are printed as text.
const shownValues = 40

func printSample(e *env, r *ops.GraphSampleReply) {
	var rows [][]any
	for _, a := range sampleArrays(r) {
		rows = append(rows, []any{a.name, abridged(a.values, "%d")})
		if a.name == "node" && r.Key != nil {
			rows = append(rows, []any{"key", abridged(r.Key, "%q")})
		}
	}
	e.table(rows)
	if max(len(r.Node), len(r.Edge)) > shownValues {
		e.notef("long arrays are cut short here; --json and -o give them whole")
	}
}

func abridged[T any](values []T, verb string) string {
	var parts []string
	for _, v := range values[:min(len(values), shownValues)] {
		parts = append(parts, fmt.Sprintf(verb, v))
	}
	if len(values) > shownValues {
		parts = append(parts, "... and "+grouped(len(values)-shownValues)+" more")
	}
	return strings.Join(parts, " ")
}

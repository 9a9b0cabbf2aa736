package cli

import (
	"io"
	"path/filepath"
	"strings"

	"github.com/ladle/ladle/internal/ops"
)

var graphSampleCommand = command{
	name:    "graph sample",
	args:    "FILE NAME",
	summary: "Sample the neighbourhood of some nodes or links",
	details: "Edge i runs from node[row[i]], the neighbour, to node[col[i]], and edge[i] is its position\n" +
		"in the input. The same version, flags and seed always give the same batch. On a graph with times,\n" +
		"no edge is later than its seed. --nodes and --fanout can be repeated, for several types.\n" +
		"\nA --fanout without a type is the default for the other types, and all need the same number of hops.\n" +
		"Quote a key that has a comma as in CSV: --nodes '\"Lee, Ann\",Bo'. A --time that is one date is not\n" +
		"split at its commas; repeat the flag for several such dates.\n" +
		"\nWith features, a .npz gains arrays such as node_features.x, with / as %2F and bfloat16 as float32.\n" +
		"\nAs in PyG, a bidirectional sample makes one edge of parallel ones. Its added reverses have the id\n" +
		"-1, and edge features are refused, where two opposite edge types do not share their ids. An induced\n" +
		"sample also lists edges of weight zero. For --strategy last and --window, an edge's time is the\n" +
		"later of its own and its source's.\n" +
		"\nWith several types, the arrays in OUT.npz have names such as node.user and row.user:buys:item, in\n" +
		"which %, / and \\ are percent-encoded.",
	example: "ladle graph sample run.ladle follows --nodes 3,7 --fanout 15,10 --seed 1",
	setup: func(f *flags) runner {
		var req ops.GraphSampleRequest
		f.byType("nodes", "ID,...", "the seed nodes: indexes, or keys if their type has them", func(nodeType, list string) error {
			ids, err := parseList(list)
			seeds := ops.SeedNodes{Type: nodeType}
			seeds.IDs.Texts = ids
			req.Nodes = append(req.Nodes, seeds)
			return err
		})
		f.sampling(&req.Sampling)
		links := f.links()
		count(f, &req.Threads, "threads", 1, "share a large sample among this many (default up to 4 idle cores); it changes no result")
		f.at(&req.At)
		output := f.StringP("output", "o", "", "write the arrays to `OUT.npz`")
		return func(e *env, args []string) (err error) {
			switch req.Links, err = links(); {
			case err != nil:
				return err
			case req.Nodes == nil && req.Links == nil:
				return usagef("--nodes is needed, or --link-src and --link-dst")
			case req.Nodes != nil && req.Links != nil:
				return usagef("--nodes cannot go with --link-src and --link-dst")
			case f.Changed("output") && !strings.EqualFold(filepath.Ext(*output), ".npz"):
				return usagef("the output must be a .npz file, not %q", *output)
			}
			req.Name = args[1]
			return sampleGraph(e, args[0], *output, req)
		}
	},
}

func sampleGraph(e *env, file, output string, req ops.GraphSampleRequest) error {
	r, err := call(e, file, reads, ops.GraphSample, req)
	if err == nil && output != "" {
		err = e.writeOutput(output, file, func(w io.Writer) error { return writeSample(w, r) })
	}
	if err != nil {
		return err
	}
	return e.reply(r, func() {
		e.printf("version %d, seed %d: %s, %s", r.Version, r.Seed, counted(total(r.Node), "node"), counted(total(r.Edge), "edge"))
		if output != "" {
			e.printf("wrote %s", output)
		} else {
			printSample(e, r)
		}
	})
}

func total(arrays ops.ByType[[]int64]) (n int) {
	for _, a := range arrays.Values {
		n += len(a)
	}
	return n
}

package cli

import "github.com/ladle/ladle/internal/ops"

var graphBenchCommand = command{
	name:    "graph bench",
	args:    "FILE NAME",
	summary: "Time sampling on a graph",
	details: "Runs a loader over all nodes of a type, shuffled. Without a warm-up the time includes\n" +
		"reading and verifying the pages that the batches first touch. Seeds that need a time and have\n" +
		"none get a random one from the graph's range.",
	example: "ladle graph bench run.ladle follows --fanout 15,10 --batch-size 1024 --batches 100 --threads 2",
	setup: func(f *flags) runner {
		var req ops.GraphBenchRequest
		req.SetDefaults()
		f.text(&req.NodeType, "node-type", "TYPE", "the type of the seeds, if the graph has several")
		f.sampling(&req.Sampling)
		count(f, &req.BatchSize, "batch-size", 1, "seeds in a batch")
		count(f, &req.Batches, "batches", 1, "batches to time")
		count(f, &req.Warmup, "warmup", 0, "batches to draw before the clock starts")
		count(f, &req.Threads, "threads", 1, "batches made at once (default one for each core)")
		f.at(&req.At)
		return func(e *env, args []string) error {
			req.Name = args[1]
			r, err := call(e, args[0], reads, ops.GraphBench, req)
			if err != nil {
				return err
			}
			return e.reply(r, func() {
				e.printf("version %d, seed %d: %s with %s in %.3f s on %s",
					r.Version, r.Seed, counted(r.Batches, "batch"), counted(r.Edges, "edge"), r.Seconds, counted(r.Threads, "thread"))
				e.printf("%.3f ms a batch, %.1f million edges a second", 1e3*r.Seconds/float64(r.Batches), float64(r.Edges)/r.Seconds/1e6)
			})
		}
	},
}

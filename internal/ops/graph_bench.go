package ops

import (
	"cmp"
	"context"
	"runtime"
	"time"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
)

// GraphBenchRequest times a loader over all nodes, shuffled.
type GraphBenchRequest struct {
	GraphRef
	Sampling  // Threads counts the loader's workers; 0 for one on each core
	BatchSize int
	Batches   int
	Warmup    int // batches drawn before the clock starts
}

// GraphBenchReply counts what the timed batches held.
type GraphBenchReply struct {
	Version store.Version `json:"version"`
	Seed    uint64        `json:"seed"`
	Threads int           `json:"threads"`
	Batches int           `json:"batches"`
	Nodes   int64         `json:"nodes"`
	Edges   int64         `json:"edges"`
	Seconds float64       `json:"seconds"`
}

// GraphBench measures sampling.
func GraphBench(ctx context.Context, db *store.DB, req GraphBenchRequest) (*GraphBenchReply, error) {
	opts, err := req.options()
	if err != nil {
		return nil, err
	}
	if req.BatchSize < 1 || req.Batches < 1 || req.Warmup < 0 {
		return nil, invalid("the batch size and the number of batches must be at least 1, and the warm-up at least 0")
	}
	g, release, err := req.open(db)
	if err != nil {
		return nil, err
	}
	defer release()
	if g.NumNodes() == 0 {
		return nil, invalid("graph %q has no nodes to sample", req.Name)
	}
	reply := &GraphBenchReply{Version: g.Version(), Seed: opts.Seed, Threads: cmp.Or(req.Threads, runtime.GOMAXPROCS(0)), Batches: req.Batches}
	opts.Seed, opts.Threads = 0, 0
	l, err := g.NewLoader(nil, opts, loader.Options{
		BatchSize: req.BatchSize, Shuffle: true, DropLast: int64(req.BatchSize) <= g.NumNodes(),
		Seed: reply.Seed, Workers: reply.Threads,
	})
	if err != nil {
		return nil, err
	}
	if err := drawBatches(ctx, l, req.Warmup, func(*graph.Batch) {}); err != nil {
		return nil, err
	}
	start := time.Now()
	err = drawBatches(ctx, l, req.Batches, func(b *graph.Batch) {
		reply.Nodes += int64(len(b.Node))
		reply.Edges += int64(len(b.Edge))
		reply.Seconds = time.Since(start).Seconds()
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// drawBatches takes n batches, over as many epochs as that needs.
func drawBatches[T any](ctx context.Context, l *loader.Loader[T], n int, fn func(*T)) error {
	for n > 0 {
		for batch, err := range l.Epoch(ctx) {
			if err != nil {
				return err
			}
			fn(batch)
			if n--; n == 0 {
				break
			}
		}
	}
	return nil
}

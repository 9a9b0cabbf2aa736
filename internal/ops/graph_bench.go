package ops

import (
	"cmp"
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/engine/rng"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
)

// GraphBenchRequest times a loader over all nodes of a type, shuffled. Seeds
// that need a time and have none get one from the range of the graph's.
type GraphBenchRequest struct {
	GraphRef
	Sampling  // Threads counts the loader's workers; 0 for one on each core
	NodeType  string
	BatchSize int
	Batches   int
	Warmup    int // batches drawn before the clock starts
}

// SetDefaults implements wire.Defaulter.
func (r *GraphBenchRequest) SetDefaults() { r.BatchSize, r.Batches = 1024, 100 }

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
func GraphBench(ctx context.Context, call *Call, req GraphBenchRequest) (*GraphBenchReply, error) {
	if req.BatchSize < 1 || req.Batches < 1 || req.Warmup < 0 {
		return nil, invalid("the batch size and the number of batches must be at least 1, and the warm-up at least 0")
	}
	g, release, err := req.open(call)
	if err != nil {
		return nil, err
	}
	defer release()
	opts, err := req.options(g)
	if err != nil {
		return nil, err
	}
	t, err := g.NodeType(req.NodeType)
	if err != nil {
		return nil, err
	}
	if t.Count == 0 {
		return nil, invalid("graph %q has no nodes to sample", req.Name)
	}
	if g.Clock().Timed { // the seeds' times, and the loader's copy
		if err := memory.Check(16 * t.Count); err != nil {
			return nil, err
		}
	}
	seeds := graph.Nodes{Type: t.Name}
	if seeds.Times, err = req.seedTimes(g, int(t.Count)); err != nil {
		return nil, err
	}
	if c := g.Clock(); seeds.Times == nil && c.Timed && !t.Timed && !req.IgnoreTime {
		seeds.Times = randomTimes(c, t.Count, opts.Seed)
	}
	reply := &GraphBenchReply{Version: g.Version(), Seed: opts.Seed, Threads: cmp.Or(req.Threads, runtime.GOMAXPROCS(0)), Batches: req.Batches}
	opts.Seed, opts.Threads = 0, 0
	opts.Budget = memory.Budget{Reserve: reserveLargest(call, reply.Threads)}
	l, err := g.NewLoader(ctx, seeds, opts, loader.Options{
		BatchSize: req.BatchSize, Shuffle: true, DropLast: int64(req.BatchSize) <= t.Count,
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
		for _, set := range b.Nodes {
			reply.Nodes += int64(len(set.Node))
		}
		for _, set := range b.Edges {
			reply.Edges += int64(len(set.Edge))
		}
		reply.Seconds = time.Since(start).Seconds()
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}

// reserveLargest returns a Budget.Reserve for batches that reuse their memory. It charges only for the largest hop
// so far, twice for each worker.
func reserveLargest(call *Call, workers int) func(int64) error {
	var mu sync.Mutex
	var largest int64
	return func(bytes int64) (err error) {
		mu.Lock()
		defer mu.Unlock()
		if bytes > largest {
			more := 2 * int64(workers) * (bytes - largest)
			if err = cmp.Or(call.reserve(float64(more)), memory.Check(more)); err == nil {
				largest = bytes
			}
		}
		return err
	}
}

func randomTimes(c graph.Clock, n int64, seed uint64) []int64 {
	times, stream := make([]int64, n), rng.Stream(rng.Root(seed))
	for i := range times {
		var offset uint64
		stream, offset = stream.Below(max(uint64(c.Last-c.First), 1))
		times[i] = c.Last - int64(offset)
	}
	return times
}

// drawBatches takes n batches, over as many epochs as that needs.
func drawBatches[T any](ctx context.Context, l *loader.Loader[T], n int, fn func(*T)) error {
	for n > 0 {
		for batch, err := range l.Epoch(ctx) {
			if err != nil {
				return err
			}
			fn(batch)
			n--
			if n == 0 {
				break
			}
		}
	}
	return nil
}

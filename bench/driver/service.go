package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ladle/ladle/graph"
	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/client"
	"github.com/ladle/ladle/mutlog"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// servedGraph takes a file that is served read-only, "library" or "service", and a feature's name or "".
// It times batches of the graph g, on one thread.
func servedGraph(ctx context.Context, args []string) (map[string]float64, error) {
	db, err := store.Open(ctx, args[0], store.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	snap, err := db.Snapshot()
	if err != nil {
		return nil, err
	}
	g, err := graph.Open(snap, "g")
	if err != nil {
		return nil, err
	}
	c, err := client.Dial(ctx, args[0])
	if err != nil {
		return nil, err
	}
	defer c.Close()
	c.Options.Share = true
	opts, out := graph.SampleOptions{Fanout: []int{15, 10, 5}, Threads: 1}, new(graph.Sample)
	if args[2] != "" {
		opts.NodeFeatures = map[string][]string{"": {args[2]}}
	}
	const warmup, timed = 10, 20
	r, figures := rand.New(rand.NewPCG(1, 1)), map[string]float64{}
	var start time.Time
	for i := range warmup + timed {
		if i == warmup {
			start = time.Now()
		}
		seeds, edges := distinct(r, g.NumNodes(), 1024), 0
		if opts.Seed = uint64(i); args[1] == "library" {
			if err = g.SampleInto(ctx, out, graph.Nodes{IDs: seeds}, opts); err == nil {
				edges = len(out.Edges[0].Edge)
			}
		} else {
			edges, err = sampleServed(ctx, c, seeds, opts)
		}
		if figures["edges"] += float64(edges); err != nil {
			return nil, err
		}
	}
	figures["seconds"] = time.Since(start).Seconds() / timed
	return figures, nil
}

func distinct(r *rand.Rand, below int64, n int) (ids []int64) {
	for seen := map[int64]bool{}; len(ids) < n; {
		if id := r.Int64N(below); !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	return ids
}

func sampleServed(ctx context.Context, c *client.Conn, seeds []int64, opts graph.SampleOptions) (edges int, err error) {
	req := ops.GraphSampleRequest{
		GraphRef: ops.GraphRef{Name: "g"}, Nodes: make([]ops.SeedNodes, 1),
		Sampling: ops.Sampling{Fanout: opts.Fanout, Seed: &opts.Seed, Threads: 1, NodeFeatures: opts.NodeFeatures},
	}
	req.Nodes[0].IDs.Ints = seeds
	reply, err := client.Call[ops.GraphSampleReply](ctx, c, req)
	if err != nil {
		return 0, err
	}
	return len(reply.Edge.Values[0]), nil
}

// A task is one kind of call, made over and over.
type task func(ctx context.Context, c *client.Conn, r *rand.Rand) error

// load gives each task a connection of its own, and returns the seconds that each of its calls took.
func load(ctx context.Context, file string, length time.Duration, tasks []task) ([][]float64, error) {
	took, failures, end := make([][]float64, len(tasks)), make([]error, len(tasks)), time.Now().Add(length)
	var all sync.WaitGroup
	for i, one := range tasks {
		all.Go(func() {
			c, err := client.Dial(ctx, file)
			if failures[i] = err; err != nil {
				return
			}
			defer c.Close()
			c.Options.Share = true
			for r := rand.New(rand.NewPCG(uint64(i), 0)); failures[i] == nil && time.Now().Before(end); {
				start := time.Now()
				failures[i] = one(ctx, c, r)
				took[i] = append(took[i], time.Since(start).Seconds())
			}
		})
	}
	all.Wait()
	return took, errors.Join(failures...)
}

func addRow(ctx context.Context, c *client.Conn, r *rand.Rand) error {
	obs := tensor.Of(slices.Repeat([]float32{r.Float32()}, 42))
	obs.Shape = tensor.Shape{1, 42}
	_, err := client.Call[ops.ReplayAddReply](ctx, c, ops.ReplayAddRequest{
		ReplayWrite: ops.ReplayWrite{Name: "b"}, ReplayRows: ops.ReplayRows{Rows: map[string]ops.GivenArray{"obs": {Array: obs}}},
	})
	return err
}

// servedAdds takes a served file and a number of clients, which add durable rows to the buffer b.
func servedAdds(ctx context.Context, args []string) (map[string]float64, error) {
	n, err := strconv.Atoi(args[1])
	if err != nil {
		return nil, err
	}
	start := time.Now()
	took, err := load(ctx, args[0], 2*time.Second, slices.Repeat([]task{addRow}, n))
	return map[string]float64{"rate": float64(len(slices.Concat(took...))) / time.Since(start).Seconds()}, err
}

func learn(ctx context.Context, c *client.Conn, r *rand.Rand) error {
	batch, err := client.Call[ops.ReplaySampleReply](ctx, c, ops.ReplaySampleRequest{ReplayRef: ops.ReplayRef{Name: "b"}, BatchSize: 256, Beta: 0.4})
	if err != nil {
		return err
	}
	_, err = client.Call[ops.ReplayUpdateReply](ctx, c, ops.ReplayUpdateRequest{
		ReplayWrite: ops.ReplayWrite{Name: "b", Buffered: true}, IDs: batch.IDs, Priorities: slices.Repeat([]float64{r.Float64()}, 256),
	})
	return err
}

func sampleGraph(ctx context.Context, c *client.Conn, r *rand.Rand) error {
	_, err := sampleServed(ctx, c, distinct(r, 1<<20, 128), graph.SampleOptions{Fanout: []int{15, 10}, Seed: r.Uint64(), NodeFeatures: map[string][]string{"": {"x"}}})
	return err
}

func setKey(ctx context.Context, c *client.Conn, r *rand.Rand) error {
	_, err := client.Call[ops.StateReply](ctx, c, ops.StateEditRequest{
		Kind: mutlog.DictKind, Name: "d", Edits: []ops.Edit{{Op: "set", Key: new(strconv.Itoa(r.IntN(100))), Value: "1"}},
	})
	return err
}

func getKey(ctx context.Context, c *client.Conn, _ *rand.Rand) error {
	_, err := client.Call[ops.StateGetReply](ctx, c, ops.StateGetRequest{StateRef: ops.StateRef{Kind: mutlog.DictKind, Name: "d"}, Key: new("0")})
	return err
}

// servedMixed takes a served file, and keeps it busy for a minute. Any error ends it.
func servedMixed(ctx context.Context, args []string) (map[string]float64, error) {
	names := []string{"graph batch", "replay sample and update", "dict set", "dict get", "durable add"}
	tasks := append([]task{sampleGraph, learn, setKey, getKey}, slices.Repeat([]task{addRow}, 8)...)
	took, err := load(ctx, args[0], time.Minute, tasks)
	if err != nil {
		return nil, err
	}
	took[4] = slices.Concat(took[4:]...)
	figures := map[string]float64{}
	for i, name := range names {
		slices.Sort(took[i])
		n := len(took[i])
		figures[name+", calls"], figures[name+", p50"], figures[name+", p99"] = float64(n), took[i][n/2], took[i][n*99/100]
	}
	return figures, nil
}

package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"strconv"
	"time"

	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

const replayBatch = 256

// A replayRun is a file with the buffer "buf".
type replayRun struct {
	ctx   context.Context
	db    *store.DB
	buf   *replay.Buffer
	spec  replay.Spec
	batch replay.Batch
	err   error
}

func openReplay(ctx context.Context, path string, buffered bool) (r *replayRun, err error) {
	r = &replayRun{ctx: ctx}
	if r.db, err = store.Open(ctx, path, store.Options{NoCreate: true}); err != nil {
		return nil, err
	}
	if r.buf, err = replay.Open(r.db, "buf", replay.Options{Buffered: buffered}); err == nil {
		r.spec, err = r.buf.Spec()
	}
	return r, err
}

// timed returns the seconds that each of n calls takes, with the flush that ends them.
func (r *replayRun) timed(n int, call func(i int) error) float64 {
	start := time.Now()
	for i := 0; i < n && r.err == nil; i++ {
		r.err = call(i)
	}
	_, err := r.buf.Flush(r.ctx)
	r.err = errors.Join(r.err, err)
	return time.Since(start).Seconds() / float64(n)
}

func (r *replayRun) adds(n int) float64 {
	rows := replay.Rows{Fields: map[string]tensor.Array{}}
	for _, f := range r.spec.Fields {
		size, _ := f.Shape.Bytes(f.DType) // the buffer has this field
		a := tensor.Array{DType: f.DType, Shape: f.Shape, Data: make([]byte, size)}
		for i := range a.Data {
			a.Data[i] = byte(rand.Uint32())
		}
		rows.Fields[f.Name] = a
	}
	return r.timed(n, func(int) error {
		_, err := r.buf.Add(r.ctx, rows)
		return err
	})
}

func (r *replayRun) steps(n int) float64 {
	priorities, seed := make([]float64, 64*replayBatch), rand.Uint64()
	for i := range priorities {
		priorities[i] = rand.ExpFloat64()
	}
	return r.timed(n, func(i int) error {
		err := r.buf.Sample(r.ctx, &r.batch, replay.SampleOptions{BatchSize: replayBatch, Beta: 0.4, Stratified: true, Seed: seed + uint64(i)})
		if err == nil {
			_, err = r.buf.Update(r.ctx, r.batch.IDs, priorities[i%64*replayBatch:][:replayBatch])
		}
		return err
	})
}

// replayJob takes a file, "buffered" or "durable", and a number of calls. It makes a tenth as many
// first, untimed.
func replayJob(work func(*replayRun, int) float64) job {
	return job{3, func(ctx context.Context, args []string) (map[string]float64, error) {
		n, err := strconv.Atoi(args[2])
		if err != nil {
			return nil, err
		}
		r, err := openReplay(ctx, args[0], args[1] == "buffered")
		if err != nil {
			return nil, err
		}
		work(r, n/10+1)
		figures := map[string]float64{"seconds": work(r, n)}
		var memory runtime.MemStats
		r.batch = replay.Batch{}
		runtime.GC()
		runtime.GC() // the first only retires the pools of spare memory
		runtime.ReadMemStats(&memory)
		figures["heap"] = float64(memory.HeapAlloc) / float64(r.spec.Capacity)
		return figures, errors.Join(r.err, r.db.Close())
	}}
}

// reopen takes a file, and times opening it up to the first batch.
func reopen(ctx context.Context, args []string) (map[string]float64, error) {
	start := time.Now()
	r, err := openReplay(ctx, args[0], true)
	if err != nil {
		return nil, err
	}
	err = r.buf.Sample(ctx, &r.batch, replay.SampleOptions{BatchSize: replayBatch, Beta: 0.4})
	return map[string]float64{"seconds": time.Since(start).Seconds()}, errors.Join(err, r.db.Close())
}

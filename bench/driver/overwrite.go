package main

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

const stepBytes = 1 << 20

// overwrite takes a new file, the MiB of a table and the bytes of its rows. Each step gathers 1 MiB of random rows from
// the newest version, and overwrites them in a commit. The steps write the table one and a half times, and at least
// 64 MiB. "growth" is the most that the file has grown for each byte written, from when those equal the table.
func overwrite(ctx context.Context, args []string) (map[string]float64, error) {
	mib, errMiB := strconv.ParseInt(args[1], 10, 64)
	stride, errStride := strconv.ParseInt(args[2], 10, 64)
	if err := errors.Join(errMiB, errStride); err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, args[0], store.Options{})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	length := mib << 20 / stride
	_, err = db.Update(ctx, "", func(tx *store.Tx) error {
		values := io.LimitReader(rand.NewChaCha8([32]byte{}), length*stride)
		table := tensor.Stream{DType: tensor.Uint8, Shape: tensor.Shape{length, stride}, Reader: values}
		return tensor.Create(ctx, tx, "x", table, tensor.Options{})
	})
	if err != nil {
		return nil, err
	}
	before, err := os.Stat(args[0])
	if err != nil {
		return nil, err
	}

	random := rand.New(rand.NewPCG(1, 1))
	rows := make([]int64, stepBytes/stride)
	figures := map[string]float64{}
	var values tensor.Array
	var gathers, sets []float64
	for step := int64(1); step <= max(mib*3/2, 64); step++ {
		for i := range rows {
			rows[i] = random.Int64N(length)
		}
		start := time.Now()
		if err := gatherNewest(ctx, db, &values, rows); err != nil {
			return nil, err
		}
		gathers = append(gathers, time.Since(start).Seconds())

		start = time.Now()
		if _, err := db.Update(ctx, "", func(tx *store.Tx) error { return tensor.SetRows(ctx, tx, "x", rows, values) }); err != nil {
			return nil, err
		}
		sets = append(sets, time.Since(start).Seconds())

		now, err := os.Stat(args[0])
		if err != nil {
			return nil, err
		}
		if step >= max(mib, 16) {
			figures["growth"] = max(figures["growth"], float64(now.Size()-before.Size())/float64(step*int64(len(values.Data))))
		}
		if step%16 == 0 {
			figures["heap"] = max(figures["heap"], liveHeap())
		}
	}
	figures["gather_early"] = median(gathers[:16])
	figures["gather_late"] = median(gathers[max(mib, 16):][:16])
	figures["set"] = median(sets)
	return figures, nil
}

func gatherNewest(ctx context.Context, db *store.DB, out *tensor.Array, rows []int64) error {
	snap, err := db.Snapshot()
	if err != nil {
		return err
	}
	defer snap.Close()
	x, err := tensor.Open(snap, "x")
	if err != nil {
		return err
	}
	return x.Gather(ctx, out, rows)
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func median(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

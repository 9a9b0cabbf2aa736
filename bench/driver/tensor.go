package main

import (
	"context"
	"hash/crc32"
	"time"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

// gather takes a file and a tensor's name. It gathers by each row of the tensor "rows" into one
// array, twice over. The first call meets every page anew; the second round is timed.
func gather(ctx context.Context, args []string) (map[string]float64, error) {
	db, err := store.Open(ctx, args[0], store.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	snap, err := db.Snapshot()
	if err != nil {
		return nil, err
	}
	x, err := tensor.Open(snap, args[1])
	if err != nil {
		return nil, err
	}
	index, err := tensor.Open(snap, "rows")
	if err != nil {
		return nil, err
	}
	var out tensor.Array
	if err := out.Load(index); err != nil {
		return nil, err
	}
	rows, err := tensor.Values[int64](out)
	if err != nil {
		return nil, err
	}
	out = tensor.Array{}
	figures, calls, n := map[string]float64{}, index.Len(), index.Shape()[1]
	for i := range 2 * calls {
		start := time.Now()
		if err := x.Gather(ctx, &out, rows[i%calls*n:][:n]); err != nil {
			return nil, err
		}
		if seconds := time.Since(start).Seconds(); i == 0 {
			figures["first"] = seconds
		} else if i >= calls {
			figures["seconds"] += seconds / float64(calls)
		}
	}
	figures["crc"] = float64(crc32.ChecksumIEEE(out.Data))
	return figures, nil
}

// dedup takes a file. It makes durable IDs from the tensor "codes" twice, and times the second.
func dedup(ctx context.Context, args []string) (map[string]float64, error) {
	db, err := store.Open(ctx, args[0], store.Options{})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	var start time.Time
	var found tensor.Collisions
	for _, name := range []string{"first", "second"} {
		start = time.Now()
		_, err := db.Update(ctx, "", func(tx *store.Tx) error {
			codes, err := tensor.Open(tx, "codes")
			if err == nil {
				found, err = tensor.Dedup(ctx, tx, name, codes, tensor.DedupOptions{})
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return map[string]float64{"seconds": time.Since(start).Seconds(), "distinct": float64(found.Distinct)}, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ladle/ladle/internal/ops"
	"github.com/ladle/ladle/internal/service/client"
	"github.com/ladle/ladle/replay"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/tensor"
)

const (
	blobKind  store.Kind = "blob"
	blobChunk            = 4 << 20
)

// putBlob replaces an object with one of so many bytes.
func putBlob(ctx context.Context, db *store.DB, name string, size int) error {
	data := make([]byte, min(size, blobChunk))
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // it cannot fail
	_, err := db.Update(ctx, "", func(tx *store.Tx) error {
		var manifest store.Entry
		for ; size > 0; size -= len(data) {
			chunk, err := tx.Put(ctx, data)
			if err != nil {
				return err
			}
			manifest.Chunks = append(manifest.Chunks, chunk)
		}
		if err := tx.Remove(name); err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		return tx.Create(name, blobKind, manifest)
	})
	return err
}

// fill takes a file and a number of MiB, and adds an object of that size.
func fill(ctx context.Context, args []string) (map[string]float64, error) {
	mib, err := strconv.Atoi(args[1])
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, args[0], store.Options{})
	if err != nil {
		return nil, err
	}
	return map[string]float64{}, errors.Join(putBlob(ctx, db, "filling", mib<<20), db.Close())
}

func smallCommit(ctx context.Context, db *store.DB) error {
	_, err := db.Update(ctx, "", func(tx *store.Tx) error {
		if exists, err := tx.Exists("small"); err != nil || exists {
			return errors.Join(err, tx.Append("small", blobKind, store.Entry{Data: []byte("record")}))
		}
		return tx.Create("small", blobKind, store.Entry{})
	})
	return err
}

// bytesWritten returns how many bytes this process has passed to write calls. It needs Linux.
func bytesWritten() (n float64, err error) {
	text, err := os.ReadFile("/proc/self/io")
	if err != nil {
		return 0, err
	}
	_, count, _ := strings.Cut(string(text), "wchar:")
	_, err = fmt.Sscan(count, &n)
	return n, err
}

// smallCommits takes a file, and gives the mean bytes and seconds of a small commit.
func smallCommits(ctx context.Context, args []string) (map[string]float64, error) {
	const commits = 500
	db, err := store.Open(ctx, args[0], store.Options{NoCreate: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	before, err := bytesWritten()
	start := time.Now()
	for i := 0; i < commits && err == nil; i++ {
		err = smallCommit(ctx, db)
	}
	seconds := time.Since(start).Seconds()
	if err != nil {
		return nil, err
	}
	after, err := bytesWritten()
	return map[string]float64{"bytes": (after - before) / commits, "seconds": seconds / commits}, err
}

// A probe is a call that is repeated beside a compaction, with a pause after each.
type probe struct {
	name  string
	pause time.Duration
	call  func() error
}

// longestCalls repeats the probes while work runs, and adds the longest call of each to figures.
func longestCalls(figures map[string]float64, phase string, probes []probe, work func() error) error {
	done := make(chan struct{})
	longest, failures := make([]time.Duration, len(probes)), make([]error, len(probes))
	var all sync.WaitGroup
	for i, p := range probes {
		all.Go(func() {
			for failures[i] == nil {
				start := time.Now()
				failures[i] = p.call()
				longest[i] = max(longest[i], time.Since(start))
				select {
				case <-done:
					return
				case <-time.After(p.pause):
				}
			}
		})
	}
	start := time.Now()
	err := work()
	figures[phase] = time.Since(start).Seconds()
	time.Sleep(time.Second) // the file system may still be freeing the old file
	close(done)
	all.Wait()
	for i, p := range probes {
		figures[phase+": "+p.name] = longest[i].Seconds()
	}
	return errors.Join(err, errors.Join(failures...))
}

// besideCompaction runs the probes alone, and then beside a compaction.
func besideCompaction(probes []probe, compact func() error) (map[string]float64, error) {
	figures := map[string]float64{}
	for _, phase := range []string{"warming", "alone"} {
		if err := longestCalls(figures, phase, probes, func() error { return nil }); err != nil {
			return nil, err
		}
	}
	return figures, longestCalls(figures, "compacting", probes, compact)
}

// compacting takes a file with the buffer b, and a number of writers that replace 16 MiB without a pause. It
// compacts the file beside those, a learner, an actor and a small writer.
func compacting(ctx context.Context, args []string) (map[string]float64, error) {
	largeWriters, err := strconv.Atoi(args[1])
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, args[0], store.Options{NoCreate: true})
	if err != nil {
		return nil, err
	}
	defer db.Close()
	buf, err := replay.Open(db, "b", replay.Options{Buffered: true})
	if err != nil {
		return nil, err
	}
	obs := tensor.Of(make([]float32, 42))
	row := replay.Rows{Fields: map[string]tensor.Array{"obs": obs}}
	var batch replay.Batch
	probes := []probe{
		{"draw and update", time.Millisecond, func() error {
			err := buf.Sample(ctx, &batch, replay.SampleOptions{BatchSize: replayBatch, Beta: 0.4, Seed: rand.Uint64()})
			if err == nil {
				_, err = buf.Update(ctx, batch.IDs, slices.Repeat([]float64{rand.Float64()}, replayBatch))
			}
			return err
		}},
		{"buffered add", time.Millisecond, func() error {
			_, err := buf.Add(ctx, row)
			return err
		}},
		{"small commit", 0, func() error { return smallCommit(ctx, db) }},
	}
	for i := range largeWriters {
		name := fmt.Sprint("large ", i)
		probes = append(probes, probe{name, 0, func() error {
			err := putBlob(ctx, db, name, 16<<20)
			if err == nil {
				_, err = db.Expire(ctx, name)
			}
			return err
		}})
	}
	return besideCompaction(probes, func() error {
		_, err := db.Compact(ctx)
		return err
	})
}

// servedCompacting takes a served file with the buffer b and the dict d, and has the service compact it.
func servedCompacting(ctx context.Context, args []string) (map[string]float64, error) {
	var probes []probe
	for name, call := range map[string]task{"draw and update": learn, "dict get": getKey, "durable add": addRow} {
		c, err := client.Dial(ctx, args[0])
		if err != nil {
			return nil, err
		}
		defer c.Close()
		r := rand.New(rand.NewPCG(1, 0))
		probes = append(probes, probe{name, time.Millisecond, func() error { return call(ctx, c, r) }})
	}
	c, err := client.Dial(ctx, args[0])
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return besideCompaction(probes, func() error {
		_, err := client.Call[ops.CompactReply](ctx, c, struct{}{})
		return err
	})
}

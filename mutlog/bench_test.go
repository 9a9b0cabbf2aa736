package mutlog

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/ladle/ladle/store"
)

func numberedKeys(n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprint("key", i))
	}
	return keys
}

// mutate sets random keys, in commits of a thousand.
func mutate(b *testing.B, db *store.DB, keys []string, records int) {
	r := rand.New(rand.NewPCG(1, 2))
	for done := 0; done < records; done += 1000 {
		editDict(b, db, "d", func(d *Dict) {
			for i := range 1000 {
				check(b, d.Set(keys[r.IntN(len(keys))], done+i))
			}
		})
	}
}

func withDict(b *testing.B) *store.DB {
	db := newDB(b)
	update(b, db, func(tx *store.Tx) { must(CreateDict(b.Context(), tx, "d", nil)) })
	return db
}

func BenchmarkMillionRecords(b *testing.B) {
	const records = 1_000_000
	for _, n := range []int{1000, 1_000_000} {
		keys := numberedKeys(n)
		b.Run(fmt.Sprintf("%d keys/write", n), func(b *testing.B) {
			var db *store.DB
			for b.Loop() {
				db = withDict(b)
				mutate(b, db, keys, records)
			}
			b.ReportMetric(float64(records*b.N)/b.Elapsed().Seconds(), "records/s")
			b.ReportMetric(float64(must(db.Usage(b.Context())).Bytes)/(1<<20), "MiB")
		})
		db := withDict(b)
		mutate(b, db, keys, records)
		d := must(OpenDict(head(b, db), "d"))
		b.Run(fmt.Sprintf("%d keys/get", n), func(b *testing.B) {
			var present []string
			for _, item := range must(d.Content(b.Context())) {
				present = append(present, item.Key)
			}
			rand.Shuffle(len(present), func(i, j int) { present[i], present[j] = present[j], present[i] })
			for i := 0; b.Loop(); i++ {
				must(d.Get(present[i%len(present)]))
			}
		})
		b.Run(fmt.Sprintf("%d keys/open and get", n), func(b *testing.B) {
			for b.Loop() {
				snap := must(db.Snapshot())
				must(must(OpenDict(snap, "d")).Has(keys[7]))
				snap.Close()
			}
		})
		if n == 1000 {
			b.Run("1000 keys/reproduce and read all", func(b *testing.B) { reproduce(b, d, records) })
		}
	}
}

// BenchmarkReproduceSingleCommits has a row for each record, which is the slowest log to read.
func BenchmarkReproduceSingleCommits(b *testing.B) {
	const records = 1_000_000
	db, keys := withDict(b), numberedKeys(1000)
	concurrently(256, records, func(_, i int) { set(db, b, "d", keys[i*7919%len(keys)], i) })
	reproduce(b, must(OpenDict(head(b, db), "d")), records)
}

func reproduce(b *testing.B, d *Dict, records int64) {
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		must(must(d.Reproduce(rand.Int64N(records + 1))).Content(b.Context()))
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)*99/100].Microseconds()), "p99-µs")
	b.ReportMetric(float64(times[len(times)-1].Microseconds()), "slowest-µs")
}

func set(db *store.DB, b *testing.B, name, key string, value int) {
	editDict(b, db, name, func(d *Dict) { check(b, d.Set(key, value)) })
}

// concurrently calls fn n times from some goroutines.
func concurrently(writers, n int, fn func(writer, i int)) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for writer := range writers {
		wg.Go(func() {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				fn(writer, i)
			}
		})
	}
	wg.Wait()
}

// BenchmarkDurableSet alternates with commits of one small key to a bare bbolt file.
func BenchmarkDurableSet(b *testing.B) {
	keys := numberedKeys(1000)
	for _, c := range []struct {
		name              string
		versions, objects int
	}{{name: "new file"}, {name: "100000 versions", versions: 100_000}, {name: "10000 objects", objects: 10_000}} {
		b.Run(c.name, func(b *testing.B) {
			db := withDict(b)
			concurrently(256, c.versions, func(_, i int) { set(db, b, "d", keys[i%len(keys)], i) })
			concurrently(256, c.objects, func(_, i int) {
				update(b, db, func(tx *store.Tx) { must(CreateDict(b.Context(), tx, fmt.Sprint("d", i), Map{{"a", i}})) })
			})
			bare := must(bolt.Open(filepath.Join(b.TempDir(), "bare"), 0o600, nil))
			defer bare.Close()
			var own, theirs time.Duration
			for i := 0; b.Loop(); i++ {
				start := time.Now()
				set(db, b, "d", keys[i%len(keys)], i)
				middle := time.Now()
				check(b, bare.Update(func(tx *bolt.Tx) error {
					return must(tx.CreateBucketIfNotExists([]byte("d"))).Put([]byte(keys[i%len(keys)]), fmt.Append(nil, i))
				}))
				own, theirs = own+middle.Sub(start), theirs+time.Since(middle)
			}
			b.ReportMetric(float64(own)/float64(b.N), "ns/op")
			b.ReportMetric(float64(theirs)/float64(b.N), "bbolt-ns/op")
			b.ReportMetric(float64(own)/float64(theirs), "x-bbolt")
		})
	}
}

// BenchmarkWriters alternates one writer with 64, who all set keys of one dict.
func BenchmarkWriters(b *testing.B) {
	db, keys := withDict(b), numberedKeys(64)
	rate := func(writers, n int) float64 {
		start := time.Now()
		concurrently(writers, n, func(writer, i int) { set(db, b, "d", keys[writer], i) })
		return float64(n) / time.Since(start).Seconds()
	}
	var one, many float64
	for b.Loop() {
		one, many = one+rate(1, 500), many+rate(64, 12800)
	}
	b.ReportMetric(one/float64(b.N), "1-writer-sets/s")
	b.ReportMetric(many/float64(b.N), "64-writer-sets/s")
	b.ReportMetric(many/one, "x")
}

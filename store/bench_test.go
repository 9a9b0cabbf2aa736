package store

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	bolt "go.etcd.io/bbolt"
)

// commitMany makes n versions of "a", shared among some writers.
func commitMany(b *testing.B, db *DB, n, writers int) {
	var made atomic.Int64
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() {
			for made.Add(1) <= int64(n) {
				if _, err := bump(db, "a", one); err != nil {
					b.Error(err)
				}
			}
		})
	}
	wg.Wait()
}

func BenchmarkCommit(b *testing.B) {
	b.Run("bare bbolt", func(b *testing.B) {
		db := must(bolt.Open(tempPath(b), 0o600, nil))
		defer db.Close()
		for i := uint64(0); b.Loop(); i++ {
			ok(b, db.Update(func(tx *bolt.Tx) error {
				return must(tx.CreateBucketIfNotExists([]byte("b"))).Put(key(i), []byte("n 1"))
			}))
		}
	})
	for _, c := range []struct{ versions, objects int }{{0, 1}, {100_000, 1}, {0, 10_000}} {
		b.Run(fmt.Sprintf("versions=%d,objects=%d", c.versions, c.objects), func(b *testing.B) {
			db := fresh(b, "a")
			commitMany(b, db, c.versions, 256)
			update(b, db, func(tx *Tx) (err error) {
				for i := range c.objects - 1 {
					err = errors.Join(err, createCounters(tx, fmt.Sprint(i)))
				}
				return err
			})
			for b.Loop() {
				must(bump(db, "a", one))
			}
		})
	}
}

func BenchmarkWriters(b *testing.B) {
	for _, writers := range []int{1, 64, 256} {
		b.Run(fmt.Sprint(writers), func(b *testing.B) {
			db := fresh(b, "a")
			b.ResetTimer()
			commitMany(b, db, b.N, writers)
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "commits/s")
		})
	}
}

func BenchmarkOpenAfter100000Versions(b *testing.B) {
	db := fresh(b, "a")
	commitMany(b, db, 100_000, 256)
	ok(b, db.Close())
	for b.Loop() {
		ok(b, must(Open(ctx, db.Path(), Options{})).Close())
	}
}

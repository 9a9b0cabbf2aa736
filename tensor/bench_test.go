package tensor

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"
	"time"
)

func BenchmarkGather(b *testing.B) {
	for _, stride := range []int64{64, 400, 4096} {
		b.Run(fmt.Sprint(stride, " bytes"), func(b *testing.B) { benchmarkGather(b, 480_000_000/stride, stride) })
	}
}

// benchmarkGather gathers in turn from a fresh tensor, and from it after a tenth of its rows were overwritten.
func benchmarkGather(b *testing.B, length, stride int64) {
	f, r := newFile(b, tuning{}), rand.New(rand.NewPCG(1, 1))
	f.create("x", Stream{Uint8, Shape{length, stride}, io.LimitReader(rand.NewChaCha8([32]byte{}), length*stride)})
	draw := func(n int64) []int64 {
		rows := make([]int64, n)
		for i := range rows {
			rows[i] = r.Int64N(length)
		}
		return rows
	}
	fresh := f.open("x")
	const commits = 111 // which leave many maps
	for range commits {
		n := length / 10 / commits
		must(0, f.trySet("x", draw(n), Of(make([]uint8, n*stride), n, stride)))
	}
	tensors := [2]*Tensor{fresh, f.open("x")}
	for _, n := range []int64{8192, length / 6} {
		b.Run(fmt.Sprint(n, " rows"), func(b *testing.B) {
			var out Array
			var took [2]time.Duration
			for _, x := range tensors {
				for range 3 {
					must(0, x.Gather(f.ctx, &out, draw(length/6)))
				}
			}
			for b.Loop() {
				for i, x := range tensors {
					rows := draw(n)
					start := time.Now()
					must(0, x.Gather(f.ctx, &out, rows))
					took[i] += time.Since(start)
				}
			}
			b.ReportMetric(float64(took[0])/float64(int64(b.N)*n), "ns/fresh-row")
			b.ReportMetric(float64(took[1])/float64(took[0]), "overwritten/fresh")
		})
	}
}

func BenchmarkDedup(b *testing.B) {
	f, r := newFile(b, tuning{}), rand.New(rand.NewPCG(1, 1))
	codes := make([]int64, 3_000_000)
	for i := range codes {
		codes[i] = r.Int64N(256)
	}
	x := f.create("x", Of(codes, 1_000_000, 3))
	for b.Loop() {
		f.create("ids", Of([]int8{1})) // so that no chunk is shared
		must(f.tryDedup(x, Collision))
	}
}

package tensor

import (
	"io"
	"math/rand/v2"
	"testing"
)

func BenchmarkGather(b *testing.B) {
	const rows, width, n = 2_400_000, 100, 400_000
	f, r := newFile(b, tuning{}), rand.New(rand.NewPCG(1, 1))
	f.create("x", Stream{Float32, Shape{rows, width}, io.LimitReader(rand.NewChaCha8([32]byte{}), rows*width*4)})
	index := make([]int64, n)
	run := func(b *testing.B) {
		var out Array
		x := f.open("x")
		for first := true; first || b.Loop(); first = false {
			if err := x.Gather(f.ctx, &out, index); err != nil {
				b.Fatal(err)
			}
		}
	}
	draw := func(n int) []int64 {
		for i := range index[:n] {
			index[i] = r.Int64N(rows)
		}
		return index[:n]
	}
	draw(n)
	b.Run("plain", run)
	for range 240 {
		if err := f.trySet("x", draw(1000), Of(make([]float32, 1000*width), 1000, width)); err != nil {
			b.Fatal(err)
		}
	}
	b.Run("a tenth overwritten", run)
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

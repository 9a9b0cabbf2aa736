package tensor

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
)

func listsOf(lists ...[]int64) CodeLists {
	c := CodeLists{Offsets: []int64{0}}
	for _, list := range lists {
		c.Values = append(c.Values, list...)
		c.Offsets = append(c.Offsets, int64(len(c.Values)))
	}
	return c
}

func TestBatchSearchesAgreeWithAScan(t *testing.T) {
	mostRuns := 0
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			f, r := newFile(t, tiny), rand.New(rand.NewPCG(seed, 1))
			d := []DType{Int16, Uint16, Int64, Uint64}[seed%4]
			width, span, stride, least := 1+r.Int64N(3), 2+r.Int64N(30), 1+r.Int64N(3), int64(0)
			if d.IsSigned() {
				least = -span
			}
			codes := func(n int64) Array {
				values := make([]int64, n*width)
				for i := range values {
					values[i] = least + stride*r.Int64N(span)
				}
				return must(Of(values, n, width).Cast(d))
			}
			must(f.tryDedup(f.create("codes", codes(900)), Arrival))
			for _, more := range []int64{0, 200, 40, 5, 1, 300} {
				must(0, f.tryAppend("ids", codes(more)))
				ids := f.open("ids")
				mostRuns = max(mostRuns, len(ids.idIndex))
				compareWithScan(f, r, ids)
			}
		})
	}
	if mostRuns < 3 {
		t.Errorf("no index had more than %d runs", mostRuns)
	}
}

func compareWithScan(f *file, r *rand.Rand, x *Tensor) {
	width := int(x.shape[1])
	all := slices.Collect(slices.Chunk(must(Values[int64](must(ReadAll(x)))), width))
	var ids, prefixes [][]int64
	for range 300 {
		id := slices.Clone(all[r.IntN(len(all))])
		if r.IntN(3) == 0 {
			id[r.IntN(width)] += []int64{-1, 1, -1000, 1 << 16}[r.IntN(4)]
		}
		ids = append(ids, id)
		prefixes = append(prefixes, id[:r.IntN(width+1)])
	}
	rows := must(x.LookupIDs(f.ctx, Of(slices.Concat(ids...), 30, 10, int64(width))))
	next := must(x.NextCodes(f.ctx, listsOf(prefixes...)))
	for i, prefix := range prefixes {
		if want := slices.IndexFunc(all, func(id []int64) bool { return slices.Equal(id, ids[i]) }); rows[i] != int64(want) {
			f.Fatalf("the ID %v gave the row %d, want %d", ids[i], rows[i], want)
		}
		var want []int64
		for _, id := range all {
			if len(prefix) < width && slices.Equal(id[:len(prefix)], prefix) {
				want = append(want, id[len(prefix)])
			}
		}
		slices.Sort(want)
		if want = slices.Compact(want); !slices.Equal(next.At(i), want) {
			f.Fatalf("the prefix %v gave %v, want %v", prefix, next.At(i), want)
		}
	}
}

func TestABatchOfSeveralBlocks(t *testing.T) {
	const n = 10_000
	f, codes := newFile(t, tuning{}), make([]int64, n)
	for i := range codes {
		codes[i] = 3 * int64(i)
	}
	must(f.tryDedup(f.create("codes", Of(codes, n, 1)), Collision))
	x := f.open("ids")
	for i, row := range must(x.LookupIDs(f.ctx, must(ReadAll(x)))) {
		if row != int64(i) {
			t.Fatalf("ID %d gave the row %d", i, row)
		}
	}
	if first := must(x.NextCodes(f.ctx, listsOf(nil))); !slices.Equal(first.Values, codes) {
		t.Errorf("the empty prefix gave %d codes", len(first.Values))
	}
	var mask Array
	must(0, x.NextCodeMask(f.ctx, &mask, must(CodeListsOf(Of(codes, n, 1))), 2))
	f.expect(mask, Of(slices.Repeat([]bool{true, false}, n), n, 2))
	must(0, x.NextCodeMask(f.ctx, &mask, listsOf([]int64{1}, []int64{3}), 2))
	f.expect(mask, Of([]bool{false, false, true, false}, 2, 2))
	_, err := x.NextCodes(f.ctx, CodeLists{Offsets: make([]int64, n)})
	f.expectError(err, store.ErrInvalid, "limit", "next codes")
}

func TestBatchSearchesRefuseBadInput(t *testing.T) {
	f := newFile(t, tiny)
	codes := f.create("codes", Of([]uint64{1, 7, 2, math.MaxUint64}, 2, 2))
	must(f.tryDedup(codes, Collision))
	x := f.open("ids")
	lookup := func(x *Tensor, ids Array) error {
		_, err := x.LookupIDs(f.ctx, ids)
		return err
	}
	next := func(x *Tensor, prefixes CodeLists) error {
		_, err := x.NextCodes(f.ctx, prefixes)
		return err
	}
	f.expectError(lookup(codes, Of([]int64{1, 7})), store.ErrInvalid, "no index")
	f.expectError(lookup(x, Of([]int64{1, 7}, 1, 2)), store.ErrInvalid, "has 3 codes")
	f.expectError(lookup(x, Of([]float32{1, 7, 0})), store.ErrInvalid, "integers")
	f.expectError(lookup(x, Of([]int64{1}, 2, 3)), store.ErrInvalid, "bytes")
	f.expectError(lookup(x, Of([]int64{}, 1<<30, 0)), store.ErrInvalid, "limit")
	f.expectError(next(codes, listsOf(nil)), store.ErrInvalid, "no index")
	f.expectError(next(x, listsOf(nil, []int64{1, 7, 0, 0})), store.ErrInvalid, "prefix 1 has 4")
	f.expectError(next(x, listsOf([]int64{2})), store.ErrInvalid, "beyond int64")
	for _, offsets := range [][]int64{nil, {1, 1}, {0, 2}, {0, 2, 1}} {
		f.expectError(next(x, CodeLists{Values: []int64{1}, Offsets: offsets}), store.ErrInvalid, "offsets")
	}
	f.expectError(x.NextCodeMask(f.ctx, new(Array), listsOf([]int64{1}), 7), store.ErrInvalid, "code 7", "[1]")
	f.expectError(x.NextCodeMask(f.ctx, new(Array), listsOf(nil), 0), store.ErrInvalid, "positive")
	if rows := must(x.LookupIDs(f.ctx, Of([]int64{2, -1, 0}))); rows[0] != -1 {
		t.Errorf("a negative code matched the row %d of an unsigned tensor", rows[0])
	}
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	_, err := x.NextCodes(ctx, listsOf(nil))
	f.expectError(err, context.Canceled)
}

// BenchmarkBeamSearch takes 256 × 20 beams through a million IDs, of three codes below 256 and a suffix.
func BenchmarkBeamSearch(b *testing.B) {
	const items, beams, codebook = 1_000_000, 256 * 20, 256
	f, r := newFile(b, tuning{}), rand.New(rand.NewPCG(1, 1))
	codes := func(n int64) Array {
		values := make([]int64, 3*n)
		for i := range values {
			values[i] = r.Int64N(codebook)
		}
		return Of(values, n, 3)
	}
	must(f.tryDedup(f.create("codes", codes(items)), Arrival))
	fresh := f.open("ids")
	for _, n := range []int64{50_000, 5000, 500} {
		must(0, f.tryAppend("ids", codes(n)))
	}
	for _, x := range []*Tensor{fresh, f.open("ids")} {
		rows := make([]int64, beams)
		for i := range rows {
			rows[i] = r.Int64N(x.Len())
		}
		var ids, mask Array
		must(0, x.Gather(f.ctx, &ids, rows))
		whole := must(CodeListsOf(ids))
		for length := range 4 {
			var lists [][]int64
			for i := range beams {
				lists = append(lists, whole.At(i)[:length])
			}
			prefixes := listsOf(lists...)
			b.Run(fmt.Sprintf("runs=%d/mask/prefix=%d", len(x.idIndex), length), func(b *testing.B) {
				for b.Loop() {
					must(0, x.NextCodeMask(f.ctx, &mask, prefixes, codebook))
				}
			})
		}
		b.Run(fmt.Sprintf("runs=%d/lookup", len(x.idIndex)), func(b *testing.B) {
			for b.Loop() {
				must(x.LookupIDs(f.ctx, ids))
			}
		})
	}
}

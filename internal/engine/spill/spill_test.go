package spill

import (
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestSorterIsStable(t *testing.T) {
	keys := map[string]func(r *rand.Rand, i int) uint64{
		"wide":       func(r *rand.Rand, _ int) uint64 { return r.Uint64() },
		"few":        func(r *rand.Rand, _ int) uint64 { return r.Uint64N(3)<<32 | r.Uint64N(9) },
		"largest":    func(r *rand.Rand, _ int) uint64 { return ^(r.Uint64N(2) << 32) },
		"ascending":  func(_ *rand.Rand, i int) uint64 { return uint64(i) << 30 },
		"descending": func(_ *rand.Rand, i int) uint64 { return ^uint64(i) << 30 },
	}
	for name, key := range keys {
		for seed, n := range []int{0, 1, 700, 90000} {
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			for _, opts := range []SortOptions{{Width: 2, Shift: 32, RunWords: 1 + n/40}, {Width: 3, RunWords: 2 * n}, {Width: 2}, {Width: 4, Shift: 32, Ties: 2, RunWords: 1 + n/9}, {Width: 3, Shift: 40, Ties: 1}} {
				opts.Dir = t.TempDir()
				s := NewSorter(opts)
				var want [][]uint64
				for i := range n {
					want = append(want, []uint64{key(r, i), r.Uint64N(50) << 58, r.Uint64N(50), uint64(i)}[:opts.Width])
				}
				for block := range slices.Chunk(want, 1000) {
					if err := s.Add(slices.Concat(block...)); err != nil {
						t.Fatal(err)
					}
				}
				slices.SortStableFunc(want, func(a, b []uint64) int {
					return cmp.Or(cmp.Compare(a[0]>>opts.Shift, b[0]>>opts.Shift), slices.Compare(a[1:1+opts.Ties], b[1:1+opts.Ties]))
				})
				var got []uint64
				err := s.Drain(t.Context(), func(records []uint64) error {
					got = append(got, records...)
					return nil
				})
				s.Close()
				if err != nil || !slices.Equal(got, slices.Concat(want...)) {
					t.Fatalf("%d %s keys, %+v: wrong order, %v", n, name, opts, err)
				}
			}
		}
	}
}

func TestPairsReplayTwice(t *testing.T) {
	p := NewPairs(t.TempDir())
	defer p.Close()
	a, b := make([]int64, 3*pairBlock+5), make([]int64, 3*pairBlock+5)
	for i := range a {
		a[i], b[i] = int64(i)-1<<31, 1<<31-1-int64(i)*9999
	}
	b[pairBlock+1] = 1 << 31 // the middle block needs two words for a pair
	if err := cmp.Or(p.Add(a[:7], b[:7]), p.Add(a[7:], b[7:])); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		var gotA, gotB []int64
		err := p.Replay(t.Context(), func(_ int, a, b []int64) error {
			gotA, gotB = append(gotA, a...), append(gotB, b...)
			clear(a)
			return nil
		})
		if err != nil || !slices.Equal(gotA, a) || !slices.Equal(gotB, b) || p.Len() != int64(len(a)) {
			t.Fatalf("got %d other pairs, %v", len(gotA), err)
		}
	}
}

func TestAMissingFolderIsNamed(t *testing.T) {
	s := NewSorter(SortOptions{Dir: filepath.Join(t.TempDir(), "absent"), Width: 2, RunWords: 2})
	defer s.Close()
	if err := s.Add(make([]uint64, 10)); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("got %v", err)
	}
}

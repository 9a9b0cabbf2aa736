package mapped

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTryGatherSkipsOnlyWhatIsNotReady(t *testing.T) {
	const stride = 11
	source := rand.NewChaCha8([32]byte{})
	r, page := rand.New(source), int64(PageLen(stride))
	data := make([]byte, 3*page*stride+Slack)
	_, _ = source.Read(data)
	f, g := NewField(0, 8), NewField(8, 3)

	// Only the first two pages of a have been read.
	a, whole := over(t, data, stride), over(t, data, stride)
	for range 2 {
		a.Scan(0, f, make([]int64, 2*page))
	}
	inGo := func(a *Array, index []int64, f, g Field, outF, outG []int64) bool {
		return tryGatherGo(a, index, 0, f, g, outF, outG)
	}
	for size := range 300 {
		limit := []int64{2 * page, 4 * page}[size%2]
		index, wantF, wantG := make([]int64, size), make([]int64, size), make([]int64, size)
		for j := range index {
			index[j] = r.Int64N(limit)
			wantG[j] = index[j] | Skipped
			if i := uint64(index[j]); index[j] < 2*page {
				wantF[j], wantG[j] = int64(whole.Get(i, f)), int64(whole.Get(i, g))
			}
		}
		wantAll := !slices.ContainsFunc(index, func(i int64) bool { return i >= 2*page })
		for _, kernel := range []func(*Array, []int64, Field, Field, []int64, []int64) bool{(*Array).TryGather, inGo} {
			outF, outG := make([]int64, size), slices.Clone(index)
			if all := kernel(a, outG, f, g, outF, outG); all != wantAll || !slices.Equal(outF, wantF) || !slices.Equal(outG, wantG) {
				t.Fatalf("the records %v give %v, %v and %v", index, all, outF, outG)
			}
		}
	}
}

func TestARangeThatLeavesItsPageIsSkipped(t *testing.T) {
	page := int64(PageLen(1))
	data := make([]byte, 2*page+Slack)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	a, f := over(t, data, 1), NewField(0, 1)
	a.Scan(0, f, make([]int64, 2*page))
	index := []int64{0, page - 2, page - 1, page, 2*page - 2, 2*page - 1}
	for _, kernel := range []func(*Array, []int64, uint64, Field, Field, []int64, []int64) bool{tryGather, tryGatherGo} {
		starts, ends := make([]int64, len(index)), make([]int64, len(index))
		kernel(a, index, 1, f, NewField(1, 1), starts, ends)
		for j, i := range index {
			want := int64(data[i+1])
			if (i+1)%page == 0 {
				want = i | Skipped
			}
			if ends[j] != want {
				t.Errorf("the record after %d is %d, want %d", i, ends[j], want)
			}
		}
	}
}

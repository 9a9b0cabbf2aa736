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
		for _, kernel := range []func(*Array, []int64, Field, Field, []int64, []int64) bool{(*Array).TryGather, tryGatherGo} {
			outF, outG := make([]int64, size), slices.Clone(index)
			if all := kernel(a, outG, f, g, outF, outG); all != wantAll || !slices.Equal(outF, wantF) || !slices.Equal(outG, wantG) {
				t.Fatalf("the records %v give %v, %v and %v", index, all, outF, outG)
			}
		}
	}
}

package mapped

import (
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestSearchAgreesWithAScan(t *testing.T) {
	const stride = 9
	r, f := rand.New(rand.NewPCG(1, 1)), NewField(1, 8)
	// The values have ties, and use all 64 bits.
	values := make([]uint64, 2*PageLen(stride)+77)
	for i := range values {
		values[i] = r.Uint64N(3000) * (math.MaxUint64 / 3000)
	}
	values[0], values[1] = 0, math.MaxUint64
	slices.Sort(values)
	var data []byte
	for _, v := range values {
		data = binary.LittleEndian.AppendUint64(append(data, 0xff), v)
	}
	data = append(data, make([]byte, Slack)...)

	n := int64(len(values))
	for _, searches := range []int{0, 1, searchGroup - 1, searchGroup, searchGroup + 1, 10 * searchGroup} {
		var lo, hi, want []int64
		var limits []uint64
		for i := range searches {
			first := []int64{0, n, r.Int64N(n), r.Int64N(n)}[r.IntN(4)]
			end := min(n, first+[]int64{n, 0, 1, 2, r.Int64N(300)}[i%5])
			near := values[min(first+r.Int64N(end-first+1), n-1)]
			limit := []uint64{near, near - 1, near + 1, 0, math.MaxUint64}[r.IntN(5)]
			at := first
			for at < end && values[at] <= limit {
				at++
			}
			lo, hi, limits, want = append(lo, first), append(hi, end), append(limits, limit), append(want, at)
		}
		given := slices.Clone(lo)
		over(t, data, stride).Search(f, lo, hi, limits)
		if !slices.Equal(hi, want) || !slices.Equal(lo, given) {
			t.Errorf("%d searches:\n got %v\nwant %v", searches, hi, want)
		}
	}
}

func TestASearchPastTheEndFails(t *testing.T) {
	err := Guard(func() error {
		over(t, make([]byte, 10+Slack), 1).Search(NewField(0, 1), []int64{0}, []int64{11}, []uint64{1})
		return nil
	})
	if !errors.As(err, new(Inconsistent)) {
		t.Errorf("got %v", err)
	}
}

package mapped

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestRowsAreGatheredWhereverTheyAreCut(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for _, stride := range []int64{0, 1, 2, 3, 4, 8, 15, 16, 17, 48, 63, 64, 65, 80, 128, 400, 1433, 65536, 65537} {
		length := 1 + 400_000/max(stride, 4)
		data, cut := make([]byte, length*stride+Slack), 50_000+r.Int64N(200_000)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		rows := NewRows(length, stride)
		sourceOf(t, data, cut, false).bind(t, rows)
		data = data[:length*stride]
		// The larger result is written past the caches, if it is aligned.
		for _, n := range []int64{700, 1 + 4<<20/max(stride, 48)} {
			index, want := make([]int64, min(n, 1+5<<20/max(stride, 1))), []byte{}
			for i := range index {
				index[i] = r.Int64N(length)
				want = append(want, data[index[i]*stride:][:stride]...)
			}
			for _, shift := range []int{0, 1} {
				dst := make([]byte, shift+len(want)+64)[shift:]
				rows.Gather(dst, index)
				if !bytes.Equal(dst, append(want, make([]byte, 64)...)) {
					t.Fatalf("%d records of %d bytes are wrong", len(index), stride)
				}
			}
		}
		err := Guard(func() error {
			rows.Gather(make([]byte, stride), []int64{length})
			return nil
		})
		if (err == nil) != (stride == 0) || !rows.Equal(data, 0) || stride > 0 && rows.Equal(data[1:], 0) {
			t.Errorf("records of %d bytes: a wrong comparison, or %v", stride, err)
		}
	}
}

package tensor

import (
	"fmt"
	"math"
	"testing"

	"github.com/ladle/ladle/store"
)

func TestAProfileDescribesColumns(t *testing.T) {
	f := newFile(t, tiny)
	words := func(s Statistics) string {
		return fmt.Sprint(s.Read, s.NaN, s.Infinite, s.Zero, must(Values[int64](s.Min)), must(Values[int64](s.Max)))
	}
	x := f.create("x", Of([]float64{9, 0, math.NaN(), 9, 4, math.Inf(1), 9, 2, -1}, 3, 3))
	columns := must(x.ProfileColumns(f.ctx, 1, 5))
	large := f.create("large", Of([]int64{1<<60 + 1, 1<<60 + 2, 1 << 60}))
	long := make([]int8, 3*40_000)
	long[2*40_000+7] = 5
	for got, want := range map[string]string{
		fmt.Sprintf("%d %.3f %.3f", len(columns), columns[0].Mean, columns[0].Std):                      "2 2.000 1.633",
		fmt.Sprint(columns[1].FirstNaN, columns[1].FirstInfinite, must(x.Profile(f.ctx)).FirstInfinite): "2 5 5",
		words(columns[0]):                 "3 0 0 1 [0] [4]",
		words(columns[1]):                 "3 1 1 0 [-1] [-1]",
		words(must(x.Profile(f.ctx))):     "9 1 1 1 [-1] [9]",
		words(must(large.Profile(f.ctx))): "3 0 0 0 [1152921504606846976] [1152921504606846978]",
		words(must(f.create("long", Of(long, 3, 40_000)).ProfileColumns(f.ctx, 7, 2))[0]):                   "3 0 0 2 [0] [5]",
		words(must(f.create("scalar", Array{DType: Bool, Shape: Shape{}, Data: []byte{1}}).Profile(f.ctx))): "1 0 0 0 [1] [1]",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAProfileOfCollisionsAgreesWithDedup(t *testing.T) {
	f := newFile(t, tiny)
	codes := make([]int16, 600)
	for i := range codes {
		codes[i] = int16(i*i%401 - 200)
	}
	from := f.create("codes", Of(codes))
	for _, numbering := range []Numbering{Collision, Arrival} {
		var want Collisions
		f.update(func(tx *store.Tx) (err error) {
			want, err = Dedup(f.ctx, tx, numbering.String(), from, DedupOptions{Numbering: numbering})
			return err
		})
		got := must(f.open(numbering.String()).ProfileCollisions(f.ctx))
		if got.RowsRead != 600 || got.Groups != want.Groups || got.Rows != want.Rows || got.Largest[0].Rows != want.Largest {
			t.Errorf("%v: got %+v, want %+v", numbering, got, want)
		}
	}
}

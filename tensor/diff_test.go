package tensor

import (
	"math"
	"testing"
)

func TestADiffMeasuresChangedFloats(t *testing.T) {
	nan, inf := math.NaN(), math.Inf(1)
	for _, dtype := range []DType{Float16, Float32, Float64} {
		f := newFile(t, tiny)
		before, after := make([]float64, 999), make([]float64, 999)
		copy(before[990:], []float64{1, inf, nan, 1, inf, nan, inf, 1})
		copy(after[990:], []float64{nan, nan, nan, -inf, -inf, 90, 90, -1.5})
		after[0] = 2
		a, b := f.create("a", must(Of(before, 333, 3).Cast(dtype))), f.create("b", must(Of(after, 333, 3).Cast(dtype)))
		if d := must(Diff(f.ctx, a, b)); d.NaN != 2 || d.Infinite != 1 || d.LargestChange != 2.5 {
			t.Errorf("the difference in %v is %+v", dtype, d)
		}
	}
}

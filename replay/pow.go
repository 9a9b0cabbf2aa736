package replay

import "math"

// Draws must repeat on every machine, which math.Pow does not promise. So this file uses only
// operations that IEEE 754 defines exactly, with conversions that forbid fusing them.

// logs[i] is log2(1 + i/128), and powers[i] is 2^(i/64).
var logs, inverses, powers = func() (logs, inverses [128]float64, powers [64]float64) {
	for i := range logs {
		c := 1 + float64(i)/128
		z, sum := (c-1)/(c+1), 0.0
		for k := 41; k > 0; k -= 2 { // the series of atanh
			sum = float64(sum*float64(z*z)) + 1/float64(k)
		}
		logs[i], inverses[i] = 2*math.Log2E*z*sum, 1/c
	}
	for i := range powers {
		x, sum := float64(i)/64*math.Ln2, 1.0
		for k := 20; k > 0; k-- {
			sum = 1 + float64(sum*x)/float64(k)
		}
		powers[i] = sum
	}
	return logs, inverses, powers
}()

// pow is x^y, for x and y that are not negative and a result below 1e300. Its relative error is
// under 1e-12. A result below 1e-300 may be zero.
func pow(x, y float64) float64 {
	switch {
	case y == 0:
		return 1
	case y == 1, x == 0:
		return x
	case y == 0.5:
		return math.Sqrt(x)
	}
	return exp2(float64(y * log2(x)))
}

// powAll raises each of xs to the power y, as pow does. Two short loops let the processor overlap more of the work.
func powAll(xs []float64, y float64) {
	if y == 0 || y == 1 || y == 0.5 {
		for i, x := range xs {
			xs[i] = pow(x, y)
		}
		return
	}
	for i, x := range xs {
		xs[i] = math.Inf(-1)
		if x > 0 {
			xs[i] = y * log2(x)
		}
	}
	for i, x := range xs {
		xs[i] = exp2(x)
	}
}

func log2(x float64) float64 {
	const fraction, one = 1<<52 - 1, 1023 << 52
	bias := int64(1023)
	if x < 0x1p-1022 {
		x, bias = x*0x1p64, bias+64
	}
	b := math.Float64bits(x)
	i := b >> 45 & 127
	r := float64((math.Float64frombits(b&fraction|one) - math.Float64frombits(i<<45|one)) * inverses[i])
	r2 := float64(r * r)
	high := 1.0/3 - float64(r*(1.0/4)) + float64(r2*(1.0/5-float64(r*(1.0/6))))
	ln := r + float64(r2*(float64(r*high)-0.5))
	return float64(int64(b>>52)-bias) + logs[i] + float64(ln*math.Log2E)
}

func exp2(x float64) float64 {
	if x < -1000 {
		return 0
	}
	n := int64(float64(x*64)+64<<10) - 64<<10
	f := float64((x - float64(float64(n)/64)) * math.Ln2)
	f2 := float64(f * f)
	high := 1.0/2 + float64(f*(1.0/6)) + float64(f2*(1.0/24+float64(f*(1.0/120))))
	return float64(powers[n&63]*(1+f+float64(f2*high))) * math.Float64frombits(uint64(n>>6+1023)<<52)
}

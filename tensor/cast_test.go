package tensor

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestSmallFloatsRoundToNearestEven(t *testing.T) {
	for _, f := range []smallFloat{float16Format, bfloat16Format} {
		for bits := range f.infinity() {
			low, high := f.decode(bits), f.decode(bits+1)
			if math.IsInf(high, 0) {
				high = 2*low - f.decode(bits-1)
			}
			mid := (low + high) / 2
			got := [...]uint16{f.encode(low), f.encode(math.Nextafter(mid, 0)), f.encode(mid), f.encode(math.Nextafter(mid, high)), f.encode(-low)}
			if want := [...]uint16{bits, bits, bits + bits&1, bits + 1, bits | 1<<15}; low >= high || got != want {
				t.Fatalf("%d fraction bits, around %v: %x, want %x", f, low, got, want)
			}
		}
		if !math.IsNaN(f.decode(f.encode(math.NaN()))) || !math.IsInf(f.decode(f.encode(-1e300)), -1) {
			t.Error("NaN or an infinity is lost")
		}
	}
	if got := [...]float64{float16Format.decode(1), float16Format.decode(0x7bff), float16Format.decode(0x3c00), bfloat16Format.decode(0xc040)}; got != [...]float64{0x1p-24, 65504, 1, -3} {
		t.Error(got)
	}
}

func TestACastIsExactOrRefused(t *testing.T) {
	for words, c := range map[string]struct {
		from Array
		to   DType
	}{
		"128 at [1, 0] does not fit int8": {Of([]int64{-128, 127, 128, 0}, 2, 2), Int8},
		"-129 at [0]":                     {Of([]int16{-129}), Int8},
		"-1 at [0] does not fit uint64":   {Of([]int8{-1}), Uint64},
		"9223372036854775808 at":          {Of([]uint64{1 << 63}), Int64},
		"9.223372036854776e+18 at":        {Of([]float64{1 << 63}), Int64},
		"0.2 at [1]":                      {Of([]float32{1, 0.2}), Int32},
		"NaN at":                          {Of([]float64{math.NaN()}), Uint8},
		"2 at [2] does not fit bool":      {Of([]uint8{0, 1, 2}), Bool},
		"65520 at [1]":                    {Of([]int32{65519, 65520}), Float16},
		"1e+39 at":                        {Of([]float64{math.Inf(1), 1e39}), Float32},
	} {
		_, err := c.from.Cast(c.to)
		_, streamed := ReadAll(c.from.Stream().Cast(c.to))
		if err == nil || streamed == nil || !strings.Contains(err.Error(), words) || streamed.Error() != err.Error() {
			t.Errorf("%v and %v, want %q", err, streamed, words)
		}
	}
	// Through a float64, the first would be a tie and round down.
	if got := must(Values[float32](Of([]int64{1<<60 + 1<<36 + 1, math.MinInt64}))); !slices.Equal(got, []float32{1<<60 + 1<<37, -1 << 63}) {
		t.Error(got)
	}
	many := make([]int32, 20_001)
	many[20_000] = -7
	if got := must(Values[int8](must(ReadAll(Of(many).Stream().Cast(BFloat16))))); len(got) != len(many) || got[20_000] != -7 {
		t.Errorf("%d values", len(got))
	}
	odd := Array{DType: Uint16, Shape: Shape{1}, Data: []byte{9, 9, 9, 9, 9, 9, 9, 9, 9, 1, 2}[9:]}
	if must(Values[uint16](odd))[0] != 0x201 || must(Values[bool](Array{Bool, nil, []byte{2}}))[0] != true { // a 2 would not equal true
		t.Error("a misaligned or odd element is misread")
	}
}

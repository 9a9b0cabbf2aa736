package table

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func TestParseWhole(t *testing.T) {
	for id, want := range map[string]int64{
		"0": 0, "7": 7, "7.0": 7, "7,0": 7, "0.000": 0, "7.000000000000000000e+00": 7, "1.234000000000000000e+03": 1234,
		"1e+05": 100000, "70e-1": 7, "1000.000": 1000, "9223372036854775807": 1<<63 - 1, "9007199254740991.0": 1<<53 - 1,
	} {
		if got, ok := ParseWhole([]byte(id)); !ok || got != want {
			t.Errorf("%s: got %d, %v, want %d", id, got, ok, want)
		}
	}
	for _, id := range []string{
		"", "007", "07.0", "+7", "-0", "7.", ".0", "7.5", "7e", "7e+", " 7", "1,000", "1.000", "1.23457E+11", "1E+11", "1.2e+03",
		"12e3", "7e-1", "9223372036854775808", "9007199254740992.0", "1e99999999999999999999",
	} {
		if got, ok := ParseWhole([]byte(id)); ok {
			t.Errorf("%q was taken as %d", id, got)
		}
	}
}

func FuzzParseWhole(f *testing.F) {
	f.Add("1.2340e+03")
	f.Add("70,0e-1")
	f.Fuzz(func(t *testing.T, id string) {
		if got, ok := ParseWhole([]byte(id)); ok {
			want, ok := new(big.Rat).SetString(strings.Replace(id, ",", ".", 1))
			if !ok || want.Cmp(big.NewRat(got, 1)) != 0 {
				t.Errorf("%q was taken as %d, and is %v", id, got, want)
			}
		}
	})
}

func TestShortDecimalsAreRoundedAsLongOnesAre(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := strconv.FormatFloat(rng.NormFloat64()*math.Pow10(rng.IntN(7)), 'f', rng.IntN(8), 64)
		want, _ := strconv.ParseFloat(text, 64)
		if got, ok := shortDecimal([]byte(text)); !ok || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s gave %v, %v", text, got, ok)
		}
	}
}

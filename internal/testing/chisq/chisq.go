// Package chisq is Pearson's test of observed counts, for the tests of draws.
package chisq

import (
	"fmt"
	"math"
)

// maxZ is the two-sided critical value, for a false alarm of about one in
// 100,000. The tests are seeded, so one that passes keeps passing.
const maxZ = 4.5

// Test returns an error unless counts fit the given weights, which need not sum
// to one. A count where the weight is zero is an error, and so is a fit that is
// too good to be random.
func Test[K comparable](counts map[K]int, weights map[K]float64) error {
	var draws, total, statistic float64
	for outcome, n := range counts {
		if weights[outcome] == 0 && n > 0 {
			return fmt.Errorf("the impossible outcome %v occurred %d times", outcome, n)
		}
		draws += float64(n)
	}
	for _, w := range weights {
		total += w
	}
	freedom := -1.0
	for outcome, w := range weights {
		if w == 0 {
			continue
		}
		expected := draws * w / total
		if expected < 5 {
			return fmt.Errorf("too few draws: %v is expected %.1f times", outcome, expected)
		}
		statistic += math.Pow(float64(counts[outcome])-expected, 2) / expected
		freedom++
	}
	if freedom < 1 {
		return fmt.Errorf("there is nothing to test: only %v outcomes", freedom+1)
	}
	// Wilson and Hilferty: the cube root of the statistic is close to normal.
	variance := 2 / (9 * freedom)
	if z := (math.Cbrt(statistic/freedom) - 1 + variance) / math.Sqrt(variance); math.Abs(z) > maxZ {
		return fmt.Errorf("chi-square is %.1f with %v degrees of freedom (z = %.1f)", statistic, freedom, z)
	}
	return nil
}

// Uniform gives equal weights to 0 to n-1.
func Uniform(n int) map[int64]float64 {
	weights := make(map[int64]float64, n)
	for i := range int64(n) {
		weights[i] = 1
	}
	return weights
}

package rng

import (
	"testing"

	"github.com/ladle/ladle/internal/testing/chisq"
)

// With this bound, multiplying without rejection gives multiples of three twice
// as often as the rest, and taking a remainder does the same to the first third.
func TestBelowIsUnbiasedForLargeBounds(t *testing.T) {
	const n = 3 << 62
	counts, s := map[int64]int{}, Stream(Root(1))
	for range 30000 {
		var x uint64
		s, x = s.Below(n)
		counts[int64(x%3+x>>62*3)]++
	}
	if err := chisq.Test(counts, chisq.Uniform(9)); err != nil {
		t.Error(err)
	}
}

func TestNeighbouringPositionsShareNoStream(t *testing.T) {
	seen := map[uint64]bool{}
	for seed := range uint64(40) {
		for i := range uint64(40) {
			for j := range uint64(40) {
				seen[Derive(Derive(Root(seed), i), j)] = true
			}
		}
	}
	if len(seen) != 40*40*40 {
		t.Errorf("only %d streams", len(seen))
	}
}

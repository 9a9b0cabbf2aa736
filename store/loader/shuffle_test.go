package loader

import (
	"math/rand/v2"
	"testing"

	"github.com/ladle/ladle/internal/engine/rng"
)

// itemAt is the order as the format describes it, for one place.
func itemAt(place, items, strata int64, seed uint64) int64 {
	stratum := place % strata
	if strata > 1 {
		seed = rng.Derive(^seed, uint64(stratum))
	}
	p := newPermutation(uint64((items-stratum-1)/strata+1), seed)
	mask := uint64(1)<<p.half - 1
	for i := uint64(place / strata); ; {
		left, right := i>>p.half, i&mask
		for _, key := range p.keys {
			left, right = right, (left+rng.Mix(key^right))&mask
		}
		i = left<<p.half | right
		if i < p.n {
			return int64(i)*strata + stratum
		}
	}
}

func TestShufflingTogetherGivesEachPlaceItsOwnItem(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 400 {
		items := 1 + r.Int64N(1<<[]int{3, 9, 16, 18, 62}[r.IntN(5)])
		strata, step, seed := 1+r.Int64N(3), 1+r.Int64N(3), r.Uint64()
		first := r.Int64N(items)
		var places []int64
		for place, n := first, r.IntN(600); place < items && len(places) < n; place += step {
			places = append(places, place)
		}
		shuffle(places, items, strata, seed)
		for i, got := range places {
			if want := itemAt(first+int64(i)*step, items, strata, seed); got != want {
				t.Fatalf("%d items in %d strata: item %d of the batch is %d, want %d", items, strata, i, got, want)
			}
		}
	}
}

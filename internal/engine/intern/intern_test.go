package intern

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestNumbersFollowFirstAppearance(t *testing.T) {
	var table Table
	want, r := map[string]int64{}, rand.New(rand.NewPCG(1, 1))
	for range 100000 {
		s := strconv.Itoa(r.IntN(40000))[1:] // includes ""
		if _, ok := want[s]; !ok {
			want[s] = int64(len(want))
		}
		if got, err := table.Add([]byte(s)); err != nil || got != want[s] || string(table.At(got)) != s || table.Len() != int64(len(want)) {
			t.Fatalf("%q is number %d of %d, want %d of %d: %v", s, got, table.Len(), want[s], len(want), err)
		}
	}
}

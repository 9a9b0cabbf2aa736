package intern

import (
	"math/rand/v2"
	"strconv"
	"strings"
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

func TestFindAllAgreesWithFind(t *testing.T) {
	var table Table
	var texts [][]byte
	for i := range 1000 {
		texts = append(texts, []byte(strings.Repeat("x", i%3)+strconv.Itoa(i)))
	}
	for _, text := range texts[:400] {
		numbers := make([]int64, len(texts))
		table.FindAll(texts, numbers)
		for i, number := range numbers {
			if want := table.Find(texts[i]); number != want {
				t.Fatalf("%s is %d, want %d", texts[i], number, want)
			}
		}
		if _, err := table.Add(text); err != nil {
			t.Fatal(err)
		}
	}
}

package ops

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/ladle/ladle/store"
)

func FuzzListedKeys(f *testing.F) {
	for _, list := range []string{"", "\xff", "'@x\xff a,\n\xff", "a\xffb", "a\xffb\xffc\xff"} {
		f.Add(list)
	}
	f.Fuzz(checkKeyList)
}

func TestTheLongestListedKey(t *testing.T) {
	longest := strings.Repeat("k", maxListedKey)
	checkKeyList(t, longest+"\xffb\xff")
	checkKeyList(t, longest+"k\xffb\xff")
}

// checkKeyList wants a list to give exactly the bytes between its ends of keys, or else to be refused.
func checkKeyList(t *testing.T, list string) {
	pieces := strings.Split(list, "\xff")
	want, rest := pieces[:len(pieces)-1], pieces[len(pieces)-1]
	sound := rest == "" && !slices.ContainsFunc(want, func(key string) bool { return len(key) > maxListedKey })
	check := func(got []string, err error, sound bool) {
		if sound && (err != nil || !slices.Equal(got, want)) || !sound && !errors.Is(err, store.ErrInvalid) {
			t.Fatalf("%.100q gave %.100q and %v", list, got, err)
		}
	}
	var keysErr, pairsErr error
	keys := slices.Collect(listedKeys(iotest.HalfReader(strings.NewReader(list)), "the list", &keysErr))
	check(keys, keysErr, sound)
	var ends []string
	for src, dst := range keyPairs(strings.NewReader(list), "the list", &pairsErr) {
		ends = append(ends, src, dst)
	}
	check(ends, pairsErr, sound && len(want)%2 == 0)
}

package spill

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// randomStrings has repeats, the empty string, and some that are longer than a block.
func randomStrings(n int) (texts []string) {
	r := rand.New(rand.NewPCG(uint64(n), 0))
	for range n {
		k := r.IntN(1 + r.IntN(n))
		if k%5000 == 0 {
			texts = append(texts, strings.Repeat("x", k*3))
		} else {
			texts = append(texts, fmt.Sprintf("%080d", k))
		}
	}
	return texts
}

func TestNumberingFollowsFirstAppearance(t *testing.T) {
	for _, c := range []struct{ strings, tableBytes int }{{0, 1}, {1, 1}, {500, 1}, {90_000, 1 << 20}, {90_000, 20_000}} {
		texts := randomStrings(c.strings)
		n := NewNumbering(t.TempDir(), int64(c.tableBytes))
		numbers := map[string]int64{}
		var want, got []string
		for _, text := range texts {
			if _, seen := numbers[text]; !seen {
				numbers[text] = int64(len(want))
				want = append(want, text)
			}
			if err := n.Add([]byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		err := n.Finish(t.Context(), func(text []byte) error {
			got = append(got, string(text))
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%+v: the distinct strings are wrong: %v", c, err)
		}
		for i, text := range texts {
			if number, err := n.Next(); err != nil || number != numbers[text] {
				t.Fatalf("%+v: string %d has the number %d, %v; want %d", c, i, number, err, numbers[text])
			}
		}
		n.Close()
	}
}

func TestNumberingReportsFailures(t *testing.T) {
	n := NewNumbering(filepath.Join(t.TempDir(), "missing"), 1<<20)
	defer n.Close()
	if err := n.Add([]byte("small")); err != nil {
		t.Fatal(err)
	}
	if err := n.Add(make([]byte, streamBlock)); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Errorf("writing to a missing folder gave %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := n.Finish(ctx, func([]byte) error { return nil }); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call gave %v", err)
	}
}

func TestStringsAreReadBackFromMemoryAndFromDisk(t *testing.T) {
	for _, count := range []int{0, 10, 40_000} {
		texts := randomStrings(count)
		s := NewStrings(t.TempDir())
		var addresses []int64
		for _, text := range texts {
			address, err := s.Add([]byte(text))
			if err != nil {
				t.Fatal(err)
			}
			addresses = append(addresses, address)
		}
		if err := errors.Join(s.Finish(), s.Finish()); err != nil {
			t.Fatal(err)
		}
		if onDisk := s.array.mapping != nil; onDisk != (count > 10) {
			t.Errorf("%d strings: on disk is %v", count, onDisk)
		}
		var all []string
		for text := range s.All() {
			if at := s.At(addresses[len(all)]); string(at) != string(text) {
				t.Fatalf("string %d is %.40q by its address, and %.40q in order", len(all), at, text)
			}
			all = append(all, string(text))
		}
		if !slices.Equal(all, texts) || s.Len() != int64(count) {
			t.Errorf("%d strings differ when they are read", count)
		}
		s.Close()
	}
}

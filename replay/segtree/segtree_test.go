package segtree

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func treeOf(leaves ...float64) *Tree {
	t := must(New(int64(len(leaves)), Options{}))
	return must(t, t.SetRange(0, leaves))
}

func Example() {
	tree, _ := New(4, Options{})
	_ = tree.SetBatch([]int64{0, 1, 2, 3}, []float64{1, 5, 2, 3})
	leaf, _ := tree.Find(6.5)
	middle, _ := tree.Reduce(1, 3)
	fmt.Println(tree.Sum(), tree.Max(), leaf, middle)
	// Output: 11 5 2 {7 2 5}
}

func TestVectors(t *testing.T) {
	f := must(os.Open("testdata/segtree.jsonl"))
	defer f.Close()
	cases := 0
	for in := json.NewDecoder(f); in.More(); cases++ {
		var c struct {
			Capacity int64
			Set      [][2]float64
			Reduce   []struct {
				Start, End int64
				Sum        float64
				Min        *float64
			}
			Find []struct {
				Prefix float64
				Index  int64
			}
		}
		tree := must(New(must(&c, in.Decode(&c)).Capacity, Options{}))
		for _, set := range c.Set {
			must(0, tree.Set(int64(set[0]), set[1]))
		}
		for _, r := range c.Reduce {
			if r.Min == nil {
				r.Min = new(math.Inf(1))
			}
			if got := must(tree.Reduce(r.Start, r.End)); got.Sum != r.Sum || got.Min != *r.Min {
				t.Errorf("case %d, [%d, %d): got %v, want %v and %v", cases, r.Start, r.End, got, r.Sum, *r.Min)
			}
		}
		for _, find := range c.Find {
			if got := must(tree.Find(find.Prefix)); got != find.Index {
				t.Errorf("case %d, prefix %v: got %d, want %d", cases, find.Prefix, got, find.Index)
			}
		}
	}
	if cases == 0 {
		t.Error("no cases")
	}
}

func TestAFindNeverLandsOnZero(t *testing.T) {
	if got := must(treeOf(1, 0, 0, 0).Find(1)); got != 0 {
		t.Error(got)
	}
	if got := must(treeOf(.3, 0, .7, 0, .1, 0, 0, 0).Find(0.9999999999999999)); got != 2 && got != 4 {
		t.Error(got)
	}
	r := rand.New(rand.NewPCG(1, 0))
	for range 300 {
		leaves := make([]float64, 1+r.IntN(700))
		for range 1 + r.IntN(20) {
			leaves[r.IntN(len(leaves))] = math.Exp(r.NormFloat64() * 20)
		}
		tree := treeOf(leaves...)
		for end := range tree.Len() + 1 {
			edge := min(must(tree.Reduce(0, end)).Sum, tree.Sum())
			for _, p := range []float64{edge, math.Nextafter(edge, 0)} {
				if leaves[must(tree.Find(p))] == 0 {
					t.Fatalf("prefix %v of %v", p, leaves)
				}
			}
		}
	}
}

func TestAgainstAnArray(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for _, n := range []int{1, 2, 7, 8, 9, 64, 65, 500, 4097, 40000} {
		skip := n%2 == 1
		tree, leaves, isSet := must(New(int64(n), Options{SkipZeros: skip})), make([]float64, n), make([]bool, n)
		for range 20 {
			index, values := make([]int64, 1+r.IntN(600)), []float64(nil)
			for i := range index {
				index[i], values = r.Int64N(int64(n)), append(values, float64(r.IntN(20))/4)
				leaves[index[i]], isSet[index[i]] = values[i], values[i] > 0 || !skip
			}
			must(0, tree.SetBatch(index, values))
			start := r.IntN(n)
			end, want := start+r.IntN(n-start+1), Summary{Min: math.Inf(1)}
			for i := start; i < end; i++ {
				if isSet[i] {
					want = Summary{want.Sum + leaves[i], min(want.Min, leaves[i]), max(want.Max, leaves[i])}
				}
			}
			if got := must(tree.Reduce(int64(start), int64(end))); got != want || must(tree.Get(int64(start))) != leaves[start] {
				t.Fatalf("%d leaves, [%d, %d): got %v, want %v", n, start, end, got, want)
			}
			if all := must(tree.Reduce(0, int64(n))); all != (Summary{tree.Sum(), tree.Min(), slices.Max(leaves)}) {
				t.Fatalf("%d leaves: the root is not %v", n, all)
			}
			var prefixes []float64
			var holders []int64
			for i, sum := 0, 0.0; i < n; i, sum = i+1, sum+leaves[i] {
				if leaves[i] > 0 {
					prefixes, holders = append(prefixes, sum, sum+leaves[i]-0.125), append(holders, int64(i), int64(i))
				}
			}
			if found := make([]int64, len(prefixes)); len(found) > 0 && !slices.Equal(must(found, tree.FindBatch(found, prefixes)), holders) {
				t.Fatalf("%d leaves: a find is wrong", n)
			}
		}
	}
}

func TestSumsDependOnTheLeavesAlone(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	leaves, wide := make([]float64, 100), must(New(5000, Options{}))
	for range 20000 {
		i := r.IntN(len(leaves))
		leaves[i] = math.Exp(r.NormFloat64() * 10)
		must(0, wide.Set(int64(i), leaves[i]))
	}
	if fresh := treeOf(leaves...); fresh.Sum() != wide.Sum() {
		t.Errorf("%v has drifted from %v", wide.Sum(), fresh.Sum())
	}
}

func TestBadCallsChangeNothing(t *testing.T) {
	tree := treeOf(1, 5, 2, 3)
	second := func(_ any, err error) error { return err }
	for i, err := range []error{
		tree.Set(0, math.NaN()), tree.Set(0, math.Inf(1)), tree.Set(0, -1), tree.Set(4, 1), tree.Set(-1, 1), tree.Set(0, math.MaxFloat64),
		tree.SetBatch([]int64{0, 4}, []float64{9, 9}), tree.SetBatch([]int64{0, 1}, []float64{9, -9}), tree.SetBatch([]int64{0}, nil),
		tree.SetRange(3, []float64{9, 9}), tree.FindBatch(nil, []float64{1}), second(tree.Get(4)), second(New(0, Options{})),
		second(tree.Reduce(-1, 2)), second(tree.Reduce(3, 2)), second(tree.Reduce(0, 5)), second(tree.Find(12)), second(tree.Find(math.NaN())),
	} {
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if got := must(tree.Reduce(0, 4)); got != (Summary{11, 1, 5}) {
		t.Error(got)
	}
	if _, err := treeOf(0, 0).Find(0); !errors.Is(err, ErrEmpty) {
		t.Error(err)
	}
}

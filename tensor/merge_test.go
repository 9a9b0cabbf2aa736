package tensor

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ladle/ladle/store"
)

func shard(name string, keys []int64, values ...int32) Shard {
	return Shard{Name: name, Keys: Keys{Ints: keys}, Rows: Of(values, int64(len(keys)), int64(len(values)/len(keys)))}
}

func TestSparseKeysNeedARule(t *testing.T) {
	f, s := newFile(t, tuning{}), shard("a", []int64{456, 123}, 2, 16777217)
	_, err := f.tryMerge("x", MergeOptions{}, s)
	f.expectError(err, ErrMissingKey, "key 0", "455 of", "sparse", "fill")

	must(f.tryMerge("sparse", MergeOptions{Missing: Sparse}, s))
	f.expect(f.open("sparse"), Of([]int32{16777217, 2}, 2, 1))
	if rows := must(f.open("sparse").Find(Keys{Text: []string{"456", "123"}})); !slices.Equal(rows, []int64{1, 0}) {
		t.Errorf("the keys are at %v", rows)
	}
	_, err = f.open("sparse").Find(Keys{Text: []string{"0123"}})
	f.expectError(err, store.ErrNotFound, `"0123"`)

	want := slices.Repeat([]int32{-1}, 500)
	want[123], want[456] = 16777217, 2
	if got := must(f.tryMerge("filled", MergeOptions{Missing: FillMissing, Fill: -1, Rows: 500}, s)); got != (MergeSummary{Read: 2, Added: 500, Filled: 498}) {
		t.Errorf("%+v", got)
	}
	f.expect(f.open("filled"), Of(want, 500, 1))
}

func TestMergeRefusals(t *testing.T) {
	f, a := newFile(t, tuning{}), shard("a", []int64{0, 1}, 1, 2)
	must(f.tryMerge("old", MergeOptions{}, a))
	text := func(key string) Shard {
		return Shard{Name: "t", Keys: Keys{Text: []string{key}}, Rows: Of([]int32{1}, 1, 1)}
	}
	for _, c := range []struct {
		opts   MergeOptions
		shards []Shard
		class  error
		words  string
	}{
		{MergeOptions{}, []Shard{a, shard("b", []int64{2}, 3), shard("b", []int64{1}, 3)}, ErrDuplicateKey, "key 1 comes twice: in row 2 of a and in row 2 of b"},
		{MergeOptions{}, []Shard{a, shard("b", []int64{2}, 3, 4)}, nil, "key 2, in row 1 of b, has a row of shape [2], but the rows of a have [1]"},
		{MergeOptions{}, []Shard{a, {Name: "b", Keys: Keys{Ints: []int64{2}}, Rows: Of([]float32{1}, 1, 1)}}, ErrDType, "float32"},
		{MergeOptions{}, []Shard{{Name: "b", Keys: Keys{Ints: []int64{2}}, Rows: a.Rows}}, nil, "b: the number of keys is 1"},
		{MergeOptions{}, []Shard{shard("b", []int64{-1}, 3)}, nil, "key -1"},
		{MergeOptions{}, []Shard{text("")}, nil, "not 1 to"},
		{MergeOptions{}, nil, nil, "no rows"},
		{MergeOptions{Rows: 3}, []Shard{a}, ErrMissingKey, "key 2 is missing"},
		{MergeOptions{Rows: 1}, []Shard{a}, nil, "key 1, in row 2 of a, lies past"},
		{MergeOptions{Missing: FillMissing}, []Shard{shard("b", []int64{math.MaxInt64 - 1}, 3)}, nil, "the limit is 4 GiB"},
		{MergeOptions{Missing: FillMissing, Fill: 0.5}, []Shard{shard("b", []int64{1}, 3)}, nil, "fill 0.5 does not fit int32"},
		{MergeOptions{Missing: FillMissing}, []Shard{text("k")}, nil, `"k", in row 1 of t, is text`},
		{MergeOptions{Append: true}, []Shard{a}, ErrDuplicateKey, `already in tensor "old"`},
		{MergeOptions{Append: true}, []Shard{text("k")}, nil, "are integers"},
		{MergeOptions{Append: true}, []Shard{shard("b", []int64{3}, 3)}, ErrMissingKey, "key 2 is missing"},
		{MergeOptions{Append: true, Missing: Sparse}, []Shard{shard("b", []int64{9}, 3)}, nil, "no key index"},
	} {
		_, err := f.tryMerge(map[bool]string{false: "new", true: "old"}[c.opts.Append], c.opts, c.shards...)
		f.expectError(err, cmp.Or(c.class, store.ErrInvalid), c.words)
	}
	if f.db.Head() != 1 {
		t.Errorf("a refused merge made version %d", f.db.Head())
	}
}

// Merges that add to one tensor give what a map does.
func TestMergeModel(t *testing.T) {
	for seed := range uint64(18) {
		r := rand.New(rand.NewPCG(seed, 2))
		f, mode := newFile(t, []tuning{{}, tiny}[seed%2]), seed/2%3
		opts := MergeOptions{Append: true, Duplicates: KeepFirst + Duplicates(r.IntN(2)), Missing: []Missing{FillMissing, Sparse, RefuseMissing}[mode]}
		want, order, width := map[string][]byte{}, []string{}, 1+r.Int64N(40)
		for round := range 25 {
			var shards []Shard
			fresh := map[string]int64{}
			for i := range 1 + r.IntN(3) {
				s := Shard{Name: fmt.Sprint(i), Rows: random(r, Float16, 1+r.Int64N(1<<r.IntN(7)), width)}
				for row := range s.Rows.Shape[0] {
					n := r.Int64N(int64(60*(round+1))) - int64(mode)*30
					key := strconv.FormatInt(n, 10)
					if mode == 2 && i == 0 {
						key += []string{"", "é"}[n&1]
						s.Keys.Text = append(s.Keys.Text, key)
					} else {
						s.Keys.Ints = append(s.Keys.Ints, n)
					}
					if want[key] == nil {
						fresh[key] = n
					}
					if want[key] == nil || opts.Duplicates == KeepLast {
						want[key] = at(s.Rows, []int64{row})
					}
				}
				shards = append(shards, s)
			}
			for _, key := range slices.SortedFunc(maps.Keys(fresh), func(a, b string) int {
				return []int{cmp.Compare(fresh[a], fresh[b]), cmp.Compare(a, b)}[mode/2]
			}) {
				for mode == 0 && int64(len(order)) < fresh[key] {
					filled := strconv.Itoa(len(order))
					order, want[filled] = append(order, filled), make([]byte, 2*width)
				}
				order = append(order, key)
			}
			must(f.tryMerge("x", opts, shards...))
			x := f.open("x")
			f.expect(x, build(Float16, Shape{int64(len(order)), width}, func(i []int64) []byte { return want[order[i[0]]][2*i[1]:][:2] }))
			rows := must(x.Find(Keys{Text: order}))
			for i, keys := 0, must(x.Keys(rows)); i < len(rows); i++ {
				if spelled := keys.format(i); rows[i] != int64(i) || spelled != order[i] && spelled != strconv.Quote(order[i]) {
					t.Fatalf("seed %d: %q is at row %d, not %d, whose key is %s", seed, order[i], rows[i], i, spelled)
				}
			}
		}
	}
}

package tensor

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ladle/ladle/store"
)

// slowIDs numbers codes with a map.
func slowIDs(codes [][]int64, n Numbering) (ids [][]int64, c Collisions) {
	total, seen := map[string]int64{}, map[string]int64{}
	for _, row := range codes {
		total[fmt.Sprint(row)]++
	}
	for _, row := range codes {
		key := fmt.Sprint(row)
		suffix := seen[key]
		if seen[key]++; total[key] > 1 {
			if c.Rows++; suffix == 0 {
				c.Groups++
			}
			if n == Collision {
				suffix++
			}
		}
		ids = append(ids, append(slices.Clone(row), suffix))
		c.Distinct, c.Largest, c.MaxSuffix = int64(len(total)), max(c.Largest, total[key]), max(c.MaxSuffix, suffix)
	}
	return ids, c
}

func matrix(d DType, rows [][]int64, width int) Array {
	return must(Of(slices.Concat(rows...), int64(len(rows)), int64(width)).Cast(d))
}

func TestDedupModel(t *testing.T) {
	for seed := range uint64(32) {
		r := rand.New(rand.NewPCG(seed, 3))
		f, numbering := newFile(t, []tuning{{}, tiny}[seed%2]), Numbering(seed/2%2)
		d, width := []DType{Int16, Uint16, Int32, Uint32, Int64, Uint64}[r.IntN(6)], 1+r.IntN(5)
		values := []int64{0, 1, 2, int64(d.largest() >> 1), 77}[:2+r.IntN(4)]
		if d.IsSigned() {
			values[0] = -int64(d.largest()) - 1
		}
		draw := func(n int) (rows [][]int64) {
			for range n {
				row := make([]int64, width)
				for c := range row {
					row[c] = values[r.IntN(len(values))]
				}
				rows = append(rows, row)
			}
			return rows
		}
		codes := draw([]int{0, 1, 40, 3000}[seed/4%4])
		got := must(f.tryDedup(f.create("x", matrix(d, codes, width)), numbering))
		if _, want := slowIDs(codes, numbering); got != want {
			t.Errorf("seed %d: %+v, want %+v", seed, got, want)
		}
		for range 20 * int(numbering) {
			more := draw(r.IntN(1 << r.IntN(7)))
			if codes = append(codes, more...); f.tryAppend("ids", matrix(d, more, width)) != nil {
				t.Fatal(seed)
			}
		}
		ids, _ := slowIDs(codes, numbering)
		stored := f.open("ids")
		f.expect(stored, matrix(d, ids, width+1))
		for range 20 {
			prefix, limit := append(draw(1)[0], r.Int64N(3))[:r.IntN(width+2)], r.IntN(2)*5
			want := []int64{}
			for row, id := range ids {
				if slices.Equal(id[:len(prefix)], prefix) {
					want = append(want, int64(row))
				}
			}
			slices.SortFunc(want, func(a, b int64) int { return slices.Compare(ids[a], ids[b]) })
			rows, total, err := stored.Lookup(f.ctx, prefix, limit)
			if all := len(want); limit > 0 {
				want = want[:min(limit, all):all]
			} else {
				want = slices.Clip(want)
			}
			if err != nil || !slices.Equal(rows, want) || total != int64(cap(want)) {
				t.Fatalf("seed %d, prefix %v: %v of %d, want %v of %d; %v", seed, prefix, rows, total, want, cap(want), err)
			}
		}
	}
}

func TestASuffixNeverWraps(t *testing.T) {
	f := newFile(t, tuning{})
	x := f.create("x", Of(make([]uint8, 256)))
	must(f.tryDedup(x, Collision))
	if ids := f.open("ids"); ids.DType() != Uint16 || must(Values[int64](must(ReadAll(ids))))[511] != 256 {
		t.Errorf("256 equal rows gave %v", must(ReadAll(ids)))
	}
	f.expectError(f.tryAppend("ids", Of([]uint8{1})), store.ErrInvalid, "arrival")
	if must(f.tryDedup(x, Arrival)); f.open("ids").DType() != Uint8 {
		t.Error("the dtype was widened for 0 to 255")
	}
	f.expectError(f.tryAppend("ids", Of([]uint8{0})), store.ErrInvalid, "257 rows", "uint8")
	f.expectError(f.tryAppend("ids", Of([]int64{300})), store.ErrInvalid, "300", "uint8")
	f.expectError(f.tryAppend("ids", Of([]uint8{1, 0}, 1, 2)), store.ErrInvalid, "adds the last column")
	f.expectError(f.trySet("ids", []int64{0}, Of([]uint8{1, 0}, 1, 2)), store.ErrInvalid, "cannot be overwritten")
}

func TestIDsKeepTheirKeys(t *testing.T) {
	f := newFile(t, tuning{})
	named := func(keys []string, codes ...int32) Shard {
		return Shard{Keys: Keys{Text: keys}, Rows: Of(codes, int64(len(keys)), 2)}
	}
	must(f.tryMerge("codes", MergeOptions{}, named([]string{"pear", "fig"}, 1, 2, 1, 2)))
	must(f.tryDedup(f.open("codes"), Arrival))
	f.update(func(tx *store.Tx) error { return tx.Remove("codes") })
	must(f.tryMerge("ids", MergeOptions{Append: true}, named([]string{"apple"}, 1, 2)))
	ids := f.open("ids")
	rows, _, _ := ids.Lookup(f.ctx, []int64{1, 2}, 0)
	if keys := must(ids.Keys(rows)).Text; !slices.Equal(keys, []string{"fig", "pear", "apple"}) {
		t.Errorf("the keys are %q", keys)
	}
	f.expectError(f.tryAppend("ids", Of([]int32{1, 2}, 1, 2)), store.ErrInvalid, "has keys")
	if !f.transpose(ids, 1, -1).Keyed() || f.transpose(ids, 0, 1).Keyed() {
		t.Error("keys must stay exactly when the rows do")
	}
}

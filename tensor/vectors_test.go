package tensor

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// nested is an array that JSON spells as lists.
type nested struct{ Array }

func (n *nested) UnmarshalJSON(text []byte) error {
	var tree any
	var values []int64
	var shape Shape
	var walk func(v any, depth int)
	walk = func(v any, depth int) {
		list, ok := v.([]any)
		if !ok {
			values = append(values, int64(v.(float64)))
		} else if depth == len(shape) {
			shape = append(shape, int64(len(list)))
		}
		for _, item := range list {
			walk(item, depth+1)
		}
	}
	err := json.Unmarshal(text, &tree)
	walk(tree, 0)
	n.Array = Of(values, shape...)
	return err
}

// The expected results come from GRID's tensor utilities.
func TestVectors(t *testing.T) {
	f, ran := newFile(t, tuning{}), map[string]int{}
	for line := range bytes.Lines(must(os.ReadFile("testdata/vectors.jsonl"))) {
		var v struct {
			Op                    string
			Data, Locations, Want nested
			Dims                  nested
			Rows                  []struct {
				ID int64
				V  []int64
			}
		}
		if err := json.Unmarshal(line, &v); err != nil {
			t.Fatal(err)
		}
		dims, _ := Values[int64](v.Dims.Array)
		switch ran[v.Op]++; v.Op {
		case "gather":
			var got Array
			if err := f.create("x", v.Data).GatherAt(f.ctx, &got, v.Locations.Array, int(dims[0])); err != nil {
				t.Fatal(err)
			}
			f.expect(got, v.Want)
		case "transpose":
			f.expect(f.transpose(f.create("x", v.Data), int(dims[0]), int(dims[1])), v.Want)
		case "dedup":
			must(f.tryDedup(f.create("x", v.Data), Collision))
			f.expect(f.open("ids"), v.Want)
		case "merge":
			var shards []Shard
			for _, row := range v.Rows {
				shards = append(shards, Shard{Keys: Keys{Ints: []int64{row.ID}}, Rows: Of(row.V, 1, int64(len(row.V)))})
			}
			must(f.tryMerge("x", MergeOptions{Options: Options{Overwrite: true}}, shards...))
			f.expect(f.open("x"), v.Want)
		}
	}
	if ran["gather"]+ran["transpose"]+ran["dedup"]+ran["merge"] != 40 {
		t.Errorf("ran %v", ran)
	}
}

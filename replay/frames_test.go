package replay

import (
	"bytes"
	"os"
	"testing"

	"github.com/ladle/ladle/tensor"
)

func TestStacksShareTheirFrames(t *testing.T) {
	shape := tensor.Shape{4, 32, 32}
	f := newFile(t, Spec{Capacity: 2000, Fields: []Field{{"obs", tensor.Uint8, shape}, {"t", tensor.Int64, nil}}}, Options{Buffered: true})
	stack := func(t int64) (data []byte) {
		for k := range int64(4) {
			data = append(data, bytes.Repeat([]byte{byte(t + k), byte((t + k) >> 8)}, 512)...)
		}
		return data
	}
	for i := range int64(9000) {
		must(f.Add(t.Context(), Rows{Fields: map[string]tensor.Array{"obs": {DType: tensor.Uint8, Shape: shape, Data: stack(i)}, "t": tensor.Of([]int64{i})}}))
		if i%2500 == 7 {
			f.reopen()
		}
	}
	f.reopen()
	b := new(Batch)
	ok(f.Get(b, GetOptions{}))
	for i, step := range ints(b.Fields["t"]) {
		f.same(b.Fields["obs"].Data[i*4096:][:4096], stack(step))
	}
	f.view("", func(v *View) { ok(v.Check(t.Context())) })
	if size := must(os.Stat(f.db.Path())).Size(); size > 2000*1024 {
		t.Errorf("the file has %d bytes", size)
	}
}

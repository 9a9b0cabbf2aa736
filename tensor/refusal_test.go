package tensor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"testing"
	"testing/iotest"

	"github.com/ladle/ladle/store"
)

func TestRefusedWritesChangeNothing(t *testing.T) {
	f := newFile(t, tiny)
	a := Of([]float32{0.2, 0.7, 3, 4, 5, 6}, 3, 2)
	x := f.create("x", a)
	f.create("scalar", Array{DType: Bool, Data: []byte{1}})
	zeros := func(n int, shape ...int64) Stream { return Stream{Float32, shape, bytes.NewReader(make([]byte, n))} }
	f.update(func(tx *store.Tx) error {
		create := func(src Source) error { return Create(f.ctx, tx, "x", src, Options{Overwrite: true}) }
		add := func(name string, src Source) error {
			_, err := Append(f.ctx, tx, name, src)
			return err
		}
		_, dedup := Dedup(f.ctx, tx, "ids", x, DedupOptions{})
		for words, err := range map[string]error{
			"ends after 1000 bytes":       create(zeros(1000, 300)),
			"longer than the 8 bytes":     create(zeros(9, 2)),
			"ends within row 125":         create(zeros(1004, UnknownRows, 2)),
			"too large":                   create(zeros(0, 1<<32, 1<<32)),
			"too large; the limit":        create(zeros(0, 0, 1<<62)),
			"negative size":               create(zeros(0, 2, -1)),
			"65 dimensions":               create(zeros(0, make([]int64, 65)...)),
			"unknown dtype":               create(Array{}),
			"no data":                     create(nil),
			"no reader":                   create(Stream{DType: Bool}),
			"shape [2] does not fit":      add("x", zeros(8, 2)),
			"int8 does not fit":           add("x", Of([]int8{1, 2}, 1, 2)),
			"ends after 4 bytes":          add("x", zeros(4, 1, 2)),
			"is a scalar":                 add("scalar", Of([]bool{true})),
			"rows to set is 2":            SetRows(f.ctx, tx, "x", []int64{0, 1}, a),
			"no dimension 2":              Transpose(f.ctx, tx, "t", x, 0, 2, Options{}),
			"codes must be integers":      dedup,
			`are called "a"`:              CreateGroup(f.ctx, tx, "g", []Member{{"a", a}, {"a", a}}, GroupOptions{}),
			`tensor "b": the data ends a`: CreateGroup(f.ctx, tx, "x", []Member{{"a", a}, {"b", zeros(1, 1)}}, GroupOptions{Overwrite: true}),
		} {
			f.expectError(err, store.ErrInvalid, words)
		}
		f.expectError(Create(f.ctx, tx, "x", a, Options{}), store.ErrExists, `"x"`)
		f.expectError(SetRows(f.ctx, tx, "x", []int64{0, 1, -4}, a), store.ErrNotFound, "row -4", "[3, 2]")
		f.expectError(create(Stream{Int8, Shape{UnknownRows}, iotest.ErrReader(io.ErrUnexpectedEOF)}), io.ErrUnexpectedEOF)
		return nil
	})
	if f.expect(f.open("x"), a); f.db.Head() != 2 {
		t.Errorf("version %d was made", f.db.Head())
	}
}

func TestRefusedReadsLeaveNoResult(t *testing.T) {
	f := newFile(t, tuning{})
	x, out := f.create("x", Of(make([]int8, 1<<21), 2, 1<<20)), Of([]int8{1})
	f.expectError(x.Gather(f.ctx, &out, []int64{0, 2}), store.ErrNotFound, `row 2 is out of range: tensor "x"`)
	if len(out.Data) > 0 {
		t.Error("a result was left")
	}
	f.expectError(x.Gather(f.ctx, &out, make([]int64, 1<<16)), store.ErrInvalid, "32 GiB")
	f.expectError(x.GatherAt(f.ctx, &out, Of([]int32{0, 0, 1, 1 << 20}, 2, 2), 0), store.ErrNotFound, "location 1", "index 1048576 of dimension 1")
	f.expectError(x.GatherAt(f.ctx, &out, Of([]int32{0, 0, 0}, 1, 3), 0), store.ErrInvalid, "3 dimensions")
	f.expectError(x.GatherAt(f.ctx, &out, Of([]int32{0}, 1, 1), 2), store.ErrInvalid, "2 columns")
	f.expectError(x.GatherAt(f.ctx, &out, Of([]float32{0}, 1, 1), 1), store.ErrInvalid, "integers")
	f.expectError(x.GatherAt(f.ctx, &out, Of([]uint64{1<<64 - 1}, 1, 1), 1), store.ErrInvalid, "18446744073709551615")
	_, _, err := x.Lookup(f.ctx, nil, 0)
	f.expectError(err, store.ErrInvalid, "no index")
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	f.expectError(x.Gather(ctx, &out, []int64{0}), context.Canceled)
	_ = f.db.Close()
	f.expectError(x.Gather(f.ctx, &out, []int64{0}), store.ErrClosed)
}

func TestAFlippedBitIsReportedAndNotServed(t *testing.T) {
	f := newFile(t, tuning{})
	a := random(rand.New(rand.NewPCG(1, 1)), Float32, 3000, 100)
	f.create("x", a)
	_ = f.db.Close()
	content := must(os.ReadFile(f.db.Path()))
	content[bytes.Index(content, at(a, []int64{2000}))] ^= 1
	if err := os.WriteFile(f.db.Path(), content, 0o600); err != nil {
		t.Fatal(err)
	}
	f.db = must(store.Open(f.ctx, f.db.Path(), store.Options{}))
	var out Array
	x := f.open("x")
	f.expectError(x.Gather(f.ctx, &out, []int64{0, 2000}), store.ErrDamaged, `tensor "x"`, "checksum")
	if err := x.Gather(f.ctx, &out, []int64{0, 2999}); err != nil {
		t.Fatal(err)
	}
	f.expect(out, rowsOf(a, []int64{0, 2999}))
	f.expect(f.create("x", a), a) // it does not share the damaged chunk
	_ = f.db.Close()
}

// Whatever a manifest says, reading gives a result or an error of a known class.
func FuzzManifest(z *testing.F) {
	f := newFile(z, tiny)
	must(f.tryMerge("x", MergeOptions{}, Shard{Keys: Keys{Text: []string{"a", "b"}}, Rows: Of([]int16{1, 1})}))
	must(f.tryDedup(f.open("x"), Arrival))
	manifest := f.open("ids").object.Manifest()
	z.Add(manifest.Data)
	z.Fuzz(func(t *testing.T, data []byte) {
		tx := must(f.db.Begin())
		defer tx.Abort()
		if err := tx.Create("fuzzed", Kind, store.Entry{Data: data, Chunks: manifest.Chunks}); err != nil {
			t.Skip(err)
		}
		x, err := Open(tx, "fuzzed")
		errs := []error{err}
		if err == nil {
			_, _, lookup := x.Lookup(f.ctx, []int64{1}, 9)
			_, find := x.Find(Keys{Text: []string{"a"}})
			_, keys := x.Keys([]int64{0})
			errs = []error{lookup, find, keys, x.Check(f.ctx), x.Gather(f.ctx, new(Array), []int64{0, -1})}
		}
		for _, err := range errs {
			if err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrInvalid) && !errors.Is(err, store.ErrNotFound) {
				t.Error(err)
			}
		}
	})
}

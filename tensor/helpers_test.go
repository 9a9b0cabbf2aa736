package tensor

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A file is an empty Ladle file, which must pass its check when the test ends.
type file struct {
	testing.TB
	ctx context.Context
	db  *store.DB
}

func newFile(t testing.TB, sizes tuning) *file {
	f := &file{TB: t, ctx: t.Context()}
	opts := store.Options{Tuning: store.Tuning{ChunkBytes: int(sizes.cellBytes), BufferBytes: int(sizes.bufferBytes)}}
	f.db = must(store.Open(f.ctx, filepath.Join(t.TempDir(), "test.ladle"), opts))
	t.Cleanup(func() {
		if _, err := f.db.Check(context.Background()); err != nil && !errors.Is(err, store.ErrClosed) {
			t.Error(err)
		}
		if err := f.db.Close(); err != nil {
			t.Error(err)
		}
	})
	return f
}

// tiny makes small tensors take the paths of large ones.
var tiny = tuning{cellBytes: 256, bufferBytes: 512}

func (f *file) try(fn func(tx *store.Tx) error) error {
	_, err := f.db.Update(f.ctx, "", fn)
	return err
}

func (f *file) update(fn func(tx *store.Tx) error) {
	f.Helper()
	if err := f.try(fn); err != nil {
		f.Fatal(err)
	}
}

func (f *file) snapshot() *store.Snapshot {
	snap := must(f.db.Snapshot())
	f.Cleanup(snap.Close)
	return snap
}

// open also checks the tensor.
func (f *file) open(name string) *Tensor {
	f.Helper()
	t := must(Open(f.snapshot(), name))
	if err := t.Check(f.ctx); err != nil {
		f.Fatal(err)
	}
	return t
}

func (f *file) create(name string, src Source) *Tensor {
	f.Helper()
	f.update(func(tx *store.Tx) error { return Create(f.ctx, tx, name, src, Options{Overwrite: true}) })
	return f.open(name)
}

func (f *file) tryAppend(name string, rows Source) error {
	return f.try(func(tx *store.Tx) error {
		_, err := Append(f.ctx, tx, name, rows)
		return err
	})
}

func (f *file) trySet(name string, rows []int64, values Source) error {
	return f.try(func(tx *store.Tx) error { return SetRows(f.ctx, tx, name, rows, values) })
}

func (f *file) tryMerge(name string, opts MergeOptions, shards ...Shard) (s MergeSummary, err error) {
	err = f.try(func(tx *store.Tx) error {
		s, err = Merge(f.ctx, tx, name, each(shards), opts)
		return err
	})
	return s, err
}

func each(shards []Shard) iter.Seq2[Shard, error] {
	return func(yield func(Shard, error) bool) {
		for i := 0; i < len(shards) && yield(shards[i], nil); {
			i++
		}
	}
}

// tryDedup makes the tensor "ids".
func (f *file) tryDedup(from *Tensor, n Numbering) (c Collisions, err error) {
	err = f.try(func(tx *store.Tx) error {
		c, err = Dedup(f.ctx, tx, "ids", from, DedupOptions{Options: Options{Overwrite: true}, Numbering: n})
		return err
	})
	return c, err
}

func (f *file) transpose(from *Tensor, a, b int) *Tensor {
	f.Helper()
	f.update(func(tx *store.Tx) error { return Transpose(f.ctx, tx, "t", from, a, b, Options{Overwrite: true}) })
	return f.open("t")
}

// newBytes is the size of the chunks that fn adds.
func (f *file) newBytes(fn func()) int64 {
	before := must(f.db.Check(f.ctx)).ChunkBytes
	fn()
	return must(f.db.Check(f.ctx)).ChunkBytes - before
}

func (f *file) expect(got, want Source) {
	f.Helper()
	a, b := must(ReadAll(got)), must(ReadAll(want))
	if a.DType != b.DType || !slices.Equal(a.Shape, b.Shape) || !bytes.Equal(a.Data, b.Data) {
		f.Fatalf("got %v %v %.200x, want %v %v %.200x", a.DType, a.Shape, a.Data, b.DType, b.Shape, b.Data)
	}
}

func (f *file) expectError(err, class error, words ...string) {
	f.Helper()
	if !errors.Is(err, class) || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) }) {
		f.Errorf("got %v, want %v with %q", err, class, words)
	}
}

func random(r *rand.Rand, d DType, shape ...int64) Array {
	a := Array{DType: d, Shape: shape, Data: make([]byte, must(Shape(shape).Bytes(d)))}
	for i := range a.Data {
		a.Data[i] = byte(r.Uint32())
	}
	return a
}

// at returns the element of an array at some indexes.
func at(a Array, index []int64) []byte {
	var place int64
	for d, i := range index {
		place = place*a.Shape[d] + i
	}
	size := a.Shape[len(index):].elements() * int64(a.DType.Size())
	return a.Data[place*size:][:size]
}

// build makes an array from its elements' indexes.
func build(d DType, shape Shape, element func(index []int64) []byte) Array {
	a := Array{DType: d, Shape: shape}
	for i := range shape.elements() {
		a.Data = append(a.Data, element(shape.indexesOf(i))...)
	}
	return a
}

func rowsOf(a Array, rows []int64) Array {
	out := Array{DType: a.DType, Shape: a.Shape.row().withRows(int64(len(rows)))}
	for _, row := range rows {
		out.Data = append(out.Data, at(a, []int64{(row + a.Shape[0]) % a.Shape[0]})...)
	}
	return out
}

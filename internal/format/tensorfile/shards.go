package tensorfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/npy"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/tensor"
)

// shardBytes is about the size of a piece.
const shardBytes = 4 << 20

// Shards reads keyed rows in pieces, until use fails. The file has an array of keys, called id or by default as
// [table.IsKeyName] accepts, and an array with a row for each, called key or the only other.
func Shards(ctx context.Context, in *infile.File, id, key string, use func(tensor.Shard) error) error {
	f, err := list(ctx, in)
	if err != nil {
		return err
	}
	defer f.Close()
	ids, values, err := f.keysAndRows(id, key)
	if err != nil {
		return err
	}
	nextKeys, err := f.keys(ids)
	if err != nil {
		return err
	}
	s, err := f.stream(values)
	if err != nil {
		return err
	}
	count := ids.shape[0]
	if len(s.Shape) == 0 || s.Shape[0] != count {
		return fmt.Errorf("%s has %d keys, but %s has the shape %v", table.Quote(ids.name), count, table.Quote(values.name), s.Shape)
	}
	rowBytes, _ := s.Shape[1:].Bytes(s.DType) // listing has checked the shape
	var shard tensor.Shard
	for first := true; count > 0 || first; first = false {
		n := min(count, max(1, shardBytes/(rowBytes+16)))
		count -= n
		if shard.Keys, err = nextKeys(n); err != nil {
			return err
		}
		if err := loadRows(&shard.Rows, s, n); err != nil {
			return err
		}
		if err := use(shard); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) keysAndRows(id, key string) (ids, values *array, err error) {
	if !f.Grouped {
		return ids, values, errors.New("it holds one tensor and no keys; merge a file of two arrays, one of them called id, or import it with ‹append›")
	}
	named := func(name string) func(*array) bool { return func(a *array) bool { return a.name == name } }
	i := slices.IndexFunc(f.arrays, named(id))
	if id == "" {
		isKeys := func(a *array) bool { return table.IsKeyName(a.name) && a.name != key }
		i = slices.IndexFunc(f.arrays, isKeys)
		if slices.ContainsFunc(f.arrays[i+1:], isKeys) {
			return ids, values, fmt.Errorf("more than one of %s may be the keys; ‹id› names one", table.QuoteAll(f.names()))
		}
	}
	if i < 0 {
		return ids, values, fmt.Errorf("cannot find the keys among %s; ‹id› names them", table.QuoteAll(f.names()))
	}
	ids = f.arrays[i]
	f.arrays = slices.Delete(f.arrays, i, i+1)
	i = slices.IndexFunc(f.arrays, named(key))
	if key == "" && len(f.arrays) == 1 {
		i = 0
	}
	if i < 0 {
		return ids, values, fmt.Errorf("cannot find the rows among the other arrays (%s); ‹key› names them", table.QuoteAll(f.names()))
	}
	return ids, f.arrays[i], nil
}

// loadRows reads the next n rows.
func loadRows(to *tensor.Array, s tensor.Stream, n int64) error {
	s.Shape = append(tensor.Shape{n}, s.Shape[1:]...)
	size, _ := s.Shape.Bytes(s.DType)
	s.Reader = io.LimitReader(s.Reader, size)
	return to.Load(s)
}

// keys returns a way to read the next n keys of an array.
func (f *File) keys(a *array) (next func(n int64) (tensor.Keys, error), err error) {
	if h := a.strings; h != nil && len(h.Shape) == 1 {
		r, err := a.storage.open()
		texts := npy.Array{Header: *h, Reader: r}
		return func(n int64) (k tensor.Keys, err error) {
			k.Text, err = texts.Texts(n)
			if err != nil {
				err = explain(a.name, err)
			}
			return k, err
		}, err
	}
	s, err := f.stream(a)
	if err != nil {
		return nil, err
	}
	if !s.DType.IsInteger() || len(s.Shape) == 0 || len(s.Shape) > 1 && !slices.Equal(s.Shape[1:], tensor.Shape{1}) {
		return nil, explain(a.name, fmt.Errorf("keys must be integers or text, one for each row, not %v %v", s.DType, s.Shape))
	}
	s = s.Cast(tensor.Int64)
	var ids tensor.Array
	return func(n int64) (k tensor.Keys, err error) {
		if err = loadRows(&ids, s, n); err == nil {
			k.Ints, err = tensor.Values[int64](ids)
		}
		return k, err
	}, nil
}

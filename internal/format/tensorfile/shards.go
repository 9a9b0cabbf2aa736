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

const (
	shardBytes  = 4 << 20
	maxKeyBytes = 4 << 16 // of a NumPy string, at four bytes a character
)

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
	count, nextKeys, err := ids.keys()
	if err != nil {
		return ids.explain(err)
	}
	s := values.stream()
	if len(s.Shape) == 0 || s.Shape[0] != count {
		return fmt.Errorf("%s has %d keys, but %s has the shape %v", table.Quote(ids.name), count, table.Quote(values.name), s.Shape)
	}
	rowBytes, _ := s.Shape[1:].Bytes(s.DType) // listing has checked the shape
	var shard tensor.Shard
	for first := true; count > 0 || first; first = false {
		n := min(count, max(1, shardBytes/(rowBytes+16)))
		count -= n
		if shard.Keys, err = nextKeys(n, count == 0); err != nil {
			return ids.explain(err)
		}
		if err := loadRows(&shard.Rows, s, n, count == 0); err != nil {
			return err
		}
		if err := use(shard); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) keysAndRows(id, key string) (ids, values entry, err error) {
	if !f.Grouped {
		return ids, values, errors.New("it holds one tensor and no keys; merge a file of two arrays, one of them called id, or import it with ‹append›")
	}
	named := func(name string) func(entry) bool { return func(e entry) bool { return e.name == name } }
	i := slices.IndexFunc(f.entries, named(id))
	if id == "" {
		isKeys := func(e entry) bool { return table.IsKeyName(e.name) && e.name != key }
		if i = slices.IndexFunc(f.entries, isKeys); slices.ContainsFunc(f.entries[i+1:], isKeys) {
			return ids, values, fmt.Errorf("more than one of %s may be the keys; ‹id› names one", table.QuoteAll(f.names()))
		}
	}
	if i < 0 {
		return ids, values, fmt.Errorf("cannot find the keys among %s; ‹id› names them", table.QuoteAll(f.names()))
	}
	ids = f.entries[i]
	f.entries = slices.Delete(f.entries, i, i+1)
	if i = slices.IndexFunc(f.entries, named(key)); key == "" && len(f.entries) == 1 {
		i = 0
	}
	if i < 0 {
		return ids, values, fmt.Errorf("cannot find the rows among the other arrays (%s); ‹key› names them", table.QuoteAll(f.names()))
	}
	if values = f.entries[i]; values.fault != nil {
		err = values.explain(values.fault)
	}
	return ids, values, err
}

// loadRows reads the next n rows. After the last it reads on, so that a checksum counts.
func loadRows(to *tensor.Array, s tensor.Stream, n int64, last bool) error {
	s.Shape = append(tensor.Shape{n}, s.Shape[1:]...)
	if size, _ := s.Shape.Bytes(s.DType); !last {
		s.Reader = io.LimitReader(s.Reader, size)
	}
	return to.Load(s)
}

// keys returns how many keys an entry has, and a way to read the next n.
func (e entry) keys() (count int64, next func(n int64, last bool) (tensor.Keys, error), err error) {
	if e.texts != nil {
		a, err := e.texts()
		if err == nil && (len(a.Shape) != 1 || a.DType.Size > maxKeyBytes || a.DType.Size == 0) {
			err = fmt.Errorf("keys cannot be %v %v", a.DType, tensor.Shape(a.Shape))
		}
		return a.Len(), func(n int64, last bool) (k tensor.Keys, err error) {
			if k.Text, err = a.Texts(int(n)); err == nil && last {
				err = npy.ExpectEnd(a)
			}
			return k, err
		}, err
	}
	s := e.rows
	switch {
	case e.fault != nil:
		return 0, nil, e.fault
	case !s.DType.IsInteger() || len(s.Shape) == 0 || len(s.Shape) > 1 && !slices.Equal(s.Shape[1:], tensor.Shape{1}):
		return 0, nil, fmt.Errorf("keys must be integers or text, one for each row, not %v %v", s.DType, s.Shape)
	}
	s = s.Cast(tensor.Int64)
	var ids tensor.Array
	return s.Shape[0], func(n int64, last bool) (k tensor.Keys, err error) {
		if err = loadRows(&ids, s, n, last); err == nil {
			k.Ints, err = tensor.Values[int64](ids)
		}
		return k, err
	}, nil
}

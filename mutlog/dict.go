package mutlog

import (
	"context"
	"errors"
	"iter"
	"math/rand/v2"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/store"
)

// DictKind is what the store calls a dict.
const DictKind store.Kind = "dict"

// A Dict maps text keys to values, in order of insertion. Setting a key that is there
// keeps its place.
type Dict struct{ j journal[*dictState] }

func newDict(name string) *Dict {
	return &Dict{journal[*dictState]{name: name, kind: DictKind, decode: decodeDict}}
}

// orNil returns an object only if there is no error.
func orNil[T any](object *T, err error) (*T, error) {
	if err != nil {
		return nil, err
	}
	return object, nil
}

// OpenDict opens the dict called name. It reads at most a few thousand records. From a transaction it reads nothing
// until the content is needed.
func OpenDict(from store.Reader, name string) (*Dict, error) {
	d := newDict(name)
	return orNil(d, d.j.open(from))
}

// CreateDict adds a dict whose revision 0 is content.
func CreateDict(ctx context.Context, tx *store.Tx, name string, content Map) (*Dict, error) {
	if err := memory.Check(seenKeyBytes * int64(len(content))); err != nil {
		return nil, err
	}
	d := newDict(name)
	if i := content.repeatedKey(); i >= 0 {
		return nil, invalid("the key %.100q occurs twice in the content of %s", content[i].Key, &d.j)
	}
	return orNil(d, d.create(ctx, tx, content.all(), ""))
}

// create writes items, whose keys all differ, straight to a table.
func (d *Dict) create(ctx context.Context, tx *store.Tx, items iter.Seq2[Item, error], tempDir string) error {
	return d.j.create(tx, func() (store.Entry, error) {
		m := dictManifest{Seed: rand.Uint64()}
		w := newTableWriter(ctx, tx, m.Seed, 0, tempDir)
		defer w.close()
		for item, err := range items {
			var put mutation
			if err == nil {
				put, err = d.put(item.Key, item.Value)
			}
			if err == nil {
				err = w.add(entry{rank: m.Next, key: []byte(put.key), value: put.value})
			}
			if err != nil {
				return store.Entry{}, err
			}
			m.Len++
			m.Next++
		}
		return w.finish(m, nil)
	})
}

// DeriveDict adds a dict whose revision 0 is base's content. base may be from any version or revision in the same
// file. Neither dict sees the other's later changes.
//
// The two share their stored content. Only what base's last two thousand or so records have changed is copied.
func DeriveDict(ctx context.Context, tx *store.Tx, name string, base *Dict) (*Dict, error) {
	d := newDict(name)
	return orNil(d, d.j.derive(ctx, tx, &base.j))
}

func (d *Dict) raw(key string) ([]byte, error) {
	s, err := d.j.read()
	if err != nil {
		return nil, err
	}
	value, _, err := s.get(key, false)
	return value, err
}

func (d *Dict) errNoKey(key string) error { return notFound("%s has no key %.100q", &d.j, key) }

// Get returns a key's value, without reading the others. A missing key is
// store.ErrNotFound.
func (d *Dict) Get(key string) (any, error) {
	value, err := d.raw(key)
	if err != nil {
		return nil, err
	}
	if value == nil {
		return nil, d.errNoKey(key)
	}
	return d.j.value(value)
}

// Has reports whether a key has a value.
func (d *Dict) Has(key string) (bool, error) {
	value, err := d.raw(key)
	return value != nil, err
}

// Len is the number of keys.
func (d *Dict) Len() (int, error) {
	s, err := d.j.read()
	if err != nil {
		return 0, err
	}
	n, err := s.resolve()
	if err == nil && n < 0 {
		return 0, errMiscounted(s)
	}
	return int(n), err
}

var errStopped = errors.New("the loop has ended")

// sequence turns a walk into an iterator, which ends with the walk's error if any.
func sequence[T any](walk func(emit func(T) error) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		err := walk(func(item T) error {
			if !yield(item, nil) {
				return errStopped
			}
			return nil
		})
		if err != nil && !errors.Is(err, errStopped) {
			yield(*new(T), err)
		}
	}
}

func collect[T any](items iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for item, err := range items {
		if err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, nil
}

// All yields the items in order of insertion, as they are when the loop starts.
func (d *Dict) All(ctx context.Context) iter.Seq2[Item, error] {
	return sequence(func(emit func(Item) error) error {
		s, err := d.j.read()
		if err != nil {
			return err
		}
		return s.each(ctx, func(e entry) error {
			v, err := decodeValue(e.value)
			if err != nil {
				return damaged(s.object, "a value", err)
			}
			return emit(Item{string(e.key), v})
		})
	})
}

// Content returns all the items.
func (d *Dict) Content(ctx context.Context) (Map, error) { return collect(d.All(ctx)) }

func (d *Dict) put(key string, value any) (mutation, error) {
	if err := checkKey(key); err != nil {
		return mutation{}, err
	}
	data, err := encodeValue(value)
	if err != nil {
		return mutation{}, invalid("the value for %.100q in %s is refused: %v", key, &d.j, err)
	}
	return mutation{code: codePut, key: key, value: data}, nil
}

// Set gives a key a value. Its record is New or Set, depending on whether the dict has the key when the transaction
// commits.
func (d *Dict) Set(key string, value any) error {
	if err := d.j.writable(); err != nil {
		return err
	}
	m, err := d.put(key, value)
	if err != nil {
		return err
	}
	return d.j.write(m)
}

// Delete removes a key. A missing one is store.ErrNotFound.
func (d *Dict) Delete(key string) error {
	if err := d.j.writable(); err != nil {
		return err
	}
	has, err := d.Has(key)
	if err != nil {
		return err
	}
	if !has {
		return d.errNoKey(key)
	}
	return d.j.write(mutation{code: codeRemove, key: key})
}

// Revision is the number of records.
func (d *Dict) Revision() (int64, error) { return d.j.revision() }

// Changed reports whether there is any record.
func (d *Dict) Changed() (bool, error) { return d.j.changed() }

// Base says what the dict was derived from, or is nil.
func (d *Dict) Base() (*Base, error) { return d.j.base() }

// Reproduce returns the dict as it was at a revision up to its own, for reading.
// Any other is store.ErrNotFound.
func (d *Dict) Reproduce(revision int64) (*Dict, error) {
	old, err := d.j.reproduce(revision)
	return orNil(&Dict{old}, err)
}

// Rollback adds a record that makes the dict as it was at a revision.
func (d *Dict) Rollback(revision int64) error { return d.j.rollback(revision) }

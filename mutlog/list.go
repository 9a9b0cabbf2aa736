package mutlog

import (
	"context"
	"iter"
	"slices"

	"github.com/ladle/ladle/store"
)

// ListKind is what the store calls a list.
const ListKind store.Kind = "list"

// A List is a sequence of values. A negative index counts from the end, and one out
// of range is store.ErrNotFound.
type List struct{ j journal[*listState] }

func newList(name string) *List {
	return &List{journal[*listState]{name: name, kind: ListKind, decode: decodeList}}
}

// OpenList is OpenDict for a list.
func OpenList(from store.Reader, name string) (*List, error) {
	l := newList(name)
	return orNil(l, l.j.open(from))
}

// CreateList adds a list whose revision 0 is content.
func CreateList(ctx context.Context, tx *store.Tx, name string, content []any) (*List, error) {
	l := newList(name)
	items := func(yield func(Item, error) bool) {
		for _, v := range content {
			if !yield(Item{Value: v}, nil) {
				return
			}
		}
	}
	return orNil(l, l.create(ctx, tx, len(content), items))
}

// create writes the values of n items straight to leaves.
func (l *List) create(ctx context.Context, tx *store.Tx, n int, items iter.Seq2[Item, error]) error {
	if n > maxItems {
		return l.errFull()
	}
	return l.j.create(tx, func() (store.Entry, error) {
		w := leafWriter{ctx: ctx, tx: tx}
		var leaf, value []byte
		var i, count, weight int
		for item, err := range items {
			if err != nil {
				return store.Entry{}, err
			}
			if value, err = encodeValueIn(value, item.Value); err != nil {
				return store.Entry{}, invalid("item %d of %s is refused: %v", i, &l.j, err)
			}
			leaf = appendText(leaf, value)
			weight += len(value) + itemWeight
			count++
			i++
			if weight < leafWeight && i < n {
				continue
			}
			if err := w.put(leaf, count); err != nil {
				return store.Entry{}, err
			}
			leaf, count, weight = leaf[:0], 0, 0
		}
		return w.finish(nil)
	})
}

// DeriveList is DeriveDict for a list.
func DeriveList(ctx context.Context, tx *store.Tx, name string, base *List) (*List, error) {
	l := newList(name)
	return orNil(l, l.j.derive(ctx, tx, &base.j))
}

func (l *List) errFull() error { return invalid("%s cannot have more than %d items", &l.j, maxItems) }

// Len is the number of items.
func (l *List) Len() (int, error) {
	s, err := l.j.read()
	if err != nil {
		return 0, err
	}
	return s.len(), nil
}

// place checks an index, and converts a negative one to count from the start.
func (l *List) place(index int) (int, error) {
	switch n, err := l.Len(); {
	case err != nil:
		return 0, err
	case index >= n || index < -n:
		return 0, notFound("%s has no index %d: its length is %d", &l.j, index, n)
	case index < 0:
		return index + n, nil
	}
	return index, nil
}

// Get returns one item, reading only those near it.
func (l *List) Get(index int) (any, error) {
	index, err := l.place(index)
	if err != nil {
		return nil, err
	}
	data, err := l.j.state.get(index)
	if err != nil {
		return nil, err
	}
	return l.j.value(data)
}

// All yields the items, as they are when the loop starts.
func (l *List) All(ctx context.Context) iter.Seq2[any, error] {
	return sequence(func(emit func(any) error) error {
		s, err := l.j.read()
		if err != nil {
			return err
		}
		return s.snapshot().each(ctx, func(data []byte) error {
			v, err := decodeValue(data)
			if err != nil {
				return damaged(s.object, "a value", err)
			}
			return emit(v)
		})
	})
}

// Content returns all the items.
func (l *List) Content(ctx context.Context) ([]any, error) { return collect(l.All(ctx)) }

// change records a mutation with a value, at the place that locate gives.
func (l *List) change(code byte, value any, locate func() (int, error)) (err error) {
	if err := l.j.writable(); err != nil {
		return err
	}
	m := mutation{code: code}
	if m.index, err = locate(); err != nil {
		return err
	}
	if code != codeDelete {
		if m.value, err = encodeValue(value); err != nil {
			return invalid("the value for %s is refused: %v", &l.j, err)
		}
	}
	return l.j.write(m)
}

// Set replaces an item.
func (l *List) Set(index int, value any) error {
	return l.change(codeSet, value, func() (int, error) { return l.place(index) })
}

// Delete removes an item.
func (l *List) Delete(index int) error {
	return l.change(codeDelete, nil, func() (int, error) { return l.place(index) })
}

// Insert puts a value before an index. As in Python, one out of range means the
// nearer end.
func (l *List) Insert(index int, value any) error {
	return l.change(codeInsert, value, func() (int, error) {
		n, err := l.Len()
		if err == nil && n >= maxItems {
			err = l.errFull()
		}
		if index < 0 {
			return max(index+n, 0), err
		}
		return min(index, n), err
	})
}

// Append adds a value at the end of the list, wherever that is when the transaction commits. Its record is an
// Insert.
func (l *List) Append(value any) error {
	return l.change(codeAppend, value, func() (int, error) {
		// The length is known without reading only when a fold is due, so the limit
		// can be passed by the records between two folds.
		due, err := l.j.tx.ShouldFold(l.j.name, ListKind, foldEvery)
		if err != nil || !due && l.j.object == nil {
			return 0, err
		}
		s, err := l.j.peek()
		if err == nil && s.len() >= maxItems {
			err = l.errFull()
		}
		return 0, err
	})
}

// Permute makes item i the one that was at order[i]. It touches every item, so while it
// is among the last two thousand or so records, opening may read the whole list.
func (l *List) Permute(order []int) error {
	if err := l.j.writable(); err != nil {
		return err
	}
	n, err := l.Len()
	if err != nil {
		return err
	}
	order = slices.Clone(order)
	for i, from := range order {
		if from < 0 && from >= -n {
			order[i] += n
		}
	}
	if err := checkOrder(order, n); err != nil {
		return invalid("the order is no permutation of %s: %v", &l.j, err)
	}
	return l.j.write(mutation{code: codePermute, order: order})
}

// Revision is the number of records.
func (l *List) Revision() (int64, error) { return l.j.revision() }

// Changed reports whether there is any record.
func (l *List) Changed() (bool, error) { return l.j.changed() }

// Base says what the list was derived from, or is nil.
func (l *List) Base() (*Base, error) { return l.j.base() }

// Reproduce returns the list as it was at a revision up to its own, for reading.
// Any other is store.ErrNotFound.
func (l *List) Reproduce(revision int64) (*List, error) {
	old, err := l.j.reproduce(revision)
	return orNil(&List{old}, err)
}

// Rollback adds a record that makes the list as it was at a revision.
func (l *List) Rollback(revision int64) error { return l.j.rollback(revision) }

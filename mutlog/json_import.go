package mutlog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"

	"github.com/ladle/ladle/internal/base/wholefile"
	"github.com/ladle/ladle/internal/engine/mapped"
	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/engine/spill"
	"github.com/ladle/ladle/internal/format/infile"
	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/store"
)

// maxJSONBytes keeps what one value of an input becomes within a few GiB of memory.
const maxJSONBytes = 256 << 20

// An Import is JSON for a dict or a list, which has been checked and is ready to be stored. It holds one value in
// memory at a time, and parses the text again when it stores it. Close it when done.
type Import struct {
	kind    store.Kind // empty if the JSON is neither an object nor an array
	spool   infile.Spool
	tempDir string
	items   int
	// whole is the content of an object whose one key is a tag, which is not read by items.
	whole Map
}

// ImportOptions are the settings of ReadImport.
type ImportOptions struct {
	// Source is what errors call the input.
	Source string
	// TempDir is where a large input is kept. The default is the system's folder.
	TempDir string
}

// ReadImport reads a JSON object for DictKind, or an array for ListKind, by the rules of ParseJSON.
func ReadImport(ctx context.Context, kind store.Kind, r io.Reader, opts ImportOptions) (*Import, error) {
	source := cmp.Or(opts.Source, "the input")
	spool, tooLong, err := infile.SpoolText(r, maxJSONBytes, opts.TempDir)
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", source, wholefile.Cause(err))
	}
	if tooLong {
		return nil, invalid("%s has more than %d bytes, which is the limit for JSON", source, maxJSONBytes)
	}
	in := &Import{spool: spool, tempDir: opts.TempDir}
	err = mapped.Guard(func() error { return in.check(ctx) })
	switch {
	case err != nil:
		err = fmt.Errorf("%s: %w", source, err)
	case kind != DictKind && kind != ListKind:
		err = invalid("the kind must be dict or list, not %q", kind)
	case kind == DictKind && in.kind != kind:
		err = invalid("%s does not hold a JSON object, {...}, which a dict needs", source)
	case kind == ListKind && in.kind != kind:
		err = invalid("%s does not hold a JSON array, [...], which a list needs", source)
	}
	if err != nil {
		in.Close()
	}
	return orNil(in, err)
}

// Close frees the text.
func (in *Import) Close() { in.spool.Close() }

// Create adds a dict or a list whose revision 0 is the content.
func (in *Import) Create(ctx context.Context, tx *store.Tx, name string) error {
	return mapped.Guard(func() error {
		if in.kind == DictKind {
			return newDict(name).create(ctx, tx, in.all(ctx), in.tempDir)
		}
		return newList(name).create(ctx, tx, in.items, in.all(ctx))
	})
}

// Append sets each key in a dict that exists, or appends each item to a list. That makes a record for each, which the
// transaction holds in memory.
func (in *Import) Append(ctx context.Context, tx *store.Tx, name string) error {
	d, l := newDict(name), newList(name)
	open, add := d.j.open, func(item Item) error { return d.Set(item.Key, item.Value) }
	if in.kind == ListKind {
		open, add = l.j.open, func(item Item) error { return l.Append(item.Value) }
	}
	if err := open(tx); err != nil {
		return err
	}
	return mapped.Guard(func() error {
		for item, err := range in.all(ctx) {
			if err == nil {
				err = add(item)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// all yields the items. Those of a list have no key.
func (in *Import) all(ctx context.Context) iter.Seq2[Item, error] {
	if in.whole != nil {
		return in.whole.all()
	}
	return sequence(func(emit func(Item) error) error {
		b := newValueBuilder(in.spool.Text)
		in.walk(ctx, b, func(item Item, _ int) (err error) {
			if b.tags > 0 {
				item.Value, err = b.untag(item.Value)
			}
			if err != nil {
				return err
			}
			return emit(item)
		})
		return b.end()
	})
}

// walk passes fn each item of the outermost object or array, with its tags not yet interpreted. start is the offset of
// the brace or the comma before a key. An error stops b's parser.
func (in *Import) walk(ctx context.Context, b *valueBuilder, fn func(item Item, start int) error) {
	const evictBytes = 4 << 20
	start := b.in.Offset()
	evicted := 0
	visit := func(key string) {
		b.in.Forget()
		b.tags, b.meter = 0, memory.Meter{}
		item := Item{key, b.value(1)}
		if b.in.Failed() {
			return
		}
		err := fn(item, start)
		start = b.in.Offset()
		if start-evicted >= evictBytes {
			in.spool.Evict()
			evicted = start
			err = cmp.Or(err, ctx.Err())
		}
		if err != nil {
			b.in.Fail(err)
		}
	}
	if in.kind == DictKind {
		for key := range b.in.Fields() {
			visit(b.copyOf(key))
		}
		return
	}
	for i := range b.in.Items() {
		if b.refuseLongArray(i) {
			return
		}
		visit("")
	}
}

// check finds the fault that ParseJSON would, and otherwise learns the kind and the count of items.
func (in *Import) check(ctx context.Context) error {
	b := newValueBuilder(in.spool.Text)
	switch b.in.Kind() {
	case jsonrec.Object:
		in.kind = DictKind
	case jsonrec.List:
		in.kind = ListKind
	default:
		return in.parseWhole()
	}

	// Parse every item, and sort the keys by their hashes.
	keys := spill.NewSorter(spill.SortOptions{Dir: in.tempDir, Width: 2, RunWords: sortWords})
	defer keys.Close()
	seed := rand.Uint64()
	var last Item
	var tagErr error
	in.walk(ctx, b, func(item Item, start int) error {
		in.items++
		last.Key = item.Key
		if b.tags > 0 && tagErr == nil {
			_, tagErr = b.untag(item.Value)
		}
		if in.kind == ListKind {
			return nil
		}
		return keys.Add([]uint64{hashKey(seed, item.Key), uint64(start)})
	})
	if !b.in.Failed() {
		if err := refuseRepeatedKey(ctx, b, keys); err != nil {
			return err
		}
	}
	if err := b.end(); err != nil {
		return err
	}
	if in.items == 1 && (Map{last}).looksTagged() {
		return in.parseWhole()
	}
	return tagErr
}

func (in *Import) parseWhole() error {
	v, err := ParseJSON(in.spool.Text)
	in.kind = ""
	if m, ok := v.(Map); ok {
		in.kind, in.whole = DictKind, m
	}
	return err
}

// refuseRepeatedKey returns an error for the first key that has occurred before. keys has each one's hash and start.
func refuseRepeatedKey(ctx context.Context, b *valueBuilder, keys *spill.Sorter) error {
	keyAt := func(start int) (key string, quote int) {
		quote = start + bytes.IndexByte(b.text[start:], '"')
		var p jsonrec.Parser
		p.Reset(b.text[quote:])
		return string(p.Text()), quote
	}
	first := len(b.text)
	var hash uint64
	var alike []int // the starts of the different keys that have that hash
	err := keys.Drain(ctx, func(records []uint64) error {
		for ; len(records) > 0; records = records[2:] {
			if records[0] != hash {
				hash, alike = records[0], alike[:0]
			}
			start := int(records[1])
			for i := 0; i < len(alike) && start < first; i++ {
				key, _ := keyAt(start)
				if other, _ := keyAt(alike[i]); other == key {
					first = start
				}
			}
			if start < first {
				alike = append(alike, start)
			}
		}
		return nil
	})
	if err != nil || first == len(b.text) {
		return err
	}
	key, quote := keyAt(first)
	return b.errorAt(quote, "the key %.100q occurs twice", key)
}

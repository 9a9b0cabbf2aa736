package mutlog

import (
	"errors"
	"testing"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/store"
)

// fuzzStored gives a kind any manifest, chunk and record, with sound checksums.
func fuzzStored(f *testing.F, kind store.Kind, content any, use func(*testing.T, logged) []error) {
	db := newDB(f)
	update(f, db, func(tx *store.Tx) {
		createFrom(tx, "seed", content)
		o := must(tx.Object("seed", kind))
		manifest, chunk := o.Manifest().Data, must(o.ReadChunk(o.Manifest().Chunks[0]))
		for _, m := range sampleMutations() {
			f.Add(manifest, chunk, m.encode())
		}
		for i := range chunk {
			spoilt := append([]byte{}, chunk...)
			spoilt[i] ^= 0x55
			f.Add(manifest, spoilt, []byte{})
		}
	})
	f.Fuzz(func(t *testing.T, manifest, chunk, record []byte) {
		tx := must(db.Begin())
		defer tx.Abort()
		entry := store.Entry{Data: manifest}
		if len(chunk) > 0 {
			entry.Chunks = []store.Chunk{must(tx.Put(t.Context(), chunk))}
		}
		check(t, tx.Create("x", kind, entry))
		if len(record) > 0 {
			check(t, tx.Append("x", kind, store.Entry{Data: record}))
			check(t, tx.Restore("x", kind, 0))
			check(t, tx.Restore("x", kind, 1))
		}
		o := must(openAs(tx, kind, "x"))
		n, err := o.Len()
		if err == nil && n < 0 {
			t.Errorf("the length is %d", n)
		}
		for i, err := range append(use(t, o), err, o.Check(t.Context()), errorOf(o.Summary(t.Context())), errorOf(deriveFrom(tx, "y", o))) {
			if err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNotFound) {
				t.Errorf("call %d: %v", i, err)
			}
		}
	})
}

func FuzzStoredDict(f *testing.F) {
	fuzzStored(f, DictKind, parse(`{"a":1,"b":["x"]}`), func(t *testing.T, o logged) []error {
		d := o.(*Dict)
		return []error{
			errorOf(d.Get("a")), errorOf(d.Content(t.Context())), errorOf(collect(d.History(t.Context(), "a"))),
			errorOf(d.Diff(t.Context(), d)), d.Delete("b"), d.Set("c", 1),
		}
	})
}

func FuzzStoredList(f *testing.F) {
	fuzzStored(f, ListKind, parse(`[1,["x"]]`), func(t *testing.T, o logged) []error {
		l := o.(*List)
		return []error{errorOf(l.Get(-1)), errorOf(l.Diff(t.Context(), l)), l.Delete(0), l.Insert(1, 1), l.Append(1)}
	})
}

func TestHistoryBlamesTheFileForARestoredValue(t *testing.T) {
	db := newDB(t)
	update(t, db, func(tx *store.Tx) {
		s := &dictState{changed: map[string]*keyChange{}}
		check(t, s.apply(mutation{code: codePut, key: "a", value: []byte{0xff}}))
		d := newDict("d")
		check(t, d.j.create(tx, func() (store.Entry, error) { return s.fold(t.Context(), tx, nil, false) }))
		check(t, d.Delete("a"))
		check(t, d.Rollback(0))
		wantError(t, errorOf(collect(d.History(t.Context(), "a"))), store.ErrDamaged, "a value")
	})
}

func TestAManifestThatCountsTooFewKeysIsDamage(t *testing.T) {
	update(t, newPair(t, parse(`{"a":1}`), []any{}), func(tx *store.Tx) {
		o := must(tx.Object("d", DictKind))
		m := must(decodeDict(o)).dictManifest
		m.Len = 0
		check(t, tx.Create("x", DictKind, store.Entry{Data: must(pack.Marshal(m)), Chunks: o.Manifest().Chunks}))
		d := must(OpenDict(tx, "x"))
		check(t, d.Delete("a"))
		wantError(t, errorOf(d.Len()), store.ErrDamaged, "number of keys")
	})
}

package mutlog

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

// A cell is a key and a value, both as numbers. A list ignores the key.
type cell struct{ key, value int32 }

func (c cell) name() string { return fmt.Sprint("k", c.key) }

// stored is mostly small, and now and then large enough to bring a fold forward.
func (c cell) stored() any {
	switch {
	case c.value%1000 == 0:
		return bytes.Repeat(fmt.Append(nil, c.value), 8000)
	case c.value%4 == 0:
		return strings.Repeat(fmt.Sprint(c.value), 60)
	}
	return int64(c.value)
}

func findKey(cells []cell, key int32) int {
	return slices.IndexFunc(cells, func(c cell) bool { return c.key == key })
}

// A modelObject has every revision of one dict or list, and the record that made it.
type modelObject struct {
	kind      store.Kind
	base      *Base
	revisions [][]cell
	records   []Record // that of revision 0 is unused
}

func (m *modelObject) add(r Record, cells []cell) {
	r.Revision = int64(len(m.revisions))
	m.revisions, m.records = append(m.revisions, cells), append(m.records, r)
}

// A modelState is an object at one revision.
type modelState struct {
	*modelObject
	revision int64
}

func (m *modelObject) last() modelState { return modelState{m, int64(len(m.revisions) - 1)} }

func (s modelState) cells() []cell { return s.revisions[s.revision] }

func (s modelState) content() any {
	dict, list := Map{}, []any{}
	for _, c := range s.cells() {
		v := c.stored()
		dict, list = append(dict, Item{c.name(), v}), append(list, v)
	}
	if s.kind == DictKind {
		return dict
	}
	return list
}

func deepEqual(t *testing.T, what string, got, want any) {
	if !reflect.DeepEqual(got, want) {
		t.Helper()
		t.Fatalf("%s:\n got %.1500s\nwant %.1500s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func (s modelState) verifyContent(t *testing.T, o logged) {
	same(t, "revision", must(o.Revision()), s.revision)
	same(t, "length", must(o.Len()), len(s.cells()))
	deepEqual(t, "base", must(o.Base()), s.base)
	deepEqual(t, "content", contentOf(o), s.content())
	check(t, o.Check(t.Context()))
	for i := 0; i < modelKeys; i += 7 {
		if d, ok := o.(*Dict); ok {
			same(t, "has", must(d.Has(cell{key: int32(i)}.name())), findKey(s.cells(), int32(i)) >= 0)
		} else if i < len(s.cells()) {
			deepEqual(t, "item", must(o.(*List).Get(i)), s.cells()[i].stored())
		}
	}
}

// verifyRecords lets those of the versions up to floor be missing.
func (s modelState) verifyRecords(t *testing.T, o logged, floor store.Version) {
	all := must(collect(o.Records(t.Context(), 0)))
	rest, summary := all, []byte{}
	for _, want := range s.records[1 : s.revision+1] {
		if len(rest) > 0 && rest[0].Revision == want.Revision {
			deepEqual(t, "record", rest[0], want)
			rest, summary = rest[1:], append(summary, want.Op[0])
		} else if want.Version > floor {
			t.Fatalf("the record of revision %d is missing", want.Revision)
		}
	}
	same(t, "other records", len(rest), 0)
	same(t, "summary", must(o.Summary(t.Context())), string(summary))
	if tail := all[len(all)-min(len(all), 30):]; len(tail) > 0 {
		deepEqual(t, "last records", must(collect(o.Records(t.Context(), tail[0].Revision))), tail)
	}
	if d, ok := o.(*Dict); ok {
		s.verifyHistory(t, d, int32(s.revision%5), all)
	}
}

func (s modelState) verifyHistory(t *testing.T, d *Dict, key int32, all []Record) {
	valueAt := func(revision int64) any {
		if i := findKey(s.revisions[revision], key); i >= 0 {
			return s.revisions[revision][i].stored()
		}
		return nil
	}
	want, name := []Record{}, cell{key: key}.name()
	for _, r := range all {
		if r.Op == Rollback {
			unknown := errors.Is(errorOf(d.Reproduce(r.Revision-1)), store.ErrDiscarded)
			if after := valueAt(r.Revision); unknown || !reflect.DeepEqual(valueAt(r.Revision-1), after) {
				r.Key, r.Value, r.HasValue = name, after, after != nil
			}
		}
		if r.Key == name {
			want = append(want, r)
		}
	}
	deepEqual(t, "history", must(collect(d.History(t.Context(), name))), want)
}

func verifyDiff(t *testing.T, earlier, later logged, a, b []cell) {
	if l, ok := earlier.(*List); ok {
		want := ListDiff{}
		for len(a) > 0 && len(b) > 0 && a[0].value == b[0].value {
			a, b, want.Index = a[1:], b[1:], want.Index+1
		}
		for len(a) > 0 && len(b) > 0 && a[len(a)-1].value == b[len(b)-1].value {
			a, b = a[:len(a)-1], b[:len(b)-1]
		}
		want.Removed, want.Added = len(a), len(b)
		same(t, "diff", must(l.Diff(t.Context(), later.(*List))), want)
		return
	}
	var want DictDiff
	var places []int
	for _, c := range b {
		if findKey(a, c.key) < 0 {
			want.Added = append(want.Added, c.name())
		}
	}
	for _, c := range a {
		if i := findKey(b, c.key); i < 0 {
			want.Removed = append(want.Removed, c.name())
		} else if places = append(places, i); b[i] != c {
			want.Changed = append(want.Changed, c.name())
		}
	}
	want.Reordered = !slices.IsSorted(places)
	deepEqual(t, "diff", must(earlier.(*Dict).Diff(t.Context(), later.(*Dict))), want)
}

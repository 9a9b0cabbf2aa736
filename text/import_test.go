package text

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/store/loader"
	"github.com/ladle/ladle/text/tokenizer"
)

func corpus(n int) (records []Record) {
	for i := range n {
		records = append(records, spanned(strings.Repeat("in monday ", 1+i%9), span(3, 9, fmt.Sprint("C", (n-i)*7/n))))
	}
	return records
}

func TestABadRecordStopsTheImportUnlessItIsSkipped(t *testing.T) {
	f, good := newFile(t), corpus(2000)
	for words, bad := range map[string]Record{
		"record 1501: the span from 1 to 1 is empty": spanned("in", span(1, 1, "X")),
		"ends before it starts":                      spanned("in", span(2, 1, "X")),
		"starts before the text":                     spanned("in", span(-1, 1, "X")),
		"ends past the text, which has 2":            spanned("né", span(0, 1, "X"), span(0, 3, "X")),
		"one past its last character":                spanned("in on", Span{0, 1, "X", "in"}),
		"a class must be":                            spanned("in", span(0, 1, "")),
		"f.json:7: the text is not UTF-8":            {Source: "f.json", Line: 7, Text: "\xff"},
		"1 tags for 2 words":                         {Words: []string{"a", "b"}, Tags: []string{"O"}},
		`word 1: the tag "B-"`:                       {Words: []string{"a"}, Tags: []string{"B-"}},
	} {
		records, before := slices.Concat(good[:1500], []Record{bad}, good[1500:], []Record{bad}), f.db.Head()
		f.expectError(errOf(f.try(Options{}, records...)), store.ErrInvalid, words)
		f.same(f.db.Head(), before)
		skipped := 0
		c := must(f.try(Options{Skip: func(*BadRecord) { skipped++ }}, records...))
		f.same([]any{skipped, c.Bad, c.Documents, c.Spans, len(f.open().Settings().Labels)}, "[2 2 2000 2000 17]")
	}
	for words, s := range map[string]Settings{
		`"C7" is not among the labels`: {Labels: []string{"O"}},
		`needs the label "I-C7"`:       {Labels: []string{"O", "B-C7"}},
		"must have O":                  {Labels: []string{"B-X"}},
		"comes twice":                  {Labels: []string{"O", "L-X", "E-X"}},
		"no room":                      {MaxLength: 2},
		"at most 5":                    {MaxLength: 8, Overlap: 6},
		"not both":                     {Overlap: 1, OverlapFrequency: 1},
	} {
		f.expectError(errOf(f.try(with(s), good...)), store.ErrInvalid, words)
	}
	f.expectError(errOf(f.try(with(Settings{MaxLength: 10002, Overlap: 9999}), spanned(strings.Repeat("in ", 20000)))), store.ErrInvalid, "pass the limit")
}

func TestAppendsAndWorkersChangeNoWindow(t *testing.T) {
	f, records, s := newFile(t), corpus(3000), Settings{MaxLength: 12, Overlap: 2}
	want := f.tags(Options{Settings: s, Workers: 1}, records...)
	labels := f.open().Settings().Labels
	f.same([]any{f.tags(Options{Settings: s, Workers: 7}, records...), f.open().Settings().Labels}, []any{want, labels})
	must(f.try(with(s), records[0]))
	first := f.open()
	for some := range slices.Chunk(records[1:], 50) {
		must(f.try(Options{Append: true}, some...))
	}
	d := f.open()
	f.same([]any{spell(d), d.Settings().Labels[:5], first.Len(), must(d.Document(2999)).ID}, []any{want, "[O B-C7 I-C7 B-C6 I-C6]", 1, "2999"})
	if chunks, log := len(slices.Concat(d.chunks[:]...)), len(d.object.Log()); chunks > 30 || log > 17 {
		t.Errorf("60 appends left %d chunks and %d records", chunks, log)
	}
	other := must(tokenizer.Parse(append(small.JSON(), ' ')))
	f.expectError(errOf(f.try(Options{Append: true, Tokenizer: other})), store.ErrInvalid, "not made with this tokenizer")
	f.expectError(errOf(f.try(Options{Append: true, Settings: Settings{Overlap: 3}})), store.ErrInvalid, "another overlap: 2")
	must(f.try(Options{Append: true, Settings: s, Tokenizer: small}))
}

func TestALoaderGivesEachWindowOnceAndRepeats(t *testing.T) {
	f := newFile(t)
	must(f.try(with(Settings{MaxLength: 12}), corpus(100)...))
	d, epochs := f.open(), map[string]bool{}
	must(f.try(Options{Append: true}, corpus(5)...))
	for _, workers := range []int{1, 4} {
		var seen []int64
		all := ""
		for rank := range 2 {
			l := must(d.NewLoader(BatchOptions{}, loader.Options{BatchSize: 8, Shuffle: true, Seed: 1, Rank: rank, Ranks: 2, Workers: workers}))
			for b, err := range l.Epoch(t.Context()) {
				var w Window
				ok(errors.Join(err, d.Window(b.Windows[0], &w)))
				f.same([]any{b.InputIDs[:len(w.InputIDs)], b.Labels[:len(w.Labels)], b.Documents[0]}, []any{w.InputIDs, w.Labels, w.Document})
				seen, all = append(seen, b.Windows...), all+fmt.Sprint(b.InputIDs, b.AttentionMask)
			}
		}
		f.same([]any{slices.IsSorted(seen), len(seen), len(slices.Compact(slices.Sorted(slices.Values(seen))))}, []any{false, d.Len(), d.Len()})
		epochs[all] = true
	}
	f.same(len(epochs), 1)
	f.expectError(d.Batch(t.Context(), new(Batch), []int64{d.Len()}, BatchOptions{}), store.ErrNotFound, "has no window")
}

// FuzzStored puts any bytes in place of a dataset's manifest, documents and windows.
func FuzzStored(f *testing.F) {
	file := newFile(f)
	must(file.try(with(Settings{MaxLength: 6}), corpus(2)...))
	o := file.open().object
	chunks := o.Manifest().Chunks
	f.Add(o.Manifest().Data, must(o.ReadChunk(chunks[documentData])), must(o.ReadChunk(chunks[windowData])))
	f.Fuzz(func(t *testing.T, manifest, documents, windows []byte) {
		if len(documents) == 0 || len(windows) == 0 {
			return
		}
		tx, own := must(file.db.Begin()), slices.Clone(chunks)
		defer tx.Abort()
		own[documentData], own[windowData] = must(tx.Put(t.Context(), documents)), must(tx.Put(t.Context(), windows))
		ok(tx.Create("fuzzed", Kind, store.Entry{Data: manifest, Chunks: own}))
		d, err := Open(tx, "fuzzed")
		if err == nil {
			err = errors.Join(d.Check(t.Context()), d.Batch(t.Context(), new(Batch), []int64{0}, BatchOptions{}), errOf(d.Spans(1, make([]int64, 9), make([]int64, 9))))
		}
		if err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrInvalid) && !errors.Is(err, store.ErrNotFound) {
			t.Fatal(err)
		}
	})
}

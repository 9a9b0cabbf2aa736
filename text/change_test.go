package text

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/engine/chunking"
	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
)

func (f *file) write(fn func(*store.Tx) error) error { return errOf(f.db.Update(f.Context(), "", fn)) }

func (f *file) put(name string, opts Options, records ...Record) *Dataset {
	if !opts.Append && opts.Tokenizer == nil {
		opts.Tokenizer = small
	}
	ok(f.write(func(tx *store.Tx) error { return errOf(Import(f.Context(), tx, name, each(records), opts)) }))
	return f.named(name)
}

func (f *file) named(name string) *Dataset { return must(Open(must(f.db.Snapshot()), name)) }

func (f *file) update(records ...Record) error {
	return f.write(func(tx *store.Tx) error { return errOf(Update(f.Context(), tx, "d", each(records), Options{})) })
}

func (f *file) delete(ids ...string) error {
	return f.write(func(tx *store.Tx) error { return errOf(Delete(f.Context(), tx, "d", ids)) })
}

// randomRecord has words of one token and of many, and spans of whole words that may touch.
func randomRecord(r *rand.Rand, id string, words int) Record {
	record := Record{ID: id}
	var all []string
	for n, point := 1+r.IntN(words), 0; len(all) < n; {
		start := point
		for range 1 + r.IntN(4) {
			word := []string{"the", "parcel", "friday", "new", "friday" + strings.Repeat("day", r.IntN(14))}[r.IntN(5)]
			all, point = append(all, word), point+len(word)+1
		}
		if r.IntN(3) > 0 {
			record.Spans = append(record.Spans, span(start, point-1, []string{"A", "A", "B"}[r.IntN(3)]))
		}
	}
	record.Text = strings.Join(all, " ")
	if r.IntN(2) == 0 {
		record.Words = all
	}
	return record
}

// contents spells all that can be read of a dataset.
func contents(d *Dataset) string {
	var out strings.Builder
	for i := range d.Counts().Documents {
		doc := must(d.Document(i))
		fmt.Fprintln(&out, doc, must(d.Find(doc.ID)))
	}
	var b Batch
	var windows []int64
	for i := range d.Len() {
		windows = append(windows, i)
	}
	ok(d.Batch(context.Background(), &b, windows, BatchOptions{}))
	fmt.Fprintln(&out, b.Documents, b.Chunks, b.InputIDs, b.Labels, b.WordIDs, b.Offsets, must(d.CountAll(context.Background())))
	return out.String()
}

func TestChangesGiveWhatAnImportWould(t *testing.T) {
	for seed := range short.Seeds(uint64(6)) {
		r, f := rand.New(rand.NewPCG(seed, 20)), newFile(t)
		opts := with(Settings{MaxLength: 12, FirstPiece: seed%2 == 0, BILOU: seed%3 == 0})
		var model []Record
		next := 0
		fresh := func(n int) (records []Record) {
			for range n {
				one := randomRecord(r, []string{"", fmt.Sprint("doc ", next)}[r.IntN(2)], 12)
				records = append(records, one)
				one.ID = cmp.Or(one.ID, fmt.Sprint(next))
				model, next = append(model, one), next+1
			}
			return records
		}
		f.put("d", opts, fresh(60)...)
		rewritten := false
		for step := range 60 {
			chosen := r.Perm(len(model))[:r.IntN(min(len(model), 24))]
			switch r.IntN(4) {
			case 0:
				f.put("d", Options{Append: true}, fresh(r.IntN(12))...)
			case 1:
				var ids []string
				for _, i := range chosen[:len(chosen)/2] {
					ids = append(ids, model[i].ID)
				}
				ok(f.delete(ids...))
				model = slices.DeleteFunc(model, func(one Record) bool { return slices.Contains(ids, one.ID) })
			default:
				var records []Record
				for _, i := range chosen {
					one := randomRecord(r, model[i].ID, 12)
					if r.IntN(3) == 0 || one.Text == model[i].Text { // only the spans change, and the words stay
						one = Record{ID: one.ID, Text: model[i].Text, Spans: model[i].Spans[:len(model[i].Spans)/2]}
						model[i].Spans = one.Spans
					} else {
						model[i] = one
					}
					records = append(records, one)
				}
				ok(f.update(records...))
			}
			d := f.named("d")
			rewritten = rewritten || step > 20 && d.order == nil
			if step%6 == 5 {
				ok(d.Check(t.Context()))
				opts.Overwrite, opts.Labels = true, d.Settings().Labels
				f.same(contents(d), contents(f.put("fresh", opts, model...)))
			}
		}
		if !rewritten {
			t.Errorf("seed %d never had its retired documents dropped", seed)
		}
		half := Split{Seed: seed, To: 0.5}
		some := slices.DeleteFunc(slices.Clone(model), func(one Record) bool { return !half.has(one.ID) })
		f.same(contents(must(f.named("d").Part(t.Context(), half))), contents(f.put("fresh", opts, some...)))
	}
}

func TestAChangeWritesLittle(t *testing.T) {
	r, f := rand.New(rand.NewPCG(1, 1)), newFile(t)
	var records []Record
	for i := range 20_000 {
		records = append(records, randomRecord(r, fmt.Sprint("doc ", i), 20))
	}
	size := func() (bytes int64) {
		o := must(must(f.db.Snapshot()).Object("d", Kind))
		for _, e := range o.Log() {
			bytes += int64(len(e.Data)) + chunking.Size(e.Chunks)
		}
		return bytes
	}
	f.put("d", Options{}, records...)
	ok(f.update(randomRecord(r, "doc 7", 20)))
	ok(f.delete("doc 9000"))
	if size() > 4096 {
		t.Errorf("an update and a deletion wrote %d bytes", size())
	}
}

func TestBadChangesChangeNothing(t *testing.T) {
	f := newFile(t)
	one := func(id string) Record { return Record{ID: id, Text: "the parcel"} }
	want := contents(f.put("d", Options{}, one("a"), one("")))
	appending := func(records ...Record) error { return errOf(f.try(Options{Append: true}, records...)) }
	f.expectError(appending(one("b"), one("a")), ErrIDTaken, `record 2: text "d" already has a document with the id "a"`)
	f.expectError(appending(one("1")), ErrIDTaken, `the id "1"`)
	f.expectError(appending(one("b"), one("b")), store.ErrInvalid, `an earlier record has the id "b" too`)
	f.expectError(f.update(one("a"), one("b")), store.ErrNotFound, `record 2: text "d" has no document with the id "b"`)
	f.expectError(f.update(one("a"), one("a")), store.ErrInvalid, `an earlier record has the id "a" too`)
	f.expectError(f.update(one("")), store.ErrInvalid, "it has no id")
	f.expectError(f.update(Record{ID: "a", Text: " "}), store.ErrInvalid, "the text is blank")
	f.expectError(f.delete("a", "01"), store.ErrNotFound, `no document with the id "01"`)
	f.same(contents(f.open()), want)

	f.put("d", Options{Overwrite: true}, one("a"), one("a"))
	f.expectError(f.delete("a"), store.ErrInvalid, "several documents")
}

func TestRewindowingGivesWhatAnImportWould(t *testing.T) {
	r, f := rand.New(rand.NewPCG(2, 2)), newFile(t)
	var records []Record
	for i := range 40 {
		records = append(records, randomRecord(r, fmt.Sprint(2*i), 30))
	}
	records = append(records, Record{ID: "tagged", Words: []string{"new york", "help@example.org"}, Tags: []string{"B-C", "O"}})
	d := f.put("d", with(Settings{MaxLength: 64, FirstPiece: true, Ignore: []string{"B"}}), records...)
	ok(f.write(func(tx *store.Tx) error {
		return errOf(Rewindow(t.Context(), tx, "d", d, Options{Settings: Settings{MaxLength: 16}, Overwrite: true}))
	}))
	f.same(contents(f.open()), contents(f.put("fresh", with(Settings{MaxLength: 16, FirstPiece: true, Ignore: []string{"B"}}), records...)))
}

func TestGoldLabelsComeBackAsTheGoldSpans(t *testing.T) {
	for seed := range short.Seeds(uint64(16)) {
		r, f := rand.New(rand.NewPCG(seed, 3)), newFile(t)
		var records []Record
		for range 30 {
			records = append(records, randomRecord(r, "", []int{20, 400}[r.IntN(2)]))
		}
		s := Settings{MaxLength: []int{0, 5, 8, 13, 24}[seed%5], FirstPiece: seed&1 == 0, BILOU: seed&2 == 0}
		d := f.put("d", with(s), records...)
		for i := range d.Counts().Documents {
			doc := must(d.Document(i))
			var gold [][]int64
			for k := range doc.Windows {
				var w Window
				ok(d.Window(doc.FirstWindow+k, &w))
				for at, label := range w.Labels {
					if label == Masked { // a model says anything there
						w.Labels[at] = r.Int64N(3)
					}
				}
				gold = append(gold, w.Labels)
			}
			f.same(must(d.Spans(doc.FirstWindow, gold...)), doc.Spans)
		}
	}
}

func TestLabelsHoldStill(t *testing.T) {
	f := newFile(t)
	of := func(classes ...string) (records []Record) {
		for _, class := range classes {
			records = append(records, spanned("the parcel", span(0, 3, class)))
		}
		return records
	}
	labels := func(d *Dataset) string { return strings.ReplaceAll(fmt.Sprint(d.Settings().Labels), "I-", "") }
	s := Settings{MaxLength: 64, Overlap: 3, FirstPiece: true, Ignore: []string{"X"}, MaskIgnored: true}
	train := f.put("train", with(s), of("NAME", "AGE")...)
	f.same(f.put("train", Options{Overwrite: true}, of("NAME")...).Settings(), train.Settings())

	// Another dataset takes those ids, and each adds to the longest map.
	f.same(labels(f.put("val", Options{}, of("NAME", "CITY")...)), "[O B-AGE AGE B-NAME NAME B-CITY CITY]")
	f.same(labels(f.put("train", Options{Append: true}, of("BIRD")...)), "[O B-AGE AGE B-NAME NAME B-CITY CITY B-BIRD BIRD]")
	f.same(labels(f.put("apart", Options{}, of("TOOL")...)), "[O B-TOOL TOOL]")
	f.same(labels(f.put("afresh", Options{Explicit: LabelsSetting}, of("NAME")...)), "[O B-NAME NAME]")

	got := f.put("test", Options{LabelsFrom: "train"}, of("X")...).Settings()
	f.same([]any{len(got.Labels), got.Ignore, got.MaskIgnored, got.FirstPiece, got.MaxLength, got.Overlap}, []any{9, s.Ignore, true, true, 512, 128})
	got = f.put("test", Options{Settings: Settings{MaxLength: 40}, Overwrite: true, Explicit: FirstPieceSetting | IgnoreSetting}, of("AGE")...).Settings()
	f.same([]any{len(got.Labels), got.Ignore, got.MaskIgnored, got.FirstPiece, got.Overlap}, []any{9, []string{}, false, false, 10})

	// A map that was given grows only when it is given again.
	longer := slices.Concat(got.Labels, []string{"B-NEW", "I-NEW"})
	f.same(f.put("test", Options{Settings: Settings{Labels: longer}, Append: true}, of("NEW")...).Settings().Labels, longer)
}

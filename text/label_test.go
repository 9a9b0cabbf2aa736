package text

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ladle/ladle/internal/testing/short"
	"github.com/ladle/ladle/store"
	"github.com/ladle/ladle/text/tokenizer"
)

func TestVectors(t *testing.T) {
	short.Skip(t)
	source, f := must(os.Open(shared(t, "vectors/labels.jsonl"))), newFile(t)
	defer source.Close()
	tokenizers, cases := map[string]*tokenizer.Tokenizer{}, 0
	for in := json.NewDecoder(source); in.More(); cases++ {
		var c struct {
			Tokenizer, Text string
			Fragments       []struct {
				Category string
				Position [2]int
			}
			Ignore, Tags []string
		}
		if ok(in.Decode(&c)); tokenizers[c.Tokenizer] == nil {
			tokenizers[c.Tokenizer] = public(t, c.Tokenizer)
		}
		r := spanned(c.Text)
		for _, one := range c.Fragments {
			r.Spans = append(r.Spans, span(one.Position[0], one.Position[1], one.Category))
		}
		got := f.tags(Options{Tokenizer: tokenizers[c.Tokenizer], Settings: Settings{Ignore: c.Ignore}}, r)
		if want := strings.Join(c.Tags, " "); strings.Trim(got, ". ") != want {
			t.Errorf("%s, %q:\ngot  %s\nwant %s", c.Tokenizer, c.Text, got, want)
		}
	}
	f.same(cases, 200)
}

func TestLabels(t *testing.T) {
	f := newFile(t)
	days := spanned("on monday friday or in", span(3, 16, "D"), span(20, 22, "P"))
	mail := []Span{span(3, 19, "MAIL"), span(3, 7, "NAME")}
	for _, c := range []struct {
		settings Settings
		record   Record
		want     string
	}{
		{Settings{}, days, ". O B-D I-D I-D I-D O B-P ."},
		{Settings{}, Record{Words: []string{"monday", "friday"}, Tags: []string{"B-D", "I-D"}}, ". B-D I-D I-D I-D ."},
		{Settings{}, Record{Words: strings.Fields("in in in in in in"), Tags: strings.Fields("I-A I-B B-B E-B I-B S-B")}, ". B-A B-B B-B I-B B-B B-B ."},
		{Settings{BILOU: true}, days, ". O B-D I-D I-D L-D O U-P ."},
		{Settings{FirstPiece: true}, days, ". O B-D . I-D . O B-P ."},
		{Settings{FirstPiece: true, BILOU: true}, days, ". O B-D . L-D . O U-P ."},
		{Settings{FirstPiece: true}, spanned("monday", span(3, 6, "D")), ". O B-D ."},
		{Settings{FirstPiece: true}, Record{Words: []string{"example.org", "in"}, Tags: []string{"B-U", "O"}}, ". B-U . . O ."},
		{Settings{Ignore: []string{"D"}}, days, ". O O O O O O B-P ."},
		{Settings{Ignore: []string{"D"}, MaskIgnored: true}, days, ". O . . . . O B-P ."},
		{Settings{Labels: strings.Fields("S-P E-D O I-D B-D")}, days, ". O B-D I-D I-D E-D O S-P ."},
		{Settings{Labels: strings.Fields("O D P")}, days, ". O D D D D O P ."},
		{Settings{}, spanned("to help@example.org", mail[0], mail[1]), ". O B-MAIL I-MAIL I-MAIL I-MAIL I-MAIL ."},
		{Settings{}, spanned("to help@example.org", mail[1], mail[0]), ". O B-MAIL I-MAIL I-MAIL I-MAIL I-MAIL ."},
		{Settings{Ignore: []string{"MAIL"}, MaskIgnored: true}, spanned("to help@example.org", mail...), ". O B-NAME . . . . ."},
		{Settings{MaxLength: 5}, days, ". O B-D I-D . | . B-D I-D O . | . B-P ."},
		{Settings{MaxLength: 6, Overlap: 1, BILOU: true}, days, ". O B-D I-D L-D . | . B-D L-D O U-P ."},
		{Settings{MaxLength: 6, OverlapFrequency: 1}, days, ". O B-D I-D I-D . | . B-D I-D I-D O . | . B-D O B-P ."},
		{Settings{MaxLength: 8, OverlapFrequency: 6}, days, ". O B-D I-D I-D I-D O . | . B-D I-D I-D I-D O B-P ."},
		{Settings{MaxLength: 9, Overlap: 6}, days, ". O B-D I-D I-D I-D O B-P ."},
	} {
		if got := f.tags(with(c.settings), c.record); got != c.want {
			t.Errorf("%+v, %v: got %s, want %s", c.settings, c.record, got, c.want)
		}
	}
}

func TestCounts(t *testing.T) {
	f := newFile(t)
	c := must(f.try(with(Settings{MaxLength: 5, Ignore: []string{"X"}}), Record{}, spanned(" \n\u00a0"), spanned("\u200b"), spanned(
		"the depot in new york", span(1, 9, "A"), span(4, 16, "B"), span(5, 7, "C"), span(16, 17, "C"), span(0, 21, "X"),
	)))
	f.same(c, Counts{
		Documents: 1, Windows: 2, Tokens: 5, Blank: 3, Spans: 5, Ignored: 1, Widened: 1, Cut: 1, Dropped: 2, Split: 1,
		Classes: map[string]int64{"A": 1, "B": 1, "C": 2, "X": 1}, Lengths: [8]int64{4: 1, 6: 1},
	})
	f.same([]any{f.open().Counts(), f.open().Settings().Labels, spell(f.open())}, []any{c, "[O B-A I-A B-B I-B B-C I-C]", ". B-A I-A B-B . | . B-B O ."})
}

// Quadratic work would take hours on this.
func TestManySpansOverManySpaces(t *testing.T) {
	const n = 300_000
	f, blank := newFile(t), strings.Repeat(" ", n)
	f.same(f.tags(Options{}, spanned(blank+"in"+blank, slices.Repeat([]Span{{1, 2*n + 1, "X", "in"}}, n)...)), ". B-X .")
}

func TestPublicTokenizers(t *testing.T) {
	f, roberta, bert := newFile(t), public(t, "roberta-base.json"), public(t, "bert-base-cased.json")
	for _, start := range []int{2, 3, 4} {
		f.same(f.tags(Options{Tokenizer: roberta}, spanned("to  Paris", span(start, 9, "P"))), ". O O B-P .")
	}
	f.same(f.tags(Options{Tokenizer: roberta, Settings: Settings{FirstPiece: true}}, spanned("to  Paris", span(4, 9, "P"))), ". O . B-P .")
	for _, one := range []*tokenizer.Tokenizer{roberta, bert, public(t, "t5-small.json")} {
		must(f.try(Options{Tokenizer: one}, spanned("a [SEP] b </s> c")))
		var w Window
		ok(f.open().Window(0, &w))
		_, after := one.Template()
		f.same(slices.Index(w.InputIDs, int64(after[0])), len(w.InputIDs)-1)
	}
	f.expectError(errOf(f.try(Options{Tokenizer: bert, Settings: Settings{Overlap: 510}})), store.ErrInvalid, "at most 509")
}

func TestUnits(t *testing.T) {
	f := newFile(t)
	for unit, start := range []int{5, 6, 9} {
		r := spanned("😀 é. depot in", Span{start, start + 5, "P", "depot"})
		f.same(f.tags(Options{Unit: Unit(unit)}, r), ". O O O B-P O .")
		f.same(must(f.open().Document(0)).Spans, []Span{{5, 10, "P", "depot"}})
		f.expectError(errOf(f.try(Options{Unit: Unit(unit+1) % 3}, r)), ErrUnit, "would fit if the offsets were "+Unit(unit).String())
	}
	f.expectError(errOf(f.try(Options{Unit: UTF16}, spanned("😀 in", span(1, 3, "P")))), store.ErrInvalid, "within a character")
}

func TestTokensFromElsewhere(t *testing.T) {
	f, r := newFile(t), spanned("abc de f", span(2, 6, "X"))
	r.Tokens = []tokenizer.Token{{ID: 90}, {ID: 1, End: 2}, {ID: 2, Start: 2, End: 3}, {ID: 3, Start: 3, End: 6}, {ID: 4, Start: 7, End: 8}, {ID: 91}}
	f.same(f.tags(with(Settings{MaxLength: 5, PadID: 9}), r), ". O B-X I-X . | . O .")
	var b Batch
	ok(f.open().Batch(t.Context(), &b, []int64{1, 0}, BatchOptions{PadToMultiple: 3}))
	f.same([]any{b.Length, b.Chunks, b.InputIDs, b.AttentionMask, b.WordIDs, b.Labels[:6], b.Offsets[:4]},
		"[6 [1 0] [90 4 91 9 9 9 90 1 2 3 91 9] [1 1 1 0 0 0 1 1 1 1 1 0] [-1 2 -1 -1 -1 -1 -1 0 0 1 -1 -1] [-100 0 -100 -100 -100 -100] [[0 0] [7 8] [0 0] [0 0]]]")
	r.Tokens[2].Start, r.Tokens[2].End = 7, 8
	f.expectError(errOf(f.try(Options{}, r)), store.ErrInvalid, "token 3, from 3 to 6, lies before")
}

// Every token is in a window, each window is well formed, and the labels give the spans back.
func TestWindowsOfRandomTexts(t *testing.T) {
	r, f := rand.New(rand.NewPCG(1, 7)), newFile(t)
	for range 150 {
		s := Settings{MaxLength: 14 + r.IntN(20), BILOU: r.IntN(2) == 0, FirstPiece: r.IntN(2) == 0}
		s.Overlap = 6 + r.IntN(s.MaxLength-8)
		var record Record
		for range 1 + r.IntN(60) {
			start, word := len([]rune(record.Text)), []string{"in", "Reykjavík", "monday", "new york", "😀"}[r.IntN(5)]
			if record.Text += word + []string{" ", "\n", "  "}[r.IntN(3)]; r.IntN(2) == 0 {
				record.Spans = append(record.Spans, Span{start, start + len([]rune(word)), fmt.Sprint("C", r.IntN(2)), word})
			}
		}
		tags, d := f.tags(with(s), record), f.open()
		var predicted [][]int64
		var ids, want []int64
		for i := range d.Len() {
			var w Window
			ok(d.Window(i, &w))
			n, shared := len(w.InputIDs), min(int(i), 1)*s.Overlap
			if w.InputIDs[0] != 2 || w.InputIDs[n-1] != 3 || n > s.MaxLength || i+1 < d.Len() && n < s.MaxLength || n-2 <= shared ||
				!slices.Equal(w.InputIDs[1:1+shared], ids[len(ids)-shared:]) {
				t.Fatalf("%+v: window %d is %v", s, i, w.InputIDs)
			}
			ids, predicted = append(ids, w.InputIDs[1+shared:n-1]...), append(predicted, append(w.Labels, 0, 0))
		}
		for _, token := range must(small.Encode(nil, record.Text)) {
			want = append(want, int64(token.ID))
		}
		f.same(ids, want)
		for window := range strings.SplitSeq(strings.ReplaceAll(tags, ".", ""), "|") {
			before := "O"
			for _, tag := range append(strings.Fields(window), "O") {
				open, goesOn := before[0] == 'B' || before[0] == 'I', tag[0] == 'I' || tag[0] == 'L'
				if goesOn && (!open || before[1:] != tag[1:]) || s.BILOU && open && !goesOn {
					t.Fatalf("%+v: %s", s, window)
				}
				before = tag
			}
		}
		f.same(must(d.Spans(0, predicted...)), record.Spans)
	}
}

func TestPredictionsAreReadLeniently(t *testing.T) {
	f := newFile(t)
	must(f.try(with(Settings{FirstPiece: true, Labels: strings.Fields("O B-A I-A B-B I-B")}), spanned("monday in new york"), spanned("in")))
	d := f.open()
	f.same(must(d.Spans(0, []int64{1, 2, 0, 4, 4, 3, 1})), []Span{{0, 6, "A", "monday"}, {7, 13, "B", "in new"}, {14, 18, "B", "york"}})
	f.expectError(errOf(d.Spans(0, []int64{0})), store.ErrInvalid, "has 7 tokens")
	f.expectError(errOf(d.Spans(1, []int64{0, 5, 0})), store.ErrInvalid, "5 was predicted")
	f.expectError(errOf(d.Spans(0, make([]int64, 7), make([]int64, 7))), store.ErrInvalid, "different documents")
}

package text

import (
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

// spansRead imports records, and spells the spans that were stored as text/class.
func (f *file) spansRead(opts Options, records ...Record) string {
	if _, err := f.try(opts, records...); err != nil {
		return err.Error()
	}
	var all []string
	for i := range records {
		doc := must(f.open().Document(int64(i)))
		for _, s := range doc.Spans {
			all = append(all, string([]rune(doc.Text)[s.Start:s.End])+"/"+s.Class)
		}
	}
	return strings.Join(all, ", ")
}

func tagged(tags string) Record {
	r := Record{Tags: strings.Fields(tags)}
	r.Words = strings.Fields("a b c d e")[:len(r.Tags)]
	return r
}

func TestTagSchemes(t *testing.T) {
	f := newFile(t)
	for _, tags := range []string{
		"B-X I-X I-X B-X O", "I-X I-X I-X B-X O", "I-X I-X E-X E-X O", "I-X I-X E-X I-X O", "B-X I-X E-X S-X O", "B-X I-X L-X U-X O",
		"B-X M-X E-X S-X O", "B-X M-X E-X W-X O", "b_X i_X i_X b_X o", "X-B X-I X-I X-B O", "X_B X_I X_E X_S O", "B-X I I B-X O", "B:X I:X I.X B.X O",
	} {
		f.same(tags+": "+f.spansRead(Options{}, tagged(tags)), tags+": a b c/X, d/X")
	}
	for _, tags := range []string{"B I I B O", "b i i b o", "I I E E O", "B M E S O", "B I L U O"} {
		f.same(tags+": "+f.spansRead(Options{}, tagged(tags)), tags+": a b c/ENTITY, d/ENTITY")
	}
	f.same(f.tags(with(Settings{Labels: []string{"[PAD]", "B", "I", "O", "X"}}), tagged("B I B O")), ". B I B O .")
	f.same(f.tags(with(Settings{Labels: []string{"O", "X-B", "X-I"}}), tagged("X-B X-I X-B")), ". X-B X-I X-B .")
}

func TestLettersThatMayBeClassesAreRefusedUnlessTheLabelsSaySo(t *testing.T) {
	f := newFile(t)
	f.expectError(errOf(f.try(Options{}, tagged("B O"), tagged("A O"))), store.ErrInvalid, "pass Labels")
	f.expectError(errOf(f.try(Options{}, tagged("S M L"))), store.ErrInvalid, "pass Labels")
	f.expectError(errOf(f.try(Options{}, tagged("VITAMIN-B DRUG"))), store.ErrInvalid, "pass Labels")
	f.same(f.spansRead(with(Settings{Labels: []string{"O", "A", "B"}}), tagged("B B A")), "a b/B, c/A")
	f.same(f.spansRead(with(Settings{Labels: []string{"O", "S", "M", "L"}}), tagged("S M L")), "a/S, b/M, c/L")

	// A stored class keeps its label, whatever the label looks like.
	m := must(newLabelMap([]string{"O", "B", "I"}, []string{"B", "I"}))
	f.same(m.classes, []string{"B", "I"})
	f.same(m.ids, []int{0, Masked, 1, 1, 1, 1, 2, 2, 2, 2})
}

func TestASpanOfTheClassOIsOutside(t *testing.T) {
	f := newFile(t)
	f.same(f.tags(Options{}, spanned("a b c", span(0, 2, "O"), span(2, 3, "X"), span(3, 5, "O"))), ". O B-X O .")
	f.same(f.open().Settings().Labels, []string{"O", "B-X", "I-X"})
}

func TestLineEndsAndQuotes(t *testing.T) {
	const crlf, lf = "Hello\r\nall\r\nand\r\nVisit Oslo now", "Hello\nall\nand\nVisit Oslo now"
	f := newFile(t)
	for _, c := range []struct {
		text string
		span Span
		opts Options
		want string
	}{
		{crlf, Span{23, 27, "X", ""}, Options{}, "Oslo/X"},
		{crlf, Span{0, 5, "X", ""}, Options{}, "Hello/X"},
		{crlf, Span{20, 24, "X", ""}, Options{}, `is "it O" with the line ends that the text has, but "Oslo" if each CRLF counts as one character; pass LineEnds: ExactLineEnds or LineEnds: LF`},
		{crlf, Span{20, 24, "X", ""}, Options{LineEnds: LF}, "Oslo/X"},
		{crlf, Span{6, 13, "X", ""}, Options{LineEnds: LF}, "all\r\nand/X"},
		{crlf, Span{20, 24, "X", ""}, Options{LineEnds: ExactLineEnds}, "it O/X"},
		{crlf, Span{20, 24, "X", "Oslo"}, Options{}, "Oslo/X"},
		{crlf, Span{20, 24, "X", "it O"}, Options{}, "it O/X"},
		{crlf, Span{20, 24, "X", "Rome"}, Options{}, `has "it O", but quotes "Rome"`},
		{"a\r\nb\r\nc d", Span{6, 7, "X", ""}, Options{}, `is "c" with the line ends that the text has, but "d"`},
		{"東\r\n京都市", Span{2, 4, "X", ""}, Options{}, "LineEnds: LF"},
		{"😀\r\nOslo", Span{3, 7, "X", ""}, Options{Unit: UTF16, LineEnds: LF}, "Oslo/X"},
		{lf, Span{20, 24, "X", ""}, Options{}, "Oslo/X"},
		{lf, Span{21, 24, "X", ""}, Options{}, "slo/X"},
		{lf, Span{23, 27, "X", ""}, Options{}, "LineEnds: CRLF"},
		{lf, Span{28, 31, "X", ""}, Options{}, "LineEnds: CRLF"},
		{lf, Span{23, 27, "X", ""}, Options{LineEnds: CRLF}, "Oslo/X"},
		{lf, Span{23, 27, "X", "Oslo"}, Options{}, "Oslo/X"},
		{"to Lyon,  France", Span{3, 16, "X", "Lyon, France"}, Options{}, "Lyon,  France/X"},
		{"New\u00a0York\nCity", Span{0, 13, "X", `New York\nCity`}, Options{}, "York\nCity/X"},
	} {
		if got := f.spansRead(c.opts, spanned(c.text, c.span)); !strings.Contains(got, c.want) {
			t.Errorf("%q %v: got %q, want %q", c.text, c.span, got, c.want)
		}
	}
}

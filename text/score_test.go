package text

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ladle/ladle/store"
)

// goldOutput gives the labels of some windows as their predictions.
func goldOutput(d *Dataset, windows ...int64) Output {
	out := Output{Windows: windows}
	for i := int64(0); out.Windows == nil && i < d.Len(); i++ {
		windows = append(windows, i)
	}
	for _, i := range windows {
		var w Window
		ok(d.Window(i, &w))
		out.Predicted = append(out.Predicted, w.Labels)
	}
	out.Labels = out.Predicted
	return out
}

func scoresOf(d *Dataset, predictions ...Prediction) (s Scores) {
	for _, p := range predictions {
		s.Add(must(d.Compare(p)))
	}
	return s
}

// tangledRecord has spans that nest, overlap, repeat, and start or end within tokens and spaces.
func tangledRecord(r *rand.Rand) Record {
	words := []string{"send", "monday", "friday", "opens", "the", "é東", ",", " "}
	var text strings.Builder
	for range 1 + r.IntN(40) {
		text.WriteString(words[r.IntN(len(words))] + " ")
	}
	record := Record{Text: text.String() + "to"}
	length := len([]rune(record.Text))
	for range r.IntN(12) {
		start := r.IntN(length)
		record.Spans = append(record.Spans, span(start, min(start+1+r.IntN(12), length), string("ABC"[r.IntN(3)])))
	}
	return record
}

func TestGoldScoresOne(t *testing.T) {
	for seed := range uint64(16) {
		f, r := newFile(t), rand.New(rand.NewPCG(seed, 0))
		settings := Settings{MaxLength: 24, Overlap: 12, BILOU: seed&1 > 0, FirstPiece: seed&2 > 0}
		if seed&4 > 0 {
			settings.Ignore = []string{"C"}
			settings.MaskIgnored = seed&8 > 0
		}
		var records []Record
		for range 100 {
			records = append(records, tangledRecord(r))
		}
		counts := must(f.try(with(settings), records...))
		d := f.open()
		n := counts.Spans - counts.Ignored - counts.Dropped
		if counts.Widened*counts.Cut*counts.Dropped == 0 || counts.Windows == counts.Documents {
			t.Fatalf("seed %d tests too little: %+v", seed, counts)
		}
		f.same(fmt.Sprint(seed, scoresOf(d, must(d.Predictions(t.Context(), goldOutput(d)))...).Score), fmt.Sprint(seed, Score{n, n, n}))

		var own []Prediction
		for i, record := range records {
			record.ID = fmt.Sprint(i)
			own = append(own, must(d.PredictionOf(record)))
		}
		f.same(fmt.Sprint(seed, scoresOf(d, own...).Score), fmt.Sprint(seed, Score{n, n, n}))

		var some []int64
		for _, i := range r.Perm(int(d.Len()))[:d.Len()/2] {
			some = append(some, int64(i))
		}
		if s := scoresOf(d, must(d.Predictions(t.Context(), goldOutput(d, some...)))...); s.F1() != 1 || s.Gold >= n {
			t.Errorf("seed %d: half of the windows score %+v", seed, s.Score)
		}
	}
}

func TestWhatIsRightMissedAndSpurious(t *testing.T) {
	const text = "send the parcel to new york on monday"
	f := newFile(t)
	gold := spanned(text, span(0, 4, "HIDDEN"), span(9, 13, "THING"), span(19, 27, "PLACE"), span(23, 27, "CITY"))
	must(f.try(with(Settings{Ignore: []string{"HIDDEN"}, MaskIgnored: true}), gold))
	d := f.open()
	for _, c := range []struct {
		predicted []Span
		want      string
	}{
		{nil, "[] [parc new york] []"},
		{[]Span{span(9, 13, "THING"), span(18, 28, "PLACE")}, "[parc new york] [] []"},
		{[]Span{span(9, 15, "THING")}, "[parc] [new york] []"},
		{[]Span{span(9, 15, "THING"), span(9, 13, "THING")}, "[parc] [new york] []"},
		{[]Span{span(9, 14, "THING"), span(19, 22, "PLACE"), span(19, 27, "CITY")}, "[] [parc new york] [parce new york new]"},
		{[]Span{span(23, 27, "CITY"), span(0, 4, "THING"), span(31, 37, "HIDDEN")}, "[] [parc new york] []"},
		{[]Span{span(0, 8, "THING")}, "[] [parc new york] [send the]"},
	} {
		got := must(d.Compare(must(d.PredictionOf(Record{ID: "0", Text: text, Spans: c.predicted}))))
		var texts [3][]string
		for i, spans := range [][]Span{got.Right, got.Missed, got.Spurious} {
			for _, s := range spans {
				texts[i] = append(texts[i], s.Text)
			}
		}
		f.same(fmt.Sprint(texts[0], texts[1], texts[2]), c.want)
	}
}

func TestScoresByClass(t *testing.T) {
	f := newFile(t)
	var s Scores
	f.same(fmt.Sprint(s.Precision(), s.Recall(), s.F1()), "0 0 0")
	a, b := span(0, 1, "A"), span(0, 1, "B")
	s.Add(Comparison{Right: []Span{a}, Missed: []Span{a, a, a}, Spurious: []Span{b}})
	f.same(s, "{{4 2 1} map[A:{4 1 1} B:{0 1 0}]}")
	f.same(fmt.Sprintf("%.3f %.3f %.3f", s.Precision(), s.Recall(), s.F1()), "0.500 0.250 0.333")
}

func TestAStoredPredictionHoldsUntilItsTextChanges(t *testing.T) {
	f := newFile(t)
	must(f.try(Options{}, spanned("to new york", span(3, 11, "PLACE"))))
	d := f.open()
	p := must(d.Predictions(t.Context(), goldOutput(d)))[0]
	value := must(p.Value())

	must(f.try(Options{}, spanned("to new york", span(7, 11, "PLACE"))))
	d = f.open()
	f.same(must(d.Compare(must(d.ReadPrediction("0", value)))), "{[] [{7 11 PLACE york}] [{3 11 PLACE new york}]}")
	f.expectError(errOf(d.ReadPrediction("1", value)), store.ErrNotFound, "1")
	f.expectError(errOf(d.ReadPrediction("0", int64(1))), store.ErrInvalid, "not a prediction")
	for _, bad := range []any{nil, []any{int64(3), int64(12), "A"}, []any{int64(-1), int64(2), "A"}, []any{"0", int64(2), "A"}} {
		f.expectError(errOf(d.ReadPrediction("0", []any{value[0], bad})), store.ErrInvalid, "not a span")
	}

	must(f.try(Options{}, spanned("in new york", span(3, 11, "PLACE"))))
	d = f.open()
	f.expectError(errOf(d.ReadPrediction("0", value)), ErrStale, `"0"`)
	f.expectError(errOf(d.Compare(p)), ErrStale, `"0"`)
	f.expectError(errOf(d.PredictionOf(Record{ID: "0", Text: "to new york"})), store.ErrInvalid, "its text is not")
}

func TestAModelMayHaveFurtherLabels(t *testing.T) {
	f := newFile(t)
	must(f.try(Options{}, spanned("to new york", span(3, 11, "PLACE"))))
	d := f.open()
	out := Output{Predicted: [][]int64{{0, 3, 1, 2, 0}}}
	f.expectError(errOf(d.Predictions(t.Context(), out)), store.ErrInvalid, "3 was predicted")
	out.LabelNames = []string{"O", "B-PLACE", "I-PLACE", "B-WAY"}
	f.same(must(d.Predictions(t.Context(), out))[0].Spans, "[{0 2 WAY to} {3 11 PLACE new york}]")
	out.LabelNames = []string{"O", "B-WAY", "B-PLACE", "I-PLACE"}
	f.expectError(errOf(d.Predictions(t.Context(), out)), store.ErrInvalid, `label 1 is "B-PLACE"`)
}

package text

import (
	"cmp"
	"sort"

	"github.com/ladle/ladle/text/tokenizer"
)

// A Comparison sorts the spans of a document and of its prediction. Right and Missed have the document's own spans.
type Comparison struct{ Right, Missed, Spurious []Span }

// Compare checks a prediction against its document's spans. Spaces at a span's ends do not count.
//
// A predicted span is right if it has the class of a gold one, and either its place or, where the import has widened
// or cut that, the place of its tokens. Gold spans that the labels leave out, the ignored and the dropped, are not
// missed, and to predict one is not spurious. Nor is it to predict an ignored class, or anything within a masked span.
// Where only some windows were predicted, the spans that reach out of those are left out too.
// So the gold spans score 1, and so do the gold labels given as predictions, if the windows overlap.
//
// It returns ErrStale if the prediction is for another text.
func (d *Dataset) Compare(p Prediction) (c Comparison, err error) {
	doc, err := d.Document(p.Document)
	if err != nil {
		return c, err
	}
	if p.checksum != checksumOf(doc.Text) {
		return c, staleError(p.ID)
	}
	w := d.newScorer()
	if w.tokens, err = d.tokensIn(doc.FirstWindow, doc.Windows); err != nil {
		return c, err
	}
	w.ruler.reset(doc.Text)
	w.spans = doc.Spans
	w.claimTokens(new(Counts))
	gold, places := w.goldSpans(p.parts)

	found := make([]bool, len(gold))
	for _, s := range p.Spans {
		i, isKnown := places[w.placeOf(s)]
		switch {
		case isKnown && i == uncounted:
		case isKnown:
			found[i] = true
		case w.ignored[s.Class] || w.isHidden(s):
		default:
			c.Spurious = append(c.Spurious, s)
		}
	}
	for i, s := range gold {
		if found[i] {
			c.Right = append(c.Right, s)
		} else {
			c.Missed = append(c.Missed, s)
		}
	}
	return c, nil
}

// newScorer returns a worker that can read tags and give tokens to spans, as the dataset's import did.
func (d *Dataset) newScorer() *worker {
	settings := Settings{MaskIgnored: d.header.MaskIgnored, FirstPiece: d.header.FirstPiece}
	return &worker{job: &job{settings: settings, ignored: setOf(d.header.Ignore), classes: &classList{labelMap: d.labels}}}
}

// tokensIn returns the offsets and words of the tokens in some consecutive windows of a document, without special or
// repeated ones.
func (d *Dataset) tokensIn(first, count int64) (tokens []tokenizer.Token, err error) {
	var w Window
	base := 0
	for i := first; i < first+count; i++ {
		if err := d.Window(i, &w); err != nil {
			return nil, err
		}
		if i == first {
			base = w.first
		}
		from, end := w.before+base+len(tokens)-w.first, len(w.Offsets)-w.after
		if from < w.before || from >= end {
			return nil, d.object.Damaged("window %d does not follow the one before", i)
		}
		for t := from; t < end; t++ {
			tokens = append(tokens, tokenizer.Token{Start: int32(w.Offsets[t][0]), End: int32(w.Offsets[t][1]), Word: int32(w.WordIDs[t])})
		}
	}
	return tokens, nil
}

// placeOf returns what two spans must share to be the same.
func (w *worker) placeOf(s Span) Span {
	start, end := w.ruler.trim(min(max(s.Start, 0), w.ruler.length), min(s.End, w.ruler.length))
	return Span{Start: start, End: end, Class: s.Class}
}

// uncounted stands for a gold span that may or may not be predicted.
const uncounted = -1

// goldSpans returns the spans that count, and for each place at which one may be predicted its index among them.
// It hides the tokens of those that are not wholly in the parts that were predicted.
func (w *worker) goldSpans(parts [][2]int) (gold []Span, places map[Span]int) {
	places = map[Span]int{}
	claims := w.claims
	for _, s := range w.spans {
		own := w.placeOf(s)
		// The claims are in the order of their spans, and a dropped span ends before the next claim.
		if w.ignored[s.Class] || own.Start == own.End || len(claims) == 0 || !w.startsBefore(claims[0].first, own.End) {
			if _, isKnown := places[own]; !isKnown {
				places[own] = uncounted
			}
			continue
		}
		one := claims[0]
		claims = claims[1:]
		onTokens := w.placeOfTokens(one)
		if !liesWithin(onTokens, parts) {
			for token := one.first; token < one.end; token++ {
				w.owners[token] = hidden
			}
			continue
		}
		places[own] = len(gold)
		places[onTokens] = len(gold)
		places[w.placeOfTokens(w.withMaskedPieces(one))] = len(gold)
		gold = append(gold, s)
	}
	return gold, places
}

func (w *worker) placeOfTokens(one claim) Span {
	return w.placeOf(Span{Start: int(w.tokens[one.first].Start), End: int(w.tokens[one.end-1].End), Class: one.class})
}

// withMaskedPieces lengthens a claim by a masked span that follows it within a word. With FirstPiece, the labels do not
// tell that from the claim's own later pieces.
func (w *worker) withMaskedPieces(one claim) claim {
	for w.settings.FirstPiece && one.end < len(w.tokens) && w.owners[one.end] == hidden && w.tokens[one.end].Word == w.tokens[one.end-1].Word {
		one.end++
	}
	return one
}

// liesWithin reports whether a span is in one of the parts, which are in order, and crosses the end of none.
func liesWithin(s Span, parts [][2]int) bool {
	within := parts == nil
	first := sort.Search(len(parts), func(i int) bool { return parts[i][1] > s.Start })
	for _, part := range parts[first:] {
		if part[0] >= s.End {
			break
		}
		if s.Start < part[0] || s.End > part[1] {
			return false
		}
		within = true
	}
	return within
}

// isHidden reports whether a span has tokens, and all of them are hidden.
func (w *worker) isHidden(s Span) bool {
	s = w.placeOf(s)
	first := sort.Search(len(w.tokens), func(i int) bool { return int(w.tokens[i].End) > s.Start })
	for token := first; w.startsBefore(token, s.End); token++ {
		if w.owners[token] != hidden {
			return false
		}
	}
	return w.startsBefore(first, s.End)
}

// A Score counts spans. Each of its ratios is 0 where it would divide by 0.
type Score struct{ Gold, Predicted, Right int64 }

// Precision is the share of the predicted spans that are right.
func (s Score) Precision() float64 { return float64(s.Right) / float64(cmp.Or(s.Predicted, 1)) }

// Recall is the share of the gold spans that were predicted.
func (s Score) Recall() float64 { return float64(s.Right) / float64(cmp.Or(s.Gold, 1)) }

// F1 is the harmonic mean of those.
func (s Score) F1() float64 { return float64(2*s.Right) / float64(cmp.Or(s.Gold+s.Predicted, 1)) }

// Scores sum some comparisons, overall and for each class that has a gold or a predicted span.
type Scores struct {
	Score
	Classes map[string]Score
}

// Add counts one more document.
func (s *Scores) Add(c Comparison) {
	s.add(c.Right, Score{Gold: 1, Predicted: 1, Right: 1})
	s.add(c.Missed, Score{Gold: 1})
	s.add(c.Spurious, Score{Predicted: 1})
}

func (s *Scores) add(spans []Span, each Score) {
	if s.Classes == nil {
		s.Classes = map[string]Score{}
	}
	for _, span := range spans {
		s.Score = s.plus(each)
		s.Classes[span.Class] = s.Classes[span.Class].plus(each)
	}
}

func (s Score) plus(other Score) Score {
	return Score{s.Gold + other.Gold, s.Predicted + other.Predicted, s.Right + other.Right}
}

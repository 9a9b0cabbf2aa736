package text

import "github.com/ladle/ladle/internal/format/bilou"

// A guess is the label that counts for one token of a document.
type guess struct {
	label  int64
	margin int // how far the token lies from its window's nearer end
	offset [2]int64
	word   int64
	masked bool
}

// Spans turns predicted labels back into spans of one document, in code points. The predictions
// are for its windows from first on, and may be padded. A token that several windows share takes
// its label from the one in which it lies furthest from an end.
//
// An I- or L- that has nothing to go on with starts a span. With FirstPiece, a word's later pieces go
// with its first, whatever is predicted for them.
func (d *Dataset) Spans(first int64, predicted ...[]int64) ([]Span, error) {
	guesses, document, err := d.stitch(first, predicted)
	if err != nil || len(guesses) == 0 {
		return nil, err
	}
	doc, err := d.Document(document)
	if err != nil {
		return nil, err
	}
	var spans, trimmed []Span
	open, within, word := false, false, int64(-1) // within: the last labelled token is in the last span
	for _, g := range guesses {
		n, start, end := len(spans), int(g.offset[0]), int(g.offset[1])
		if g.masked && d.header.FirstPiece {
			if within && g.word == word {
				spans[n-1].End = max(spans[n-1].End, end)
			}
			continue
		}
		m := meaning{place: bilou.Outside}
		if g.label != Masked {
			m = d.labels.meaning[g.label]
		}
		switch {
		case m.place == bilou.Outside:
		case open && m.place != bilou.Begins && m.place != bilou.Only && spans[n-1].Class == m.class:
			spans[n-1].End = max(spans[n-1].End, end)
		default:
			spans = append(spans, Span{Start: start, End: end, Class: m.class})
		}
		open, within, word = m.place == bilou.Begins || m.place == bilou.Inside || m.place == bilou.Bare, m.place != bilou.Outside, g.word
	}
	var r ruler
	r.reset(doc.Text)
	for _, s := range spans {
		s.Start, s.End = r.trim(min(s.Start, r.length), min(s.End, r.length))
		if s.Start < s.End {
			s.Text = r.slice(s.Start, s.End)
			trimmed = append(trimmed, s)
		}
	}
	return trimmed, nil
}

func (d *Dataset) stitch(first int64, predicted [][]int64) (guesses []guess, document int64, err error) {
	var w Window
	base := 0
	for k, labels := range predicted {
		i := first + int64(k)
		if err := d.Window(i, &w); err != nil {
			return nil, 0, err
		}
		if k == 0 {
			document, base = w.Document, w.first
		}
		switch {
		case w.Document != document:
			return nil, 0, invalid("windows %d and %d of %v belong to different documents", first, i, d)
		case len(labels) < len(w.Labels):
			return nil, 0, invalid("window %d of %v has %d tokens, but %d labels were predicted", i, d, len(w.Labels), len(labels))
		case w.first < base || w.first-base > len(guesses):
			return nil, 0, d.object.Damaged("window %d does not follow the one before", i)
		}
		for t, n := 0, len(w.Labels)-w.before-w.after; t < n; t++ {
			at := w.before + t
			g := guess{labels[at], min(t, n-1-t), w.Offsets[at], w.WordIDs[at], w.Labels[at] == Masked}
			switch token := w.first - base + t; {
			case g.label != Masked && (g.label < 0 || g.label >= int64(len(d.labels.names))):
				return nil, 0, invalid("%v has %d labels, but %d was predicted", d, len(d.labels.names), g.label)
			case token == len(guesses):
				guesses = append(guesses, g)
			case g.margin > guesses[token].margin:
				guesses[token] = g
			}
		}
	}
	return guesses, document, nil
}

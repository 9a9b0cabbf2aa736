package text

import "github.com/ladle/ladle/internal/format/bilou"

// A vote is one window's label for a token.
type vote struct {
	label  int64
	margin int // how far the token lies from that window's nearer end; -1 if there is no vote
}

// A guess is what the windows say about one token of a document. Every window starts and ends its spans, so only one
// that has a labelled token before this one can tell whether a span starts here, and likewise for its end.
type guess struct {
	best, start, end vote
	offset           [2]int64
	word             int64
	masked           bool
}

// meaningOf returns the class of a guess, and whether a span starts and ends there. An end of a window that no other
// window sees past is believed only with trusted.
func (d *Dataset) meaningOf(g guess, trusted bool) (m meaning, starts, ends bool) {
	of := func(v vote) meaning {
		if v.label == Masked {
			return meaning{place: bilou.Outside}
		}
		return d.labels.meaning[v.label]
	}
	m = of(g.best)
	is := func(v vote, p bilou.Place) bool {
		if v.margin < 0 && !trusted {
			return false
		}
		said := m.place
		if v.margin >= 0 && of(v).class == m.class {
			said = of(v).place
		}
		return said == p || said == bilou.Only
	}
	return m, is(g.start, bilou.Begins), is(g.end, bilou.Last)
}

// Spans turns predicted labels back into spans of one document, in code points. The predictions
// are for its windows from first on, and may be padded. A token that several windows share takes
// its label from the one in which it lies furthest from an end. Where windows do not overlap, spans of one
// class that meet at an edge are joined.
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
	trusted := d.header.OpenEnds && d.header.Overlap+d.header.OverlapFrequency > 0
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
		m, starts, ends := d.meaningOf(g, trusted)
		switch {
		case m.place == bilou.Outside:
		case open && !starts && spans[n-1].Class == m.class:
			spans[n-1].End = max(spans[n-1].End, end)
		default:
			spans = append(spans, Span{Start: start, End: end, Class: m.class})
		}
		within, word = m.place != bilou.Outside, g.word
		open = within && !ends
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
		firstLabelled, lastLabelled := len(w.Labels), -1
		for at, label := range w.Labels {
			if label != Masked {
				firstLabelled, lastLabelled = min(firstLabelled, at), at
			}
		}
		for t, n := 0, len(w.Labels)-w.before-w.after; t < n; t++ {
			at, token := w.before+t, w.first-base+t
			v := vote{labels[at], min(t, n-1-t)}
			if v.label != Masked && (v.label < 0 || v.label >= int64(len(d.labels.names))) {
				return nil, 0, invalid("%v has %d labels, but %d was predicted", d, len(d.labels.names), v.label)
			}
			if token == len(guesses) {
				none := vote{margin: -1}
				guesses = append(guesses, guess{none, none, none, w.Offsets[at], w.WordIDs[at], w.Labels[at] == Masked})
			}
			g := &guesses[token]
			if v.margin > g.best.margin {
				g.best = v
			}
			if at > firstLabelled && v.margin > g.start.margin {
				g.start = v
			}
			if at < lastLabelled && v.margin > g.end.margin {
				g.end = v
			}
		}
	}
	return guesses, document, nil
}

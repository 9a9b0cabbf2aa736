package text

import (
	"slices"

	"github.com/ladle/ladle/internal/format/bilou"
)

// A claim is the tokens that a span has got, from first up to end.
type claim struct {
	class      string
	first, end int
}

// Owners of tokens, besides claims.
const (
	nobody = -1
	hidden = -2 // in an ignored span that is masked
)

// claimTokens gives each token to the first of the sorted spans that overlaps it, leaving out spaces at
// a span's ends. It counts what becomes of the spans.
func (w *worker) claimTokens(c *Counts) {
	w.owners, w.claims = slices.Grow(w.owners[:0], len(w.tokens))[:len(w.tokens)], w.claims[:0]
	for i := range w.owners {
		w.owners[i] = nobody
	}
	var first int
	var taken [2]int // by the spans that count, and by the hidden ones
	for _, s := range w.spans {
		ignored := w.ignored[s.Class]
		c.Spans++
		if ignored {
			c.Ignored++
			if !w.settings.MaskIgnored {
				continue
			}
		}
		start, end := w.ruler.trim(s.Start, s.End)
		for first < len(w.tokens) && int(w.tokens[first].End) <= start {
			first++
		}
		if ignored {
			for taken[1] = max(taken[1], first); start < end && w.startsBefore(taken[1], end); taken[1]++ {
				if w.owners[taken[1]] == nobody {
					w.owners[taken[1]] = hidden
				}
			}
			continue
		}
		one := claim{class: s.Class, first: max(first, taken[0])}
		for w.startsBefore(one.first, end) && w.isBlank(one.first) {
			one.first++
		}
		for one.end = one.first; start < end && w.startsBefore(one.end, end); one.end++ {
			w.owners[one.end] = int32(len(w.claims))
		}
		if one.end == one.first {
			c.Dropped++
			continue
		}
		if first < taken[0] {
			c.Cut++
		}
		if from, to := w.ruler.trim(int(w.tokens[one.first].Start), int(w.tokens[one.end-1].End)); from < start || to > end {
			c.Widened++
		}
		w.claims, taken[0] = append(w.claims, one), one.end
	}
}

func (w *worker) startsBefore(token, end int) bool {
	return token < len(w.tokens) && int(w.tokens[token].Start) < end
}

func (w *worker) isBlank(token int) bool {
	start, end := w.ruler.trim(int(w.tokens[token].Start), int(w.tokens[token].End))
	return start == end
}

// skipPieces marks the tokens that FirstPiece leaves out. A blank one is never a word's first.
func (w *worker) skipPieces() {
	w.skipped = slices.Grow(w.skipped[:0], len(w.tokens))[:len(w.tokens)]
	clear(w.skipped)
	if !w.settings.FirstPiece {
		return
	}
	labelled := -1
	for i, t := range w.tokens {
		w.skipped[i] = labelled >= 0 && t.Word == w.tokens[labelled].Word && w.owners[i] == w.owners[labelled] || w.isBlank(i)
		if !w.skipped[i] {
			labelled = i
		}
	}
}

// goesOn reports whether the labelled token after i, or with a step of -1 before it, is in the same span, although
// overlapping windows never show the two together. That takes a word of more pieces than the windows share.
func (w *worker) goesOn(i, step int) bool {
	if !w.header.OpenEnds || w.cuts.step == w.cuts.content {
		return false
	}
	other := i + step
	for other >= 0 && other < len(w.tokens) && w.skipped[other] {
		other += step
	}
	return other >= 0 && other < len(w.tokens) && w.owners[other] == w.owners[i] && !w.cuts.together(min(i, other), max(i, other))
}

// label sets w.codes for the tokens from first up to end. Each span starts and ends within them, unless no window would
// then show that it goes on.
func (w *worker) label(first, end int) {
	w.codes = w.codes[:0]
	open, at := int32(nobody), 0 // the claim of the last labelled token, and its place in codes
	finish := func() {
		if open >= 0 && w.settings.BILOU {
			w.codes[at] = codeOf(w.numbers[open], bilou.Only-bilou.Place(w.codes[at]-codeOf(w.numbers[open], bilou.Begins)))
		}
	}
	isFirst := true
	for i := first; i < end; i++ {
		owner, c := w.owners[i], codeO
		if w.skipped[i] {
			w.codes = append(w.codes, codeMasked)
			continue
		}
		switch {
		case owner >= 0 && (owner == open || isFirst && w.goesOn(i, -1)):
			c = codeOf(w.numbers[owner], bilou.Inside)
		case owner >= 0:
			c = codeOf(w.numbers[owner], bilou.Begins)
		case owner == hidden:
			c = codeMasked
		}
		if owner != open {
			finish()
		}
		open, at, w.codes = owner, len(w.codes), append(w.codes, c)
		isFirst = false
	}
	if open >= 0 && !w.goesOn(first+at, 1) {
		finish()
	}
}

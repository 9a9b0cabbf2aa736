package tokenizer

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// An edit is a character of new text. It takes the place of so many old ones, and stands for the
// first of them; with none, it stands for the old one before.
type edit struct {
	r     rune
	takes int32
	order uint8 // its combining class
}

// An aligner follows edits through the old text.
type aligner struct {
	piece
	at int
}

// take returns what an edit stands for.
func (a *aligner) take(n int32) int32 {
	if n <= 0 || a.at == len(a.from) {
		return a.from[max(a.at-1, 0)]
	}
	from := a.from[a.at]
	for ; n > 0 && a.at < len(a.text); n-- {
		_, size := classAt(a.text, a.at)
		a.at += size
	}
	return from
}

func orderOf(r rune) uint8 {
	if classes[r]&combines == 0 {
		return 0
	}
	return norm.NFD.PropertiesString(string(r)).CCC()
}

// normalForm takes NFD or NFKD, and whether to compose afterwards.
func normalForm(form norm.Form, composes bool) normalizer {
	target := form
	if composes {
		target = map[norm.Form]norm.Form{norm.NFD: norm.NFC, norm.NFKD: norm.NFKC}[form]
	}
	return func(e *encoder, out *piece, p piece) bool {
		// A stretch without ASCII is normalized by itself, with the character before it.
		changed, done := false, 0
		for i := skipASCII(p.text, 0); i < len(p.text); i = skipASCII(p.text, i) {
			start := max(i-1, 0)
			for i < len(p.text) && p.text[i] >= utf8.RuneSelf {
				i++
			}
			if target.QuickSpan(p.text[start:i]) == i-start {
				continue
			}
			e.edits = decompose(e.edits[:0], form, p.text[start:i])
			if composes {
				e.edits = compose(e.edits)
			}
			out.addPiece(p.slice(done, start))
			old := aligner{piece: p.slice(start, i)}
			for _, one := range e.edits {
				out.addRune(one.r, old.take(one.takes))
			}
			changed, done = true, i
		}
		if changed {
			out.addPiece(p.slice(done, len(p.text)))
		}
		return changed
	}
}

func decompose(edits []edit, form norm.Form, text []byte) []edit {
	var buf [64]byte
	for len(text) > 0 {
		c, size := classAt(text, 0)
		parts, takes := text[:size], int32(1)
		text = text[size:]
		if c&decomposes != 0 {
			parts = form.Append(buf[:0], parts...)
		}
		for _, r := range string(parts) {
			edits, takes = append(edits, edit{r, takes, orderOf(r)}), 0
		}
	}
	for i := 0; i < len(edits); i++ {
		start := i
		for i < len(edits) && edits[i].order != 0 {
			i++
		}
		if i > start+1 {
			slices.SortStableFunc(edits[start:i], func(a, b edit) int { return cmp.Compare(a.order, b.order) })
		}
	}
	return edits
}

func compose(edits []edit) []edit {
	out, starter := edits[:0], -1
	for _, one := range edits {
		if last := len(out) - 1; starter >= 0 && (starter == last || out[last].order < one.order) {
			if r, ok := composed(out[starter].r, one.r); ok {
				out[starter].r, out[starter].takes = r, out[starter].takes+one.takes
				continue
			}
		}
		out = append(out, one)
		if one.order == 0 {
			starter = len(out) - 1
		}
	}
	return out
}

func composed(a, b rune) (rune, bool) {
	var pair, buf [16]byte
	second := utf8.AppendRune(buf[:0], b)
	if norm.NFC.Properties(second).BoundaryBefore() {
		return 0, false
	}
	whole := norm.NFC.Append(buf[:0], append(utf8.AppendRune(pair[:0], a), second...)...)
	r, size := utf8.DecodeRune(whole)
	return r, size == len(whole) && classes[r]&decomposes != 0
}

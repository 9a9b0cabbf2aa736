package tokenizer

import (
	"bytes"
	"slices"
	"unicode/utf8"
)

// A normalizer appends what it makes of p to out, or reports that it would change nothing.
type normalizer func(e *encoder, out *piece, p piece) (changed bool)

// rewrite returns a normalizer that has fn write each character with one of some classes.
func rewrite(mask class, fn func(out *piece, r rune, from int32)) normalizer {
	return func(_ *encoder, out *piece, p piece) bool {
		i := skip(p.text, 0, mask, 0)
		if i == len(p.text) {
			return false
		}
		for out.addPiece(p.slice(0, i)); i < len(p.text); {
			r, size := utf8.DecodeRune(p.text[i:])
			fn(out, r, p.from[i])
			next := skip(p.text, i+size, mask, 0)
			out.addPiece(p.slice(i+size, next))
			i = next
		}
		return true
	}
}

func remove(mask class) normalizer { return rewrite(mask, func(*piece, rune, int32) {}) }

// cleanText removes control characters. It makes spaces plain only if something may tell them apart.
func cleanText(plainSpaces bool) []normalizer {
	all := []normalizer{remove(control)}
	if plainSpaces {
		all = append(all, rewrite(space, func(out *piece, _ rune, from int32) { out.addText(" ", from) }))
	}
	return all
}

var padChinese = rewrite(chinese, func(out *piece, r rune, from int32) {
	out.text = append(utf8.AppendRune(append(out.text, ' '), r), ' ')
	out.align(from)
})

var lowercase = rewrite(upper, func(out *piece, r rune, from int32) {
	if r < utf8.RuneSelf {
		out.text, out.from = append(out.text, byte(r)+'a'-'A'), append(out.from, from)
	} else {
		out.addText(lowerCase[r], from)
	}
})

func strip(left, right bool) normalizer {
	return func(_ *encoder, out *piece, p piece) bool {
		start, end := 0, len(p.text)
		if left {
			start = skip(p.text, 0, space, space)
		}
		if right {
			end = skipBack(p.text, start, end, space)
		}
		out.addPiece(p.slice(start, end))
		return true
	}
}

func prepend(prefix string) normalizer {
	return func(_ *encoder, out *piece, p piece) bool {
		if len(p.text) > 0 {
			out.addText(prefix, p.from[0])
			out.addPiece(p)
		}
		return true
	}
}

// replace gives the new text the place of the last character that it replaces, or else of the one before.
func replace(find finder, content string) normalizer {
	return func(e *encoder, out *piece, p piece) bool {
		if len(p.text) == 0 {
			return false
		}
		e.replaced = find(e, e.replaced[:0], p.text)
		if len(e.replaced) == 0 {
			return false
		}
		done := 0
		for _, m := range e.replaced {
			if len(out.text) > e.limit {
				e.err = errGrowth
				break
			}
			out.addPiece(p.slice(done, int(m.start)))
			out.addText(content, p.from[max(m.end-1, 0)])
			done = int(m.end)
		}
		out.addPiece(p.slice(done, len(p.text)))
		return true
	}
}

// spaceMark is how SentencePiece writes a space.
const spaceMark = "▁"

// replaceSpaces writes each space as mark.
func replaceSpaces(mark string) normalizer {
	if mark == spaceMark {
		return markSpaces
	}
	return replace(literal(" "), mark)
}

// markSpaces is replace for a space and spaceMark, whose matches are too many to list.
func markSpaces(_ *encoder, out *piece, p piece) bool {
	spaces := bytes.Count(p.text, []byte(" "))
	if spaces == 0 {
		return false
	}
	// Every byte is written as three, and the next overwrites what was too much. So nothing branches.
	n := len(out.text)
	size := n + len(p.text) + 2*spaces
	text, from := slices.Grow(out.text, size+2-n)[:size+2], slices.Grow(out.from, size+2-n)[:size+2]
	for i, point := range p.from[:len(p.text)] {
		b, step := p.text[i], 1
		if b == ' ' {
			b, step = spaceMark[0], 3
		}
		t, f := text[n:n+3:n+3], from[n:n+3:n+3]
		t[0], t[1], t[2] = b, spaceMark[1], spaceMark[2]
		f[0], f[1], f[2] = point, point, point
		n += step
	}
	out.text, out.from = text[:size], from[:size]
	return true
}

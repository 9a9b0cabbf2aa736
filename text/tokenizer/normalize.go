package tokenizer

import (
	"bytes"
	"regexp"
	"unicode/utf8"
)

// A normalizer writes what it makes of p to out, or reports that it would change nothing.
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

// A finder returns where the first match in a text starts and ends, or nil. No match is empty.
type finder func(text []byte) []int

func literal(s string) finder {
	want := []byte(s)
	return func(text []byte) []int {
		if i := bytes.Index(text, want); i >= 0 {
			return []int{i, i + len(want)}
		}
		return nil
	}
}

// simplePattern accepts what means the same to Go as to Oniguruma, and can match no empty text:
// alternatives that are each one character or class, perhaps repeated.
var simplePattern = func() *regexp.Regexp {
	const one = `(?:[^\\\[\](){}|.*+?^$]|\\[snrt]|\[(?:[^\\\[\]^&]|\\[nrt])+\])(?:\+|\{[1-9],\})?`
	return regexp.MustCompile(`^` + one + `(?:\|` + one + `)*$`)
}()

// replace gives the new text the place of the last character that it replaces.
func replace(find finder, content string) normalizer {
	return func(e *encoder, out *piece, p piece) (changed bool) {
		for match := find(p.text); match != nil && len(out.text) <= e.limit; match = find(p.text) {
			out.addPiece(p.slice(0, match[0]))
			out.addText(content, p.from[match[1]-1])
			p, changed = p.slice(match[1], len(p.text)), true
		}
		if changed {
			out.addPiece(p)
		}
		return changed
	}
}

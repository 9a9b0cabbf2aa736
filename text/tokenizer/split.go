package tokenizer

import (
	"bytes"
	"unicode/utf8"
)

// A splitter passes the parts of a piece to e.split for the next stage.
type splitter func(e *encoder, stage int, p piece)

// byClass makes a part of each run of characters that agree in mask. Those with a class of dropped
// are left out, and those with one of alone are a part each.
func byClass(mask, dropped, alone class) splitter {
	return func(e *encoder, stage int, p piece) {
		for i := 0; i < len(p.text); {
			c, size := classAt(p.text, i)
			start := i
			i += size
			if c&dropped != 0 {
				continue
			}
			if c&alone == 0 {
				i = skip(p.text, i, mask, c&mask)
			}
			e.split(stage+1, p.slice(start, i))
		}
	}
}

// metaspace writes each space as mark, and may start a part there. scheme says before which pieces
// it puts one more.
func metaspace(mark, scheme string, splits bool) splitter {
	marker := []byte(mark)
	return func(e *encoder, stage int, p piece) {
		out := &e.scratch[stage]
		out.clear()
		if p.text[0] != ' ' && !bytes.HasPrefix(p.text, marker) && (scheme == "always" || scheme == "first" && p.from[0] == 0) {
			out.addText(mark, p.from[0])
		}
		done := 0
		for i, b := range p.text {
			if b != ' ' && (b != marker[0] || !bytes.HasPrefix(p.text[i:], marker)) {
				continue
			}
			if out.addPiece(p.slice(done, i)); splits && len(out.text) > 0 {
				e.split(stage+1, *out)
				out.clear()
			}
			done = i
			if b == ' ' {
				out.addText(mark, p.from[i])
				done++
			}
		}
		out.addPiece(p.slice(done, len(p.text)))
		e.split(stage+1, *out)
	}
}

// byteLevel splits as GPT-2 does. The bytes stay as they are, and the model looks each up.
func byteLevel(addSpace, splits bool) splitter {
	return func(e *encoder, stage int, p piece) {
		if out := &e.scratch[stage]; addSpace && p.text[0] != ' ' {
			out.clear()
			out.addText(" ", p.from[0])
			out.addPiece(p)
			p = *out
		}
		if !splits {
			e.emitWord(p)
			return
		}
		for i := 0; i < len(p.text); {
			end := gptWordEnd(p.text, i)
			e.emitWord(p.slice(i, end))
			i = end
		}
	}
}

// gptWordEnd finds a contraction; or letters, numbers or other signs, after at most one space; or else
// spaces, but for the last if more follows.
func gptWordEnd(text []byte, start int) int {
	i := start
	if text[i] == '\'' {
		for _, ending := range [...]string{"s", "t", "m", "d", "re", "ve", "ll"} {
			if end := i + 1 + len(ending); end <= len(text) && string(text[i+1:end]) == ending {
				return end
			}
		}
	} else if text[i] == ' ' && i+1 < len(text) {
		i++
	}
	const kinds = space | letter | number
	c, size := classAt(text, i)
	end := skip(text, i+size, kinds, c&kinds)
	if c&space != 0 && end < len(text) {
		_, size = utf8.DecodeLastRune(text[:end])
		if end-size > start {
			end -= size
		}
	}
	return end
}

// byteRunes has the character that spells each byte in a byte-level vocabulary.
var byteRunes = func() (runes [256]rune) {
	spare := rune(256)
	for b := range rune(256) {
		runes[b] = b
		if b <= ' ' || b > '~' && b <= 0xa0 || b == 0xad {
			runes[b], spare = spare, spare+1
		}
	}
	return runes
}()

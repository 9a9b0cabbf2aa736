package tokenizer

import "slices"

// A byte-level vocabulary spells each byte as a printable character. Here the bytes stay as they
// are, and the model looks each up. They are spelled only for the splitters that follow ByteLevel.

// byteRunes has the character that spells each byte, and runeBytes is its inverse.
var byteRunes, runeBytes = func() (runes [256]rune, inverse [512]byte) {
	spare := rune(256)
	for b := range rune(256) {
		runes[b] = b
		if b <= ' ' || b > '~' && b <= 0xa0 || b == 0xad {
			runes[b], spare = spare, spare+1
		}
		inverse[runes[b]] = byte(b)
	}
	return runes, inverse
}()

// addSpace puts a space before a piece that starts with none.
func addSpace(e *encoder, stage int, p piece) {
	if p.text[0] != ' ' {
		out := &e.scratch[stage]
		out.clear()
		out.addText(" ", p.from[0])
		out.addPiece(p)
		p = *out
	}
	e.split(stage+1, p)
}

// spellBytes spells a piece for the later splitters. If those split only at digits, as Falcon's do,
// a piece without any goes straight to the model. The spelling counts: that of "м" is "Ð¼".
func spellBytes(onlyDigits bool) splitter {
	var matters [256]bool
	for b, r := range byteRunes {
		matters[b] = !onlyDigits || classes[r]&numeric != 0
	}
	return func(e *encoder, stage int, p piece) {
		if !slices.ContainsFunc(p.text, func(b byte) bool { return matters[b] }) {
			e.emitWord(p)
			return
		}
		out := &e.scratch[stage]
		out.clear()
		for i, b := range p.text {
			out.addRune(byteRunes[b], p.from[i])
		}
		e.split(stage+1, *out)
	}
}

// unspellBytes undoes spellBytes after the last splitter.
func unspellBytes(e *encoder, stage int, p piece) {
	out := &e.scratch[stage]
	out.clear()
	for i, r := range string(p.text) {
		out.text = append(out.text, runeBytes[r])
		out.from = append(out.from, p.from[i])
	}
	e.emitWord(*out)
}

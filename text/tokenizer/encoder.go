package tokenizer

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// A piece is some text, and for each of its bytes the code point of the original that it stands for.
type piece struct {
	text []byte
	from []int32
}

func (p piece) slice(start, end int) piece { return piece{p.text[start:end], p.from[start:end]} }

func (p *piece) clear() { p.text, p.from = p.text[:0], p.from[:0] }

func (p *piece) addPiece(other piece) {
	p.text, p.from = append(p.text, other.text...), append(p.from, other.from...)
}

func (p *piece) addText(text string, from int32) {
	p.text = append(p.text, text...)
	p.align(from)
}

func (p *piece) addRune(r rune, from int32) {
	p.text = utf8.AppendRune(p.text, r)
	p.align(from)
}

func (p *piece) align(from int32) {
	for len(p.from) < len(p.text) {
		p.from = append(p.from, from)
	}
}

// A part is a token of a word, which lies from start up to end among its bytes.
type part struct{ id, start, end int32 }

// A model cuts words into tokens.
type model interface {
	// cut appends a word's parts to e.parts.
	cut(e *encoder, word []byte)
}

// An encoder is the memory of one call at a time.
type encoder struct {
	*Tokenizer
	out   []Token
	first int // of out
	word  int32
	err   error

	original piece
	limit    int      // on the bytes of a normalized piece
	buffers  [2]piece // which normalizers write in turn
	scratch  []piece  // for each splitter
	edits    []edit

	parts   []part
	symbols []symbol
	queue   []uint64
	paths   []path
	cache   *[cacheLen]cached
}

func newEncoder(t *Tokenizer) *encoder {
	return &encoder{Tokenizer: t, scratch: make([]piece, len(t.splitters)), cache: new([cacheLen]cached)}
}

var errGrowth = errors.New("the tokenizer's normalizer makes the text too long")

func (e *encoder) encode(dst []Token, text string) ([]Token, error) {
	e.out, e.first, e.word, e.err = dst, len(dst), 0, nil
	e.setOriginal(text)
	e.raw.split(e, e.original, func(p piece) {
		p = e.normalize(p)
		if e.err == nil {
			e.cooked.split(e, p, func(p piece) { e.split(0, p) })
		}
	})
	dst, e.out = e.out, nil
	return dst, e.err
}

func (e *encoder) setOriginal(text string) {
	p := &e.original
	p.text, p.from = append(p.text[:0], text...), slices.Grow(p.from[:0], len(text))[:len(text)]
	point, from := int32(-1), p.from[:len(p.text)]
	for i, b := range p.text {
		if utf8.RuneStart(b) {
			point++
		}
		from[i] = point
	}
	e.limit = min(maxGrowth*len(text)+4096, 4*MaxTextBytes)
}

func (e *encoder) normalize(p piece) piece {
	for _, n := range e.normalizers {
		out := &e.buffers[0]
		out.clear()
		if !n(e, out, p) {
			continue
		}
		p = *out
		if len(p.text) > e.limit {
			e.err = errGrowth
			break
		}
		e.buffers[0], e.buffers[1] = e.buffers[1], e.buffers[0]
	}
	return p
}

// split passes a piece that is not empty to a splitter, or after the last to the model.
func (e *encoder) split(stage int, p piece) {
	if stage < len(e.splitters) {
		e.splitters[stage](e, stage, p)
	} else {
		e.emitWord(p)
	}
}

// Most words are short, and have come before. A cached is the parts of one, in a cache line.
type cached struct {
	key   [3]uint64 // the word, and its length in the last byte
	ids   [7]int32
	ends  [7]uint8
	count uint8
}

const cacheLen = 1 << 15

func (e *encoder) emitWord(p piece) {
	var entry *cached
	var key [3]uint64
	if n := len(p.text); n < 24 {
		var buf [24]byte
		copy(buf[:], p.text)
		le := binary.LittleEndian
		key = [3]uint64{le.Uint64(buf[:]), le.Uint64(buf[8:]), le.Uint64(buf[16:]) | uint64(n)<<56}
		high, low := bits.Mul64(key[0]^0x9e3779b97f4a7c15, key[1]^key[2]^0xd6e8feb86659fd93)
		entry = &e.cache[(high^low)%cacheLen]
		if entry.key == key {
			start := uint8(0)
			for i, end := range entry.ends[:entry.count] {
				e.emit(entry.ids[i], p.from[start], p.from[end-1]+1)
				start = end
			}
			e.word++
			return
		}
	}
	e.parts = e.parts[:0]
	e.model.cut(e, p.text)
	plain := entry != nil && len(e.parts) <= len(entry.ids) && e.err == nil
	for i, one := range e.parts {
		e.emit(one.id, p.from[one.start], p.from[one.end-1]+1)
		plain = plain && (i == 0 && one.start == 0 || i > 0 && one.start == e.parts[i-1].end)
	}
	e.word++
	if plain {
		entry.key, entry.count = key, uint8(len(e.parts))
		for i, one := range e.parts {
			entry.ids[i], entry.ends[i] = one.id, uint8(one.end)
		}
	}
}

func (e *encoder) emit(id, start, end int32) {
	if e.blanks != nil {
		if b := e.blanks[id]; b != [2]uint16{} {
			start, end = e.trim(start, end, int32(b[0]), int32(b[1]))
		}
	}
	e.out = append(e.out, Token{id, start, end, e.word})
}

// A trim takes a token's spaces out of its offsets, but perhaps not the one that was put before the text.
type trim struct{ keepsPrefix bool }

func (e *encoder) trim(start, end, leading, trailing int32) (int32, int32) {
	for _, t := range e.trims {
		if !t.keepsPrefix || leading != 1 || len(e.out) > e.first && start > 0 {
			start = min(start+leading, end)
		}
		if end >= trailing {
			end = max(end-trailing, start)
		}
	}
	return start, end
}

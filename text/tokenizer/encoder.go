package tokenizer

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"slices"
	"time"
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
	limit    int       // on the bytes of a normalized piece
	buffers  [2]piece  // which normalizers write in turn
	scratch  []piece   // for each splitter
	matches  [][]match // for each splitter
	replaced []match
	edits    []edit

	runes   []rune        // the text that a regular expression is given
	allowed time.Duration // how much longer regular expressions may take on this text

	parts   []part
	symbols []symbol
	queue   []uint64
	paths   []path
	cache   *[cacheLen]cached
	padded  [keyBytes]byte
}

func newEncoder(t *Tokenizer) *encoder {
	n := len(t.splitters)
	return &encoder{Tokenizer: t, scratch: make([]piece, n), matches: make([][]match, n), cache: new([cacheLen]cached)}
}

var errGrowth = errors.New("the tokenizer's normalizer makes the text too long")

func (e *encoder) encode(dst []Token, text string) ([]Token, error) {
	e.out, e.first, e.word, e.err = dst, len(dst), 0, nil
	e.setOriginal(text)
	e.allowSearches(len(text))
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

// allowSearches sets the time that regular expressions may take on so many bytes.
func (e *encoder) allowSearches(bytes int) {
	e.allowed = e.searchTime + e.searchTime*time.Duration(bytes)/(1<<20)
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

func (e *encoder) emitWord(p piece) {
	if e.seams == nil {
		e.emitTokens(p)
	} else {
		for i := 0; i < len(p.text); {
			end := e.seams.next(p.text, i)
			e.emitTokens(p.slice(i, end))
			i = end
		}
	}
	e.word++
}

// Most words are short, and have come before. A cached is the parts of one, in a cache line.
type cached struct {
	key   [3]uint64 // the word, and its length in the last byte
	ids   [7]int32
	ends  [7]uint8
	count uint8
}

const (
	cacheLen = 1 << 15
	keyBytes = 24
)

// keyMasks has, for each length of a word, the bits of a key that it fills.
var keyMasks = func() (masks [keyBytes][3]uint64) {
	for n := range masks {
		for i := range n {
			masks[n][i/8] |= 0xff << (i % 8 * 8)
		}
	}
	return masks
}()

// emitTokens emits the tokens of a word, or of a stretch between its seams.
func (e *encoder) emitTokens(p piece) {
	n := len(p.text)
	if n >= keyBytes {
		e.emitParts(p)
		return
	}
	// It is faster to read past the word's end, where its buffer allows, than to copy it.
	padded := p.text
	if cap(padded) < keyBytes {
		padded = append(e.padded[:0], padded...)
	}
	padded = padded[:keyBytes]
	le, mask := binary.LittleEndian, &keyMasks[n]
	k0, k1, k2 := le.Uint64(padded)&mask[0], le.Uint64(padded[8:])&mask[1], le.Uint64(padded[16:])&mask[2]|uint64(n)<<56
	high, low := bits.Mul64(k0^0x9e3779b97f4a7c15, k1^k2^0xd6e8feb86659fd93)
	entry := &e.cache[(high^low)%cacheLen]
	if entry.key[0] == k0 && entry.key[1] == k1 && entry.key[2] == k2 {
		start := uint8(0)
		for i, end := range entry.ends[:entry.count] {
			e.emit(entry.ids[i], p.from[start], p.from[end-1]+1)
			start = end
		}
		return
	}
	if gapless := e.emitParts(p); gapless && len(e.parts) <= len(entry.ids) && e.err == nil {
		entry.key, entry.count = [3]uint64{k0, k1, k2}, uint8(len(e.parts))
		for i, one := range e.parts {
			entry.ids[i], entry.ends[i] = one.id, uint8(one.end)
		}
	}
}

// emitParts has the model cut a word, and reports whether each part starts where the last ended.
func (e *encoder) emitParts(p piece) (gapless bool) {
	e.parts = e.parts[:0]
	e.model.cut(e, p.text)
	gapless = true
	end := int32(0)
	for _, one := range e.parts {
		e.emit(one.id, p.from[one.start], p.from[one.end-1]+1)
		gapless = gapless && one.start == end
		end = one.end
	}
	return gapless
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

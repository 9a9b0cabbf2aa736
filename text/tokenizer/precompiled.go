package tokenizer

import (
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"
)

// A charMap is SentencePiece's table of replacements: a double-array trie whose values point to
// texts, each ended by a zero byte.
type charMap struct {
	units []uint32
	texts string
	plain [utf8.RuneSelf]bool // the characters that it leaves alone
}

func newCharMap(data []byte) (*charMap, error) {
	m, le := new(charMap), binary.LittleEndian
	if len(data) < 8 || le.Uint32(data) < 4 || int64(le.Uint32(data)) > int64(len(data)-4) {
		return nil, errors.New("its table is cut short")
	}
	m.units = make([]uint32, le.Uint32(data)/4)
	for i := range m.units {
		m.units[i] = le.Uint32(data[4+4*i:])
	}
	m.texts = string(data[4+4*len(m.units):])
	if !utf8.ValidString(m.texts) {
		return nil, errors.New("its table is not UTF-8")
	}
	for b := range m.plain {
		_, found := m.lookUp([]byte{byte(b)})
		m.plain[b] = !found && b != '\r'
	}
	return m, nil
}

// lookUp returns the replacement of the shortest key that text starts with.
func (m *charMap) lookUp(text []byte) (string, bool) {
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & (1 << 9) >> 6) }
	node, n := offset(m.units[0]), uint32(len(m.units))
	for _, b := range text {
		node ^= uint32(b)
		if b == 0 || node >= n || m.units[node]&(1<<31|0xff) != uint32(b) {
			break
		}
		unit := m.units[node]
		node ^= offset(unit)
		if unit&(1<<8) == 0 || node >= n {
			continue
		}
		rest := m.texts[min(int(m.units[node]&^(1<<31)), len(m.texts)):]
		rest, _, _ = strings.Cut(rest[:min(len(rest), maxTokenBytes)], "\x00")
		return rest, utf8.ValidString(rest)
	}
	return "", false
}

// normalize replaces a short grapheme whole, and a long one character by character.
func (m *charMap) normalize(e *encoder, out *piece, p piece) bool {
	w := mapWriter{out: out, old: aligner{piece: p}}
	for i := 0; i < len(p.text) && len(out.text) <= e.limit; {
		start := i
		for i < len(p.text) && p.text[i] < utf8.RuneSelf && m.plain[p.text[i]] && (i+1 == len(p.text) || p.text[i+1] < utf8.RuneSelf) {
			i++
		}
		if i > start && w.old.at == start {
			out.addPiece(p.slice(start, i))
			w.old.at, w.inserted = i, false
			continue
		}
		if i > start {
			w.write(string(p.text[start:i]), i-start)
			continue
		}
		grapheme, _, _, _ := uniseg.FirstGraphemeCluster(p.text[i:], -1)
		i += len(grapheme)
		if len(grapheme) < 6 {
			if text, found := m.lookUp(grapheme); found {
				w.write(text, utf8.RuneCount(grapheme))
				continue
			}
		}
		for len(grapheme) > 0 && len(out.text) <= e.limit {
			_, size := utf8.DecodeRune(grapheme)
			if text, found := m.lookUp(grapheme[:size]); found {
				w.write(text, 1)
			} else {
				w.write(string(grapheme[:size]), 1)
			}
			grapheme = grapheme[size:]
		}
	}
	return true
}

// A mapWriter aligns replacements as tokenizers does, which is not always with what they replace.
type mapWriter struct {
	out      *piece
	old      aligner
	inserted bool // the last character took the place of none
}

// write puts text in place of so many characters.
func (w *mapWriter) write(text string, replaced int) {
	for _, r := range text {
		w.out.addRune(r, w.old.take(int32(min(replaced, 1))))
		w.inserted, replaced = replaced == 0, max(replaced-1, 0)
	}
	// The last character takes those that are left over. Before the first, nothing does.
	if out := w.out; replaced > 0 && len(out.text) > 0 {
		if from := w.old.take(int32(replaced)); w.inserted {
			_, size := utf8.DecodeLastRune(out.text)
			out.from, w.inserted = out.from[:len(out.from)-size], false
			out.align(from)
		}
	}
}

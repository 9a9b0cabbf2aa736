package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A wordPiece takes the longest token that fits, again and again.
type wordPiece struct {
	tries    [2]*trie // of the tokens that start a word, and of those that go on with one
	unknown  int32
	maxChars int
}

func newWordPiece(m *modelFile) (model, error) {
	w, prefix := &wordPiece{unknown: -1, maxChars: orDefault(m.MaxChars, 100)}, orDefault(m.Prefix, "##")
	var later []entry
	for _, e := range m.vocabulary {
		if e.text == "" {
			continue
		}
		if e.text == orDefault(m.Unknown, "[UNK]") {
			w.unknown = e.id
		}
		if rest, ok := strings.CutPrefix(e.text, prefix); ok && rest != "" {
			later = append(later, entry{text: rest, id: e.id})
		}
	}
	if w.unknown < 0 {
		return nil, fmt.Errorf("the vocabulary lacks the unknown token %.40q", orDefault(m.Unknown, "[UNK]"))
	}
	w.tries = [2]*trie{newTrie(slices.Clone(m.vocabulary)), newTrie(later)}
	return w, nil
}

func (w *wordPiece) cut(e *encoder, word []byte) {
	fits := len(word) <= w.maxChars || utf8.RuneCount(word) <= w.maxChars
	for start := 0; fits && start < len(word); {
		id, size := w.tries[min(start, 1)].longest(word[start:])
		e.parts = append(e.parts, part{id, int32(start), int32(start + size)})
		fits, start = size > 0, start+size
	}
	if !fits {
		e.parts = append(e.parts[:0], part{w.unknown, 0, int32(len(word))})
	}
}

package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A wordPiece takes the longest token that fits, again and again. Root 1 of its trie has the tokens that go on with a word.
type wordPiece struct {
	trie     *trie
	unknown  int32
	maxChars int
}

func newWordPiece(m *modelFile) (model, error) {
	w, prefix := &wordPiece{trie: newTrie(), unknown: -1, maxChars: orDefault(m.MaxChars, 100)}, orDefault(m.Prefix, "##")
	for _, e := range m.vocabulary {
		if e.text == "" {
			continue
		}
		if w.trie.add(0, e.text, e.id); e.text == orDefault(m.Unknown, "[UNK]") {
			w.unknown = e.id
		}
		if rest, ok := strings.CutPrefix(e.text, prefix); ok && rest != "" {
			w.trie.add(1, rest, e.id)
		}
	}
	if w.unknown < 0 {
		return nil, fmt.Errorf("the vocabulary lacks the unknown token %.40q", orDefault(m.Unknown, "[UNK]"))
	}
	return w, nil
}

func (w *wordPiece) cut(e *encoder, word []byte) {
	fits := len(word) <= w.maxChars || utf8.RuneCount(word) <= w.maxChars
	for start := 0; fits && start < len(word); {
		id, size := w.trie.longest(int32(min(start, 1)), word[start:])
		e.parts = append(e.parts, part{id, int32(start), int32(start + size)})
		fits, start = size > 0, start+size
	}
	if !fits {
		e.parts = append(e.parts[:0], part{w.unknown, 0, int32(len(word))})
	}
}

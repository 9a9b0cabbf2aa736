package tokenizer

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
)

// A unigram takes the tokens whose scores have the highest sum.
type unigram struct {
	trie         *trie
	scores       []float64
	unknown      int32 // -1 if there is none
	unknownScore float64
	fallback     *byteTokens // may be nil
}

// A path is the best way to some byte of a word, by its last token.
type path struct {
	score    float64
	id, size int32
}

func newUnigram(m *modelFile, special map[string]bool) (model, error) {
	u := &unigram{unknown: orDefault(m.UnknownID, -1), unknownScore: math.Inf(1), fallback: m.byteTokens()}
	if m.UnknownID != nil && (u.unknown < 0 || int(u.unknown) >= len(m.vocabulary)) {
		return nil, fmt.Errorf("the vocabulary lacks the unknown token, %d", u.unknown)
	}
	keys := make([]entry, 0, len(m.vocabulary))
	for _, e := range m.vocabulary {
		// With the others, the text "</s>" would become that token after all.
		if !special[e.text] {
			keys = append(keys, e)
		}
		u.scores, u.unknownScore = append(u.scores, e.score), min(u.unknownScore, e.score-10)
	}
	u.trie = newTrie(keys)
	return u, nil
}

var errNoUnknown = errors.New("the text has a character that the vocabulary lacks, and the tokenizer has no unknown token")

func (u *unigram) cut(e *encoder, word []byte) {
	paths := slices.Grow(e.paths[:0], len(word)+1)[:len(word)+1]
	clear(paths)
	e.paths = paths
	offer := func(start, size int, id int32, score float64) {
		if p := &paths[start+size]; p.size == 0 || score+paths[start].score > p.score {
			*p = path{score + paths[start].score, id, int32(size)}
		}
	}
	for start := 0; start < len(word); {
		_, first := utf8.DecodeRune(word[start:])
		known, node, id := false, int32(0), int32(0)
		for i, b := range word[start:] {
			node, id = u.trie.step(node, b)
			if node == 0 {
				break
			}
			if id >= 0 {
				offer(start, i+1, id, u.scores[id])
				known = known || i+1 == first
			}
		}
		if !known {
			offer(start, first, u.unknown, u.unknownScore)
		}
		start += first
	}
	for end := int32(len(word)); end > 0; {
		id, start := paths[end].id, end-paths[end].size
		for id == u.unknown && start > 0 && paths[start].id == id {
			start -= paths[start].size
		}
		switch {
		case id < 0:
			e.err = errNoUnknown
		case id == u.unknown && u.fallback.spells(word[start:end]):
			for _, b := range slices.Backward(word[start:end]) {
				e.parts = append(e.parts, part{u.fallback[b], start, end})
			}
		default:
			e.parts = append(e.parts, part{id, start, end})
		}
		end = start
	}
	slices.Reverse(e.parts)
}

// byteTokens has a token for each byte, or -1.
type byteTokens [256]int32

func (t *byteTokens) spells(text []byte) bool {
	return t != nil && !slices.ContainsFunc(text, func(b byte) bool { return t[b] < 0 })
}

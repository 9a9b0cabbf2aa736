package tokenizer

import (
	"math"
	"strings"
	"unicode/utf8"
)

type addedToken struct {
	ID         int32  `json:"id"`
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	LStrip     bool   `json:"lstrip"`
	RStrip     bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`
}

// addedTokens are found in a text before it is split into words.
type addedTokens struct {
	tokens []addedToken
	trie   *trie // of their places
	starts [256]bool
}

// newAddedTokens returns nil if all are special, since those stay text.
func newAddedTokens(tokens []addedToken) *addedTokens {
	a, needed := &addedTokens{tokens: tokens}, false
	var keys []entry
	for i, t := range tokens {
		if t.Content != "" {
			keys = append(keys, entry{text: t.Content, id: int32(i)})
			a.starts[t.Content[0]], needed = true, needed || !t.Special
		}
	}
	if !needed {
		return nil
	}
	a.trie = newTrie(keys)
	return a
}

// split emits the tokens that it finds, and passes the pieces between them to rest.
func (a *addedTokens) split(e *encoder, p piece, rest func(piece)) {
	done, blankTo := 0, 0
	for i := 0; a != nil && i < len(p.text); i++ {
		if !a.starts[p.text[i]] {
			continue
		}
		found, size := a.trie.longest(p.text[i:])
		if size == 0 {
			continue
		}
		t, start, end := &a.tokens[found], i, i+size
		i = end - 1
		if t.Special || t.SingleWord && inWord(p.text, start, end) {
			continue
		}
		if t.LStrip {
			start = max(skipBack(p.text, done, start, space), done)
		}
		if t.RStrip {
			blankTo = skip(p.text, max(end, blankTo), space, space)
			end = blankTo
		}
		if done < start {
			rest(p.slice(done, start))
		}
		done = end
		if start < end {
			e.emitAdded(t.ID, p.slice(start, end))
		}
	}
	if done < len(p.text) {
		rest(p.slice(done, len(p.text)))
	}
}

func inWord(text []byte, start, end int) bool {
	before, n := utf8.DecodeLastRune(text[:start])
	after, m := utf8.DecodeRune(text[end:])
	return n > 0 && classes[before]&wordy != 0 || m > 0 && classes[after]&wordy != 0
}

func (e *encoder) emitAdded(id int32, p piece) {
	start, end := p.from[0], p.from[len(p.from)-1]+1
	if e.trims != nil {
		blanks := blanksOf(string(p.text))
		start, end = e.trim(start, end, int32(blanks[0]), int32(blanks[1]))
	}
	e.out = append(e.out, Token{id, start, end, e.word})
	e.word++
}

// blanksOf counts the spaces that a token starts and ends with.
func blanksOf(token string) [2]uint16 {
	blank := func(r rune) bool { return r == byteRunes[' '] || classes[r]&space != 0 }
	count := func(rest string) uint16 {
		return uint16(min(utf8.RuneCountInString(token)-utf8.RuneCountInString(rest), math.MaxUint16))
	}
	return [2]uint16{count(strings.TrimLeftFunc(token, blank)), count(strings.TrimRightFunc(token, blank))}
}

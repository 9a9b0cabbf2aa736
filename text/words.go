package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/format/bilou"
	"github.com/ladle/ladle/text/tokenizer"
)

// findWords appends where each word lies in a text, in code points, if the text has just those and spaces.
func findWords(places [][2]int, text string, words []string) (_ [][2]int, found bool) {
	point := 0
	for _, word := range words {
		word = strings.TrimSpace(word)
		rest := strings.TrimLeftFunc(text, unicode.IsSpace)
		start := point + utf8.RuneCountInString(text[:len(text)-len(rest)])
		if word == "" {
			places = append(places, [2]int{point, point})
			text, point = rest, start
			continue
		}
		if text, found = strings.CutPrefix(rest, word); !found {
			return places, false
		}
		point = start + utf8.RuneCountInString(word)
		places = append(places, [2]int{start, point})
	}
	return places, strings.TrimSpace(text) == ""
}

// spansOfTags is lenient, as the CoNLL evaluation is: an I- or L- that has nothing to go on with starts a span.
func (j *job) spansOfTags(spans []Span, words [][2]int, tags []string) ([]Span, error) {
	var forms bilou.Form
	previous := bilou.Outside
	for i, tag := range tags {
		p, class, form, err := bilou.Parse(tag)
		if err != nil {
			return nil, fmt.Errorf("word %d: %w", i+1, err)
		}
		if j.classes.bare[tag] {
			p, class, form = bilou.Bare, tag, bilou.ClassOnly
		}
		open := previous == bilou.Begins || previous == bilou.Inside || previous == bilou.Bare
		continues := open && p != bilou.Begins && p != bilou.Only
		switch last := len(spans) - 1; {
		case p == bilou.Outside:
		case continues && spans[last].Class == class:
			spans[last].End = words[i][1]
			forms |= form
		case continues && form&bilou.Letter != 0 && previous != bilou.Bare: // as in B-PER I I
			spans[last].End = words[i][1]
		default:
			spans = append(spans, Span{Start: words[i][0], End: words[i][1], Class: class})
			forms |= form
		}
		previous = p
	}
	j.tagForms.Or(uint32(forms))
	return spans, nil
}

// checkTagForms refuses tags that were read as places, if the whole input shows that they may be classes.
func (j *job) checkTagForms() error {
	if j.classes.fixed || !bilou.Form(j.tagForms.Load()).Ambiguous() {
		return nil
	}
	return invalid("tags such as S or PER-B may mark a place in a span or be the names of classes; " +
		"pass ‹labels› with the classes as they are written, or give every tag a prefix such as B-")
}

// numberByWords gives each token the word in which it starts, or else the next.
func numberByWords(tokens []tokenizer.Token, words [][2]int) {
	word := 0
	for i := range tokens {
		for word+1 < len(words) && words[word][1] <= int(tokens[i].Start) {
			word++
		}
		tokens[i].Word = int32(word)
	}
}

// numberByGaps starts a word after each gap between tokens, and at each token that starts with a space.
func numberByGaps(tokens []tokenizer.Token, r *ruler) {
	for i := 1; i < len(tokens); i++ {
		t, before := &tokens[i], tokens[i-1]
		t.Word = before.Word
		if t.Start > before.End || t.Start < t.End && r.isSpace(int(t.Start)) {
			t.Word++
		}
	}
}

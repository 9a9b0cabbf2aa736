package textfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
)

// Parse fills in a record from its Raw. It is safe for concurrent use.
func (r *Reader) Parse(record *text.Record) error {
	p := parser{Reader: r}
	var f fields
	switch raw := value(record.Raw); {
	case raw.itemKind() == '{':
		p.readFlatTask(record, raw)
		return p.err
	case raw.kind() == '[': // spaCy's text and annotations
		for i, item := range p.items(raw, "") {
			switch {
			case i == 0:
				f.set(key{role: roleText}, item)
			case item.kind() == '{':
				p.gather(&f, item, p.record, "")
			default:
				f.set(key{role: roleSpans}, item)
			}
		}
	default:
		p.gather(&f, raw, p.record, "")
	}
	if answer := string(f[roleAnswer].value); answer == `"reject"` || answer == `"ignore"` {
		p.fail("%w", text.ErrRejected)
	}
	if f[roleData].kind() == '{' {
		p.openData(&f)
	} else if f[rolePredictions].value != nil && f[roleSpans].name == "annotations" && f[roleSpans].isEmpty() {
		p.choose(nil)
	}
	if f[roleSettings].kind() == '"' && len(f[roleSettings].value) > len(`""`) {
		r.hasSettings.Store(true)
	}
	p.readText(record, &f)
	p.readLabels(record, &f)
	if p.opts.Tokens && f[roleIDs].value != nil {
		record.Tokens = p.tokens(&f)
	}
	return p.err
}

func (p *parser) readText(r *text.Record, f *fields) {
	v := f[roleText].value
	if v == nil && p.opts.Text == "" && f[roleData].kind() != '{' {
		v = f[roleData].value
	}
	words := f[roleWords].value
	switch {
	case v == nil && (words == nil || !words.isEmpty() && words.itemKind() != '"'):
		wanted := "text"
		if name := cmp.Or(p.opts.Text, p.opts.Words); name != "" {
			wanted = table.Quote(name)
		}
		p.fail("the record has no %s; ‹text_field› or ‹words_field› names it", wanted)
	case !v.isEmpty() && v.kind() != '"':
		p.fail("the text is %.40s, not text in quotes", v)
	}
	r.Text = p.word(v, "the text")
	r.ID = p.word(f[roleID].value, "the id")
}

// readLabels reads the spans, or else the words and their tags.
func (p *parser) readLabels(r *text.Record, f *fields) {
	hasWords := f[roleWords].itemKind() == '"'
	// These fields may hold spans, tags or the class of the whole text.
	for _, role := range []role{roleLabels, roleTags} {
		if v := f[role].value; holdsSpans(v) && (role == roleLabels || !hasWords) {
			f.set(key{role: roleSpans, rank: math.MaxInt}, v)
		} else if v.itemKind() != 0 && hasWords && f[roleIDs].isEmpty() {
			f.set(key{role: roleTags, rank: math.MaxInt}, v)
		}
	}
	hasTags := hasWords && !f[roleTags].isEmpty()
	switch {
	case !f[roleSpans].isEmpty() && (r.Text != "" || !hasTags):
		r.Spans = p.spans(f[roleSpans].value)
		if hasWords && r.Text == "" && len(r.Spans) > 0 {
			p.fail("the record has spans and words, but no text; spans count characters, so give words their tags")
		}
	case hasTags, hasWords && r.Text == "":
		r.Words = p.words(f[roleWords].value)
		if tags := f[roleTags].value; tags != nil && tags.kind() != 'n' {
			r.Tags = p.tags(tags)
		}
	}
	// Beside a text and its spans, "tokens" are often the pieces of some model, so only "words" count there.
	if r.Words == nil && hasWords && f[roleWords].name != "tokens" {
		r.Words = wordsOfText(r.Text, f[roleWords].value, p.Reader)
	}
}

func (p *parser) words(list value) (words []string) {
	for _, word := range p.items(list, "the words") {
		words = append(words, p.word(word, "the words"))
	}
	return words
}

// wordsOfText returns the words of a list if the text has just those and spaces, and otherwise nil.
func wordsOfText(text string, list value, r *Reader) []string {
	p := parser{Reader: r}
	words := p.words(list)
	for _, word := range words {
		var found bool
		text, found = strings.CutPrefix(strings.TrimLeftFunc(text, unicode.IsSpace), strings.TrimSpace(word))
		if !found {
			return nil
		}
	}
	if p.err != nil || strings.TrimSpace(text) != "" {
		return nil
	}
	return words
}

// holdsSpans reports a list of lists or objects, the same within a text, or an object of lists.
func holdsSpans(v value) bool {
	if v.kind() == '"' {
		v = v[1:]
	}
	return v.itemKind() == '[' || v.itemKind() == '{' || v.kind() == '{' && bytes.Contains(v, []byte("["))
}

func (p *parser) tags(list value) []string {
	tags := []string{}
	for _, item := range p.items(list, "the tags") {
		tags = append(tags, p.word(item, "the tags"))
	}
	// Hugging Face's data sets write -1 for each tag of a test split whose answers are secret.
	if len(tags) > 0 && count(tags, func(tag string) bool { return tag == "-1" }) == len(tags) {
		if !p.opts.Hidden {
			p.fail("the tags are hidden: each is -1")
		}
		p.hidden.Add(1)
		return nil
	}
	// A zero in quotes is a misspelt O, unless it can be the number of a tag.
	zeroIsO := list.itemKind() == '"' && (p.opts.TagNames == nil || count(tags, isNumber) < len(tags))
	for i, tag := range tags {
		var err error
		if tag == "0" && zeroIsO {
			tags[i] = "O"
		} else if isNumber(tag) || list.itemKind() != '"' {
			tags[i], err = numberedTag(tag, p.opts.TagNames)
		}
		if err != nil {
			p.fail("the tags: %w", err)
		}
	}
	return tags
}

// Hidden counts the records whose tags Parse has found to be hidden.
func (r *Reader) Hidden() int64 { return r.hidden.Load() }

// numberedTag gives the name of a tag that is written as a number.
func numberedTag(tag string, names []string) (string, error) {
	n, err := strconv.Atoi(plainWhole(tag))
	switch {
	case err != nil:
		return "", fmt.Errorf("the tag %s is not a whole number", table.Quote(tag))
	case names == nil:
		return "", errors.New("they are numbers; ‹labels› or ‹tag_names› gives their names")
	case n < 0 || n >= len(names):
		return "", fmt.Errorf("there are %d names, so none for %d", len(names), n)
	}
	return names[n], nil
}

// tokens reads the record's own tokens, without the padding.
func (p *parser) tokens(f *fields) []tokenizer.Token {
	ids := p.integers(f[roleIDs].value, "input_ids")
	mask := p.integers(f[roleMask].value, "attention_mask")
	var words, offsets []int
	for _, item := range p.items(f[roleWordIDs].value, "word_ids") {
		if item.isEmpty() { // of a special token
			item = value("-1")
		}
		words = append(words, p.integer(item, "word_ids"))
	}
	for i, pair := range p.items(f[roleOffsets].value, "the offsets") {
		offsets = append(offsets, p.integers(pair, "the offsets")...)
		if len(offsets) != 2*(i+1) {
			p.fail("the offsets: each must be a start and an end")
		}
	}
	if n := len(ids); len(offsets) != 2*n || !slices.Contains([]int{0, n}, len(mask)) || !slices.Contains([]int{0, n}, len(words)) {
		p.fail("there are %d input_ids, but %d offsets, %d of attention_mask and %d word_ids", n, len(offsets)/2, len(mask), len(words))
		return nil
	}
	tokens := []tokenizer.Token{}
	for i, id := range ids {
		t := tokenizer.Token{ID: int32(id), Start: int32(offsets[2*i]), End: int32(offsets[2*i+1])}
		if words != nil {
			t.Word = int32(words[i])
		}
		if mask == nil || mask[i] != 0 {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

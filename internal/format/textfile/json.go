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
	"sync"

	"github.com/ladle/ladle/internal/format/jsonrec"
	"github.com/ladle/ladle/internal/format/table"
	"github.com/ladle/ladle/text"
	"github.com/ladle/ladle/text/tokenizer"
)

// fields has the JSON of an object's fields by role.
type fields [roles]struct {
	json []byte
	rank int
}

func isNothing(json []byte) bool {
	return len(json) == 0 || json[0] == 'n' || json[0] == 'N' || (json[0] == '[' || json[0] == '{') && len(bytes.TrimSpace(json[1:len(json)-1])) == 0
}

func (f *fields) set(k key, json []byte) {
	if k.role == roleSpans && bytes.HasPrefix(json, []byte("{")) && !bytes.ContainsAny(json, "0123456789") {
		json = []byte("{}") // groups, all empty
	}
	if old := &f[k.role]; old.json == nil || isNothing(old.json) && !isNothing(json) || k.rank < old.rank && !isNothing(json) {
		old.json, old.rank = json, k.rank
	}
}

func (f *fields) has(r role) bool { return !isNothing(f[r].json) }

// kindOfItems returns the first byte of a list's first item, or 0.
func (f *fields) kindOfItems(r role) byte {
	if json := f[r].json; f.has(r) && json[0] == '[' {
		return bytes.TrimSpace(json[1:])[0]
	}
	return 0
}

// A parser reads one record. It keeps the first error.
type parser struct {
	*Reader
	spare []*jsonrec.Parser
	err   error
}

var parsers = sync.Pool{New: func() any { return new(parser) }}

// read runs fn on a value.
func (p *parser) read(json []byte, what string, fn func(*jsonrec.Parser)) {
	if len(p.spare) == 0 {
		p.spare = append(p.spare, new(jsonrec.Parser))
	}
	in := p.spare[len(p.spare)-1]
	p.spare = p.spare[:len(p.spare)-1]
	in.Reset(json)
	fn(in)
	if err := in.End(); err != nil && what != "" {
		p.fail("%s: %w", what, err)
	} else if err != nil {
		p.fail("%w", err)
	}
	p.spare = append(p.spare, in)
}

func (p *parser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// gather reads an object's fields, and those of an object within it that has the role inner.
func gather(in *jsonrec.Parser, f *fields, keys map[string]key, inner role) {
	for name := range in.Fields() {
		if k := lookUp(keys, name); k.role == inner && in.Kind() == jsonrec.Object {
			gather(in, f, keys, inner)
		} else {
			f.set(k, in.Skip())
		}
	}
}

// word returns text, or a number as [wordOf] spells it.
func (p *parser) word(json []byte, what string) (s string) {
	if isNothing(json) {
		return ""
	}
	p.read(json, what, func(in *jsonrec.Parser) { s = wordOf(in) })
	return s
}

// wordOf spells 7.0 as 7, unless it is in quotes.
func wordOf(in *jsonrec.Parser) string {
	if in.Kind() == jsonrec.Word {
		return plainWhole(string(in.Word()))
	}
	return string(in.Text())
}

// plainWhole drops the fraction of a whole number such as 7.0, and leaves any other text alone.
func plainWhole(field string) string {
	if strings.ContainsAny(field, ".,") {
		if n, ok := table.ParseWhole([]byte(field)); ok {
			return strconv.FormatInt(n, 10)
		}
	}
	return field
}

// integerOf takes 7, 7.0 and "7". With null it returns -1.
func integerOf(in *jsonrec.Parser, null bool) int {
	word := wordOf(in)
	n, err := strconv.ParseFloat(word, 64)
	if word == "null" && null {
		return -1
	}
	if err != nil || n != math.Trunc(n) || math.Abs(n) > math.MaxInt32 {
		in.Fail(fmt.Errorf("%s is not a whole number within the limit of 2^31", table.Quote(word)))
	}
	return int(n)
}

func (p *parser) integers(json []byte, what string, null bool) (all []int) {
	if !isNothing(json) {
		p.read(json, what, func(in *jsonrec.Parser) {
			for range in.Items() {
				all = append(all, integerOf(in, null))
			}
		})
	}
	return all
}

// Parse fills in a record from its Raw. It is safe for concurrent use.
func (r *Reader) Parse(record *text.Record) error {
	p, _ := parsers.Get().(*parser)
	defer parsers.Put(p)
	p.Reader, p.err = r, nil
	var f fields
	p.read(record.Raw, "", func(in *jsonrec.Parser) {
		if in.Kind() != jsonrec.List {
			gather(in, &f, r.record, roleData)
			return
		}
		for i := range in.Items() { // spaCy's text and annotations
			switch {
			case i == 0:
				f.set(key{role: roleText}, in.Skip())
			case in.Kind() == jsonrec.Object:
				gather(in, &f, r.record, roleData)
			default:
				f.set(key{role: roleSpans}, in.Skip())
			}
		}
	})
	if answer := string(f[roleAnswer].json); p.err == nil && (answer == `"reject"` || answer == `"ignore"`) {
		return text.ErrRejected
	}
	if p.err == nil {
		p.fill(record, &f)
	}
	return p.err
}

func (p *parser) fill(r *text.Record, f *fields) {
	if f[roleText].json == nil && p.opts.Text == "" {
		f[roleText] = f[roleData]
	}
	hasWords := f.kindOfItems(roleWords) == '"'
	switch kind := f.kindOfItems(roleLabels); {
	case kind == '[' || kind == '{' || holdsSpans(f[roleLabels].json):
		f.set(key{roleSpans, math.MaxInt}, f[roleLabels].json)
	case kind != 0 && hasWords && !f.has(roleIDs):
		f.set(key{roleTags, math.MaxInt}, f[roleLabels].json)
	}
	switch json := f[roleText].json; {
	case json == nil && !hasWords && (f[roleWords].json == nil || f.has(roleWords)):
		p.fail("the record has no %s; ‹text_field› or ‹words_field› names it", cmp.Or(quoted(p.opts.Text), quoted(p.opts.Words), "text"))
	case !isNothing(json) && json[0] != '"':
		p.fail("the text is %.40s, not text in quotes", json)
	}
	r.Text, r.ID = p.word(f[roleText].json, "the text"), p.word(f[roleID].json, "the id")
	if f.has(roleSpans) && (r.Text != "" || !f.has(roleTags)) {
		if r.Spans = p.spans(nil, f[roleSpans].json, 0); hasWords && r.Text == "" && len(r.Spans) > 0 {
			p.fail("the record has spans and words, but no text; spans count characters, so give words their tags")
		}
	} else if hasWords && (f.has(roleTags) || r.Text == "") {
		p.words(r, f)
	}
	if p.opts.Tokens && f[roleIDs].json != nil {
		r.Tokens = p.tokens(f)
	}
}

// holdsSpans tells an object of lists, or JSON within text, from the class of a whole text.
func holdsSpans(json []byte) bool {
	return bytes.HasPrefix(json, []byte(`"[[`)) || bytes.HasPrefix(json, []byte(`"[{`)) || bytes.HasPrefix(json, []byte("{")) && bytes.Contains(json, []byte("["))
}

func quoted(name string) string {
	if name == "" {
		return ""
	}
	return table.Quote(name)
}

func (p *parser) words(r *text.Record, f *fields) {
	p.read(f[roleWords].json, "the words", func(in *jsonrec.Parser) {
		for range in.Items() {
			r.Words = append(r.Words, string(in.Text()))
		}
	})
	if json := f[roleTags].json; json != nil && json[0] != 'n' {
		r.Tags = []string{}
		p.read(json, "the tags", func(in *jsonrec.Parser) {
			for range in.Items() {
				var tag string
				var err error
				if in.Kind() == jsonrec.Word {
					tag, err = nameOf(integerOf(in, false), p.opts.TagNames)
				} else if tag = string(in.Text()); isNumber(tag) {
					tag, err = numberedTag(tag, p.opts.TagNames)
				}
				if r.Tags = append(r.Tags, tag); err != nil {
					in.Fail(err)
				}
			}
		})
	}
}

// numberedTag gives the name of a tag that is spelled as a number.
func numberedTag(tag string, names []string) (string, error) {
	n, err := strconv.Atoi(plainWhole(tag))
	if err != nil {
		return "", fmt.Errorf("the tag %s is not a whole number", table.Quote(tag))
	}
	return nameOf(n, names)
}

func nameOf(tag int, names []string) (string, error) {
	switch {
	case names == nil:
		return "", errors.New("they are numbers; ‹labels› or ‹tag_names› gives their names")
	case tag < 0 || tag >= len(names):
		return "", fmt.Errorf("there are %d names, so none for %d", len(names), tag)
	}
	return names[tag], nil
}

// tokens leaves out padding.
func (p *parser) tokens(f *fields) []tokenizer.Token {
	ids, mask, words := p.integers(f[roleIDs].json, "input_ids", false), p.integers(f[roleMask].json, "attention_mask", false), p.integers(f[roleWordIDs].json, "word_ids", true)
	var offsets []int
	if f.has(roleOffsets) {
		p.read(f[roleOffsets].json, "the offsets", func(in *jsonrec.Parser) {
			for i := range in.Items() {
				for range in.Items() {
					offsets = append(offsets, integerOf(in, false))
				}
				if len(offsets) != 2*(i+1) {
					in.Fail(errors.New("each must be a start and an end"))
				}
			}
		})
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

package mutlog

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/engine/memory"
)

// ParseJSON reads one JSON value, with the spellings of AppendJSON and Python's bare
// NaN and Infinity. A number without a point or an exponent is an int64, or a uint64
// if it is too large for that. What could not be kept exactly is refused: a larger
// integer, a float that overflows, a repeated key and half a surrogate pair. An error
// starts with the line and the column.
func ParseJSON(text []byte) (any, error) {
	p := parser{text: bytes.TrimPrefix(text, []byte("\ufeff"))}
	p.skipSpace()
	if p.at == len(p.text) {
		return nil, p.errorAt(0, "there is no JSON: it is empty")
	}
	if err := memory.Check(int64(len(text))); err != nil { // its strings are copied
		return nil, err
	}
	v, err := p.value(0)
	p.skipSpace()
	if err == nil && p.at < len(p.text) {
		err = p.unexpected("the end, since JSON holds just one value")
	}
	if err == nil && p.tags > 0 {
		v, err = p.untag(v)
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

type parser struct {
	text []byte
	at   int
	tags int // how many values are a tagged

	meter memory.Meter
}

func (p *parser) errorAt(at int, format string, args ...any) error {
	before := p.text[:at]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return invalid("line %d, column %d: %s", 1+bytes.Count(before, []byte("\n")), 1+utf8.RuneCount(line), fmt.Sprintf(format, args...))
}

func (p *parser) unexpected(wanted string) error {
	if p.at == len(p.text) {
		return p.errorAt(p.at, "expected %s, but the text ends", wanted)
	}
	found, _, _ := bytes.Cut(p.text[p.at:min(p.at+80, len(p.text))], []byte("\n"))
	hint := ""
	for start, advice := range map[string]string{
		"'": "text goes in double quotes", "True": "write true", "False": "write false", "None": "write null",
		"//": "JSON has no comments", "/*": "JSON has no comments", "#": "JSON has no comments",
		"```": "remove the Markdown fence", "“": "text goes in straight double quotes",
	} {
		if bytes.HasPrefix(found, []byte(start)) {
			hint = "; " + advice
		}
	}
	return p.errorAt(p.at, "expected %s, not %.20q%s", wanted, bytes.TrimSpace(found), hint)
}

func (p *parser) skipSpace() {
	for p.at < len(p.text) && (p.text[p.at] == ' ' || p.text[p.at] == '\n' || p.text[p.at] == '\t' || p.text[p.at] == '\r') {
		p.at++
	}
}

// accept passes over word, if that comes next.
func (p *parser) accept(word string) bool {
	if len(p.text)-p.at < len(word) || string(p.text[p.at:p.at+len(word)]) != word {
		return false
	}
	p.at += len(word)
	return true
}

func (p *parser) acceptToken(token string) bool {
	p.skipSpace()
	return p.accept(token)
}

var words = [...]Item{
	{"null", nil}, {"true", true}, {"false", false}, {"NaN", math.NaN()}, {"Infinity", math.Inf(1)}, {"-Infinity", math.Inf(-1)},
}

// maxJSONDepth leaves room for a dict around a value, and for "$map" at every level.
const maxJSONDepth = 2 * (maxDepth + 2)

func (p *parser) value(depth int) (any, error) {
	p.skipSpace()
	start := p.at
	switch {
	case depth > maxJSONDepth:
		return nil, p.errorAt(start, "the value is nested more than %d deep", maxDepth)
	case p.accept(`"`):
		return p.string()
	case p.accept("["):
		return p.array(depth)
	case p.accept("{"):
		m, err := p.object(depth)
		if err != nil || !m.looksTagged() {
			return m, err
		}
		p.tags++
		return tagged{m[0], start}, nil
	}
	for _, word := range words {
		if p.accept(word.Key) {
			return word.Value, nil
		}
	}
	return p.number()
}

// comma passes over the one between two items of an array or object that end closes.
func (p *parser) comma(end string) error {
	at := p.at
	if !p.accept(",") {
		return p.unexpected("a comma or " + end)
	}
	if p.acceptToken(end) {
		return p.errorAt(at, "JSON allows no comma after the last item")
	}
	return nil
}

func (p *parser) array(depth int) ([]any, error) {
	items := []any{}
	for !p.acceptToken("]") {
		if len(items) > 0 {
			if err := p.comma("]"); err != nil {
				return nil, err
			}
		}
		if len(items) == maxValueBytes { // more than a list or a value can have
			return nil, p.errorAt(p.at, "the array is too long: a list has at most %d items, and a value %d bytes", maxItems, maxValueBytes)
		}
		v, err := p.value(depth + 1)
		if err == nil {
			err = p.meter.Add(parsedItemBytes)
		}
		if err != nil {
			return nil, err
		}
		items = append(items, v)
	}
	return items, nil
}

func (p *parser) object(depth int) (Map, error) {
	m := Map{}
	var starts []int
	for !p.acceptToken("}") {
		if len(m) > 0 {
			if err := p.comma("}"); err != nil {
				return nil, err
			}
		}
		if !p.acceptToken(`"`) {
			return nil, p.unexpected("a key in double quotes")
		}
		starts = append(starts, p.at-1)
		key, err := p.string()
		if err != nil {
			return nil, err
		}
		if !p.acceptToken(":") {
			return nil, p.unexpected("a colon")
		}
		v, err := p.value(depth + 1)
		if err == nil {
			err = p.meter.Add(parsedKeyBytes)
		}
		if err != nil {
			return nil, err
		}
		m = append(m, Item{key, v})
	}
	if i := m.repeatedKey(); i >= 0 {
		return nil, p.errorAt(starts[i], "the key %.100q occurs twice", m[i].Key)
	}
	return m, nil
}

func (p *parser) digits() bool {
	start := p.at
	for p.at < len(p.text) && p.text[p.at]-'0' <= 9 {
		p.at++
	}
	return p.at > start
}

func (p *parser) number() (any, error) {
	start := p.at
	p.accept("-")
	first := p.at
	if !p.digits() {
		p.at = start
		return nil, p.unexpected("a value")
	}
	if p.text[first] == '0' && p.at > first+1 {
		return nil, p.errorAt(start, "the number %.40s has a leading zero", p.text[start:p.at])
	}
	whole := p.at
	if p.accept(".") && !p.digits() {
		return nil, p.unexpected("a digit")
	}
	if p.accept("e") || p.accept("E") {
		_ = p.accept("+") || p.accept("-")
		if !p.digits() {
			return nil, p.unexpected("a digit")
		}
	}
	text := string(p.text[start:p.at])
	if p.at > whole {
		f, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return nil, p.errorAt(start, "the number %.40s is too large for a float; write Infinity if that is meant", text)
		}
		return f, nil
	}
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, nil
	}
	return nil, p.errorAt(start, "the integer %.40s does not fit in 64 bits; write it as text, or with .0 as a float", text)
}

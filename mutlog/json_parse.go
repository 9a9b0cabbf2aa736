package mutlog

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"
)

// ParseJSON reads one JSON value, with the spellings of AppendJSON and Python's bare
// NaN and Infinity. A number without a point or an exponent is an int64, or a uint64
// if it is too large for that. What could not be kept exactly is refused: a larger
// integer, a float that overflows, a repeated key and half a surrogate pair. An error
// starts with the line and the column.
func ParseJSON(text []byte) (any, error) {
	p := parser{text: bytes.TrimPrefix(text, []byte("\ufeff"))}
	v, err := p.value(0, false)
	if p.skipSpace(); err == nil && p.at < len(p.text) {
		err = p.unexpected("the end, since JSON holds just one value")
	}
	if err != nil {
		return nil, err
	}
	return v, nil
}

type parser struct {
	text []byte
	at   int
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

// value takes an object for what it is if literal is set.
func (p *parser) value(depth int, literal bool) (any, error) {
	p.skipSpace()
	switch start := p.at; {
	case depth > maxJSONDepth:
		return nil, p.errorAt(start, "the value is nested more than %d deep", maxDepth)
	case p.accept(`"`):
		return p.string()
	case p.accept("["):
		return p.array(depth)
	case p.accept("{"):
		m, err := p.object(depth, literal)
		if err != nil || literal || !m.looksTagged() {
			return m, err
		}
		return p.untag(m[0], start)
	}
	for _, word := range words {
		if p.accept(word.Key) {
			return word.Value, nil
		}
	}
	return p.number()
}

func (p *parser) array(depth int) ([]any, error) {
	items := []any{}
	for !p.acceptToken("]") {
		if len(items) > 0 && !p.accept(",") {
			return nil, p.unexpected("a comma or ]")
		}
		v, err := p.value(depth+1, false)
		if err != nil {
			return nil, err
		}
		items = append(items, v)
	}
	return items, nil
}

func (p *parser) object(depth int, literal bool) (Map, error) {
	m := Map{}
	var starts []int
	wrapped := -1 // where the value of a first key "$map" starts
	for !p.acceptToken("}") {
		if len(m) > 0 && !p.accept(",") {
			return nil, p.unexpected("a comma or }")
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
		wraps := !literal && len(m) == 0 && key == mapKey
		if wraps {
			wrapped = p.at
		}
		v, err := p.value(depth+1, wraps)
		if err != nil {
			return nil, err
		}
		m = append(m, Item{key, v})
	}
	if i := m.repeatedKey(); i >= 0 {
		return nil, p.errorAt(starts[i], "the key %.100q occurs twice", m[i].Key)
	}
	if wrapped < 0 || len(m) == 1 {
		return m, nil
	}
	// With other keys beside it, "$map" was an ordinary one after all.
	var err error
	if inner, ok := m[0].Value.(Map); ok && inner.looksTagged() {
		m[0].Value, err = p.untag(inner[0], wrapped)
	}
	return m, err
}

func (p *parser) untag(tagged Item, start int) (any, error) {
	text, isText := tagged.Value.(string)
	switch tagged.Key {
	case mapKey:
		if m, ok := tagged.Value.(Map); ok {
			return m, nil
		}
		return nil, p.errorAt(start, "%q must hold an object", mapKey)
	case floatKey:
		for _, word := range words[3:] {
			if text == word.Key {
				return word.Value, nil
			}
		}
		return nil, p.errorAt(start, `%q must hold "NaN", "Infinity" or "-Infinity"`, floatKey)
	}
	data, err := base64.StdEncoding.AppendDecode([]byte{}, []byte(text))
	if !isText || err != nil {
		return nil, p.errorAt(start, "%q must hold text in base64", bytesKey)
	}
	return data, nil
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
		if _ = p.accept("+") || p.accept("-"); !p.digits() {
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

package jsonrec

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/engine/memory"
	"github.com/ladle/ladle/internal/format/infile"
)

// MaxDepth limits the nesting of lists and objects.
const MaxDepth = 128

// A Kind is what a value is, as its first byte tells.
type Kind byte

// The kinds. A Word is a number, true, false or null, or Python's NaN, Infinity or -Infinity.
const (
	Object Kind = '{'
	List   Kind = '['
	Text   Kind = '"'
	Word   Kind = 0
)

// A Parser reads the values of one record in order. It keeps the first error, after which it gives nothing. What it
// returns lasts until Reset.
type Parser struct {
	data      []byte
	at, depth int
	maxDepth  int  // if it is not MaxDepth
	lossless  bool // half of a surrogate pair is an error
	unescaped []byte
	err       error
}

// Reset starts on a record.
func (p *Parser) Reset(record []byte) { *p = Parser{data: record, unescaped: p.unescaped[:0]} }

// ResetLossless is Reset for text that must be kept exactly. Half of a surrogate pair is then an error, and lists and
// objects may nest maxDepth deep.
func (p *Parser) ResetLossless(record []byte, maxDepth int) {
	p.Reset(record)
	p.maxDepth = maxDepth
	p.lossless = true
}

// Forget reuses the memory of the texts that have been returned, so that a long record takes no more than a short one.
func (p *Parser) Forget() { p.unescaped = p.unescaped[:0] }

// Offset returns where the next value starts in the record.
func (p *Parser) Offset() int {
	p.peek()
	return p.at
}

// Fail stops the parser, unless it has stopped already.
func (p *Parser) Fail(err error) {
	if p.err == nil {
		p.err, p.at = err, len(p.data)
	}
}

// End returns the first error, or one for what has not been read.
func (p *Parser) End() error {
	p.peek()
	if p.at < len(p.data) {
		p.expected("the end of the record")
	}
	return p.err
}

func (p *Parser) peek() byte {
	for ; p.at < len(p.data); p.at++ {
		if c := p.data[p.at]; !isSpace(c) {
			return c
		}
	}
	return 0
}

func (p *Parser) take(c byte) bool {
	found := p.peek() == c
	if found {
		p.at++
	}
	return found
}

// Failed reports whether the parser has stopped.
func (p *Parser) Failed() bool { return p.err != nil }

// First is the first byte of what comes next, or 0.
func (p *Parser) First() byte { return p.peek() }

// Kind tells what comes next.
func (p *Parser) Kind() Kind {
	if k := Kind(p.peek()); k == Object || k == List || k == Text {
		return k
	}
	return Word
}

func (p *Parser) open(k Kind, what string) {
	if !p.take(byte(k)) {
		p.expected(what)
	}
	p.depth++
	if limit := cmp.Or(p.maxDepth, MaxDepth); p.depth > limit {
		p.Fail(&ParseError{Offset: p.at, Reason: fmt.Sprintf("lists and objects nest deeper than the limit of %d", limit)})
	}
}

// more moves to item i, if there is one.
func (p *Parser) more(i int, end byte) bool {
	if p.take(end) {
		p.depth--
		return false
	}
	if i > 0 && !p.take(',') {
		p.expected("a comma or " + string(end))
	}
	return p.err == nil
}

// Items counts through a list. The loop's body reads each item.
func (p *Parser) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		p.open(List, "a list")
		for i := 0; p.more(i, ']'); i++ {
			if !yield(i) {
				return
			}
		}
	}
}

// Fields gives the names in an object. The loop's body reads each value.
func (p *Parser) Fields() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		p.open(Object, "an object")
		for i := 0; p.more(i, '}'); i++ {
			name := p.Text()
			if !p.take(':') {
				p.expected("a colon")
			}
			if p.err != nil || !yield(name) {
				return
			}
		}
	}
}

// Word reads a value of that kind, as it is written.
func (p *Parser) Word() []byte {
	p.peek()
	rest := p.data[p.at:]
	size := numberSize(rest)
	for i := 0; size == 0 && i < len(literals); i++ {
		if bytes.HasPrefix(rest, []byte(literals[i])) {
			size = len(literals[i])
		}
	}
	if size == 0 {
		p.expected("a number or another plain value")
		return nil
	}
	if size < len(rest) && rest[size-1] == '0' && rest[size]-'0' <= 9 {
		p.syntaxError(p.at, "the number at %s has a leading zero; remove it, or put an id in quotes", excerpt(rest))
		return nil
	}
	p.at += size
	return rest[:size]
}

var literals = [...]string{"true", "false", "null", "NaN", "Infinity", "-Infinity"}

// numberSize returns the length of the number that text starts with, or 0.
func numberSize(text []byte) (i int) {
	take := func(a, b byte) bool {
		found := i < len(text) && (text[i] == a || text[i] == b)
		if found {
			i++
		}
		return found
	}
	digits := func() bool {
		from := i
		for i < len(text) && text[i]-'0' <= 9 {
			i++
		}
		return i > from
	}
	take('-', '-')
	if !take('0', '0') && !digits() || take('.', '.') && !digits() {
		return 0
	}
	if take('e', 'E') {
		take('+', '-')
		if !digits() {
			return 0
		}
	}
	return i
}

// Text reads a string, and returns it as UTF-8. Half of a surrogate pair becomes U+FFFD.
func (p *Parser) Text() []byte {
	if !p.take('"') {
		p.expected("text in double quotes")
		return nil
	}
	quote := p.at - 1
	from := len(p.unescaped)
	for p.err == nil {
		rest := p.data[p.at:]
		n := plainSize(rest)
		p.at += n
		if n == len(rest) {
			p.syntaxError(quote, "the quote is never closed")
			break
		}
		if rest[n] < ' ' {
			p.syntaxError(p.at, "the text has a raw %q; write it as an escape, or close the quote", rest[n])
			break
		}
		text := rest[:n]
		if rest[n] == '\\' {
			if p.keep(text) {
				p.unescaped = utf8.AppendRune(p.unescaped, p.escape())
			}
			continue
		}
		p.at++
		if len(p.unescaped) > from {
			if !p.keep(text) {
				break
			}
			text = p.unescaped[from:]
		}
		if utf8.Valid(text) {
			return text
		}
		p.Fail(&ParseError{Offset: quote, Reason: infile.ErrNotUTF8.Error()})
	}
	return nil
}

// keep adds to a string that has escapes, and leaves room for the next.
func (p *Parser) keep(text []byte) bool {
	var err error
	if p.unescaped, err = memory.Grow(p.unescaped, len(text)+utf8.UTFMax); err != nil {
		p.Fail(err)
		return false
	}
	p.unescaped = append(p.unescaped, text...)
	return true
}

// plainSize counts the bytes that stand for themselves in a string.
func plainSize(text []byte) int {
	for i, c := range text {
		if c == '"' || c == '\\' || c < ' ' {
			return i
		}
	}
	return len(text)
}

func (p *Parser) escape() rune {
	rest := p.data[p.at:]
	if len(rest) > 1 {
		if i := bytes.IndexByte([]byte(`ntr"\/bf`), rest[1]); i >= 0 {
			p.at += 2
			return rune("\n\t\r\"\\/\b\f"[i])
		}
	}
	c := codeUnit(rest)
	if c < 0 {
		p.syntaxError(p.at, `the backslash at %s starts no escape; write \\ for a backslash`, excerpt(rest))
		return 0
	}
	p.at += 6
	if !utf16.IsSurrogate(c) {
		return c
	}
	c = utf16.DecodeRune(c, codeUnit(rest[6:]))
	if c != utf8.RuneError {
		p.at += 6
	} else if p.lossless {
		p.syntaxError(p.at-6, "%s is half of a surrogate pair", rest[:6])
	}
	return c
}

// codeUnit reads \uXXXX, or returns -1.
func codeUnit(text []byte) rune {
	if len(text) >= 6 && text[0] == '\\' && text[1] == 'u' {
		if v, err := strconv.ParseUint(string(text[2:6]), 16, 16); err == nil {
			return rune(v)
		}
	}
	return -1
}

// Skip reads any value, and returns it as it is written.
func (p *Parser) Skip() []byte {
	kind := p.Kind()
	from := p.at
	switch kind {
	case Object:
		for range p.Fields() {
			p.Skip()
		}
	case List:
		for range p.Items() {
			p.Skip()
		}
	case Text:
		p.Text()
	default:
		p.Word()
	}
	if p.err != nil {
		return nil
	}
	return p.data[from:p.at]
}

// SkipForLater is Skip for a value that the caller will parse. It passes over a flat list without checking its items.
func (p *Parser) SkipForLater() []byte {
	if p.Kind() == List {
		rest := p.data[p.at:]
		list := rest[:bytes.IndexByte(rest, ']')+1]
		if len(list) > 0 && bytes.IndexByte(list[1:], '[') < 0 && bytes.IndexByte(list, '"') < 0 {
			p.at += len(list)
			return list
		}
	}
	return p.Skip()
}

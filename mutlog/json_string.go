package mutlog

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// string reads on from just after the opening quote.
func (p *parser) string() (string, error) {
	var out []byte
	for open, from := p.at-1, p.at; ; {
		if p.at == len(p.text) {
			return "", p.errorAt(open, "the quote is never closed")
		}
		switch c := p.text[p.at]; {
		case c == '"':
			p.at++
			return string(append(out, p.text[from:p.at-1]...)), nil
		case c == '\\':
			out = append(out, p.text[from:p.at]...)
			r, err := p.escape()
			if err != nil {
				return "", err
			}
			out, from = utf8.AppendRune(out, r), p.at
		case c < ' ':
			return "", p.errorAt(p.at, "the text has a raw %q; write it as an escape, or close the quote", c)
		default:
			r, size := utf8.DecodeRune(p.text[p.at:])
			if r == utf8.RuneError && size == 1 {
				return "", p.errorAt(p.at, "the byte 0x%02x is not UTF-8; save the file as UTF-8", c)
			}
			p.at += size
		}
	}
}

func (p *parser) escape() (rune, error) {
	start := p.at
	if p.at+1 < len(p.text) {
		if i := strings.IndexByte(`"\/bfnrt`, p.text[p.at+1]); i >= 0 {
			p.at += 2
			return rune("\"\\/\b\f\n\r\t"[i]), nil
		}
	}
	r, ok := p.codeUnit()
	if !ok {
		return 0, p.errorAt(start, `the backslash starts no escape; write \\ for a backslash`)
	}
	if !utf16.IsSurrogate(r) {
		return r, nil
	}
	second, _ := p.codeUnit()
	if r = utf16.DecodeRune(r, second); r == utf8.RuneError {
		return 0, p.errorAt(start, "%s is half of a surrogate pair", p.text[start:start+6])
	}
	return r, nil
}

func (p *parser) codeUnit() (rune, bool) {
	if !p.accept(`\u`) || len(p.text)-p.at < 4 {
		return 0, false
	}
	unit, err := strconv.ParseUint(string(p.text[p.at:p.at+4]), 16, 16)
	p.at += 4
	return rune(unit), err == nil
}

package jsonrec

import (
	"bytes"
	"fmt"
)

// A ParseError says where and why a Parser refused its record.
type ParseError struct {
	Offset int // in bytes from the start of the record
	Reason string

	syntax bool // the record breaks JSON's grammar, rather than a limit or the encoding
}

func (e *ParseError) Error() string {
	if e.syntax {
		return "invalid JSON: " + e.Reason
	}
	return e.Reason
}

func (p *Parser) syntaxError(offset int, format string, args ...any) {
	if p.err == nil {
		p.Fail(&ParseError{Offset: offset, Reason: fmt.Sprintf(format, args...), syntax: true})
	}
}

// hints give advice for what people often write in place of JSON, by how it starts.
var hints = []struct{ start, advice string }{
	{"'", "text goes in double quotes"},
	{"“", "text goes in straight double quotes"},
	{"True", "write true"},
	{"False", "write false"},
	{"None", "write null"},
	{"//", "JSON has no comments"},
	{"/*", "JSON has no comments"},
	{"#", "JSON has no comments"},
	{"```", "remove the Markdown fence"},
}

// expected stops the parser because something other than what comes next.
func (p *Parser) expected(what string) {
	if p.err != nil {
		return
	}
	rest := p.data[p.at:]
	before := bytes.TrimRight(p.data[:p.at], " \t\r\n")
	if bytes.HasSuffix(before, []byte(",")) && len(rest) > 0 && (rest[0] == ']' || rest[0] == '}') {
		p.syntaxError(len(before)-1, "JSON allows no comma after the last item")
		return
	}
	found := excerpt(rest)
	for _, hint := range hints {
		if bytes.HasPrefix(rest, []byte(hint.start)) {
			found += "; " + hint.advice
		}
	}
	p.syntaxError(p.at, "expected %s, found %s", what, found)
}

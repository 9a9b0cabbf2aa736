package npy

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// literal scans the Python dictionary of a header. After a mismatch, bad stays set.
type literal struct {
	rest string
	bad  bool
}

func (l *literal) accept(token string) bool {
	var ok bool
	l.rest, ok = strings.CutPrefix(strings.TrimLeft(l.rest, " \t\r\n"), token)
	return ok
}

func (l *literal) expect(token string) {
	if !l.accept(token) {
		l.bad = true
	}
}

// list calls item for each comma-separated item up to the closing bracket.
func (l *literal) list(closing string, item func()) {
	for !l.bad && !l.accept(closing) {
		item()
		if !l.accept(",") {
			l.expect(closing)
			return
		}
	}
}

func (l *literal) text() string {
	quote := `"`
	if !l.accept(quote) {
		quote = "'"
		l.expect(quote)
	}
	s, rest, ok := strings.Cut(l.rest, quote)
	l.rest, l.bad = rest, l.bad || !ok
	return s
}

func (l *literal) integer() int64 {
	l.accept("")
	rest := strings.TrimLeft(l.rest, "-0123456789")
	n, err := strconv.ParseInt(l.rest[:len(l.rest)-len(rest)], 10, 64)
	// Python 2 wrote long integers with a suffix.
	l.rest, l.bad = strings.TrimPrefix(rest, "L"), l.bad || err != nil
	return n
}

func parseDict(dict string) (Header, error) {
	var (
		h          Header
		descr      string
		structured bool
		seen       = map[string]bool{}
		l          = literal{rest: dict}
	)
	l.expect("{")
	l.list("}", func() {
		key := l.text()
		l.expect(":")
		switch {
		case seen[key]:
			l.bad = true
		case key == "descr":
			structured = l.accept("[") || l.accept("(")
			descr = l.text()
		case key == "fortran_order":
			if h.Fortran = l.accept("True"); !h.Fortran {
				l.expect("False")
			}
		case key == "shape":
			l.expect("(")
			l.list(")", func() { h.Shape = append(h.Shape, l.integer()) })
		default:
			l.bad = true
		}
		seen[key] = true
	})
	if structured {
		return Header{}, errors.New("the array has a structured dtype; save its fields as plain arrays")
	}
	if l.bad || len(seen) != 3 || strings.TrimSpace(l.rest) != "" {
		return Header{}, fmt.Errorf("the .npy header is malformed: %.100q", strings.TrimSpace(dict))
	}
	var err error
	h.DType, err = parseDType(descr)
	return h, err
}

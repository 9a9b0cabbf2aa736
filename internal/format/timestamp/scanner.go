package timestamp

import (
	"bytes"
	"strings"
	"unicode"

	"github.com/ladle/ladle/internal/format/table"
)

var (
	months = []string{
		"january", "february", "march", "april", "may", "june", "july", "august", "september", "october", "november", "december",
	}
	weekdays = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}
)

// scanner takes the pieces of a date from the front of a text. A method that finds no such piece takes nothing.
type scanner struct{ text []byte }

func (s *scanner) done() bool { return len(s.text) == 0 }

// finish returns err, or an error if text is left.
func (s *scanner) finish(err error) error {
	if err == nil && !s.done() {
		return errNoTime
	}
	return err
}

func (s *scanner) skip(c byte) bool {
	if s.done() || s.text[0] != c {
		return false
	}
	s.text = s.text[1:]
	return true
}

// spaces takes spaces, with the no-break ones that some systems put before AM and PM.
func (s *scanner) spaces() {
	if !s.done() && (s.text[0] == ' ' || s.text[0] >= 0x80) {
		s.text = bytes.TrimLeft(s.text, " \u00a0\u202f")
	}
}

// gap takes what lies between the parts of a day, and returns its punctuation or 0.
func (s *scanner) gap() (mark byte) {
	if !s.done() && strings.IndexByte("-/.,", s.text[0]) >= 0 {
		mark, s.text = s.text[0], s.text[1:]
	}
	if mark == '.' && s.skip(',') {
		mark = ','
	}
	s.spaces()
	return mark
}

func (s *scanner) digitsAhead() int {
	digits, _ := table.CutDigits(s.text)
	return len(digits)
}

// digits takes n digits, which must be there.
func (s *scanner) digits(n int) (value int) {
	for _, c := range s.text[:n] {
		value = 10*value + int(c-'0')
	}
	s.text = s.text[n:]
	return value
}

// billionths takes the digits of a fraction.
func (s *scanner) billionths() int {
	n := s.digitsAhead()
	value := s.digits(min(n, 9))
	for range 9 - n {
		value *= 10
	}
	s.text = s.text[max(n-9, 0):]
	return value
}

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func (s *scanner) lettersAhead() int {
	n := 0
	for n < len(s.text) && isLetter(s.text[n]) {
		n++
	}
	return n
}

// word takes a word that is given in lower case, unless another letter follows it.
func (s *scanner) word(word string) bool {
	n := len(word)
	if len(s.text) < n || s.text[0]|0x20 != word[0] || !bytes.EqualFold(s.text[:n], []byte(word)) || len(s.text) > n && isLetter(s.text[n]) {
		return false
	}
	s.text = s.text[n:]
	return true
}

// name takes one of names, or three or more of its first letters. It returns its number from 1, or 0.
func (s *scanner) name(names []string) int {
	if n := s.lettersAhead(); n >= 3 {
		for i, name := range names {
			if n <= len(name) && s.word(name[:n]) {
				return i + 1
			}
		}
	}
	return 0
}

// zoneName takes the name that may follow an offset: " CET", " (Central European Time)" or "[Europe/Paris]".
func (s *scanner) zoneName() {
	s.spaces()
	if s.skipEnclosed('(', ')') || s.skipEnclosed('[', ']') {
		return
	}
	if s.zoneAbbreviationAhead() {
		s.text = s.text[s.lettersAhead():]
	}
}

// zoneAbbreviationAhead reports whether a few capitals such as EST come next.
func (s *scanner) zoneAbbreviationAhead() bool {
	letters := s.text[:s.lettersAhead()]
	return len(letters) >= 2 && len(letters) <= 5 && !bytes.ContainsFunc(letters, unicode.IsLower)
}

func (s *scanner) skipEnclosed(opening, closing byte) bool {
	end := bytes.IndexByte(s.text, closing)
	if end < 0 || s.text[0] != opening {
		return false
	}
	s.text = s.text[end+1:]
	return true
}

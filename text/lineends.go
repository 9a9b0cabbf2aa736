package text

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// LineEnds says how the offsets of spans count a line end. A browser counts CR LF as one character, and Python's
// open turns it into LF, so a text does not always have the line ends that its annotator saw.
type LineEnds int

// The ways to count.
const (
	// CheckLineEnds counts the characters of the text, unless the spans' quotes show another count. It refuses
	// spans without quotes that fit another count as well or better.
	CheckLineEnds LineEnds = iota
	ExactLineEnds          // as the text has them
	LF                     // each as one character
	CRLF                   // each as two
)

// locateAll checks the spans of a record, and appends them to dst in code points.
func (r *ruler) locateAll(dst, spans []Span, u Unit, ends LineEnds) ([]Span, error) {
	if ends == CheckLineEnds {
		var err error
		if ends, err = r.checkLineEnds(spans, u); err != nil {
			return dst, err
		}
	}
	for _, s := range r.recount(spans, u, ends) {
		located, err := r.locate(s, u)
		if err != nil {
			return dst, err
		}
		dst = append(dst, located)
	}
	return dst, nil
}

// recount converts offsets that were counted with the given line ends to those of the text.
func (r *ruler) recount(spans []Span, u Unit, ends LineEnds) []Span {
	if ends == ExactLineEnds {
		return spans
	}
	step := 1 // what each line end that differs adds to the offsets after it
	if ends == CRLF {
		step = -1
	}
	var breaks []int // where those line ends start, as the spans count
	offset := 0
	for i, c := range r.text {
		isCRLF := c == '\r' && strings.HasPrefix(r.text[i+1:], "\n")
		isLF := c == '\n' && !strings.HasSuffix(r.text[:i], "\r")
		if ends == LF && isCRLF || ends == CRLF && isLF {
			breaks = append(breaks, offset-step*len(breaks))
		}
		offset += [...]int{CodePoints: 1, UTF16: utf16.RuneLen(c), Bytes: utf8.RuneLen(c)}[u]
	}
	moved := slices.Clone(spans)
	for i, s := range spans {
		beforeStart, _ := slices.BinarySearch(breaks, s.Start)
		beforeEnd, _ := slices.BinarySearch(breaks, s.End)
		moved[i].Start += step * beforeStart
		moved[i].End += step * beforeEnd
	}
	return moved
}

// checkLineEnds chooses between the text's own line ends and the other kind.
func (r *ruler) checkLineEnds(spans []Span, u Unit) (LineEnds, error) {
	if len(spans) == 0 || !strings.Contains(r.text, "\n") {
		return ExactLineEnds, nil
	}
	other := CRLF
	if strings.Contains(r.text, "\r\n") {
		other = LF
	}
	exact := r.measure(spans, u)
	if other == CRLF && exact.valid && exact.ragged < 2 {
		return ExactLineEnds, nil // the usual case, which needs no second count
	}
	moved := r.recount(spans, u, other)
	shifted := r.measure(moved, u)
	if !shifted.valid || slices.Equal(exact.places, shifted.places) {
		return ExactLineEnds, nil
	}
	// A quote after a line end settles the count.
	for i, s := range spans {
		if s.Text == "" || s == moved[i] {
			continue
		}
		if exact.valid {
			return ExactLineEnds, nil
		}
		return other, nil
	}
	// Without quotes, spans are likely to be right where they have whole words.
	if exact.valid && (exact.ragged < shifted.ragged || other == CRLF && shifted.ragged > 0) {
		return ExactLineEnds, nil
	}
	return other, r.askLineEnds(spans, moved, u, other)
}

// A fit is how well some spans suit the text.
type fit struct {
	valid  bool     // all lie within the text and have their quotes
	ragged int      // their ends that lie within a word or on a space
	places [][2]int // in code points, without the spaces at their ends
}

func (r *ruler) measure(spans []Span, u Unit) fit {
	f := fit{valid: true}
	for _, s := range spans {
		start, end, err := r.convert(s.Start, s.End, u, false)
		if err != nil || start == end || s.Text != "" && !r.quotes(start, end, s.Text) {
			return fit{}
		}
		if r.isSpace(start) || r.splitsWord(start) {
			f.ragged++
		}
		if r.isSpace(end-1) || r.splitsWord(end) {
			f.ragged++
		}
		start, end = r.trim(start, end)
		f.places = append(f.places, [2]int{start, end})
	}
	return f
}

// splitsWord reports whether a point lies between two letters or digits. Scripts without case do not count, since
// many of them put no spaces between words.
func (r *ruler) splitsWord(point int) bool {
	if point == 0 || point == r.length {
		return false
	}
	return !strings.ContainsFunc(r.slice(point-1, point+1), func(c rune) bool {
		return !unicode.In(c, unicode.Upper, unicode.Lower, unicode.Digit)
	})
}

// askLineEnds shows both readings of the last span that the line ends move.
func (r *ruler) askLineEnds(spans, moved []Span, u Unit, other LineEnds) error {
	i := len(spans) - 1
	for i > 0 && spans[i] == moved[i] {
		i--
	}
	show := func(s Span) string {
		start, end, err := r.convert(s.Start, s.End, u, false)
		if err != nil {
			return "outside the text"
		}
		return fmt.Sprintf("%.60q", r.slice(start, end))
	}
	reading := "each CRLF counts as one character; pass ‹line_ends=exact› or ‹line_ends=lf›"
	if other == CRLF {
		reading = "each LF counts as the two characters of CRLF; pass ‹line_ends=exact› or ‹line_ends=crlf›"
	}
	return fmt.Errorf("the span from %d to %d is %s with the line ends that the text has, but %s if %s",
		spans[i].Start, spans[i].End, show(spans[i]), show(moved[i]), reading)
}

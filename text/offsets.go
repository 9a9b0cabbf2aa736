package text

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/ladle/ladle/internal/base/errs"
	"github.com/ladle/ladle/internal/format/bilou"
)

// A Unit is what offsets count.
type Unit int

// The units.
const (
	CodePoints Unit = iota
	UTF16           // as in JavaScript, and so in many tools for annotating
	Bytes           // of UTF-8
)

func (u Unit) String() string {
	switch u {
	case UTF16:
		return "UTF-16 units"
	case Bytes:
		return "bytes"
	}
	return "code points"
}

// ErrUnit is a span whose quote fits in another unit.
var ErrUnit = errors.New("the offsets are in another unit")

// A ruler measures one text.
type ruler struct {
	text   string
	length int     // in code points
	starts []int32 // the byte of each code point, and of the end; empty if the text is ASCII
	// points has, for each unit but the first and once it is needed, the code point at each offset, or -1 within one.
	points [3][]int32
	// blanks has, once a long run of spaces has been met, where the run of each space starts and ends.
	blanks [][2]int32
}

func (r *ruler) reset(text string) {
	r.text, r.length, r.starts, r.blanks = text, utf8.RuneCountInString(text), r.starts[:0], nil
	r.points[UTF16], r.points[Bytes] = r.points[UTF16][:0], r.points[Bytes][:0]
	if r.length < len(text) {
		for i := range text {
			r.starts = append(r.starts, int32(i))
		}
		r.starts = append(r.starts, int32(len(text)))
	}
}

// slice takes code points.
func (r *ruler) slice(start, end int) string {
	if len(r.starts) == 0 {
		return r.text[start:end]
	}
	return r.text[r.starts[start]:r.starts[end]]
}

func (r *ruler) isSpace(point int) bool {
	c, _ := utf8.DecodeRuneInString(r.slice(point, point+1))
	return unicode.IsSpace(c)
}

// trim moves the ends of a range past any spaces.
func (r *ruler) trim(start, end int) (int, int) {
	for n := 0; start < end && r.isSpace(start); n++ {
		start++
		if n == 16 {
			start = min(int(r.runAt(start - 1)[1]), end)
		}
	}
	for n := 0; start < end && r.isSpace(end-1); n++ {
		end--
		if n == 16 {
			end = int(r.runAt(end)[0])
		}
	}
	return start, end
}

// runAt keeps many spans from each going through one long run of spaces.
func (r *ruler) runAt(point int) [2]int32 {
	if r.blanks == nil {
		r.blanks = make([][2]int32, r.length)
		for start, end := 0, 0; start < r.length; start = end + 1 {
			for end = start; end < r.length && r.isSpace(end); {
				end++
			}
			for i := start; i < end; i++ {
				r.blanks[i] = [2]int32{int32(start), int32(end)}
			}
		}
	}
	return r.blanks[point]
}

// table returns nil if offsets in a unit are code points.
func (r *ruler) table(u Unit) []int32 {
	if u == CodePoints || len(r.starts) == 0 {
		return nil
	}
	if len(r.points[u]) == 0 {
		point := int32(0)
		for _, c := range r.text {
			size := utf8.RuneLen(c)
			if u == UTF16 {
				size = utf16.RuneLen(c)
			}
			r.points[u], point = append(r.points[u], []int32{point, -1, -1, -1}[:size]...), point+1
		}
		r.points[u] = append(r.points[u], point)
	}
	return r.points[u]
}

// convert turns a range into code points. With widens, it takes in a character that an end lies within.
func (r *ruler) convert(start, end int, u Unit, widens bool) (int, int, error) {
	table, length := r.table(u), r.length
	if table != nil {
		length = len(table) - 1
	}
	switch {
	case start < 0:
		return 0, 0, errors.New("starts before the text")
	case end < start:
		return 0, 0, errors.New("ends before it starts")
	case end > length:
		return 0, 0, fmt.Errorf("ends past the text, which has %d %v", length, u)
	case table == nil:
		return start, end, nil
	}
	for widens && table[start] < 0 {
		start--
	}
	for widens && table[end] < 0 {
		end++
	}
	if table[start] < 0 || table[end] < 0 {
		return 0, 0, fmt.Errorf("starts or ends within a character, counted in %v", u)
	}
	return int(table[start]), int(table[end]), nil
}

// quotes reports whether a range has the characters of a quote. Spaces do not count, since a browser collapses them,
// and Label Studio writes a line break as a backslash and an n.
func (r *ruler) quotes(start, end int, quote string) bool {
	there := r.slice(r.trim(start, end))
	if there == quote {
		return true
	}
	there = withoutSpaces(there)
	return there == withoutSpaces(quote) || there == withoutSpaces(escapedLineEnds.Replace(quote))
}

var escapedLineEnds = strings.NewReplacer(`\n`, "", `\r`, "")

func withoutSpaces(text string) string { return strings.Join(strings.Fields(text), "") }

// locate checks a span, and returns it in code points.
func (r *ruler) locate(s Span, u Unit) (Span, error) {
	start, end, err := r.convert(s.Start, s.End, u, false)
	switch {
	case err != nil:
	case start == end:
		err = errors.New("is empty")
	case s.Text != "" && !r.quotes(start, end, s.Text):
		err = fmt.Errorf("has %.60q, but quotes %.60q", r.slice(start, end), s.Text)
	default:
		return Span{Start: start, End: end, Class: s.Class}, bilou.CheckClass(s.Class)
	}
	err = fmt.Errorf("the span from %d to %d %w", s.Start, s.End, err)
	fits := func(u Unit, end int) bool {
		start, end, err := r.convert(s.Start, end, u, false)
		return s.Text != "" && err == nil && r.quotes(start, end, s.Text)
	}
	for other := range Bytes + 1 {
		if fits(other, s.End) {
			return s, errs.New(ErrUnit, "%w; it would fit if the offsets were %v", err, other)
		}
	}
	if fits(u, s.End+1) {
		err = fmt.Errorf("%w; its end must be one past its last character", err)
	}
	return s, err
}

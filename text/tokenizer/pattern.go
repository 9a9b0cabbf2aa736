package tokenizer

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

// A match lies from start up to end among the bytes of a text.
type match struct{ start, end int32 }

// A finder appends the matches in a text to dst, in order. If it fails, it sets e.err.
type finder func(e *encoder, dst []match, text []byte) []match

// A pattern is that of a Split or a Replace.
type pattern struct {
	find  finder
	words wordPattern // nil unless it is one of those
	empty emptiness
}

// compile returns the fastest way to match a regular expression.
func compile(source string, searchTime time.Duration) (pattern, error) {
	if words := wordPatterns[source]; words != nil {
		return pattern{find: words.find, words: words}, nil
	}
	x, err := translate(source)
	if err != nil {
		return pattern{}, err
	}
	if x.runs != nil && len(x.runs) <= maxRuns && !slices.ContainsFunc(x.runs, run.tooLong) {
		return pattern{find: findRuns(x.runs)}, nil
	}
	find, err := findAny(source, x, searchTime)
	return pattern{find: find, empty: x.empty}, err
}

// maxBacktracking bounds the numbers that one search keeps on its stack.
const maxBacktracking = 1 << 22

// findAny is the general case. It backtracks, and so its time is bounded by the clock.
func findAny(source string, x expression, searchTime time.Duration) (finder, error) {
	re, err := regexp2.Compile(x.source, regexp2.OptionMaxBacktrackingStackSize(maxBacktracking))
	if err != nil {
		return nil, errors.New("the translation is too large") // Its own message quotes all of that.
	}
	re.MatchTimeout = searchTime
	return func(e *encoder, dst []match, text []byte) []match {
		if e.err != nil {
			return dst
		}
		e.runes = e.runes[:0]
		for _, r := range string(text) {
			e.runes = append(e.runes, r)
		}
		point, offset := 0, 0
		offsetOf := func(to int) int32 {
			for ; point < to; point++ {
				offset += utf8.RuneLen(e.runes[point])
			}
			return int32(offset)
		}
		began, lastEnd := time.Now(), -1
		err := re.FindRunesMatches(e.runes, 0, func(m regexp2.MatchView) bool {
			start, length, _ := m.GroupRange(0)
			// Oniguruma's Rust binding passes over an empty match right after another match.
			if length > 0 || start != lastEnd {
				dst = append(dst, match{offsetOf(start), offsetOf(start + length)})
			}
			lastEnd = start + length
			return time.Since(began) < e.allowed
		})
		e.allowed -= time.Since(began)
		if errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
			e.err = fmt.Errorf("the tokenizer's pattern %#.80q needs too much memory to backtrack in this text", source)
		} else if err != nil || e.allowed <= 0 {
			e.err = fmt.Errorf("the tokenizer's pattern %#.80q takes too long on this text; the limit is %v for a search, and for all of them that and as much again for each MiB", source, searchTime)
		}
		return dst
	}, nil
}

// literal finds a string that is not empty.
func literal(s string) finder {
	want := []byte(s)
	return func(_ *encoder, dst []match, text []byte) []match {
		for end := 0; ; {
			i := bytes.Index(text[end:], want)
			if i < 0 {
				return dst
			}
			end += i + len(want)
			dst = append(dst, match{int32(end - len(want)), int32(end)})
		}
	}
}

// eachOf finds each character of a class.
func eachOf(c class) finder {
	return func(_ *encoder, dst []match, text []byte) []match {
		for i := skip(text, 0, c, 0); i < len(text); {
			_, size := classAt(text, i)
			dst = append(dst, match{int32(i), int32(i + size)})
			i = skip(text, i+size, c, 0)
		}
		return dst
	}
}

// A run matches as many characters of a set as it can, within bounds. It takes at least one.
// Alternatives of runs, such as `\s{2,}|[\n\r\t]` or `\p{N}{1,3}`, need no backtracking.
type run struct {
	set         charSet
	least, most int
}

const (
	unbounded = math.MaxInt32
	// maxRuns bounds the alternatives, and the characters that each reads in vain, at each place.
	maxRuns = 16
)

func (r run) tooLong() bool { return r.least > maxRuns }

// joinRuns returns the run that matches as a and then b do, as in [0-9][0-9], or nil if there is none.
func joinRuns(a, b []run) []run {
	if len(a) != 1 || len(b) != 1 || a[0].least != a[0].most || a[0].tooLong() || !slices.Equal(a[0].set, b[0].set) {
		return nil
	}
	n := a[0].least
	return []run{{a[0].set, n + b[0].least, n + min(b[0].most, unbounded-n)}}
}

func findRuns(runs []run) finder {
	// For each byte, this has a bit for each run whose set may have a character that starts with it.
	var starts [256]uint16
	for i, r := range runs {
		for b := range rune(len(starts)) {
			beyondASCII := len(r.set) > 0 && r.set[len(r.set)-1].last >= utf8.RuneSelf
			if b < utf8.RuneSelf && r.set.has(b) || b >= 0xc0 && beyondASCII {
				starts[b] |= 1 << i
			}
		}
	}
	// endOf returns where the first run that matches at start ends, or start.
	endOf := func(text []byte, start int) int {
		for i := range runs {
			r, end, n := &runs[i], start, 0
			for ; n < r.most && end < len(text) && starts[text[end]]&(1<<i) != 0; n++ {
				c, size := utf8.DecodeRune(text[end:])
				if size > 1 && !r.set.has(c) {
					break
				}
				end += size
			}
			if n >= r.least {
				return end
			}
		}
		return start
	}
	// A single space is the commonest false start. These are the runs that one character satisfies.
	var single uint16
	for i, r := range runs {
		if r.least == 1 {
			single |= 1 << i
		}
	}
	return func(_ *encoder, dst []match, text []byte) []match {
		for i := 0; i < len(text); i++ {
			b, goesOn := text[i], single
			if b >= utf8.RuneSelf {
				goesOn = math.MaxUint16
			}
			if i+1 < len(text) {
				goesOn |= starts[text[i+1]]
			}
			if starts[b]&goesOn == 0 {
				continue
			}
			if end := endOf(text, i); end > i {
				dst = append(dst, match{int32(i), int32(end)})
				i = end - 1
			}
		}
		return dst
	}
}

package tokenizer

import (
	"bytes"
	"strings"
	"unicode/utf8"
)

// A wordPattern is a common regular expression, written out as code. It matches at every character,
// and returns the end of the match that begins at start.
type wordPattern func(text []byte, start int) int

func (wordEnd wordPattern) find(_ *encoder, dst []match, text []byte) []match {
	for i := 0; i < len(text); {
		end := wordEnd(text, i)
		dst = append(dst, match{int32(i), int32(end)})
		i = end
	}
	return dst
}

// The parts that the patterns share.
const (
	contractions = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	wordPrefix   = `[^\r\n\p{L}\p{N}]?`
	upperLetters = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	lowerLetters = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
	lowerWord    = wordPrefix + upperLetters + `*` + lowerLetters + `+`
	upperWord    = wordPrefix + upperLetters + `+` + lowerLetters + `*`
	spaceRuns    = `|\s*[\r\n]+|\s+(?!\S)|\s+`
)

const (
	gpt2Pattern   = `'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`
	llama3Pattern = contractions + `|` + wordPrefix + `\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaceRuns
	qwen2Pattern  = contractions + `|` + wordPrefix + `\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*` + spaceRuns
	qwen35Pattern = contractions + `|` + wordPrefix + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + spaceRuns
	o200kPattern  = lowerWord + contractions + `?|` + upperWord + contractions + `?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaceRuns
	tekkenPattern = lowerWord + `|` + upperWord + `|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*` + spaceRuns
	falconPattern = `[0-9][0-9][0-9]` // which is a run
)

var wordPatterns = map[string]wordPattern{
	gpt2Pattern:   gptWordEnd,
	llama3Pattern: cl100k(letter, 3),
	qwen2Pattern:  cl100k(letter, 1),
	qwen35Pattern: cl100k(letter|regexMark, 1),
	o200kPattern:  o200k(true, 3),
	tekkenPattern: o200k(false, 1),
}

var endings = [...]string{"s", "t", "m", "d", "re", "ve", "ll"}

// gptWordEnd finds a contraction; or letters, numbers or other signs, after at most one space; or else
// spaces, but for the last if more follows.
func gptWordEnd(text []byte, start int) int {
	i := start
	if text[i] == '\'' {
		for _, ending := range endings {
			if end := i + 1 + len(ending); end <= len(text) && string(text[i+1:end]) == ending {
				return end
			}
		}
	} else if text[i] == ' ' && i+1 < len(text) {
		i++
	}
	const kinds = space | letter | number
	c, size := classAt(text, i)
	end := skip(text, i+size, kinds, c&kinds)
	if c&space != 0 {
		return leaveLastSpace(text, start, end)
	}
	return end
}

// leaveLastSpace shortens a run of spaces, so that the word after it can have the last.
func leaveLastSpace(text []byte, start, end int) int {
	if _, size := utf8.DecodeLastRune(text[:end]); end < len(text) && end-size > start {
		return end - size
	}
	return end
}

// cl100k finds a contraction; or letters, after at most one other sign; or so many digits; or else
// what signsEnd does.
func cl100k(letters class, digits int) wordPattern {
	return func(text []byte, start int) int {
		c, size := classAt(text, start)
		next := start + size
		switch b := text[start]; {
		case c&letters != 0:
			return skipAny(text, next, letters)
		case c&number != 0:
			return digitsEnd(text, next, digits-1)
		case b == '\'' && contractionEnd(text, start) > start:
			return contractionEnd(text, start)
		case b != '\r' && b != '\n':
			if end := skipAny(text, next, letters); end > next {
				return end
			}
		}
		return signsEnd(text, start, letters, false)
	}
}

// o200k is like cl100k, but a word ends where small letters give way to a capital, and may keep its contraction.
func o200k(contracts bool, digits int) wordPattern {
	return func(text []byte, start int) int {
		c, size := classAt(text, start)
		first := start
		if c&number != 0 {
			return digitsEnd(text, start+size, digits-1)
		}
		if c&(letter|regexMark) == 0 && text[start] != '\r' && text[start] != '\n' {
			first += size
		}
		end := casedWordEnd(text, first)
		if end == first {
			return signsEnd(text, start, letter, true)
		}
		if contracts {
			return contractionEnd(text, end)
		}
		return end
	}
}

// casedWordEnd finds capitals and then small letters. Marks and letters without case count as both.
func casedWordEnd(text []byte, start int) int {
	i, uncasedEnd, lower := start, start, false
	for i < len(text) {
		c, size := classAt(text, i)
		if c&(letter|regexMark) == 0 || lower && c&capital != 0 {
			break
		}
		i += size
		lower = lower || c&small != 0
		if c&capital == 0 {
			uncasedEnd = i
		}
	}
	// Capitals at the end are a word of their own, unless they are all there is.
	if uncasedEnd > start {
		return uncasedEnd
	}
	return i
}

// contractionEnd finds one in any case, or returns start.
func contractionEnd(text []byte, start int) int {
	if start == len(text) || text[start] != '\'' {
		return start
	}
	rest := text[start+1:]
	for _, ending := range endings {
		if len(ending) <= len(rest) && strings.EqualFold(string(rest[:len(ending)]), ending) {
			return start + 1 + len(ending)
		}
	}
	if bytes.HasPrefix(rest, []byte("ſ")) { // the long s
		return start + 1 + len("ſ")
	}
	return start
}

// digitsEnd skips at most so many.
func digitsEnd(text []byte, i, most int) int {
	for ; most > 0 && i < len(text); most-- {
		c, size := classAt(text, i)
		if c&number == 0 {
			break
		}
		i += size
	}
	return i
}

// signsEnd finds other signs than letters, digits and spaces, after at most one space, with the line
// ends and perhaps slashes that follow. Or else it finds spaces, up to the last line end among them.
func signsEnd(text []byte, start int, letters class, slashes bool) int {
	first := start
	if text[start] == ' ' {
		first++
	}
	end := skip(text, first, space|letters|number, 0)
	if end > first {
		for end < len(text) && (text[end] == '\r' || text[end] == '\n' || slashes && text[end] == '/') {
			end++
		}
		return end
	}
	end = skip(text, first, space, space)
	for i := end; i > start; i-- {
		if text[i-1] == '\r' || text[i-1] == '\n' {
			return i
		}
	}
	return leaveLastSpace(text, start, end)
}

package tokenizer

import (
	_ "embed" // for classes.txt
	"encoding/binary"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"
)

// classes.py writes this, and describes it.
//
//go:embed classes.txt
var classesText string

// A class has a bit for each property of a character.
type class uint16

const (
	space class = 1 << iota
	control
	chinese
	punctuation
	accent // a nonspacing mark
	mark
	letter
	number  // to a regular expression
	numeric // to Rust
	wordy
	decomposes
	combines // it is reordered among other marks
	upper    // Lowercase changes it

	// These three are properties of a regular expression.
	capital   // Lu or Lt
	small     // Ll
	regexMark // M
)

// These are set by loadClasses.
var (
	classes   *[utf8.MaxRune + 1]class
	lowerCase map[rune]string
)

var loadClasses = sync.OnceFunc(func() {
	classes, lowerCase = new([utf8.MaxRune + 1]class), map[rune]string{}
	var start uint64
	var current class
	fill := func(end uint64) {
		for ; current != 0 && start < end; start++ {
			classes[start] = current
		}
		start = end
	}
	for line := range strings.Lines(classesText) {
		hex, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		point, _ := strconv.ParseUint(hex, 16, 32)
		if lower, ok := strings.CutPrefix(rest, "="); ok {
			lowerCase[rune(point)] = lower
			continue
		}
		fill(point)
		bits, _ := strconv.ParseUint(rest, 16, 16)
		current = class(bits)
	}
	fill(utf8.MaxRune + 1)
	for r := range lowerCase {
		classes[r] |= upper
	}
	for name, c := range map[string]class{"lu": capital, "lt": capital, "ll": small, "m": regexMark} {
		for _, one := range property(name) {
			for r := one.first; r <= one.last; r++ {
				classes[r] |= c
			}
		}
	}
})

// classAt returns the class and the size of the character at i.
func classAt(text []byte, i int) (class, int) {
	if b := text[i]; b < utf8.RuneSelf {
		return classes[b], 1
	}
	return wideClassAt(text[i:])
}

func wideClassAt(text []byte) (class, int) {
	r, size := utf8.DecodeRune(text)
	return classes[r], size
}

// skip returns where the characters from i on stop having exactly the bits want among mask.
func skip(text []byte, i int, mask, want class) int {
	for table := classes; i < len(text); {
		if b := text[i]; b < utf8.RuneSelf {
			if table[b]&mask != want {
				break
			}
			i++
		} else if c, size := wideClassAt(text[i:]); c&mask == want {
			i += size
		} else {
			break
		}
	}
	return i
}

// skipAny returns where the characters from i on stop having any of the bits of mask.
func skipAny(text []byte, i int, mask class) int {
	for table := classes; i < len(text); {
		if b := text[i]; b < utf8.RuneSelf {
			if table[b]&mask == 0 {
				break
			}
			i++
		} else if c, size := wideClassAt(text[i:]); c&mask != 0 {
			i += size
		} else {
			break
		}
	}
	return i
}

// skipASCII returns where the characters from i on stop being ASCII.
func skipASCII(text []byte, i int) int {
	for i+8 <= len(text) && binary.LittleEndian.Uint64(text[i:])&0x8080808080808080 == 0 {
		i += 8
	}
	for i < len(text) && text[i] < utf8.RuneSelf {
		i++
	}
	return i
}

// skipBack returns where the characters before end start having a class, looking no further than first.
func skipBack(text []byte, first, end int, c class) int {
	for end > first {
		r, size := utf8.DecodeLastRune(text[:end])
		if classes[r]&c == 0 {
			break
		}
		end -= size
	}
	return end
}

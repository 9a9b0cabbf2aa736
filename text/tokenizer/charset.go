package tokenizer

import (
	"cmp"
	_ "embed" // for properties.txt
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// classes.py writes this, and describes it.
//
//go:embed properties.txt
var propertiesText string

// A charSet is some code points, as ranges that are in order and apart.
type charSet []charRange

type charRange struct{ first, last rune }

// setOf returns the set of some characters.
func setOf(characters string) (s charSet) {
	for _, r := range characters {
		s = append(s, charRange{r, r})
	}
	return union(s)
}

// union takes ranges in any order.
func union(sets ...charSet) (s charSet) {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b charRange) int { return cmp.Compare(a.first, b.first) })
	for _, one := range all {
		if n := len(s); n > 0 && one.first <= s[n-1].last+1 {
			s[n-1].last = max(s[n-1].last, one.last)
		} else {
			s = append(s, one)
		}
	}
	return s
}

func (s charSet) complement() (rest charSet) {
	next := rune(0)
	for _, one := range s {
		if next < one.first {
			rest = append(rest, charRange{next, one.first - 1})
		}
		next = one.last + 1
	}
	if next <= unicode.MaxRune {
		rest = append(rest, charRange{next, unicode.MaxRune})
	}
	return rest
}

func (s charSet) intersection(other charSet) charSet {
	return union(s.complement(), other.complement()).complement()
}

func (s charSet) has(r rune) bool {
	i, _ := slices.BinarySearchFunc(s, r, func(one charRange, r rune) int { return cmp.Compare(one.last, r) })
	return i < len(s) && s[i].first <= r
}

// inAnyCase adds the characters that differ from one of the set only in case.
func (s charSet) inAnyCase() charSet {
	var others charSet
	for _, one := range s {
		for r := one.first; r <= one.last; r++ {
			for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
				others = append(others, charRange{other, other})
			}
		}
	}
	return union(s, others)
}

// String writes the set as regexp2 reads it.
func (s charSet) String() string {
	if len(s) == 0 {
		return "(?!)"
	}
	text := []byte("[")
	for _, one := range s {
		text = fmt.Appendf(text, `\x{%x}-\x{%x}`, one.first, one.last)
	}
	return string(text) + "]"
}

// propertyUnions has the properties that are made of those in properties.txt.
var propertyUnions = map[string]string{
	"l": "lu ll lt lm lo", "lc": "lu ll lt", "m": "mn mc me", "n": "nd nl no", "p": "pc pd ps pe pi pf po",
	"s": "sm sc sk so", "z": "zs zl zp", "c": "cc cf co cn", "alnum": "alpha nd",
	"alphabetic": "alpha", "uppercase": "upper", "lowercase": "lower", "whitespace": "space",
}

var nameSeparators = strings.NewReplacer(" ", "", "-", "", "_", "")

func plainName(name string) string { return strings.ToLower(nameSeparators.Replace(name)) }

// property returns the characters that Oniguruma finds for \p{name}, or nil if they are not recorded.
func property(name string) (s charSet) {
	name = plainName(name)
	for long, short := range unicode.CategoryAliases {
		if plainName(long) == name {
			name = plainName(short)
		}
	}
	wanted := strings.Fields(cmp.Or(propertyUnions[name], name))
	for line := range strings.Lines(propertiesText) {
		listed, ranges, _ := strings.Cut(line, " ")
		if !slices.Contains(wanted, plainName(listed)) {
			continue
		}
		for one := range strings.FieldsSeq(ranges) {
			from, to, _ := strings.Cut(one, "-")
			first, _ := strconv.ParseInt(from, 16, 32)
			last, _ := strconv.ParseInt(to, 16, 32)
			s = append(s, charRange{rune(first), rune(last)})
		}
	}
	return union(s)
}

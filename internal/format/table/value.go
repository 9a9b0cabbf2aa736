package table

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

var (
	number = regexp.MustCompile(`^[-+\x{2212}]?(\d+([.,'\x{2019} \x{a0}\x{202f}]\d{3})*([.,]\d*)?|\.\d+)([eE][-+]?\d+)?$`)
	date   = regexp.MustCompile(`^((?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?(\d{8}T\d{4}.*|\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d(\d\d)?|[A-Za-z]{3,9}\.? +\d\d?([a-z]{2})?,? (\d{4}|\d\d?:\d\d(:\d\d)?)|\d\d?:\d\d(:\d\d)?)(,?[ T].*)?$`)
)

// IsNumber reports whether a field is a decimal number in some spelling, with any decimal mark or digit grouping.
func IsNumber(field string) bool { return number.MatchString(field) }

// IsMissing reports whether a field is empty or is what common programs write for no value, such as NA or #N/A.
func IsMissing(field string) bool {
	switch strings.ToLower(field) {
	case "", "-", "?", "na", "n/a", "nan", "nat", "<na>", "null", "none", "nil", `\n`, "inf", "-inf", "infinity",
		"#n/a", "#ref!", "#value!", "#div/0!", "#name?", "#num!", "#null!":
		return true
	}
	return false
}

var words = map[string]float64{
	"true": 1, "false": 0, "nan": math.NaN(), "-nan": math.NaN(),
	"inf": math.Inf(1), "+inf": math.Inf(1), "-inf": math.Inf(-1), "infinity": math.Inf(1), "-infinity": math.Inf(-1),
}

// ParseWord reads a bool, a NaN or an infinity, in any case.
func ParseWord[T string | []byte](field T) (v float64, ok bool) {
	if len(field) <= len("-infinity") {
		v, ok = words[strings.ToLower(string(field))]
	}
	return v, ok
}

// IsValue reports a number or a date, neither of which is a likely name for a column.
func IsValue(field string) bool { return IsNumber(field) || date.MatchString(field) }

// StartsWithNumbers reports whether the first two fields are numbers.
func (r Row) StartsWithNumbers() bool {
	return len(r.Fields) >= 2 && IsNumber(r.Fields[0]) && IsNumber(r.Fields[1])
}

// Quote shows text from a file in a message: in quotes, with control characters escaped, and cut if it is long.
func Quote[T string | []byte](text T) string {
	const limit = 60
	if len(text) <= limit {
		return fmt.Sprintf("%q", text)
	}
	end := limit
	for end > limit-3 && text[end]&0xc0 == 0x80 {
		end--
	}
	return fmt.Sprintf("%q...", text[:end])
}

// QuoteAll shows a list of names in a message, cut if it is long.
func QuoteAll(names []string) string {
	const limit = 16
	var parts []string
	for _, name := range names[:min(len(names), limit)] {
		parts = append(parts, Quote(name))
	}
	if len(names) > limit {
		parts = append(parts, fmt.Sprintf("and %d more", len(names)-limit))
	}
	return strings.Join(parts, ", ")
}

// IsTotal reports a word that labels a row of totals.
func IsTotal(field []byte) bool {
	if len(field) < 3 || len(field) > 12 || strings.IndexByte("tsg", field[0]|0x20) < 0 {
		return false
	}
	field = bytes.TrimSuffix(field, []byte(":"))
	for _, word := range []string{"total", "totals", "sum", "subtotal", "grand total"} {
		if len(field) == len(word) && bytes.EqualFold(field, []byte(word)) {
			return true
		}
	}
	return false
}

// holdsNumber reports a line with a word that starts with a digit, such as "about 5" or "5kg".
func holdsNumber(line string) bool {
	return slices.ContainsFunc(strings.Fields(line), func(word string) bool {
		return strings.IndexFunc(strings.TrimLeft(word, "+-.~<>$'"), unicode.IsDigit) == 0
	})
}

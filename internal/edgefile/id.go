package edgefile

import (
	"bytes"
	"math"
	"regexp"
	"unicode"

	"github.com/ladle/ladle/internal/table"
)

// ParseWhole returns the exact value of a non-negative whole number in plain or float spelling: 7, 7.0, 7,0,
// 7.000000000000000000e+00, or R's 1e+05. It refuses a sign, a leading zero, a spelling that may have lost digits
// (1.23457E+11, or a float from 2^53 up), and 7.000 and 7,000, which may mean seven thousand.
func ParseWhole(id []byte) (int64, bool) {
	if v, ok := parsePlain(id); ok {
		return v, true
	}
	whole, rest := table.CutDigits(id)
	if len(whole) == 0 || len(whole) > 1 && whole[0] == '0' {
		return 0, false
	}
	var fraction []byte
	if len(rest) > 0 && (rest[0] == '.' || rest[0] == ',') {
		if fraction, rest = table.CutDigits(rest[1:]); len(fraction) == 0 {
			return 0, false
		}
	}
	exponent, ok := parseExponent(rest)
	grouped := len(rest) == 0 && len(fraction) == 3 && len(whole) <= 3 && whole[0] != '0'
	// Spreadsheets start to round at 1E+11, and below that a lone digit is how R writes a round number.
	round := len(whole) == 1 && len(fraction) == 0 && exponent < 11
	if !ok || grouped || exponent > len(fraction) && !round {
		return 0, false
	}
	var v int64
	point := len(whole) + exponent
	for i := range max(point, len(whole)+len(fraction)) {
		var digit int64
		if i < len(whole) {
			digit = int64(whole[i] - '0')
		} else if i-len(whole) < len(fraction) {
			digit = int64(fraction[i-len(whole)] - '0')
		}
		if i < point {
			v = 10*v + digit
		}
		if v >= 1<<53 || i >= point && digit != 0 {
			return 0, false
		}
	}
	return v, true
}

// parseExponent reads "e+05" and the like. No text at all is an exponent of 0.
func parseExponent(text []byte) (int, bool) {
	if len(text) == 0 {
		return 0, true
	}
	if len(text) < 2 || text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	sign := 1
	switch text = text[1:]; text[0] {
	case '-':
		sign, text = -1, text[1:]
	case '+':
		text = text[1:]
	}
	v, ok := parseDigits(text)
	return sign * int(v), ok && len(text) <= 3
}

func parseDigits(text []byte) (int64, bool) {
	var v int64
	for _, c := range text {
		digit := int64(c - '0')
		if digit > 9 || v >= math.MaxInt64/10 && v > (math.MaxInt64-digit)/10 {
			return 0, false
		}
		v = 10*v + digit
	}
	return v, len(text) > 0
}

// parsePlain accepts only the spelling that formatting the value would give back.
func parsePlain(id []byte) (int64, bool) {
	if len(id) > 1 && id[0] == '0' {
		return 0, false
	}
	return parseDigits(id)
}

// parseIndex is ParseWhole for an id that is known to be a number, so that padding, a plus sign and leading zeros
// mean nothing.
func parseIndex(id []byte) (int64, bool) {
	id = bytes.TrimPrefix(bytes.TrimSpace(id), []byte("+"))
	if v, ok := parseDigits(id); ok {
		return v, true
	}
	for len(id) > 1 && id[0] == '0' && id[1]-'0' <= 9 {
		id = id[1:]
	}
	return ParseWhole(id)
}

// isInteger reports an id that is a whole number, or is all digits and so makes a sound key.
func isInteger(id []byte) bool {
	if digits, rest := table.CutDigits(id); len(digits) > 0 && len(rest) == 0 {
		return true
	}
	_, ok := ParseWhole(id)
	return ok
}

var (
	groupedNumber = regexp.MustCompile(`^[1-9]\d{0,2}([.,'\x{2019} \x{a0}\x{202f}]\d{3})+([.,]0+)?$`)
	roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$|^\d{16,}[.,]0+$`)
)

// isRounded reports an id that a spreadsheet has cut short. It is cheap for an ordinary key.
func isRounded(id []byte) bool {
	return id[0]-'0' <= 9 && bytes.Contains(id, []byte("E+")) && !isInteger(id) && roundedNumber.Match(id)
}

// diagnose says what is wrong with an id that should be a whole number. It reports whether the id is a damaged number
// rather than a word.
func diagnose(id []byte) (fault string, damaged bool) {
	switch _, rest := table.CutDigits(id); {
	case table.IsMissing(string(id)):
		return "stands for a missing value", true
	case id[0] == '#' || id[0] == '%':
		return "is not a number (a comment needs a space after its " + string(id[:1]) + ")", true
	case startsWithHash(bytes.TrimSpace(rest)):
		return "is not a number (a comment needs a space on each side of its #)", true
	case len(rest) > 0 && len(bytes.TrimFunc(rest, unicode.IsDigit)) == 0:
		return "has digits other than ASCII 0 to 9", true
	case len(rest) == 0:
		return "does not fit in 63 bits", true
	case groupedNumber.Match(id):
		return "seems to have a thousands separator", true
	case roundedNumber.Match(id):
		return "may have lost digits to rounding, as in a spreadsheet", true
	case !table.IsNumber(string(bytes.TrimSpace(id))):
		return "is not a number", false
	case id[0] == '-':
		return "is negative", true
	default:
		return "is not a plain whole number", true
	}
}

// column is what the first rows show about a column of ids.
type column int

const (
	words    column = iota // anything is a key
	numbers                // most are numbers, so a damaged number is refused
	integers               // nearly all of many are integers, so anything else is refused
)

func classify(rows []table.Row, index int) column {
	var all, numeric, whole int
	for _, row := range rows {
		if index >= len(row.Fields) || table.IsMissing(row.Fields[index]) {
			continue
		}
		all++
		if id := row.Fields[index]; isInteger([]byte(id)) {
			whole++
			numeric++
		} else if table.IsNumber(id) {
			numeric++
		}
	}
	switch {
	case whole >= 10 && 10*whole >= 9*all:
		return integers
	case 2*numeric > all:
		return numbers
	default:
		return words
	}
}

package table

import (
	"bytes"
	"math"
	"regexp"
)

// ParseWhole returns the exact value of a non-negative whole number in plain or float spelling: 7, 7.0, 7,0,
// 7.000000000000000000e+00, or R's 1e+05. It refuses a sign, a leading zero, a spelling that may have lost digits
// (1.23457E+11, or a float from 2^53 up), and 7.000 and 7,000, which may mean seven thousand.
func ParseWhole(id []byte) (int64, bool) {
	if v, ok := ParsePlain(id); ok {
		return v, true
	}
	whole, rest := CutDigits(id)
	if len(whole) == 0 || len(whole) > 1 && whole[0] == '0' {
		return 0, false
	}
	var fraction []byte
	if len(rest) > 0 && (rest[0] == '.' || rest[0] == ',') {
		if fraction, rest = CutDigits(rest[1:]); len(fraction) == 0 {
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
	text = text[1:]
	switch text[0] {
	case '-':
		sign, text = -1, text[1:]
	case '+':
		text = text[1:]
	}
	v, ok := ParseDigits(text)
	return sign * int(v), ok && len(text) <= 3
}

// ParseDigits reads digits alone, up to the largest int64.
func ParseDigits(text []byte) (int64, bool) {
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

// ParsePlain accepts only the spelling that formatting the value would give back.
func ParsePlain(id []byte) (int64, bool) {
	if len(id) > 1 && id[0] == '0' {
		return 0, false
	}
	return ParseDigits(id)
}

// IsInteger reports an id that is a whole number, or is all digits and so makes a sound key.
func IsInteger(id []byte) bool {
	if digits, rest := CutDigits(id); len(digits) > 0 && len(rest) == 0 {
		return true
	}
	_, ok := ParseWhole(id)
	return ok
}

var (
	groupedNumber = regexp.MustCompile(`^[1-9]\d{0,2}([.,'\x{2019} \x{a0}\x{202f}]\d{3})+([.,]0+)?$`)
	roundedNumber = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$|^\d{16,}[.,]0+$`)
)

// IsGrouped reports a whole number that seems to have thousands separators.
func IsGrouped(id []byte) bool { return groupedNumber.Match(id) }

// MayBeRounded reports a spelling of a large number that need not hold all its digits.
func MayBeRounded(id []byte) bool { return roundedNumber.Match(id) }

// IsRounded reports an id that a spreadsheet has cut short. It is cheap for an ordinary key.
func IsRounded(id []byte) bool {
	return len(id) > 0 && id[0]-'0' <= 9 && bytes.Contains(id, []byte("E+")) && !IsInteger(id) && roundedNumber.Match(id)
}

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
	d, ok := ParseDecimal(id)
	if !ok || id[0]-'0' > 9 || len(d.Whole) > 1 && id[0] == '0' || d.Mark != 0 && len(d.Fraction) == 0 || d.mayBeGrouped() {
		return 0, false
	}
	// Spreadsheets start to round at 1E+11, and below that a lone digit is how R writes a round number.
	round := len(d.Whole) == 1 && d.Mark == 0 && d.Exponent < 11
	if v, ok := d.Integer(); ok && v < 1<<53 && (d.Exponent <= len(d.Fraction) || round) {
		return int64(v), true
	}
	return 0, false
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

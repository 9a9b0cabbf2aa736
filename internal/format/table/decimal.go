package table

import (
	"bytes"
	"errors"
	"fmt"
)

// Decimal is the spelling of a number, in parts that share the bytes of its text.
type Decimal struct {
	Negative        bool
	Whole, Fraction []byte // digits; one of them may be empty
	Mark            byte   // '.', ',' or 0
	Exponent        int
}

// ParseDecimal accepts a sign, digits with a decimal point or comma, and an exponent of up to three digits.
func ParseDecimal(text []byte) (d Decimal, ok bool) {
	d.Negative, text = cutSign(text)
	d.Whole, text = CutDigits(text)
	if len(text) > 0 && (text[0] == '.' || text[0] == ',') {
		d.Mark = text[0]
		d.Fraction, text = CutDigits(text[1:])
	}
	if len(d.Whole)+len(d.Fraction) == 0 || d.Mark == ',' && (len(d.Whole) == 0 || len(d.Fraction) == 0) {
		return d, false
	}
	if len(text) == 0 || text[0]|0x20 != 'e' {
		return d, len(text) == 0
	}
	negative, text := cutSign(text[1:])
	digits, text := CutDigits(text)
	if len(digits) == 0 || len(digits) > 3 || len(text) > 0 {
		return d, false
	}
	for _, c := range digits {
		d.Exponent = 10*d.Exponent + int(c-'0')
	}
	if negative {
		d.Exponent = -d.Exponent
	}
	return d, true
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	rest, negative = bytes.CutPrefix(text, []byte("\u2212"))
	return negative, rest
}

// CutDigits splits text after its leading ASCII digits.
func CutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

// mayBeGrouped reports a spelling such as 1,234 or 1.234, whose mark may as well separate thousands.
func (d Decimal) mayBeGrouped() bool {
	return len(d.Fraction) == 3 && d.Exponent == 0 && len(d.Whole) >= 1 && len(d.Whole) <= 3 && d.Whole[0] != '0'
}

// Marks tells from a whole column whether the marks in numbers such as 1,234 and 1.234 are decimal marks. The zero
// value is ready for use.
type Marks struct{ point, comma markUse }

type markUse struct {
	decimal   bool   // some number has the mark where it cannot separate thousands
	ambiguous string // the first number where it can
	line      int64
}

// Add records the number d, which is spelled text.
func (m *Marks) Add(d Decimal, text []byte, line int64) {
	use := &m.point
	if d.Mark == ',' {
		use = &m.comma
	}
	switch {
	case d.Mark == 0:
	case !d.mayBeGrouped():
		use.decimal = true
	case use.ambiguous == "":
		use.ambiguous, use.line = string(text), line
	}
}

// PointIsDecimal reports that further numbers with a point need not be added.
func (m *Marks) PointIsDecimal() bool { return m.point.decimal }

// Check returns the line of a number whose mark may separate thousands, and the fault. A comma needs another number
// to show that it is decimal. A point is ambiguous only among decimal commas.
func (m *Marks) Check() (line int64, err error) {
	use := m.comma
	if use.decimal {
		use = m.point
	}
	if use.ambiguous == "" || use.decimal {
		return 0, nil
	}
	return use.line, fmt.Errorf("%s %w", Quote(use.ambiguous), ErrGrouped)
}

// Note says that points were taken as decimal where no number showed it, or returns "".
func (m *Marks) Note() string {
	if m.point.ambiguous == "" || m.point.decimal {
		return ""
	}
	return fmt.Sprintf("took the point in %s on line %d as a decimal point, not a thousands separator", Quote(m.point.ambiguous), m.point.line)
}

// ErrGrouped continues a sentence about a number.
var ErrGrouped = errors.New("seems to have a thousands separator; save the numbers without one, and with a decimal point")

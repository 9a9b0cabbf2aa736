package table

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Decimal is the spelling of a number, in parts that share the bytes of its text.
type Decimal struct {
	Negative        bool
	Whole, Fraction []byte // digits; one of them may be empty
	Mark            byte   // '.', ',' or 0
	Exponent        int
	Scientific      bool // it has an exponent, even if that is 0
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
	exponent, ok := ParseDigits(digits)
	d.Exponent, d.Scientific = int(exponent), true
	if negative {
		d.Exponent = -d.Exponent
	}
	return d, ok && len(digits) <= 3 && len(text) == 0
}

// Fixed returns the size of d as a whole number and billionths, and whether digits beyond those were dropped. It fails
// if the whole number is beyond uint64.
func (d *Decimal) Fixed() (whole uint64, billionths int64, dropped, ok bool) {
	point, digits := len(d.Whole)+d.Exponent, len(d.Whole)+len(d.Fraction)
	end := max(digits, point)
	if digits > point {
		end = max(digits, point+9)
	}
	for i := range end {
		var digit byte
		if i < len(d.Whole) {
			digit = d.Whole[i] - '0'
		} else if i < digits {
			digit = d.Fraction[i-len(d.Whole)] - '0'
		}
		switch {
		case i >= point+9:
			dropped = dropped || digit != 0
		case i >= point:
			billionths = 10*billionths + int64(digit)
		case whole > (math.MaxUint64-uint64(digit))/10:
			return 0, 0, false, false
		default:
			whole = 10*whole + uint64(digit)
		}
	}
	return whole, billionths, dropped, true
}

// Integer returns the size of d, if that is exactly a uint64.
func (d *Decimal) Integer() (uint64, bool) {
	whole, billionths, dropped, ok := d.Fixed()
	return whole, ok && billionths == 0 && !dropped
}

var plainSpelling = strings.NewReplacer(",", ".", "\u2212", "-")

// ParseFloat reads what [ParseDecimal] or [ParseWord] has accepted, as a float of 32 or 64 bits. If that is too large
// it returns an infinity and false.
func ParseFloat(text []byte, bits int) (float64, bool) {
	if bits == 64 {
		if v, ok := shortDecimal(text); ok {
			return v, true
		}
	}
	v, err := strconv.ParseFloat(string(text), bits)
	if err == nil {
		return v, true
	}
	if v, ok := ParseWord(text); ok {
		return v, true
	}
	v, err = strconv.ParseFloat(plainSpelling.Replace(string(text)), bits)
	return v, err == nil
}

// shortDecimal reads a number of up to 15 digits and a point. Both the digits and the power of ten are then exact as
// floats, so one division rounds correctly.
func shortDecimal(text []byte) (float64, bool) {
	digits, negative := bytes.CutPrefix(text, []byte("-"))
	if len(digits) > 15 {
		return 0, false
	}
	var whole int64
	point := len(digits) - 1
	for i, c := range digits {
		switch {
		case c-'0' <= 9:
			whole = 10*whole + int64(c-'0')
		case c == '.':
			point = i
		default:
			return 0, false
		}
	}
	v := float64(whole) / math.Pow10(len(digits)-1-point)
	if negative {
		v = -v
	}
	return v, true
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
	return len(d.Fraction) == 3 && !d.Scientific && len(d.Whole) >= 1 && len(d.Whole) <= 3 && d.Whole[0] != '0'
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

// RefuseValue says why a text is no time or weight. The fault continues a sentence about it, and is given unless the
// text is a missing value or a grouped number.
func RefuseValue(what string, text []byte, fault error) error {
	switch {
	case len(text) == 0:
		return fmt.Errorf("missing %s", what)
	case IsMissing(string(text)):
		return fmt.Errorf("missing %s: found %s", what, Quote(text))
	case IsNumber(string(text)) && !bytes.ContainsAny(text, "eE"):
		fault = ErrGrouped
	}
	return fmt.Errorf("the %s %s %w", what, Quote(text), fault)
}

package npy

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Kind is NumPy's one-letter class of a dtype.
type Kind byte

// The kinds whose elements have a fixed size.
const (
	Bool      Kind = 'b'
	Int       Kind = 'i'
	Uint      Kind = 'u'
	Float     Kind = 'f'
	Complex   Kind = 'c'
	Bytes     Kind = 'S'
	Unicode   Kind = 'U'
	Void      Kind = 'V'
	Datetime  Kind = 'M'
	Timedelta Kind = 'm'
)

// DType describes one element of an array.
type DType struct {
	Kind      Kind
	Size      int // in bytes; a Unicode element takes four a character
	BigEndian bool
	Unit      string // of a Datetime or Timedelta, such as "ns"
}

// Int64 is little-endian int64, the type of the arrays that this package writes.
var Int64 = DType{Kind: Int, Size: 8}

// String returns the name that NumPy gives the type, such as "int64".
func (d DType) String() string {
	bits := strconv.Itoa(8 * d.Size)
	switch d.Kind {
	case Bool:
		return "bool"
	case Int:
		return "int" + bits
	case Uint:
		return "uint" + bits
	case Float:
		return "float" + bits
	case Complex:
		return "complex" + bits
	default:
		return d.descr()
	}
}

// descr spells the type as a header does.
func (d DType) descr() string {
	order, size, unit := '<', d.Size, ""
	switch {
	case d.BigEndian:
		order = '>'
	case d.Size == 1 || d.Kind == Bytes || d.Kind == Void:
		order = '|'
	}
	if d.Kind == Unicode {
		size /= 4
	}
	if d.Unit != "" {
		unit = "[" + d.Unit + "]"
	}
	return fmt.Sprintf("%c%c%d%s", order, d.Kind, size, unit)
}

func parseDType(descr string) (DType, error) {
	unknown := fmt.Errorf("unknown dtype %.40q", descr)
	var d DType
	s := descr
	if s != "" && strings.IndexByte("<>|=", s[0]) >= 0 {
		d.BigEndian, s = s[0] == '>', s[1:]
	}
	if s == "" {
		return DType{}, unknown
	}
	d.Kind, s = Kind(s[0]), s[1:]
	if d.Kind == 'O' {
		return DType{}, errors.New("the array has dtype object, which is stored as a Python pickle; convert it with astype before saving")
	}
	if d.Kind == Datetime || d.Kind == Timedelta {
		if size, unit, ok := strings.Cut(s, "["); ok {
			s = size
			if d.Unit, ok = strings.CutSuffix(unit, "]"); !ok || strings.Trim(d.Unit, "0123456789YMWDhmsunpfa") != "" {
				return DType{}, unknown
			}
		}
	}
	size, err := strconv.ParseUint(s, 10, 28)
	if err != nil {
		return DType{}, unknown
	}
	d.Size = int(size)
	if d.Kind == Unicode {
		d.Size *= 4
	}
	if !d.valid() {
		return DType{}, unknown
	}
	return d, nil
}

func (d DType) valid() bool {
	switch n := d.Size; d.Kind {
	case Bool:
		return n == 1
	case Int, Uint:
		return n == 1 || n == 2 || n == 4 || n == 8
	case Float:
		return n == 2 || n == 4 || n == 8 || n == 12 || n == 16
	case Complex:
		return n == 8 || n == 16 || n == 24 || n == 32
	case Datetime, Timedelta:
		return n == 8
	case Bytes, Unicode, Void:
		return true
	default:
		return false
	}
}

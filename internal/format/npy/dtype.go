package npy

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"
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

// numberKinds has the name and the sizes of each kind of number.
var numberKinds = map[Kind]struct {
	name  string
	sizes []int
}{
	Int:     {"int", []int{1, 2, 4, 8}},
	Uint:    {"uint", []int{1, 2, 4, 8}},
	Float:   {"float", []int{2, 4, 8, 12, 16}},
	Complex: {"complex", []int{8, 16, 24, 32}},
}

// String returns the name that NumPy gives the type, such as "int64".
func (d DType) String() string {
	if kind, ok := numberKinds[d.Kind]; ok {
		return kind.name + strconv.Itoa(8*d.Size)
	}
	if d.Kind == Bool {
		return "bool"
	}
	return d.descr()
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

// descrPattern matches a byte order, a kind, a size and a unit of time.
var descrPattern = regexp.MustCompile(`^([<>|=]?)([A-Za-z])(\d{0,8})(?:\[([0-9YMWDhmsunpfa]*)\])?$`)

// ParseDType reads a type as a header spells it, such as "<i8".
func ParseDType(descr string) (DType, error) {
	if m := descrPattern.FindStringSubmatch(descr); m != nil {
		size, err := strconv.Atoi(m[3])
		d := DType{Kind: Kind(m[2][0]), Size: size, BigEndian: m[1] == ">", Unit: m[4]}
		switch d.Kind {
		case 'O':
			return DType{}, errors.New("the array has dtype object, which is stored as a Python pickle; convert it with astype before saving")
		case Unicode:
			d.Size *= 4
		}
		if err == nil && d.valid() {
			return d, nil
		}
	}
	return DType{}, fmt.Errorf("unknown dtype %.40q", descr)
}

func (d DType) valid() bool {
	switch d.Kind {
	case Datetime, Timedelta:
		return d.Size == 8
	case Bool:
		return d.Size == 1 && d.Unit == ""
	case Bytes, Unicode, Void:
		return d.Unit == ""
	}
	return slices.Contains(numberKinds[d.Kind].sizes, d.Size) && d.Unit == ""
}

// ExactBelow returns the value from which floats of some size in bytes round distinct integers together.
func ExactBelow(size int) float64 { return [...]float64{2: 1 << 11, 4: 1 << 24, 8: 1 << 53}[size] }

// NaT is the element of a datetime64 array that stands for no time.
const NaT = math.MinInt64

// Instants returns the function that gives the time which an element of a [Datetime] type stands for. That reports
// false for [NaT], and may do so for an element that is thousands of years from 1970.
func (d DType) Instants() (func(element int64) (time.Time, bool), error) {
	if months := map[string]int{"Y": 12, "M": 1}[d.Unit]; months != 0 {
		return func(v int64) (time.Time, bool) {
			return time.Unix(0, 0).UTC().AddDate(0, int(v)*months, 0), -1<<20 <= v && v <= 1<<20
		}, nil
	}
	if seconds := map[string]int64{"W": 7 * 86400, "D": 86400, "h": 3600, "m": 60, "s": 1}[d.Unit]; seconds != 0 {
		return func(v int64) (time.Time, bool) { return time.Unix(v*seconds, 0), -1<<40 <= v && v <= 1<<40 }, nil
	}
	if perSecond := map[string]int64{"ms": 1e3, "us": 1e6, "ns": 1e9}[d.Unit]; perSecond != 0 {
		return func(v int64) (time.Time, bool) { return time.Unix(v/perSecond, v%perSecond*(1e9/perSecond)), v != NaT }, nil
	}
	return nil, fmt.Errorf("the datetime64 unit %q is not supported; convert the array with astype('datetime64[ns]')", d.Unit)
}

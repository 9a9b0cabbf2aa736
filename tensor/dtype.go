package tensor

import (
	"fmt"
	"strings"
)

// A DType is the type of a tensor's elements. The zero value is none.
type DType uint8

// The dtypes.
const (
	Bool DType = iota + 1
	Int8
	Int16
	Int32
	Int64
	Uint8
	Uint16
	Uint32
	Uint64
	Float16
	BFloat16
	Float32
	Float64
)

var dtypes = [...]struct {
	name string
	size int
}{
	Bool: {"bool", 1},
	Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2}, Float32: {"float32", 4}, Float64: {"float64", 8},
}

// ParseDType reads a name that NumPy and PyTorch share, such as "float32", in any case.
func ParseDType(name string) (DType, error) {
	var known []string
	for d := Bool; d <= Float64; d++ {
		known = append(known, d.String())
		if strings.EqualFold(name, d.String()) {
			return d, nil
		}
	}
	return 0, invalid("unknown dtype %.40q; the dtypes are %s", name, strings.Join(known, ", "))
}

func (d DType) valid() bool { return d >= Bool && d <= Float64 }

func (d DType) String() string {
	if !d.valid() {
		return fmt.Sprintf("DType(%d)", uint8(d))
	}
	return dtypes[d].name
}

// Size is the number of bytes in an element.
func (d DType) Size() int {
	if !d.valid() {
		return 0
	}
	return dtypes[d].size
}

// IsInteger reports a signed or unsigned integer type.
func (d DType) IsInteger() bool { return d >= Int8 && d <= Uint64 }

// IsFloat reports a floating-point type.
func (d DType) IsFloat() bool { return d >= Float16 && d <= Float64 }

// IsSigned reports whether it is a signed integer.
func (d DType) IsSigned() bool { return d >= Int8 && d <= Int64 }

// largest is the greatest value of Bool or an integer type.
func (d DType) largest() uint64 {
	all := ^uint64(0) >> (64 - 8*d.Size())
	switch {
	case d == Bool:
		return 1
	case d.IsSigned():
		return all >> 1
	default:
		return all
	}
}

// MarshalText gives the name.
func (d DType) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText is ParseDType.
func (d *DType) UnmarshalText(name []byte) (err error) {
	*d, err = ParseDType(string(name))
	return err
}

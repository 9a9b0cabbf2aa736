package pack

import "encoding/binary"

// The functions here write msgpack without reflection, for the rows that every commit writes and for the service's
// messages. They give the same bytes as Marshal.

// AppendUint appends n in its shortest form.
func AppendUint(dst []byte, n uint64) []byte {
	switch {
	case n < 1<<7:
		return append(dst, byte(n))
	case n < 1<<8:
		return append(dst, 0xcc, byte(n))
	case n < 1<<16:
		return binary.BigEndian.AppendUint16(append(dst, 0xcd), uint16(n))
	case n < 1<<32:
		return binary.BigEndian.AppendUint32(append(dst, 0xce), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, 0xcf), n)
}

// AppendInt appends n in its shortest form.
func AppendInt(dst []byte, n int64) []byte {
	switch {
	case n >= 0:
		return AppendUint(dst, uint64(n))
	case n >= -1<<5:
		return append(dst, byte(n))
	case n >= -1<<7:
		return append(dst, 0xd0, byte(n))
	case n >= -1<<15:
		return binary.BigEndian.AppendUint16(append(dst, 0xd1), uint16(n))
	case n >= -1<<31:
		return binary.BigEndian.AppendUint32(append(dst, 0xd2), uint32(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, 0xd3), uint64(n))
}

// appendLength appends a type code and n. code16 is the code for a 16-bit length; the next code is for a 32-bit one.
func appendLength(dst []byte, code16 byte, n int) []byte {
	if n < 1<<16 {
		return binary.BigEndian.AppendUint16(append(dst, code16), uint16(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, code16+1), uint32(n))
}

// AppendString appends s as text.
func AppendString(dst []byte, s string) []byte {
	switch {
	case len(s) < 32:
		dst = append(dst, 0xa0|byte(len(s)))
	case len(s) < 1<<8:
		dst = append(dst, 0xd9, byte(len(s)))
	default:
		dst = appendLength(dst, 0xda, len(s))
	}
	return append(dst, s...)
}

// AppendBytes appends b as binary data.
func AppendBytes(dst, b []byte) []byte {
	if len(b) < 1<<8 {
		return append(append(dst, 0xc4, byte(len(b))), b...)
	}
	return append(appendLength(dst, 0xc5, len(b)), b...)
}

// AppendArray starts an array of n items.
func AppendArray(dst []byte, n int) []byte {
	if n < 16 {
		return append(dst, 0x90|byte(n))
	}
	return appendLength(dst, 0xdc, n)
}

// A Map is a map of fewer than 16 keys that is being appended.
type Map struct{ at int }

// StartMap appends an empty map, which Key then extends.
func StartMap(dst []byte) ([]byte, Map) { return append(dst, 0x80), Map{len(dst)} }

// Key appends a key. The caller appends its value next.
func (m Map) Key(dst []byte, key string) []byte {
	dst[m.at]++
	return AppendString(dst, key)
}

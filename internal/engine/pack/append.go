package pack

import "encoding/binary"

// The functions here write and read msgpack without reflection, for the few rows
// that every commit needs. They give the same bytes as Marshal.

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

// appendLength takes the code for a length of 16 bits, which that of 32 follows.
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

// StartMap appends an empty one.
func StartMap(dst []byte) ([]byte, Map) { return append(dst, 0x80), Map{len(dst)} }

// Key appends a key, which its value must follow.
func (m Map) Key(dst []byte, key string) []byte {
	dst[m.at]++
	return AppendString(dst, key)
}

// A Reader reads what the functions above write. Anything else makes it fail, after
// which it gives zeros.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader reads data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Done reports whether everything has been read, without a failure.
func (r *Reader) Done() bool { return !r.failed && len(r.rest) == 0 }

// Fail gives up.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

func (r *Reader) take(n uint64) (taken []byte) {
	if n > uint64(len(r.rest)) {
		r.Fail()
		return nil
	}
	taken, r.rest = r.rest[:n:n], r.rest[n:]
	return taken
}

func (r *Reader) number(bytes uint64) (n uint64) {
	for _, b := range r.take(bytes) {
		n = n<<8 | uint64(b)
	}
	return n
}

// Uint reads an integer that is not negative.
func (r *Reader) Uint() uint64 {
	switch code := r.number(1); {
	case code < 0x80:
		return code
	case code >= 0xcc && code <= 0xcf:
		return r.number(1 << (code - 0xcc))
	}
	r.Fail()
	return 0
}

// Bytes reads binary data, without copying it.
func (r *Reader) Bytes() []byte {
	if code := r.number(1); code >= 0xc4 && code <= 0xc6 {
		return r.take(r.number(1 << (code - 0xc4)))
	}
	r.Fail()
	return nil
}

// ShortString reads text of fewer than 32 bytes, without copying it.
func (r *Reader) ShortString() []byte {
	if code := r.number(1); code&0xe0 == 0xa0 {
		return r.take(code & 0x1f)
	}
	r.Fail()
	return nil
}

// Array reads the length of an array, which is at most the number of bytes left.
func (r *Reader) Array() int {
	n := r.number(1)
	switch {
	case n&0xf0 == 0x90:
		n &= 0x0f
	case n == 0xdc || n == 0xdd:
		n = r.number(2 << (n - 0xdc))
	default:
		r.Fail()
	}
	if n > uint64(len(r.rest)) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Map reads the length of a map of fewer than 16 keys.
func (r *Reader) Map() int {
	if code := r.number(1); code&0xf0 == 0x80 {
		return int(code & 0x0f)
	}
	r.Fail()
	return 0
}

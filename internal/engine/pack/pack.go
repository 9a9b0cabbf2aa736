// Package pack encodes and decodes msgpack safely.
//
// The msgpack library trusts declared lengths and recurses without bound, and
// both failures are fatal, so Unmarshal walks its input first. The library also
// narrows integers silently: decode into 64-bit fields, then check the range.
package pack

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
)

// MaxDepth is the deepest nesting of arrays and maps that Unmarshal accepts.
const MaxDepth = 128

var errShort = errors.New("msgpack: a length runs past the end")

// Marshal encodes v with integers in their shortest form. Structs give stable
// bytes; maps do not.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(&buf)
	enc.UseCompactInts(true)
	err := enc.Encode(v)
	return buf.Bytes(), err
}

// Unmarshal decodes exactly one value into v, which keeps no reference to data.
func Unmarshal(data []byte, v any) (err error) {
	rest, err := skip(data, 0)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return fmt.Errorf("msgpack: %d bytes follow the value", len(rest))
	}
	defer func() { // the library panics on, say, an array as the key of a map
		if r := recover(); r != nil {
			err = fmt.Errorf("msgpack: %v", r)
		}
	}()
	return msgpack.Unmarshal(data, v)
}

// skip returns what follows the first value of b.
func skip(b []byte, depth int) ([]byte, error) {
	if len(b) == 0 {
		return nil, errShort
	}
	h, ok := headerOf(b[0])
	if !ok {
		return nil, fmt.Errorf("msgpack: type 0x%02x is not supported", b[0])
	}
	b = b[1:]
	if len(b) < h.lengthBytes {
		return nil, errShort
	}
	n := h.length
	for _, c := range b[:h.lengthBytes] {
		n = n<<8 | uint64(c)
	}
	b = b[h.lengthBytes:]
	if n > uint64(len(b)) {
		return nil, errShort
	}
	if h.valuesPerItem == 0 {
		return b[n:], nil
	}
	if depth == MaxDepth {
		return nil, fmt.Errorf("msgpack: nested more than %d deep", MaxDepth)
	}
	for range n * h.valuesPerItem {
		var err error
		if b, err = skip(b, depth+1); err != nil {
			return nil, err
		}
	}
	return b, nil
}

// header says how far a value reaches, from its first byte.
type header struct {
	length        uint64 // when the first byte implies it
	lengthBytes   int    // when it follows the first byte
	valuesPerItem uint64 // 1 for an array, 2 for a map, 0 when length counts bytes
}

func headerOf(c byte) (header, bool) {
	switch {
	case c <= 0x7f, c >= 0xe0, c == 0xc0, c == 0xc2, c == 0xc3: // fixint, nil, bool
		return header{}, true
	case c <= 0x8f:
		return header{length: uint64(c & 0x0f), valuesPerItem: 2}, true
	case c <= 0x9f:
		return header{length: uint64(c & 0x0f), valuesPerItem: 1}, true
	case c <= 0xbf: // fixstr
		return header{length: uint64(c & 0x1f)}, true
	case c >= 0xc4 && c <= 0xc6: // bin
		return header{lengthBytes: 1 << (c - 0xc4)}, true
	case c == 0xca, c == 0xcb: // float
		return header{length: 4 << (c - 0xca)}, true
	case c >= 0xcc && c <= 0xd3: // uint, int
		return header{length: 1 << (c & 3)}, true
	case c >= 0xd9 && c <= 0xdb: // str
		return header{lengthBytes: 1 << (c - 0xd9)}, true
	case c == 0xdc, c == 0xdd:
		return header{lengthBytes: 2 << (c - 0xdc), valuesPerItem: 1}, true
	case c == 0xde, c == 0xdf:
		return header{lengthBytes: 2 << (c - 0xde), valuesPerItem: 2}, true
	}
	return header{}, false // extensions, and the unused 0xc1
}

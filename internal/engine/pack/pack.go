// Package pack encodes and decodes msgpack.
//
// Marshal calls the msgpack library. Decoding does not, because the library trusts declared lengths, recurses without
// bound and narrows integers silently, and the first two end the process. Every msgpack byte from a file or a socket
// goes through a [Reader] instead. [Unmarshal] fills structs from one.
package pack

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5"
)

// Marshal encodes v with integers in their shortest form. Structs give stable bytes; maps do not.
func Marshal(v any) ([]byte, error) {
	var buf bytes.Buffer
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(&buf)
	enc.UseCompactInts(true)
	err := enc.Encode(v)
	return buf.Bytes(), err
}

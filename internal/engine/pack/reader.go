package pack

import (
	"errors"
	"fmt"
	"math"
)

// MaxDepth limits the nesting of arrays and maps.
const MaxDepth = 128

var (
	errInvalid  = errors.New("the msgpack is cut short or invalid")
	errTrailing = errors.New("more follows the msgpack value")
	errTooDeep  = fmt.Errorf("lists and objects nest deeper than the limit of %d", MaxDepth)
	errRange    = errors.New("a msgpack integer is out of range")
)

// A Type is the type of a msgpack value.
type Type byte

// The types. TypeInvalid stands for the unused code 0xc1, and for the end of the data.
const (
	TypeInvalid Type = iota
	TypeNil
	TypeBool
	TypeUint
	TypeInt
	TypeFloat
	TypeString
	TypeBytes
	TypeArray
	TypeMap
	TypeExt
)

// A header is what the first byte of a value says. Each value has one number: a scalar's bits, or else its length.
type header struct {
	typ    Type
	width  uint8 // how many bytes of the number follow the first byte
	number uint8 // the number, if the first byte holds it
}

// headers maps each first byte to its meaning, as the msgpack specification lists them.
var headers = func() (all [256]header) {
	immediate := func(typ Type, first, last int) {
		for code := first; code <= last; code++ {
			all[code] = header{typ: typ, number: uint8(code - first)}
		}
	}
	sized := func(typ Type, first int, widths ...uint8) {
		for i, width := range widths {
			all[first+i] = header{typ: typ, width: width}
		}
	}
	immediate(TypeUint, 0x00, 0x7f)
	immediate(TypeMap, 0x80, 0x8f)
	immediate(TypeArray, 0x90, 0x9f)
	immediate(TypeString, 0xa0, 0xbf)
	immediate(TypeNil, 0xc0, 0xc0)
	immediate(TypeBool, 0xc2, 0xc3)
	sized(TypeBytes, 0xc4, 1, 2, 4)
	sized(TypeExt, 0xc7, 1, 2, 4)
	sized(TypeFloat, 0xca, 4, 8)
	sized(TypeUint, 0xcc, 1, 2, 4, 8)
	sized(TypeInt, 0xd0, 1, 2, 4, 8)
	for i := range 5 { // extensions of 1, 2, 4, 8 and 16 bytes
		all[0xd4+i] = header{typ: TypeExt, number: 1 << i}
	}
	sized(TypeString, 0xd9, 1, 2, 4)
	sized(TypeArray, 0xdc, 2, 4)
	sized(TypeMap, 0xde, 2, 4)
	immediate(TypeInt, 0xe0, 0xff) // counts up from -32
	return all
}()

// A Reader reads msgpack values in order, and checks every length against the bytes that are left. It keeps the first
// error, after which it returns zeros. The slices that it returns are parts of its data.
type Reader struct {
	rest  []byte
	depth int
	err   error
}

// NewReader returns a Reader at the start of data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Fail stops the reader with err, unless it has stopped already.
func (r *Reader) Fail(err error) {
	r.rest = nil
	if r.err == nil {
		r.err = err
	}
}

// Failed reports whether the reader has stopped.
func (r *Reader) Failed() bool { return r.err != nil }

// End returns the first error. It is an error too if any data is unread.
func (r *Reader) End() error {
	if len(r.rest) > 0 {
		r.Fail(errTrailing)
	}
	return r.err
}

// Rest returns the unread data.
func (r *Reader) Rest() []byte { return r.rest }

// Type returns the type of the next value, without reading it.
func (r *Reader) Type() Type {
	if len(r.rest) == 0 {
		return TypeInvalid
	}
	return headers[r.rest[0]].typ
}

func (r *Reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.Fail(errInvalid)
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// header reads the start of a value of type want. It returns the value's number, and how many bytes that took.
func (r *Reader) header(want Type) (number uint64, width uint8) {
	if r.Type() != want {
		r.Fail(errInvalid)
		return 0, 0
	}
	h := headers[r.rest[0]]
	r.rest = r.rest[1:]
	number = uint64(h.number)
	for _, b := range r.take(uint64(h.width)) {
		number = number<<8 | uint64(b)
	}
	return number, h.width
}

// Nil reads a nil.
func (r *Reader) Nil() { r.header(TypeNil) }

// Bool reads true or false.
func (r *Reader) Bool() bool {
	n, _ := r.header(TypeBool)
	return n == 1
}

// Uint reads an integer that is not negative, in any encoding.
func (r *Reader) Uint() uint64 {
	if r.Type() != TypeInt {
		n, _ := r.header(TypeUint)
		return n
	}
	n := r.Int()
	if n < 0 {
		r.Fail(errRange)
		return 0
	}
	return uint64(n)
}

// Int reads an integer that fits an int64, in any encoding.
func (r *Reader) Int() int64 {
	if r.Type() != TypeInt {
		n, _ := r.header(TypeUint)
		if n > math.MaxInt64 {
			r.Fail(errRange)
			return 0
		}
		return int64(n)
	}
	n, width := r.header(TypeInt)
	if width == 0 {
		return int64(n) - 32
	}
	unused := 64 - 8*width
	return int64(n<<unused) >> unused // extends the sign
}

// Float reads a float of either size.
func (r *Reader) Float() float64 {
	bits, width := r.header(TypeFloat)
	if width == 4 {
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// Bytes reads a string or binary data.
func (r *Reader) Bytes() []byte {
	want := TypeString
	if r.Type() == TypeBytes {
		want = TypeBytes
	}
	size, _ := r.header(want)
	return r.take(size)
}

// Ext reads an extension, and returns its data and its type code.
func (r *Reader) Ext() (data []byte, code byte) {
	size, _ := r.header(TypeExt)
	whole := r.take(1 + size)
	if whole == nil {
		return nil, 0
	}
	return whole[1:], whole[0]
}

// Array reads the length of an array, which is at most the number of bytes left. The caller reads the items.
func (r *Reader) Array() int { return r.count(TypeArray) }

// Map reads the length of a map, which is at most the number of bytes left. The caller reads the keys and values.
func (r *Reader) Map() int { return r.count(TypeMap) }

func (r *Reader) count(want Type) int {
	n, _ := r.header(want)
	if n > uint64(len(r.rest)) {
		r.Fail(errInvalid)
		return 0
	}
	return int(n)
}

// Enter counts one level of nesting, and fails past MaxDepth. A caller that recurses calls it before the items of
// each array or map, and Leave after them.
func (r *Reader) Enter() {
	r.depth++
	if r.depth > MaxDepth {
		r.Fail(errTooDeep)
	}
}

// Leave undoes Enter.
func (r *Reader) Leave() { r.depth-- }

// skip reads a whole value. It refuses extensions, which no stored row has.
func (r *Reader) skip() {
	switch typ := r.Type(); typ {
	case TypeArray:
		r.skipItems(r.Array())
	case TypeMap:
		r.skipItems(2 * r.Map())
	case TypeString, TypeBytes:
		r.Bytes()
	case TypeExt, TypeInvalid:
		r.Fail(errInvalid)
	default:
		r.header(typ)
	}
}

func (r *Reader) skipItems(n int) {
	r.Enter()
	for i := 0; i < n && !r.Failed(); i++ {
		r.skip()
	}
	r.Leave()
}

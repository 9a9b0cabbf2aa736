package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/format/jsonrec"
)

// A Kind is what comes next in a message.
type Kind int

// The kinds.
const (
	Null Kind = iota
	Bool
	Number
	Text
	Bytes
	List
	Map
	Extension
)

func (k Kind) String() string {
	return [...]string{"null", "true or false", "a number", "text", "bytes", "a list", "an object", "an array"}[k]
}

// A number is exact if it is whole.
type number struct {
	whole, negative bool
	pointed         bool // it was spelled as a float
	magnitude       uint64
	float           float64
}

func floatNumber(f float64) number {
	return number{pointed: true, whole: f == math.Trunc(f) && math.Abs(f) <= 1<<53, negative: f < 0, magnitude: uint64(min(math.Abs(f), 1<<53)), float: f}
}

func intNumber(negative bool, magnitude uint64) number {
	if negative {
		return number{true, magnitude > 0, false, magnitude, -float64(magnitude)}
	}
	return number{true, false, false, magnitude, float64(magnitude)}
}

// A source reads the values of a message in order. Each call takes what kind has said is next. It keeps
// the first error, after which all is null.
type source interface {
	kind() Kind
	// scalar reads a null, a bool as 0 or 1, or a number.
	scalar() number
	// data reads text, bytes or an extension with its type.
	data() (data []byte, ext byte)
	// each calls fn for each item of a list, or with each key of a map, to read its value.
	each(fn func(key []byte))
	fail(error)
	failed() bool
	end() error
}

type jsonSource struct{ jsonrec.Parser }

func (s *jsonSource) kind() Kind {
	switch s.First() {
	case '{':
		return Map
	case '[':
		return List
	case '"':
		return Text
	case 't', 'f':
		return Bool
	case 'n', 0:
		return Null
	}
	return Number
}

func (s *jsonSource) scalar() number {
	word := string(s.Word())
	digits, negative := strings.CutPrefix(word, "-")
	if n, err := strconv.ParseUint(digits, 10, 64); err == nil {
		return intNumber(negative, n)
	}
	f, err := strconv.ParseFloat(word, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		return intNumber(false, uint64(strings.Count(word, "true")))
	}
	return floatNumber(f)
}

func (s *jsonSource) data() ([]byte, byte) { return s.Text(), 0 }

func (s *jsonSource) each(fn func([]byte)) {
	if s.kind() == List {
		for range s.Items() {
			fn(nil)
		}
		return
	}
	for key := range s.Fields() {
		fn(key)
	}
}

func (s *jsonSource) fail(err error) { s.Fail(err) }
func (s *jsonSource) failed() bool   { return s.Failed() }
func (s *jsonSource) end() error     { return s.End() }

type packSource struct {
	rest  []byte
	depth int
	err   error
}

var errPack = errors.New("the msgpack is cut short or invalid")

func (s *packSource) fail(err error) {
	s.rest = nil
	if s.err == nil {
		s.err = err
	}
}

func (s *packSource) failed() bool { return s.err != nil }

func (s *packSource) end() error {
	if len(s.rest) > 0 {
		s.fail(errors.New("more follows the msgpack value"))
	}
	return s.err
}

func (s *packSource) take(n uint64) (b []byte) {
	if n > uint64(len(s.rest)) {
		s.fail(errPack)
		return nil
	}
	b, s.rest = s.rest[:n:n], s.rest[n:]
	return b
}

// uint reads n bytes, the highest first.
func (s *packSource) uint(n uint64) uint64 {
	var word [8]byte
	copy(word[8-n:], s.take(n))
	return binary.BigEndian.Uint64(word[:])
}

func (s *packSource) kind() Kind {
	if len(s.rest) == 0 {
		return Null
	}
	switch c := s.rest[0]; {
	case c < 0x80, c >= 0xe0, c >= 0xca && c <= 0xd3:
		return Number
	case c < 0x90, c >= 0xde:
		return Map
	case c < 0xa0, c >= 0xdc:
		return List
	case c < 0xc0, c >= 0xd9:
		return Text
	case c < 0xc2:
		return Null
	case c < 0xc4:
		return Bool
	case c < 0xc7:
		return Bytes
	}
	return Extension
}

func (s *packSource) scalar() number {
	signed := func(n int64) number { return intNumber(n < 0, uint64(max(n, -n))) }
	switch c := s.uint(1); {
	case c < 0x80:
		return intNumber(false, c)
	case c >= 0xe0:
		return signed(int64(int8(c)))
	case c == 0xc1:
		s.fail(errPack)
	case c == 0xc3:
		return intNumber(false, 1)
	case c == 0xca:
		return floatNumber(float64(math.Float32frombits(uint32(s.uint(4)))))
	case c == 0xcb:
		return floatNumber(math.Float64frombits(s.uint(8)))
	case c >= 0xd0:
		unused := 64 - 8<<(c-0xd0)
		return signed(int64(s.uint(1<<(c-0xd0))<<unused) >> unused)
	case c >= 0xcc:
		return intNumber(false, s.uint(1<<(c-0xcc)))
	}
	return intNumber(false, 0)
}

func (s *packSource) data() (data []byte, ext byte) {
	switch c := s.uint(1); {
	case c < 0xc0:
		return s.take(c & 31), 0
	case c >= 0xd9:
		return s.take(s.uint(1 << (c - 0xd9))), 0
	case c < 0xc7:
		return s.take(s.uint(1 << (c - 0xc4))), 0
	case c >= 0xd4:
		ext = byte(s.uint(1))
		return s.take(1 << (c - 0xd4)), ext
	default:
		n := s.uint(1 << (c - 0xc7))
		ext = byte(s.uint(1))
		return s.take(n), ext
	}
}

func (s *packSource) each(fn func([]byte)) {
	isMap, c := s.kind() == Map, s.uint(1)
	n := c & 15
	if c >= 0xdc {
		n = s.uint(2 << (c & 1))
	}
	s.depth++
	if s.depth > jsonrec.MaxDepth {
		s.fail(fmt.Errorf("lists and objects nest deeper than the limit of %d", jsonrec.MaxDepth))
	}
	for ; n > 0 && s.err == nil; n-- {
		var key []byte
		if isMap && s.kind() != Text {
			s.fail(errors.New("a key is not text"))
		} else if isMap {
			key, _ = s.data()
		}
		fn(key)
	}
	s.depth--
}

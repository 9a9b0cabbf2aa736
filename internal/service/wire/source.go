package wire

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/engine/pack"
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

// A number is a decoded integer or float. If whole is set, negative and magnitude give it exactly.
type number struct {
	whole, negative bool
	isFloat         bool // it was written as a float
	magnitude       uint64
	float           float64
}

func floatNumber(f float64) number {
	return number{isFloat: true, whole: f == math.Trunc(f) && math.Abs(f) <= 1<<53, negative: f < 0, magnitude: uint64(min(math.Abs(f), 1<<53)), float: f}
}

func intNumber(negative bool, magnitude uint64) number {
	if negative {
		return number{true, magnitude > 0, false, magnitude, -float64(magnitude)}
	}
	return number{true, false, false, magnitude, float64(magnitude)}
}

// A source reads the values of a JSON or msgpack message in order. The caller asks kind what comes next, and calls
// the method for that. A source keeps the first error, after which every value is null.
type source interface {
	kind() Kind
	// scalar reads a null, a bool as 0 or 1, or a number.
	scalar() number
	// data reads text, bytes or an extension with its type.
	data() (data []byte, ext byte)
	// each calls fn for each item of a list, or with each key of a map, to read its value.
	each(fn func(key []byte))

	Fail(error)
	Failed() bool
	End() error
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

type packSource struct{ pack.Reader }

var packKinds = [...]Kind{
	pack.TypeInvalid: Null, // reading it as a null gives the error
	pack.TypeNil:     Null,
	pack.TypeBool:    Bool,
	pack.TypeUint:    Number,
	pack.TypeInt:     Number,
	pack.TypeFloat:   Number,
	pack.TypeString:  Text,
	pack.TypeBytes:   Bytes,
	pack.TypeArray:   List,
	pack.TypeMap:     Map,
	pack.TypeExt:     Extension,
}

func (s *packSource) kind() Kind { return packKinds[s.Type()] }

func (s *packSource) scalar() number {
	switch s.Type() {
	case pack.TypeUint:
		return intNumber(false, s.Uint())
	case pack.TypeInt:
		n := s.Int()
		return intNumber(n < 0, uint64(max(n, -n)))
	case pack.TypeFloat:
		return floatNumber(s.Float())
	case pack.TypeBool:
		if s.Bool() {
			return intNumber(false, 1)
		}
	default:
		s.Nil()
	}
	return intNumber(false, 0)
}

func (s *packSource) data() (data []byte, ext byte) {
	if s.Type() == pack.TypeExt {
		return s.Ext()
	}
	return s.Bytes(), 0
}

func (s *packSource) each(fn func([]byte)) {
	s.Enter()
	defer s.Leave()
	if s.Type() == pack.TypeArray {
		for n := s.Array(); n > 0 && !s.Failed(); n-- {
			fn(nil)
		}
		return
	}
	for n := s.Map(); n > 0 && !s.Failed(); n-- {
		if s.Type() != pack.TypeString {
			s.Fail(errors.New("a key is not text"))
			return
		}
		fn(s.Bytes())
	}
}

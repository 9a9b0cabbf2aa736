package wire

import (
	"encoding"
	"encoding/binary"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/tensor"
)

// An Encoder writes msgpack without copying large arrays.
type Encoder struct {
	// Place, unless nil, keeps an array's bytes outside the message, and returns where.
	Place func(data []byte) int64
	// Verbatim asks Marshalers for a form that decodes to the same Go value, rather than that of JSON.
	Verbatim bool
	// User is for Marshalers.
	User any

	done [][]byte
	buf  []byte
}

// Encode returns the parts of a message, which share memory with v. It panics on a type that cannot be encoded.
func (e *Encoder) Encode(v any) [][]byte {
	e.done, e.buf = nil, make([]byte, 0, 256)
	e.value(reflect.ValueOf(v))
	return append(e.done, e.buf)
}

func (e *Encoder) value(v reflect.Value) {
	if k := v.Kind(); k == reflect.Invalid || (k == reflect.Pointer || k == reflect.Interface || k == reflect.Slice || k == reflect.Map) && v.IsNil() {
		e.buf = append(e.buf, 0xc0)
		return
	}
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		e.value(v.Elem())
		return
	}
	i := infoOf(v.Type())
	if i.marshals {
		if other := v.Interface().(Marshaler).MarshalWire(e); other != nil {
			e.value(reflect.ValueOf(other))
			return
		}
	}
	if !e.special(v, i) {
		e.plain(v, i)
	}
}

// special writes the types that have an encoding of their own, and reports whether v is one.
func (e *Encoder) special(v reflect.Value, i *typeInfo) bool {
	switch t := v.Type(); {
	case t == rawType:
		e.ext(extJSON, v.Bytes())
	case i.isText && v.IsZero() && t.Kind() != reflect.Struct:
		e.buf = append(e.buf, 0xc0)
	case i.isText:
		text, _ := v.Interface().(encoding.TextMarshaler).MarshalText()
		e.buf = pack.AppendString(e.buf, string(text))
	case t.Kind() != reflect.Slice && t != arrayType:
		return false
	default:
		return e.sequence(v.Interface())
	}
	return true
}

func (e *Encoder) sequence(v any) bool {
	switch v := v.(type) {
	case tensor.Array:
		e.array(v)
	case []int64:
		e.array(tensor.Of(v))
	case []float64:
		e.array(tensor.Of(v))
	case []byte:
		e.bytes(v)
	case Object:
		e.count(0x80, 0xdf, len(v))
		for _, item := range v {
			e.buf = pack.AppendString(e.buf, item.Key)
			e.value(reflect.ValueOf(item.Value))
		}
	default:
		return false
	}
	return true
}

// An Object is a map that keeps its order.
type Object []Item

// An Item is a key and its value.
type Item struct {
	Key   string
	Value any
}

func (e *Encoder) plain(v reflect.Value, i *typeInfo) {
	switch {
	case v.CanInt():
		e.buf = pack.AppendInt(e.buf, v.Int())
	case v.CanUint():
		e.buf = pack.AppendUint(e.buf, v.Uint())
	case v.CanFloat():
		e.buf = binary.BigEndian.AppendUint64(append(e.buf, 0xcb), math.Float64bits(v.Float()))
	case v.Kind() == reflect.Bool && v.Bool():
		e.buf = append(e.buf, 0xc3)
	case v.Kind() == reflect.Bool:
		e.buf = append(e.buf, 0xc2)
	case v.Kind() == reflect.String:
		e.buf = pack.AppendString(e.buf, v.String())
	case v.Kind() == reflect.Slice, v.Kind() == reflect.Array:
		e.count(0x90, 0xdd, v.Len())
		for k := range v.Len() {
			e.value(v.Index(k))
		}
	case v.Kind() == reflect.Map:
		e.count(0x80, 0xdf, v.Len())
		for _, key := range slices.SortedFunc(slices.Values(v.MapKeys()), func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) }) {
			e.value(key)
			e.value(v.MapIndex(key))
		}
	case v.Kind() == reflect.Struct:
		e.object(v, i)
	default:
		panic(fmt.Sprint("a ", v.Type(), " cannot be sent"))
	}
}

func (e *Encoder) count(small, large byte, n int) {
	if n < 16 {
		e.buf = append(e.buf, small|byte(n))
	} else {
		e.buf = binary.BigEndian.AppendUint32(append(e.buf, large), uint32(n))
	}
}

func (f *Field) omits(v reflect.Value) bool {
	if k := v.Kind(); f.omitEmpty && (k == reflect.Slice || k == reflect.Map) {
		return v.Len() == 0
	}
	if f.omitZero && v.Kind() == reflect.Struct {
		if own, ok := v.Interface().(interface{ IsZero() bool }); ok {
			return own.IsZero()
		}
	}
	return (f.omitEmpty || f.omitZero) && v.IsZero()
}

func (e *Encoder) object(v reflect.Value, i *typeInfo) {
	present := make([]*Field, 0, 32)
	for k := range i.fields {
		if f := &i.fields[k]; e.Verbatim || !f.omits(v.FieldByIndex(f.index)) {
			present = append(present, f)
		}
	}
	e.count(0x80, 0xdf, len(present))
	for _, f := range present {
		e.buf = pack.AppendString(e.buf, f.Key)
		e.value(v.FieldByIndex(f.index))
	}
}

func (e *Encoder) bytes(data []byte) {
	if len(data) < 4096 {
		e.buf = pack.AppendBytes(e.buf, data)
		return
	}
	e.done = append(e.done, binary.BigEndian.AppendUint32(append(e.buf, 0xc6), uint32(len(data))), data)
	e.buf = nil
}

func (e *Encoder) ext(kind byte, data []byte) {
	e.buf = append(append(binary.BigEndian.AppendUint32(append(e.buf, 0xc9), uint32(len(data))), kind), data...)
}

func (e *Encoder) array(a tensor.Array) {
	le := binary.LittleEndian
	switch {
	case a.DType == 0:
		e.buf = append(e.buf, 0xc0)
	case e.Place == nil:
		if a.Data == nil {
			a.Data = []byte{}
		}
		e.sequence(Object{{"dtype", a.DType}, {"shape", append(tensor.Shape{}, a.Shape...)}, {"data", a.Data}})
	default:
		words := le.AppendUint64(le.AppendUint64(make([]byte, 0, 48), uint64(e.Place(a.Data))), uint64(a.DType))
		for _, size := range a.Shape {
			words = le.AppendUint64(words, uint64(size))
		}
		e.ext(extArray, words)
	}
}

package wire

import (
	"bytes"
	"encoding"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ladle/ladle/internal/engine/pack"
	"github.com/ladle/ladle/tensor"
)

// A Decoder reads one message into Go values, which may share its memory. It keeps the first error.
type Decoder struct {
	// Outside has the bytes of the arrays that lie outside the message.
	Outside []byte
	// Lenient passes over keys that a struct lacks.
	Lenient bool
	// Grow, unless nil, is told how much memory lists and maps take, and may refuse it.
	Grow func(bytes int64) error
	// User is for Unmarshalers.
	User any

	src   source
	path  [][]byte
	grown int64 // bytes that Grow has not been told of yet
}

// FromJSON starts on a message.
func FromJSON(message []byte) *Decoder {
	s := new(jsonSource)
	s.Reset(message)
	return &Decoder{src: s}
}

// FromMsgpack starts on a message.
func FromMsgpack(message []byte) *Decoder { return &Decoder{src: &packSource{pack.NewReader(message)}} }

// Kind tells what comes next.
func (d *Decoder) Kind() Kind { return d.src.kind() }

// End returns the first error, or one for what has not been read.
func (d *Decoder) End() error { return d.src.End() }

// Rest returns what has not been read of a message in msgpack.
func (d *Decoder) Rest() []byte { return d.src.(*packSource).Rest() }

// Fail stops the decoder, and names the key that it is at.
func (d *Decoder) Fail(err error) {
	if len(d.path) > 0 {
		err = fmt.Errorf("%.200s: %w", bytes.Join(d.path, []byte(".")), err)
	}
	d.src.Fail(err)
}

func (d *Decoder) expect(want Kind) bool {
	if have := d.Kind(); have != want {
		d.Fail(fmt.Errorf("it must be %v, not %v", want, have))
		return false
	}
	return true
}

// Fields calls fn with each key of an object, to read its value.
func (d *Decoder) Fields(fn func(key []byte)) {
	if d.expect(Map) {
		d.src.each(func(key []byte) {
			d.path = append(d.path, key)
			fn(key)
			d.path = d.path[:len(d.path)-1]
		})
	}
}

// Items calls fn for each item of a list, to read it.
func (d *Decoder) Items(fn func()) {
	if d.expect(List) {
		d.src.each(func([]byte) { fn() })
	}
}

// Skip reads any value.
func (d *Decoder) Skip() {
	switch d.Kind() {
	case Null, Bool, Number:
		d.src.scalar()
	case List, Map:
		d.src.each(func([]byte) { d.Skip() })
	default:
		d.src.data()
	}
}

func (d *Decoder) grow(bytes uintptr) {
	d.grown += int64(bytes)
	if d.grown >= 64<<10 && d.Grow != nil {
		if err := d.Grow(d.grown); err != nil {
			d.src.Fail(err)
		}
		d.grown = 0
	}
}

// Decode reads the next value into what a pointer points to. A null leaves that as it is.
func (d *Decoder) Decode(pointer any) { d.value(reflect.ValueOf(pointer).Elem()) }

func (d *Decoder) value(v reflect.Value) {
	t := v.Type()
	if s, ok := d.src.(*jsonSource); ok && t == jsonType {
		v.SetString(string(s.Skip()))
		return
	}
	i := infoOf(t)
	if i.defaults {
		v.Addr().Interface().(Defaulter).SetDefaults()
	}
	switch {
	case d.Kind() == Null:
		d.src.scalar()
	case i.unmarshals:
		v.Addr().Interface().(Unmarshaler).UnmarshalWire(d)
	case t == arrayType:
		a, _ := d.Array()
		v.Set(reflect.ValueOf(a))
	case i.isText:
		if err := v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(d.text())); err != nil {
			d.Fail(err)
		}
	case t.Kind() == reflect.Pointer:
		d.grow(t.Elem().Size())
		v.Set(reflect.New(t.Elem()))
		d.value(v.Elem())
	case t.Kind() == reflect.Struct:
		d.Fields(func(key []byte) { d.field(v, i, key) })
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		d.Fields(func(key []byte) {
			item := reflect.New(t.Elem()).Elem()
			d.grow(2*t.Elem().Size() + 64)
			d.value(item)
			v.SetMapIndex(reflect.ValueOf(string(key)), item)
		})
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		v.SetBytes(d.bytes())
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		d.list(v)
	default:
		d.scalar(v)
	}
}

func (d *Decoder) field(v reflect.Value, i *typeInfo, key []byte) {
	if f := i.byKey[string(key)]; f != nil {
		d.value(v.FieldByIndex(f.index))
		return
	}
	if d.Lenient {
		d.Skip()
		return
	}
	var keys []string
	for _, f := range i.fields {
		keys = append(keys, f.Key)
	}
	d.Fail(fmt.Errorf("there is no such key; the keys are: %s", strings.Join(keys, ", ")))
}

// text reads a string. It also accepts an integer, as for a version or a node's id.
func (d *Decoder) text() string {
	if d.Kind() == Number {
		return d.decimal(d.src.scalar())
	}
	if d.Kind() != Extension && !d.expect(Text) {
		return ""
	}
	text, ext := d.src.data()
	if ext == extArray {
		d.Fail(errors.New("it must be text, not an array"))
	}
	return string(text)
}

// decimal writes a whole number as text.
func (d *Decoder) decimal(n number) string {
	if !n.whole {
		d.Fail(errors.New("it must be text or a whole number"))
	}
	digits := strconv.FormatUint(n.magnitude, 10)
	if n.negative {
		return "-" + digits
	}
	return digits
}

// bytes reads binary data, or text in base64.
func (d *Decoder) bytes() []byte {
	k := d.Kind()
	if k != Text && k != Extension && !d.expect(Bytes) {
		return nil
	}
	data, _ := d.src.data()
	if k == Text {
		var err error
		if data, err = base64.StdEncoding.AppendDecode([]byte{}, data); err != nil {
			d.Fail(errors.New("bytes must be in base64"))
		}
	}
	return data
}

func (d *Decoder) scalar(v reflect.Value) {
	switch {
	case v.Kind() == reflect.String:
		v.SetString(d.text())
	case v.Kind() == reflect.Bool:
		v.SetBool(d.expect(Bool) && d.src.scalar().magnitude == 1)
	case !d.expect(Number):
	default:
		d.setNumber(v, d.src.scalar())
	}
}

func (n number) int64() (int64, bool) {
	if n.negative {
		return -int64(n.magnitude), n.whole && n.magnitude <= 1<<63
	}
	return int64(n.magnitude), n.whole && n.magnitude <= math.MaxInt64
}

func (d *Decoder) setNumber(v reflect.Value, n number) {
	switch i, fits := n.int64(); {
	case v.CanFloat():
		v.SetFloat(n.float)
	case v.CanInt() && fits && !v.OverflowInt(i):
		v.SetInt(i)
	case v.CanUint() && n.whole && !n.negative && !v.OverflowUint(n.magnitude):
		v.SetUint(n.magnitude)
	default:
		d.Fail(fmt.Errorf("%v is not a whole number that fits %v", n.float, v.Kind()))
	}
}

func (d *Decoder) list(v reflect.Value) {
	if k := d.Kind(); k == Extension || k == Map {
		d.fromArray(v)
		return
	}
	isSlice, n := v.Kind() == reflect.Slice, 0
	if isSlice {
		v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	}
	d.Items(func() {
		d.grow(2 * v.Type().Elem().Size())
		if isSlice {
			v.Grow(1)
			v.SetLen(n + 1)
		}
		n++
		if n > v.Len() {
			d.Skip()
		} else {
			d.value(v.Index(n - 1))
		}
	})
	if n != v.Len() {
		d.Fail(fmt.Errorf("it must have %d items, not %d", v.Len(), n))
	}
}

// fromArray reads a list of numbers, or of ids, from an array.
func (d *Decoder) fromArray(v reflect.Value) {
	a, _ := d.Array()
	d.grow(uintptr(len(a.Data)) * v.Type().Elem().Size() / uintptr(max(a.DType.Size(), 1)))
	if d.src.Failed() {
		return
	}
	var err error
	switch to := v.Addr().Interface().(type) {
	case *[]float64:
		*to, err = tensor.Values[float64](a)
	case *[]int64:
		*to, err = tensor.Values[int64](a)
	case *[]int:
		var wide []int64
		wide, err = tensor.Values[int64](a)
		for *to = []int{}; len(wide) > 0; wide = wide[1:] {
			*to = append(*to, int(wide[0]))
		}
	case *[]string:
		var ids []int64
		ids, err = tensor.Values[int64](a)
		for *to = []string{}; len(ids) > 0; ids = ids[1:] {
			*to = append(*to, strconv.FormatInt(ids[0], 10))
		}
	default:
		err = errors.New("it must be a list")
	}
	if len(a.Shape) != 1 && !slices.Equal(a.Shape[min(1, len(a.Shape)):], tensor.Shape{1}) {
		err = fmt.Errorf("it must have one dimension, not the shape %v", a.Shape)
	}
	if err != nil {
		d.Fail(err)
	}
}
